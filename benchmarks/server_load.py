"""A `lookonce serve` of its own, on loopback, against a one-thread process on each core.

python benchmarks/server_load.py PHOTOS [--model M] [--requests 500] [--against OTHER/src]

The clients share the server's cores. With `--against`, one client alone also asks the server of
another version's source, a few photos each in turn. The exit status is 1 if any answer is wrong.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from yardstick import detect_each, split_rate

import lookonce
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import files_below

MAX_PHOTOS = 100
TURN = 8

Case = tuple[bytes, list[Any] | None]
"""A request's body, and its detections, or None if it must be refused."""


def form(content: bytes) -> bytes:
    head = b'--boundary\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    return head + content + b"\r\n--boundary--\r\n"


@contextmanager
def serving(model: str, source: Path | None = None) -> Iterator[int]:
    """Yield the port of a server, which runs the package in `source` if that is given."""
    command = [sys.executable, "-m", "lookonce", "serve", "--model", model, "--port", "0"]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as server:
        try:
            assert server.stderr
            line = next(line for line in server.stderr if line.startswith(b"serving"))
            yield int(line.rpartition(b":")[2])
        finally:
            server.terminate()


def connect(port: int) -> closing[HTTPConnection]:
    return closing(HTTPConnection("127.0.0.1", port, timeout=120))


def ask(connection: HTTPConnection, case: Case) -> tuple[bool, float]:
    """Whether the answer is right, and the seconds that it took."""
    body, expected = case
    kind = {"Content-Type": "multipart/form-data; boundary=boundary"}
    began = time.perf_counter()
    connection.request("POST", "/v1/detect", body, kind)
    response = connection.getresponse()
    answer, seconds = json.load(response), time.perf_counter() - began
    if expected is None:
        return 400 <= response.status < 500, seconds
    return answer.get("detections") == expected, seconds


def load(port: int, cases: list[Case], clients: int) -> tuple[int, float]:
    """The count of wrong answers, and requests a second."""

    def client(index: int) -> int:
        with connect(port) as connection:
            return sum(not ask(connection, case)[0] for case in cases[index::clients])

    with ThreadPoolExecutor(clients) as pool:
        began = time.perf_counter()
        return sum(pool.map(client, range(clients))), len(cases) / (time.perf_counter() - began)


def alone(ports: list[int], cases: list[Case]) -> list[float]:
    """For each server, the median of the milliseconds that one client waits."""
    waits: dict[int, list[float]] = {port: [] for port in ports}
    for start in range(0, len(cases), TURN):
        for port in ports:
            with connect(port) as connection:
                waits[port] += [ask(connection, case)[1] for case in cases[start : start + TURN]]
    return [1000 * statistics.median(waits[port]) for port in ports]


def megabytes(port: int) -> str:
    with connect(port) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    resident = re.search(r"^process_resident_memory_bytes (\S+)", text, re.MULTILINE)
    return f"{float(resident[1]) / 1e6:.0f}" if resident else "unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--requests", type=int, default=500, help="in each round")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()

    photos = files_below(options.photos, IMAGE_SUFFIXES)[: min(MAX_PHOTOS, options.requests)]
    results = lookonce.load(options.model).stream(photos)
    answers = [result.detections.to_json() for result in results]
    good: list[Case] = [(form(p.read_bytes()), a) for p, a in zip(photos, answers, strict=True)]
    cases, paths = (list(islice(cycle(each), options.requests)) for each in (good, photos))
    damaged = [photos[0].read_bytes()[:2000], bytes(5000), b"P6 30000 30000 255 "]
    bad: list[Case] = [(form(content), None) for content in damaged * 4]

    with ExitStack() as stack:
        ports = [stack.enter_context(serving(options.model))]
        if options.against:
            ports.append(stack.enter_context(serving(options.model, options.against)))
        wrong, _ = load(ports[0], bad + good, options.clients)
        ratios = []
        for _ in range(options.rounds):
            yardstick = split_rate(detect_each, paths, model=options.model)
            errors, rate = load(ports[0], cases, options.clients)
            wrong += errors
            ratios.append(rate / yardstick)
            print(f"{rate:.1f} photos/s against {yardstick:.1f}; {megabytes(ports[0])} MB resident")
        waits = alone(ports, cases[: len(cases) // 2 + 1])
    print(f"{options.clients} clients: {statistics.median(ratios):.0%}, {wrong} answered wrongly")
    other = f", {waits[0] / waits[1]:.2f} of the other's {waits[1]:.1f}" if options.against else ""
    print(f"one client: a median of {waits[0]:.1f} ms{other}")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()

"""Load on a `lookonce serve` of its own, on loopback, against `lookonce detect` on a folder.

python benchmarks/server_load.py PHOTOS [--model M] [--requests 5000] [--clients 8]

One request in ten is bad. The exit status is 1 if any answer is wrong.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import files_below

LOOKONCE = (sys.executable, "-m", "lookonce")
MOST_PHOTOS = 250
STAGES = 5

Case = tuple[bytes, list[Any] | None]
"""An upload, and its detections, or None if it must be refused."""


def detect_folder(photos: list[Path], model: str, count: int) -> tuple[list[Any], float]:
    """Each photo's detections, and photos a second from the first line of JSON to the last."""
    names = [str(photos[index % len(photos)]) for index in range(max(count, len(photos)))]
    command = [*LOOKONCE, "detect", *names, "--model", model, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = [(time.perf_counter(), line) for line in process.stdout]
    if process.returncode:
        sys.exit(process.returncode)
    answers = [json.loads(line)["detections"] for _, line in lines[: len(photos)]]
    return answers, (len(lines) - 1) / (lines[-1][0] - lines[0][0])


def ask(connection: HTTPConnection, case: Case) -> tuple[bool, float]:
    """Whether the answer is right, and the seconds that it took."""
    content, expected = case
    head = b'--boundary\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    kind = {"Content-Type": "multipart/form-data; boundary=boundary"}
    began = time.perf_counter()
    connection.request("POST", "/v1/detect", head + content + b"\r\n--boundary--\r\n", kind)
    response = connection.getresponse()
    answer, seconds = json.load(response), time.perf_counter() - began
    if expected is None:
        return 400 <= response.status < 500, seconds
    return answer.get("detections") == expected, seconds


def client(port: int, cases: list[Case]) -> list[tuple[bool, float]]:
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        return [ask(connection, case) for case in cases]


def megabytes(port: int) -> str:
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    resident = re.search(r"^process_resident_memory_bytes (\S+)", text, re.MULTILINE)
    return f"{float(resident[1]) / 1e6:.0f}" if resident else "unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--clients", type=int, default=8)
    options = parser.parse_args()

    photos = files_below(options.photos, IMAGE_SUFFIXES)[: min(MOST_PHOTOS, options.requests)]
    answers, folder_rate = detect_folder(photos, options.model, options.requests // STAGES)
    good: list[Case] = [(p.read_bytes(), found) for p, found in zip(photos, answers, strict=True)]
    limit = max(len(content) for content, _ in good) // 10**6 + 2
    first = good[0][0]
    bad = [first[: len(first) // 2], bytes(5000), b"P6 30000 30000 255 ", bytes(limit * 10**6 + 1)]
    cases: list[Case] = [
        (bad[index // 10 % len(bad)], None) if index % 10 == 9 else good[index % len(good)]
        for index in range(options.requests)
    ]

    settings = ["--model", options.model, "--port", "0", "--max-upload-mb", str(limit)]
    results: list[tuple[bool, float]] = []
    memory, seconds = [], 0.0
    with (
        subprocess.Popen([*LOOKONCE, "serve", *settings], stderr=subprocess.PIPE) as server,
        ThreadPoolExecutor(options.clients + 1) as pool,
    ):
        try:
            assert server.stderr
            serving = next(line for line in server.stderr if line.startswith(b"serving"))
            port = int(serving.rpartition(b":")[2])
            pool.submit(server.stderr.read)
            alone = client(port, good[:100])
            share = -(-len(cases) // STAGES)
            for start in range(0, len(cases), share):
                stage, began = cases[start : start + share], time.perf_counter()
                turns = [stage[index :: options.clients] for index in range(options.clients)]
                for answered in pool.map(lambda each: client(port, each), turns):
                    results += answered
                seconds += time.perf_counter() - began
                memory.append(megabytes(port))
        finally:
            server.terminate()

    wrong = sum(not right for right, _ in results + alone)
    rate = sum(expected is not None for _, expected in cases) / seconds
    print(f"{len(results)} requests from {options.clients} clients, {wrong} answered wrongly")
    print(f"{rate:.1f} photos/s, {rate / folder_rate:.0%} of detect's {folder_rate:.1f} on files")
    for title, timed in (("one client", alone), (f"{options.clients} clients", results)):
        middle, late = np.percentile([took * 1000 for _, took in timed], [50, 99])
        print(f"{title}: median {middle:.1f} ms, 99th percentile {late:.1f} ms")
    print(f"resident MB after each of {len(memory)} stages: {', '.join(memory)}")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()

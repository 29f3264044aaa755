"""Input past a limit gets a quick answer, and a client with the key is served throughout."""

import http.client
import re
import resource
import socket
import struct
import sys
import tempfile
import threading
import urllib.error
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import lookonce
from lookonce.server import uploads
from serving import SERVE, client_of, encoded, refused, running, serving_process, until
from toys import tile_picture

PHOTO = encoded(tile_picture({(0, 1): 0}))
KEY = {"X-API-Key": "sesame"}
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
KEY_PART = b'--b\r\nContent-Disposition: form-data; name="api_key"\r\n\r\nsesame\r\n'
DEEPSTACK = "/v1/vision/detection"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def detector(tile_model):
    return lookonce.load(tile_model, threads=1)


@pytest.fixture(scope="module")
def client(detector):
    with running(detector, max_upload_mb=1) as address, client_of(address) as client:
        yield client


@pytest.fixture
def guarded(tile_model):
    """A keyed server with default limits, in a process that may open 1,024 files."""
    with serving_process(*SERVE, "--model", tile_model, "--api-key", "sesame") as (
        process,
        address,
    ):
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        yield process, client_of(address)
        process.terminate()
        assert process.stderr.read() == ""


def megabytes(process, kind="VmHWM"):
    """At its peak, or now with "VmRSS"."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{kind}:\s+(\d+)", status)[1]) * 1024 / 1e6


def is_served(client):
    """With the key in a header, before the picture as Frigate sends it, and after it."""
    key_last = FILE_PART + PHOTO + b"\r\n" + KEY_PART + b"--b--\r\n"
    with client_of(client.base_url) as fresh:
        answers = [
            fresh.post(DEEPSTACK, content=PHOTO, headers=KEY),
            fresh.post(DEEPSTACK, data={"api_key": "sesame"}, files={"image": PHOTO}),
            fresh.post(DEEPSTACK, content=key_last, headers=FORM),
        ]
    return [answer.json().get("count") for answer in answers] == [1] * 3


@contextmanager
def served_throughout(client):
    done = threading.Event()

    def ask():
        while not done.wait(0.2):
            assert is_served(client)

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            yield
            assert is_served(client)
        finally:
            done.set()
    asking.result()


def connect(client):
    return socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)


def begin_upload(client, length, body=b"", path="/v1/detect", headers=()):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    connection.request("POST", path, body, {"Content-Length": str(length), **dict(headers)})
    return closing(connection)


def held(client):
    metrics = client.get("/metrics", headers=KEY).text
    return float(re.search(r"^lookonce_upload_bytes (.*)", metrics, re.MULTILINE)[1])


def clear_png(width, height, depth=8):
    """A transparent picture, made without holding its pixels."""
    packer, row = zlib.compressobj(1), bytes(1 + width * depth // 2)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, 6, 0, 0, 0),
        b"IDAT" + b"".join(packer.compress(row) for _ in range(height)) + packer.flush(),
        b"IEND",
    ]
    return PHOTO[:8] + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in chunks
    )


def test_too_many_pixels(client):
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + PHOTO[24:29]
    bomb = PHOTO[:12] + header + struct.pack(">I", zlib.crc32(header)) + PHOTO[33:]
    assert refused(client.post("/v1/detect", content=bomb), 413, "170 megapixels")


def test_a_gigabyte_is_refused_before_it_is_sent(client):
    with begin_upload(client, 10**9) as connection:
        response = connection.getresponse()
        assert response.status == 413 and b"limit of 1 MB" in response.read()


def test_a_client_that_closes_after_one_request_still_hears_the_refusal(client):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        opener.open(str(client.base_url.join("/v1/detect")), bytes(20 * 10**6))


def test_a_full_queue_is_refused_and_those_who_left_are_skipped(tile_model):
    gate, calls = threading.Event(), []

    class Gated(lookonce.Detector):
        def detect(self, image, name=None, **options):
            if name:
                calls.append(gate.wait(30))
            return super().detect(image, name, **options)

    detector = Gated(lookonce.load(tile_model).model)
    with running(detector, workers=1, max_queue=1) as address, ThreadPoolExecutor() as pool:
        client = client_of(address)
        first = pool.submit(client.post, "/v1/detect", content=PHOTO)
        until(lambda: "lookonce_queue 1" in client.get("/metrics").text)
        with begin_upload(client, len(PHOTO), PHOTO):
            until(lambda: "lookonce_queue 2" in client.get("/metrics").text)
            third = client.post("/v1/detect", content=PHOTO)
        assert refused(third, 503, "busy") and third.headers["Retry-After"] == "1"
        assert client.get("/health").json() == {"status": "ok"}
        until(lambda: 'status="499"} 1' in client.get("/metrics").text)
        gate.set()
        assert first.result().status_code == 200
    assert calls == [True]


@on_linux
def test_uploads_of_unstated_length_are_refused_in_bounded_memory(tile_model):
    with serving_process(*SERVE, "--model", tile_model, "--max-upload-mb", "1") as (
        process,
        address,
    ):
        before = megabytes(process)
        for headers in ({}, FORM):
            chunks = iter([FILE_PART] + [bytes(10**6)] * 200)
            response = client_of(address).post("/v1/detect", content=chunks, headers=headers)
            assert refused(response, 413, "limit of 1 MB")
        assert megabytes(process) - before < 30


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (KEY_PART * 17, "over 16 fields"),
        (KEY_PART + bytes(20_000), "over 16,384 bytes"),
        (FILE_PART + PHOTO, "send the picture itself"),
        (b"--b\r\nno header\r\n\r\n", "not a valid multipart form"),
    ],
    ids=["many", "long", "unfinished", "other"],
)
def test_forms_that_are_not_one_picture_and_a_few_fields(client, body, words):
    assert refused(client.post("/v1/detect", content=body, headers=FORM), 400, words)


def test_uploads_need_no_temporary_folder(detector, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    large = encoded(np.zeros((1000, 1000, 3), np.uint8), "BMP")
    with running(detector) as address:
        assert client_of(address).post("/v1/detect", files={"image": large}).status_code == 200


@pytest.mark.parametrize("earlier", [b"", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"])
@pytest.mark.parametrize("unfinished", [b"P", b"POST / HTTP/1.1\r\nHost: localhost\r\n"])
def test_unfinished_headers_time_out(detector, earlier, unfinished):
    with running(detector, upload_seconds=0.3) as address, connect(client_of(address)) as slow:
        slow.sendall(earlier + unfinished)
        heard = slow.makefile("rb").read()
    assert b"HTTP/1.1 408" in heard and heard.endswith(b'send it again"}')


def test_an_unfinished_body_times_out(detector):
    with (
        running(detector, upload_seconds=0.3) as address,
        begin_upload(client_of(address), 100, b"x") as stalled,
    ):
        assert stalled.getresponse().status == 408


@on_linux
@pytest.mark.parametrize(
    "sent",
    [
        b"POST /v1/de",
        b"POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n" % DEEPSTACK.encode(),
    ],
    ids=["headers", "body"],
)
def test_1100_idle_clients_keep_nobody_out(guarded, sent):
    process, client = guarded
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        slow = stack.enter_context(begin_upload(client, len(PHOTO), PHOTO[:9], headers=KEY))
        until(lambda: held(client) == 9)
        for count in range(1100):
            with suppress(ConnectionError):
                stack.enter_context(connect(client)).sendall(sent)
            assert count % 275 or is_served(client)
        assert is_served(client)
        assert len(list(Path(f"/proc/{process.pid}/fd").iterdir())) < 256 + 30
        slow.send(PHOTO[9:])
        assert slow.getresponse().status == 200


@on_linux
def test_stalled_uploads_with_no_key_give_way_within_bounded_memory(guarded):
    process, client = guarded
    before, body = megabytes(process), FILE_PART.ljust(63_999_999)
    with served_throughout(client), ExitStack() as stack:
        stalled = [
            stack.enter_context(begin_upload(client, 64_000_000, body, DEEPSTACK, FORM))
            for _ in range(9)
        ]
        assert is_served(client)
        assert stalled[0].getresponse().status == 503
    assert megabytes(process) - before < 256 + 100


def test_an_upload_with_the_key_gives_way_only_once_it_has_stalled(detector, monkeypatch):
    monkeypatch.setattr(uploads, "STALLED_SECONDS", 60)
    with running(detector, api_key="sesame", max_upload_mb=0.01, uploads_held=1) as address:
        client, body = client_of(address), (KEY_PART + FILE_PART).ljust(9_900)
        with begin_upload(client, 10_000, body, DEEPSTACK, FORM) as slow:
            until(lambda: held(client) == 9_900)
            assert refused(client.post(DEEPSTACK, content=PHOTO), 503, "busy")
            monkeypatch.setattr(uploads, "STALLED_SECONDS", 0)
            assert is_served(client)
            assert slow.getresponse().status == 503


@on_linux
def test_huge_transparent_pictures_stay_within_the_stated_memory(guarded):
    process, client = guarded
    huge = clear_png(10_000, 10_000)
    with served_throughout(client), ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda png: client.post("/v1/detect", content=png, headers=KEY, timeout=300),
            [huge[:-9000], huge[:-9000], huge, huge],
        )
        assert [answer.status_code for answer in answers] == [400, 400, 200, 200]
    assert megabytes(process) < 1100
    assert megabytes(process, "VmRSS") < 300


def test_a_picture_that_would_not_fit_is_refused_before_it_is_decoded(detector):
    with running(detector, max_decode_mb=60) as address:
        client = client_of(address)
        assert client.post("/v1/detect", content=clear_png(1000, 1000)).status_code == 200
        deep = client.post("/v1/detect", content=clear_png(1000, 1000, 16)[:200])
        assert refused(deep, 413, "over the limit of 60 MB")

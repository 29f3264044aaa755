"""Open files, addresses and BGR arrays give the answer of the picture that they hold."""

import io
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import lookonce
from lookonce.errors import ImageError
from lookonce.media import download
from serving import client_of, encoded, refused, running
from toys import tile_picture

RED = tile_picture({(1, 2): 0})
PNG = encoded(RED)


@pytest.fixture(scope="module")
def detector(tile_model):
    return lookonce.load(tile_model, threads=2)


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        self.send_response({"/secret": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("Location", "/a.png")
        self.send_header("Content-Type", "multipart/x" if self.path == "/live" else "image/png")
        self.end_headers()
        self.wfile.write(b"<html>" if self.path == "/page" else PNG)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.asked, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_an_open_file_is_read_from_its_start_and_left_open(detector, tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    with path.open("rb") as file:
        assert detector(file).labels == detector(file).labels == ["red"]
        (result,) = detector.stream(file)
    assert result.to_json() == detector.detect(path).to_json()
    assert result.crop()[0].size == (32, 24)
    with path.open() as text:
        for bad in (file, text):
            with pytest.raises(ImageError, match=r'a\.png: .*"rb"'):
                detector(bad)


def test_a_pipe_and_files_that_a_generator_closes(detector):
    reading, writing = os.pipe()
    os.write(writing, PNG)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        assert detector(pipe).labels == ["red"]

    def files():
        for _ in range(20):
            with io.BytesIO(PNG) as file:
                yield file

    assert [result.detections.labels for result in detector.stream(files())] == [["red"]] * 20


def test_an_address_is_fetched_once_and_its_secrets_are_not_shown(detector, site):
    (result,) = detector.stream(f"http://me:p%40ss@{site.host}/my é.png?token=sesame")
    assert result.detections.labels == ["red"] and len(result.crop()) == 1
    shown = f"{result!r} {result.to_json()} {result._repr_html_()} {result.to_pandas().source[0]}"
    assert not any(secret in shown for secret in ("p%40ss", "sesame", "my é"))
    assert site.asked == [("/my%20%C3%A9.png?token=sesame", "Basic bWU6cEBzcw==")]
    assert detector(f"http://me:pass@{site.host}/moved").labels == ["red"]
    assert site.asked[-1] == ("/a.png", None)


def test_an_address_that_fails_is_a_result_in_one_line(detector, site, monkeypatch):
    causes = {"/secret": "answered 404", "/page": "not an image", "/live": "is a video"}
    addresses = [f"http://{site.host}{path}" for path in causes] + ["http://me:a/secret@"]
    results = list(detector.stream(addresses))
    for result, cause in zip(results, [*causes.values(), "password"], strict=True):
        assert cause in str(result.error) and "secret" not in str(result.to_json())
    for limit, cause in (("MAX_BYTES", "over the limit"), ("TIMEOUT_SECONDS", "cannot be fetched")):
        with monkeypatch.context() as patch, pytest.raises(ImageError, match=cause):
            patch.setattr(download, limit, 1e-9)
            detector(f"http://{site.host}/a.png")


def test_neither_a_path_nor_the_server_fetches(detector, site):
    address = f"http://{site.host}/a.png"
    with pytest.raises(ImageError, match="No such file"):
        detector(Path(address))
    with running(detector) as server, client_of(server) as client:
        assert refused(client.post("/v1/detect", content=address), 400, "not an image")
        assert refused(client.post("/v1/detect", files={"image": (None, address)}), 400, "itself")
        named = client.post("/v1/detect?preview=true", files={"image": (address, PNG)})
        assert named.status_code == 200
    assert not site.asked


@pytest.mark.parametrize("alpha", [False, True])
def test_bgr_is_for_arrays_alone(detector, alpha):
    frame = np.dstack([RED[..., ::-1], *[np.full(RED.shape[:2], 255, np.uint8)] * alpha])
    found = detector(frame, bgr=True)
    assert (found.labels, detector(frame).labels) == (["red"], ["blue"])
    for result in detector.stream([frame, PNG], bgr=True):
        assert result.detections.labels == ["red"]
        assert result.crop()[0].getpixel((0, 0)) == (255, 0, 0)
    assert found.crop(frame, bgr=True)[0].getpixel((0, 0)) == (255, 0, 0)
    assert lookonce.draw(frame, found, bgr=True) == lookonce.draw(RED, found)

import http.client
import json
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import pytest
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image

import lookonce
from lookonce.inference.timing import peak_megabytes
from lookonce.server.running import listen
from lookonce.server.settings import Settings
from serving import encoded, running
from toys import tile_picture

PIXELS = tile_picture({(0, 1): 0, (2, 3): 2})
PIXELS[48:72, 96:] = (0, 0, 204)
PHOTO = encoded(PIXELS)
FOUND = [
    {"label": "red", "class_id": 0, "score": 1, "box": [32, 0, 64, 24]},
    {"label": "blue", "class_id": 2, "score": 0.8, "box": [96, 48, 128, 72]},
]
PREDICTED = [
    {"label": "red", "confidence": 1, "x_min": 32, "y_min": 0, "x_max": 64, "y_max": 24},
    {"label": "blue", "confidence": 0.8, "x_min": 96, "y_min": 48, "x_max": 128, "y_max": 72},
]


@pytest.fixture(scope="module")
def detector(tile_model):
    return lookonce.load(tile_model, threads=1)


def client_of(address):
    return httpx.Client(base_url=address, trust_env=False, timeout=60, verify=False)


@pytest.fixture(scope="module")
def client(detector):
    with running(detector, max_upload_mb=1) as address, client_of(address) as client:
        yield client


def refused(response, status, words):
    answer = response.json()
    return (response.status_code, answer["success"]) == (status, False) and words in answer["error"]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def begin_upload(client, length, body=b""):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    connection.request("POST", "/v1/detect", body, {"Content-Length": str(length)})
    return closing(connection)


def test_a_form_and_a_bare_body_give_detects_json(client):
    answer = client.post("/v1/detect", files={"image": ("사진 <1>.png", PHOTO)}).json()
    assert answer == {"source": "사진 <1>.png", "width": 128, "height": 96, "detections": FOUND}
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    bare = client.post("/v1/detect", content=PHOTO, headers=as_curl_sends_it).json()
    assert bare == answer | {"source": "image"}


def test_a_turned_photo_is_upright(client):
    exif = Image.Exif()
    exif[0x0112] = 6
    answer = client.post("/v1/detect", content=encoded(np.rot90(PIXELS), exif=exif)).json()
    assert answer["detections"] == FOUND


@pytest.mark.parametrize("place", ["params", "data"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"conf": "0.9"}, FOUND[:1]),
        ({"conf": ""}, FOUND),
        ({"classes": "green, blue"}, FOUND[1:]),
        ({"classes": "blue", "conf": "1"}, []),
        ({"max_detections": "1"}, FOUND[:1]),
    ],
)
def test_options(client, place, options, expected):
    answer = client.post("/v1/detect", files={"image": PHOTO}, **{place: options})
    assert answer.json()["detections"] == expected


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"content": b""}, "empty"),
        ({"content": PHOTO[:99]}, "cut short"),
        ({"content": b"<svg/>"}, "not an image"),
        ({"json": {"path": __file__}}, "not an image"),
        ({"files": {"image": (None, __file__)}}, "send the picture itself"),
        ({"files": {"photo": PHOTO}}, "send the picture itself"),
        ({"files": [("image", PHOTO), ("image", PHOTO)]}, "Too many files"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, "boundary"),
        ({"content": PHOTO, "params": {"conf": "50"}}, "conf:"),
        ({"content": PHOTO, "params": {"conf": "nan"}}, "conf:"),
        ({"content": PHOTO, "params": {"confidence": "0.5"}}, "confidence:"),
        ({"content": PHOTO, "params": {"classes": "cat"}}, "no class 'cat'"),
    ],
)
def test_bad_requests_say_why(client, request_, words):
    assert refused(client.post("/v1/detect", **request_), 400, words)


def test_the_cap_is_reported(tile_model):
    with running(lookonce.load(tile_model, max_detections=1)) as address:
        answer = client_of(address).post("/v1/detect", content=PHOTO).json()
    assert (answer["detections"], answer["capped"]) == (FOUND[:1], True)


def test_too_many_pixels(client):
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + PHOTO[24:29]
    bomb = PHOTO[:12] + header + struct.pack(">I", zlib.crc32(header)) + PHOTO[33:]
    assert refused(client.post("/v1/detect", content=bomb), 413, "170 megapixels")


def test_a_gigabyte_is_refused_before_it_is_sent(client):
    with begin_upload(client, 10**9) as connection:
        response = connection.getresponse()
        assert response.status == 413 and b"limit of 1 MB" in response.read()


@pytest.mark.parametrize("kind", ["image/png", "multipart/form-data; boundary=b"])
def test_an_upload_of_unstated_length_is_refused_in_bounded_memory(client, kind):
    start = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    before, chunks = peak_megabytes(), iter([start] + [bytes(10**6)] * 200)
    response = client.post("/v1/detect", content=chunks, headers={"Content-Type": kind})
    assert refused(response, 413, "limit of 1 MB")
    assert peak_megabytes() - before < 50


def test_a_client_that_closes_after_one_request_still_hears_the_refusal(client):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        opener.open(str(client.base_url.join("/v1/detect")), bytes(20 * 10**6))


def test_stalled_uploads_hold_only_their_bytes_and_only_for_a_time(detector):
    limits = {"max_upload_mb": 0.01, "uploads_held": 1, "max_queue": 0, "workers": 1}
    with running(detector, upload_seconds=2, **limits) as address:
        client = client_of(address)
        with begin_upload(client, 10_000, b"x"):
            assert client.post("/v1/detect", content=PHOTO).status_code == 200
        with begin_upload(client, 10_000, bytes(9_900)) as stalled:
            until(lambda: "lookonce_upload_bytes 9900" in client.get("/metrics").text)
            assert refused(client.post("/v1/detect", content=PHOTO), 503, "busy")
            assert stalled.getresponse().status == 408
        assert client.post("/v1/detect", content=PHOTO).status_code == 200


def test_a_full_queue_is_refused_and_those_who_left_are_skipped(tile_model):
    gate, calls = threading.Event(), []

    class Gated(lookonce.Detector):
        def detect(self, image, name=None):
            if name:
                calls.append(gate.wait(30))
            return super().detect(image, name)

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
        gate.set()
        assert first.result().json()["detections"] == FOUND
        until(lambda: 'status="499"} 1' in client.get("/metrics").text)
    assert calls == [True]


def test_clients_at_once_get_their_own_answers(client):
    def ask(place):
        photo = encoded(tile_picture({divmod(place, 4): 1}))
        return client.post("/v1/detect", content=photo).json()["detections"][0]["box"][:2]

    with ThreadPoolExecutor(8) as pool:
        corners = list(pool.map(ask, range(16)))
    assert corners == [[x * 32, y * 24] for y in range(4) for x in range(4)]


def test_the_deepstack_client_works_unchanged(detector):
    with running(detector, api_key="sesame") as address:
        place = {"ip": "127.0.0.1", "port": httpx.URL(address).port}
        assert DeepstackObject(**place, api_key="sesame").detect(PHOTO) == PREDICTED
        strict = DeepstackObject(**place, api_key="sesame", min_confidence=0.9)
        assert strict.detect(PHOTO) == PREDICTED[:1]
        with pytest.raises(DeepstackException, match="401"):
            DeepstackObject(**place, api_key="sésame").detect(PHOTO)


def test_the_request_that_frigate_sends(client):
    crowd = encoded(tile_picture({divmod(place, 4): 0 for place in range(16)}), "JPEG")
    url = "/v1/vision/detection?max_detections=5"
    answer = client.post(url, data={"api_key": ""}, files={"image": crowd}).json()
    assert answer["success"] and len(answer["predictions"]) == 5
    assert type(answer["predictions"][0]["x_max"]) is int


def test_a_key_guards_all_but_the_page_and_health(detector):
    with running(detector, api_key="sesame") as address:
        client = client_of(address)
        routes = [("GET", "/v1/model"), ("GET", "/metrics")]
        for method, path in [*routes, ("POST", "/v1/detect"), ("POST", "/v1/vision/detection")]:
            for headers, status in [
                ({}, 401),
                ({"Authorization": "Bearer sesam"}, 401),
                ({"Authorization": "Bearer sesame", "Host": "nas.example"}, 200),
                ({"X-API-Key": "sesame"}, 200),
            ]:
                response = client.request(method, path, content=PHOTO, headers=headers)
                assert response.status_code == status, (path, headers)
        assert {client.get(path).status_code for path in ("/", "/health", "/openapi.json")} == {200}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example:8000", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_other_sites_cannot_use_a_keyless_server(client, headers, status):
    response = client.post("/v1/detect", content=PHOTO, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers
    if "Host" in headers:
        assert client.get("/v1/model", headers=headers).status_code == status


def test_listening_beyond_loopback_needs_a_key_or_a_waiver(monkeypatch):
    asked = []

    def instead(address, family):  # nothing is really opened to other machines
        asked.append(address[0])
        return socket.socket()

    monkeypatch.setattr(socket, "create_server", instead)
    for host in ("0.0.0.0", "::", "", "0"):
        with pytest.raises(lookonce.LookonceError, match="--no-auth"):
            listen(host, 0, Settings())
    listen("localhost", 0, Settings()).close()
    listen("0.0.0.0", 0, Settings(api_key="sesame")).close()
    listen("0.0.0.0", 0, Settings(no_auth=True)).close()
    assert asked == ["127.0.0.1", "0.0.0.0", "0.0.0.0"]
    with pytest.raises(lookonce.LookonceError, match="API key"):
        Settings(api_key="")


def test_a_port_in_use_is_named(client):
    with pytest.raises(lookonce.LookonceError, match="already in use; choose another"):
        listen("127.0.0.1", client.base_url.port, Settings())


def test_description_openapi_and_metrics(detector):
    with running(detector) as address:
        client = client_of(address)
        client.post("/v1/detect", content=PHOTO)
        assert refused(client.get("/secret-name"), 404, "Not Found")
        model, metrics = client.get("/v1/model").json(), client.get("/metrics").text
        paths = client.get("/openapi.json").json()["paths"]
    assert (model["classes"], model["confidence"]) == (["red", "green", "blue"], 0.6)
    assert model["limits"]["upload_bytes"] == 64_000_000
    assert 'lookonce_requests_total{route="/v1/detect",status="200"} 1' in metrics
    assert 'lookonce_detections_total{label="blue"} 1' in metrics
    assert "secret-name" not in metrics
    form = paths["/v1/vision/detection"]["post"]["requestBody"]["content"]["multipart/form-data"]
    assert {"image", "min_confidence", "api_key"} <= set(form["schema"]["properties"])


def test_the_command_serves_what_detect_prints(cli, tile_model, tmp_path):
    (tmp_path / "a.png").write_bytes(PHOTO)
    printed = cli("detect", "a.png", "--model", tile_model, "--json", cwd=tmp_path).stdout
    command = [sys.executable, "-m", "lookonce", "serve", "--model", tile_model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            answer = client_of(address).post("/v1/detect", files={"image": ("a.png", PHOTO)})
        finally:
            process.terminate()
        assert process.stderr.read() == ""
    assert answer.json() == json.loads(printed)

import asyncio
import base64
import io
import json
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image

import lookonce
from lookonce.runtime.model import DEFAULT_MODEL
from lookonce.server.running import listen
from lookonce.server.settings import Settings
from serving import SERVE, client_of, encoded, refused, running, serving_process
from toys import tile_graph, tile_picture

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


@pytest.fixture(scope="module")
def client(detector):
    with running(detector, max_upload_mb=1) as address, client_of(address) as client:
        yield client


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


@pytest.fixture(scope="module")
def default_server():
    detector = lookonce.load(threads=1)
    with running(detector) as address:
        yield detector, client_of(address)


@pytest.mark.parametrize("cap", [1, 7, 1000])
@pytest.mark.parametrize("conf", [0, 0.01, 0.3])
@pytest.mark.parametrize("classes", [None, ["person"], ["cat", "sheep", "chair"]])
def test_the_answer_is_the_detectors_over_filters_caps_and_thresholds(
    default_server, classes, conf, cap
):
    detector, client = default_server
    photo = (DEFAULT_MODEL.parent / "sample.jpg").read_bytes()
    options = {"conf": conf, "iou": 0.4, "max_detections": cap}
    expected = lookonce.Detector(detector.model, classes=classes, **options).detect(photo)
    query = options | {"classes": ",".join(classes or ())}
    answer = client.post("/v1/detect", content=photo, params=query).json()
    assert answer["detections"] == expected.detections.to_json()
    assert answer.get("capped", False) == expected.capped


def test_a_request_narrows_the_servers_cap_and_classes_and_never_widens_them(detector):
    def ask(server, **query):
        with running(detector.with_options(**server)) as address:
            answer = client_of(address).post("/v1/detect", content=PHOTO, params=query).json()
        return answer["detections"], answer.get("capped")

    assert ask({"max_detections": 1}, max_detections=9) == (FOUND[:1], True)
    assert ask({"max_detections": 1}, classes="blue") == (FOUND[1:], None)
    assert ask({"classes": ["blue"]}, classes="red") == ([], None)


def test_a_preview_is_small_and_upright(client):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = encoded(np.rot90(tile_picture({(0, 1): 0}, 2560, 1920)), exif=exif)
    uri = client.post("/v1/detect?preview=true", content=photo).json()["preview"]
    preview = Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))
    assert preview.size == (1280, 960)
    assert preview.getpixel((480, 120)) == pytest.approx((255, 0, 0), abs=5)


def test_an_unexpected_failure_is_json_too(client, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device", "/private/path")

    monkeypatch.setattr(lookonce.Detector, "detect", fail)
    response = client.post("/v1/detect", content=PHOTO)
    assert refused(response, 500, "its log") and "private" not in response.text


def test_serving_inside_a_running_event_loop(detector):
    async def notebook_cell():
        with lookonce.serve(detector, port=0, background=True) as server:
            return server.url, client_of(server.url).post("/v1/detect", content=PHOTO).json()

    address, answer = asyncio.run(notebook_cell())
    assert answer["detections"] == FOUND
    listen("127.0.0.1", httpx.URL(address).port, Settings()).close()  # the port is free again


def test_a_server_that_is_stopped_at_once_frees_its_port_and_logs_no_error(detector, capfd):
    for _ in range(5):
        server = lookonce.serve(detector, port=0, background=True)
        server.stop()
        listen("127.0.0.1", httpx.URL(server.url).port, Settings()).close()
    assert "error" not in capfd.readouterr().err.lower()


def test_blocking_inside_a_running_event_loop_until_ctrl_c(tile_model):
    program = (
        "import asyncio, logging, signal, sys, lookonce\n"
        "logging.basicConfig(level='INFO')\n"
        "async def main(): lookonce.serve(lookonce.load(sys.argv[1], threads=1), port=0)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "asyncio.run(main())"
    )
    with serving_process(sys.executable, "-c", program, tile_model) as (process, address):
        assert client_of(address).post("/v1/detect", content=PHOTO).json()["detections"] == FOUND
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("KeyboardInterrupt\n")


def test_requests_are_logged_without_their_keys(tile_model):
    options = "--model", tile_model, "--api-key", "sesame", "--log-requests"
    with serving_process(*SERVE, *options) as (process, address):
        client = client_of(address)
        client.post("/v1/vision/detection?api_key=sesame", content=PHOTO)
        client.get("/a%0Aforged line")
        lines = [process.stderr.readline().split()[:4] for _ in range(2)]
    assert lines == [
        ["127.0.0.1", "POST", "/v1/vision/detection", "200"],
        ["127.0.0.1", "GET", "/a%0Aforged%20line", "404"],
    ]


def test_the_commands_errors_name_its_options(cli):
    assert "--max-upload-mb is 0" in cli("serve", "--max-upload-mb", "0").stderr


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


def test_frigate_gets_no_more_than_it_has_room_for(tmp_path):
    (tmp_path / "model.onnx").write_bytes(tile_graph(tiles=8))
    crowd = encoded(tile_picture({divmod(n, 8): 0 for n in range(64)}, 256, 256, 8), "JPEG")
    with running(lookonce.load(tmp_path / "model.onnx", threads=1)) as address:

        def ask(query="", **fields):
            url, files = f"/v1/vision/detection{query}", {"image": crowd}
            answer = client_of(address).post(url, data=fields, files=files).json()
            assert answer["success"] and type(answer["predictions"][0]["x_max"]) is int
            return len(answer["predictions"]), answer.get("capped", False)

        assert ask(api_key="") == (20, True)
        assert ask("?max_detections=30", api_key="") == (30, True)
        assert ask(min_confidence="0.4") == (64, False)


def test_blue_iris_is_told_that_there_are_no_custom_models(detector):
    with running(detector, api_key="sesame") as address:
        client = client_of(address)
        for ask in (client.post, client.get):
            assert ask("/v1/vision/custom/list").json() == {"success": True, "models": []}
        custom = client.post("/v1/vision/custom/ipcam-combined", files={"image": PHOTO})
        assert refused(custom, 404, "default object detection")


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
        with pytest.raises(lookonce.LookonceError, match="no_auth"):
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
    with serving_process(*SERVE, "--model", tile_model) as (process, address):
        answer = client_of(address).post("/v1/detect", files={"image": ("a.png", PHOTO)})
        process.terminate()
        assert process.stderr.read() == ""
    assert answer.json() == json.loads(printed)

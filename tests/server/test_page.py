import json

import pytest

import lookonce
from browsing import chromium_page
from serving import encoded, running
from toys import tile_graph, tile_picture

NASTY = "<script>alert(1)</script>"
PIXELS = tile_picture({(1, 1): 0}, 256, 192)
PIXELS[96:144, 192:] = (0, 0, 204)
PHOTO = {"name": "<img src=x onerror=y()>.png", "mimeType": "image/png", "buffer": encoded(PIXELS)}

# Stands in for a webcam that is pointed at something green.
GREEN_CAMERA = """() => { navigator.mediaDevices.getUserMedia = async () => {
    const canvas = document.createElement("canvas"), pen = canvas.getContext("2d");
    pen.fillStyle = "#0f0";
    setInterval(() => pen.fillRect(0, 0, 300, 150), 100);
    return window.stream = canvas.captureStream();
} }"""
DROP = """(bytes) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.png"));
    dataTransfer.items.add(new File(["hello"], "notes.txt"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    model = tmp_path_factory.mktemp("page") / "model.onnx"
    model.write_bytes(tile_graph((NASTY, "green", "blue")))
    with running(lookonce.load(model, threads=1), api_key="sesame") as address:
        yield address


@pytest.fixture(scope="module")
def browser_page():
    with chromium_page(viewport={"width": 360, "height": 740}) as page:
        yield page


@pytest.fixture
def page(browser_page, address):
    """The page on a phone's screen, unlocked by keyboard."""
    page, requests = browser_page, []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    page.get_by_text("needs its key").wait_for()
    page.keyboard.type("sesame\n")
    page.get_by_text("tiles, 3 classes").wait_for()
    yield page
    assert all(url.removeprefix("blob:").startswith(address) for url in requests)


def labels(page):
    return sorted(page.locator(".box").all_inner_texts())


def test_upload_see_filter_and_download_by_keyboard(page):
    with page.expect_file_chooser() as chooser:
        assert page.locator(":focus").inner_text() == "Choose photos"
        page.keyboard.press("Enter")
    chooser.value.set_files(PHOTO)
    page.locator(".box").first.wait_for()
    assert labels(page) == [f"{NASTY} 1.00", "blue 0.80"]
    assert page.locator("figcaption").inner_text() == f"{PHOTO['name']} 1 {NASTY}, 1 blue"
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    picture, box = page.locator("img").bounding_box(), page.locator(".box").last.bounding_box()
    width, height = picture["width"] / 4, picture["height"] / 4
    tile = {"x": picture["x"] + width, "y": picture["y"] + height, "width": width, "height": height}
    assert box == pytest.approx(tile, abs=1) and width / height == pytest.approx(4 / 3, abs=0.01)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", *["PageUp"] * 3)
    assert labels(page) == [f"{NASTY} 1.00"]
    press("Home", "Tab", "Space")
    assert labels(page) == ["blue 0.80"]
    with page.expect_download() as download:
        press("Tab", "Tab", "Enter")
    blue = {"label": "blue", "class_id": 2, "score": 0.8, "box": [192, 96, 256, 144]}
    assert json.loads(download.value.path().read_text()) == [
        {"source": PHOTO["name"], "width": 256, "height": 192, "detections": [blue]}
    ]


def test_dropping_files_of_which_one_is_bad(page):
    page.evaluate(DROP, list(PHOTO["buffer"]))
    assert "notes.txt not an image" in page.locator(".failed").inner_text()
    assert len(labels(page)) == 2
    page.get_by_role("button", name="Clear").click()
    assert page.locator("figure").count() == 0


def test_the_camera(page):
    page.evaluate(GREEN_CAMERA)
    page.get_by_role("button", name="Use camera").click()
    page.get_by_text("16 green").wait_for()
    page.get_by_role("button", name="Stop camera").click()
    assert page.evaluate("stream.active") is False

import io
import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lookonce
from browsing import chromium_page
from lookonce.views.colours import colour_of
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
    page.unroute_all(behavior="ignoreErrors")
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
    assert (page.locator("script").count(), page.locator("img").count()) == (4, 1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    picture, box = page.locator("img").bounding_box(), page.locator(".box").first.bounding_box()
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
        press(*["Tab"] * 5, "Enter")
    blue = {"label": "blue", "class_id": 2, "score": 0.8, "box": [192, 96, 256, 144]}
    assert json.loads(download.value.path().read_text()) == [
        {"source": PHOTO["name"], "width": 256, "height": 192, "detections": [blue]}
    ]


def test_dropping_files_of_which_one_is_bad(page):
    page.evaluate(DROP, list(PHOTO["buffer"]))
    assert "notes.txt not an image" in page.locator(".failed").inner_text()
    page.locator(".box").first.wait_for()
    assert len(labels(page)) == 2
    assert not page.get_by_role("button", name="Retry").is_visible()
    page.get_by_role("button", name="Clear").click()
    assert page.locator("figure").count() == 0


def test_the_camera(page):
    page.evaluate(GREEN_CAMERA)
    page.get_by_role("button", name="Use camera").click()
    page.get_by_text("16 green").wait_for()
    page.get_by_role("button", name="Stop camera").click()
    assert page.evaluate("stream.active") is False


def photo(name, pixels, kind="PNG", **options):
    return {"name": name, "mimeType": "image/png", "buffer": encoded(pixels, kind, **options)}


def add(page, *photos, wait=True):
    before = page.locator("img").count()
    page.set_input_files("#files", photos)
    if wait:
        page.locator("img").nth(before + len(photos) - 1).wait_for()


def captions(page):
    return page.locator("figcaption span").all_inner_texts()[::-1]


@pytest.mark.parametrize("how", ["only", "untick"])
def test_a_filter_says_what_it_hides_and_holds_until_it_is_cleared(page, how):
    greens = photo("greens.png", tile_picture({(0, 0): 1, (1, 1): 1, (2, 2): 1}))
    add(page, PHOTO)
    if how == "only":
        page.get_by_role("button", name="only blue").click()
    else:
        page.get_by_role("checkbox", name=NASTY).uncheck()
    add(page, greens)
    assert captions(page) == ["1 blue; 1 hidden", "3 hidden"]
    page.get_by_role("button", name="Show all").click()
    assert captions(page)[1] == "3 green"
    page.get_by_role("button", name="only blue").click()
    page.get_by_role("button", name="Clear").click()
    add(page, greens)
    assert captions(page) == ["3 green"]


@pytest.mark.parametrize("kind", ["WEBP", "TIFF", "AVIF", "JPEG", "HEIC"])
def test_the_picture_under_the_boxes_is_upright_in_any_format(page, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    if kind == "HEIC":  # the same picture; pi-heif cannot write one
        add(page, Path(__file__).parents[1] / "fixtures/turned.heic")
    else:
        add(page, photo("turned", np.rot90(tile_picture({(0, 1): 1}, 256, 192)), kind, exif=exif))
    page.wait_for_function("() => document.querySelector('img').naturalWidth")
    inside = Image.open(io.BytesIO(page.locator(".box").screenshot())).convert("RGB")
    assert inside.getpixel((inside.width // 2, inside.height - 9)) == pytest.approx(
        (0, 255, 0), abs=20
    )


def test_labels_cover_neither_each_other_nor_small_objects(page):
    add(
        page,
        photo("crowd.png", tile_picture({(r, c): 1 + c % 2 for r in (1, 2) for c in range(4)})),
    )
    rectangles = """all => all.map((each) => each.getBoundingClientRect())
        .map(({ left, top, right, bottom }) => [left, top, right, bottom])"""
    for width in (360, 300):
        page.set_viewport_size({"width": width, "height": 740})
        page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        tags = page.locator(".box span").evaluate_all(rectangles)
        boxes = page.locator(".box").evaluate_all(rectangles)
        assert len(boxes) == 8 and len(tags) >= 4
        assert lookonce.iou(tags, boxes).max() < 0.001
        assert all(lookonce.iou(*pair) < 0.001 for pair in combinations(tags, 2))
    page.set_viewport_size({"width": 360, "height": 740})
    # In one call, as resizing draws the boxes anew.
    colour = page.evaluate("getComputedStyle(document.querySelector('.box')).outlineColor")
    assert colour in (f"rgb{colour_of(1)}", f"rgb{colour_of(2)}")


def test_a_key_that_cannot_be_sent_is_explained(page):
    page.reload()
    page.get_by_text("needs its key").wait_for()
    page.fill("#key", "\u201csesame\u201d")
    page.keyboard.press("Enter")
    assert "has «\u201c», but keys hold only ASCII" in page.inner_text("#status")


def test_the_key_is_asked_for_again_and_the_photo_goes_on(page):
    page.evaluate("key = 'since changed'")
    add(page, PHOTO, wait=False)
    page.get_by_text("no longer takes this key").wait_for()
    page.keyboard.type("sesame\n")
    page.locator(".box").first.wait_for()


def test_a_hung_request_holds_up_no_other_and_can_be_tried_again(page):
    page.clock.install()
    page.route("**/v1/detect*", lambda route: None, times=1)
    with page.expect_request("**/v1/detect*"):
        add(page, PHOTO, wait=False)
    add(page, PHOTO)
    assert captions(page)[0] == "waiting…"
    page.clock.fast_forward(30_000)
    page.get_by_role("button", name="Retry").wait_for()
    assert captions(page)[0] == "the server gave no answer in 20 s"
    page.get_by_role("button", name="Retry").click()
    page.locator("img").nth(1).wait_for()


def test_a_server_that_is_away_at_first_can_be_tried_again(page):
    page.route("**/v1/model", lambda route: route.abort(), times=1)
    page.reload()
    page.get_by_text("could not be reached").wait_for()
    page.get_by_role("button", name="Try again").click()
    page.get_by_text("needs its key").wait_for()

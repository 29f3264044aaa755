"""The explainer, as a reader meets it in Chromium."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import lookonce
from browsing import chromium_page
from darknet_toys import DETECTION, REGION, YOLO, random_images, write_model
from lookonce.class_names import COCO_NAMES
from lookonce.errors import LookonceError
from lookonce.importers.opening import from_graph
from lookonce.inference.detector import Detector
from lookonce.inference.preprocess import preprocess
from lookonce.runtime.model import DEFAULT_MODEL
from lookonce.views import explain as explainer
from lookonce.views.colours import colour_of
from lookonce.views.explain import explain, lowest_conf
from toys import tile_graph, tile_picture

TILES = tile_picture({(1, 2): 0, (3, 0): 2})
BLOCKS = (255 * random_images(90, 50)[0].transpose(1, 2, 0)).astype(np.uint8)


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    """Opens a page from a file, and checks that it asks for nothing else."""
    folder, asked = tmp_path_factory.mktemp("pages"), []
    with chromium_page() as page:
        page.on("request", lambda request: asked.append(request.url))

        def show(*arguments, **options):
            path = folder / "page.html"
            path.write_text(explain(*arguments, **options), "utf-8")
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready]", timeout=20_000)
            assert {url for url in asked if not url.startswith("data:")} == {path.as_uri()}
            return page

        yield show


def rows(page, table):
    return [text.split("\t") for text in page.locator(f"#{table} tbody tr").all_inner_texts()]


def numbers(page, selector):
    return np.array(page.locator(selector).all_inner_texts(), float)


def check_result(page, found):
    """The page's NMS kept just what the detector found, and accounts for every other box."""
    kept = rows(page, "kept")
    assert [row[0] for row in kept] == found.labels
    assert [float(row[1]) for row in kept] == pytest.approx(found.scores, abs=6e-4)
    boxes = np.array([row[2].split(",") for row in kept], float).reshape(-1, 4)
    assert boxes == pytest.approx(found.boxes, abs=0.5)
    entered = len(kept) + sum(int(row[3]) for row in kept)
    assert f"from {entered:,} box" in page.inner_text("#story")


def colour_at(page, canvas, row, column):
    """The colour inside one of 4×4 cells."""
    picture = Image.open(io.BytesIO(page.locator(canvas).screenshot())).convert("RGB")
    x, y = picture.width * (column + 0.7) // 4, picture.height * (row + 0.7) // 4
    return picture.getpixel((x, y))


def test_known_objects_have_their_cells_vectors_and_maps(show, tile_model):
    page = show(TILES, tile_model)
    assert " ".join(page.locator("#pipeline b").all_inner_texts()) == "128×96 64×64 4×4×3 16 2 2"
    assert page.inner_text("#place") == "Row 1, column 2 owns red 1.00"
    assert numbers(page, "#vector b") == pytest.approx([1, -1, -1])
    assert rows(page, "decoded") == [["1", "0.50", "0.50", "0.25", "0.25", "red", "1.00"]]
    page.select_option("#object", "blue 1.00")
    assert page.inner_text("#place") == "Row 3, column 0 owns blue 1.00"

    assert colour_at(page, "#confidence", 1, 2) == pytest.approx((255, 214, 64), abs=3)
    assert max(colour_at(page, "#confidence", 2, 1)) < 50
    assert colour_at(page, "#classes", 1, 2) == pytest.approx(colour_of(0), abs=3)
    page.select_option("#shown-class", "blue")
    assert colour_at(page, "#classes", 3, 0) == pytest.approx(colour_of(2), abs=3)
    assert colour_at(page, "#classes", 1, 2)[1] < 10

    page.click("#grid", position={"x": 5, "y": 5})
    assert page.inner_text("#place") == "Row 0, column 0 owns no object"


def test_the_keyboard_alone_works_every_control(show, tile_model):
    page = show(TILES, tile_model)

    def press(target, *keys):
        for _ in range(20):
            if page.evaluate("document.activeElement.id") != target:
                page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.id") == target
        for key in keys:
            page.keyboard.press(key)

    press("object", "ArrowDown")
    assert page.inner_text("#place").startswith("Row 3, column 0")
    press("grid", "ArrowLeft", "ArrowDown", "ArrowUp", "ArrowRight")
    assert page.inner_text("#place") == "Row 2, column 1 owns no object"
    press("shown-class", "ArrowDown")
    assert page.inner_text("#legend") == "red 1.00"
    press("conf", "End")
    assert page.inner_text("#story") == "Done: 0 objects from 0 boxes."
    press("conf", "ArrowLeft")
    press("iou", "ArrowRight")
    assert [page.inner_text(f"#{name}-value") for name in ("conf", "iou")] == ["0.99", "0.51"]
    press("step", "Home")
    assert "leaves 2 boxes" in page.inner_text("#story")
    press("next", "Enter", "Space")
    assert [row[2] for row in rows(page, "kept")] == ["64, 24, 96, 48", "0, 72, 32, 96"]


@pytest.mark.parametrize(
    "text",
    [YOLO, YOLO.replace("mosaic=1", "letter_box=1"), REGION, DETECTION],
    ids=["yolo", "letterbox", "region", "detection"],
)
def test_each_kind_of_head_agrees_with_the_detector(text, show, tmp_path):
    detector = lookonce.load(write_model(tmp_path, text, gain=3), conf=0.4, threads=1)
    page = show(BLOCKS, detector)

    # The last head's vector, for a cell on neither diagonal.
    index, head = len(detector.description.heads) - 1, detector.description.heads[-1]
    page.select_option("#head", index=index)
    page.click("#grid", position={"x": 5, "y": 5})
    page.press("#grid", "ArrowRight")
    tensor, _ = preprocess(BLOCKS, detector.description)
    raw, objectness = detector.model.run(tensor, [f"head_{index}", "objectness"])
    assert numbers(page, "#vector b") == pytest.approx(raw[0, 1], abs=0.006, rel=0.006)
    assert page.locator("#vector .field").count() == 5 * head.boxes
    grid = objectness[-raw[..., 0].size * head.boxes :].reshape(*raw.shape[:2], -1)
    assert numbers(page, "#decoded td:nth-child(2)") == pytest.approx(grid[0, 1], abs=0.006)
    anchors = [row[1] for row in rows(page, "shapes") if len(row) == 4]
    assert anchors == [f"{width:.0f}×{height:.0f}" for width, height in head.anchors]
    assert page.get_by_text("This model has none").locator("visible=true").count() == (not anchors)

    page.press("#step", "End")
    for conf, iou in [(0.4, 0.45), (0.02, 0.1), (0.2, 0), (0.6, 0.8), (0.5, 1)]:
        page.fill("#conf", str(conf))
        page.fill("#iou", str(iou))
        found = Detector(detector.model, conf=conf, iou=iou, max_detections=5000)(BLOCKS)
        check_result(page, found)
        assert len(found) or conf > 0.2


@pytest.mark.parametrize("rule", [{"twin_iou": 0.6, "twin_score": 0.25}, {"yolox_nms": True}])
def test_nms_across_classes_agrees_with_the_detector(rule, show, tmp_path):
    model = lookonce.load(write_model(tmp_path, YOLO, gain=3), threads=1).model
    model = model.described(replace(model.description, **rule))
    page = show(BLOCKS, Detector(model))
    page.press("#step", "End")
    for conf in (0.4, 0.1):
        page.fill("#conf", str(conf))
        check_result(page, Detector(model, conf=conf, max_detections=5000)(BLOCKS))


def test_the_default_model_has_three_grids_and_no_anchors(show):
    detector, image = lookonce.load(threads=1), DEFAULT_MODEL.parent / "sample.jpg"
    page = show(image, detector)
    assert page.locator("#head option").count() == 3
    assert page.get_by_text("A cell measures from its own centre").is_visible()
    page.press("#step", "End")
    check_result(page, detector(image))


def test_only_the_cells_that_own_an_object_on_the_shown_grid_are_filled(show):
    page = show(DEFAULT_MODEL.parent / "sample.jpg", lookonce.load(threads=1, conf=0.1))
    page.evaluate("""() => {
        const fillRect = CanvasRenderingContext2D.prototype.fillRect;
        CanvasRenderingContext2D.prototype.fillRect = function (x, y, width, height) {
            const isCell = this.canvas.id === "grid" && /0\\.(8|45)\\)/.test(this.fillStyle);
            if (isCell) window.filled.push({ x: x + width / 2, y: y + height / 2 });
            fillRect.call(this, x, y, width, height);
        };
        window.filled = [];
    }""")
    clicked = 0
    for index in range(3):
        page.evaluate("filled = []")
        page.select_option("#head", index=index)
        for position in page.evaluate("filled")[:4]:
            page.click("#grid", position=position)
            assert "no object" not in page.inner_text("#place")
            clicked += 1
    assert clicked


def test_a_threshold_keeps_the_step(show, tile_model):
    pixels = tile_picture({(0, 0): 0, (1, 1): 1, (2, 2): 2})
    page = show(pixels, tile_model)
    page.click("#next")
    for slider, value, step in [
        ("iou", 0.3, "2 of 3"),
        ("conf", 1, "result"),
        ("conf", 0.5, "2 of 3"),
    ]:
        page.fill(f"#{slider}", str(value))
        assert page.inner_text("#step-value") == step


def test_a_vector_of_80_classes_is_brief_and_its_names_are_whole(show, tmp_path):
    text = (
        "[net]\nwidth=64\nheight=64\nchannels=3\n[maxpool]\nsize=16\nstride=16\n"
        "[convolutional]\nfilters=85\nsize=1\nstride=1\nactivation=linear\n"
        "[yolo]\nmask=0\nanchors=16,16\nclasses=80\nnum=1\n"
    )
    (tmp_path / "coco.names").write_text("\n".join(COCO_NAMES))
    page = show(BLOCKS, lookonce.load(write_model(tmp_path, text), names=tmp_path / "coco.names"))
    tiles = page.locator("#vector li:visible")
    assert tiles.count() == 5 + 6
    highest = numbers(page, "#vector > ol li:not(.field) b")
    page.click("#vector summary")
    assert [text.split("\n")[0] for text in tiles.all_inner_texts()[11:]] == list(COCO_NAMES)
    assert list(highest) == sorted(numbers(page, "#vector details b"), reverse=True)[:6]
    page.click("#grid", position={"x": 5, "y": 5})
    assert tiles.count() == 5 + 6 + 80
    assert tiles.evaluate_all("all => all.every(tile => tile.scrollWidth <= tile.clientWidth)")


def test_names_stay_text(show):
    names = ("<img src=x onerror=alert(1)>", "</script><!--", "고양이 & '\"")
    page = show(TILES, Detector(from_graph(tile_graph(names), "tiles")), name="</title><i>\udcff")
    assert page.inner_text("h1") == "One look at </title><i>\\udcff"
    assert page.locator("#shown-class option").all_text_contents()[1:] == list(names)
    assert rows(page, "kept")[0][0] == names[0]
    assert page.locator("img, i").count() == 0


@pytest.mark.parametrize("size", [(1, 1), (10_000, 20), (20, 3000)])
def test_a_picture_with_nothing_in_it_fits_a_phone(size, show, tile_model):
    page = show(Image.new("RGB", size, "grey"), tile_model)
    assert page.inner_text("#story") == "Done: 0 objects from 0 boxes."
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#grid").bounding_box()["height"] > 100
    page.set_viewport_size({"width": 1280, "height": 900})


def test_a_model_that_describes_no_heads_still_shows_nms(show, tile_model):
    model = lookonce.load(tile_model).model
    page = show(TILES, Detector(model.described(replace(model.description, heads=()))))
    assert page.locator("h2:visible").count() == 2
    assert page.inner_text("#story").startswith("Keep the best that is left, red 1.00.")


def test_the_slider_stops_before_too_many_boxes(show, tile_model, monkeypatch):
    scores = np.linspace(0, 1, 20_001, dtype=np.float32)
    assert (lowest_conf(scores), lowest_conf(scores[:5000])) == (0.75, 0)
    monkeypatch.setattr(explainer, "MAX_NMS_BOXES", 1)
    pixels = TILES.copy()
    pixels[72:, :32] = 0, 0, 200
    page = show(pixels, tile_model)
    assert page.inner_text("#floor").startswith("Below 0.79 ")
    assert page.inner_text("#conf-value") == "0.79"


def test_too_many_scores_are_refused(tile_model, monkeypatch):
    monkeypatch.setattr(explainer, "MAX_SCORES", 47)
    with pytest.raises(LookonceError, match="48 scores, and a page holds up to 47"):
        explain(TILES, tile_model)


def test_the_command_writes_one_file_and_spares_its_input(cli, tile_model, tmp_path):
    image, out = tmp_path / "private" / "사진 1.png", tmp_path / "new" / "page.html"
    image.parent.mkdir()
    Image.fromarray(TILES).save(image)
    assert cli("explain", image, "--model", tile_model, "--out", out).returncode == 0
    text = out.read_text("utf-8")
    assert "<title>One look at 사진 1.png</title>" in text
    assert not re.search("private|https?:", text)

    odd, before = image.with_suffix(".html"), image.read_bytes()
    odd.write_bytes(before)
    for path, message in ((image, "ends in .html"), (odd, "not written by lookonce")):
        refused = cli("explain", path, "--model", tile_model, "--out", path)
        assert (refused.returncode, path.read_bytes()) == (2, before)
        assert message in refused.stderr

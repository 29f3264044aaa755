import json
import shutil

import numpy as np
import pytest
from PIL import Image

import lookonce
from browsing import chromium_page
from cameras import http_camera
from clips import write_clip
from lookonce.datasets import WRITABLE_FORMATS
from lookonce.errors import LookonceError
from lookonce.media.images import read_image
from toys import tile_graph, tile_picture

SURE, DOUBTFUL = [0, 0, 32, 24], [64, 48, 96, 72]


def picture(redness=110):
    """The tile model, whose threshold is 0.6, is sure of one red tile. Another is this red."""
    pixels = tile_picture({(0, 0): 0})
    pixels[48:72, 64:96] = redness, 0, 0
    return pixels


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(1, 13):
        Image.fromarray(picture(100 + number)).save(tmp_path / "photos" / f"p{number}.png")
    return tmp_path / "photos"


def names(samples):
    return [sample.path.name for sample in samples]


def stop_at(prefix):
    def progress(done, status):
        if status.startswith(prefix):
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("to", WRITABLE_FORMATS)
def test_every_format_reads_back_with_its_doubts_and_its_maker(photos, tile_model, tmp_path, to):
    returned = lookonce.label(photos, tmp_path / "out", tile_model, to=to)
    moved = shutil.copytree(tmp_path / "out", tmp_path / "moved")
    lookonce.convert(moved, "coco", tmp_path / "again")
    for dataset in (returned, *map(lookonce.open_dataset, (moved, tmp_path / "again"))):
        assert (dataset.classes, dataset.problems) == (("red",), [])
        assert dataset.labelled_by == tile_model.parent.name
        assert len(dataset.split("train")) == 10
        assert names(dataset.split("val")) == ["p11.png", "p12.png"]
        for sample in dataset.split("train"):
            assert sample.path.is_file() and not sample.difficult.any()
            np.testing.assert_allclose(sample.boxes[~sample.crowd], [SURE], atol=0.01)
            np.testing.assert_allclose(sample.boxes[sample.crowd], [DOUBTFUL], atol=0.01)
    assert not list(moved.glob(".*"))


def test_a_corrected_box_and_then_a_corrected_dataset_are_believed(photos, tile_model, tmp_path):
    lookonce.label(photos, out := tmp_path / "out", tile_model, to="yolo")
    next(out.rglob("p1.txt")).write_text("0 0.64 0.625 0.25 0.25\n")
    first, second, *_ = lookonce.open_dataset(out / "data.yaml").split("train")
    assert (first.crowd.tolist(), second.crowd.tolist()) == ([False], [False, True])
    (out / "model-labelled.json").write_text("[")
    with pytest.raises(LookonceError, match="is damaged"):
        lookonce.open_dataset(out)
    (out / "model-labelled.json").unlink()
    assert lookonce.open_dataset(out).labelled_by is None


def test_the_command_and_any_score_say_model_labelled(photos, tile_model, tmp_path, cli):
    out, report = tmp_path / "out", tmp_path / "report.html"
    (photos / "p0.png").write_text("not a picture")
    done = cli("label", photos, "--out", out, "--model", tile_model, "--classes", "red,blue")
    assert done.returncode == 1 and "p0.png" in done.stderr and "model-labelled" in done.stdout
    assert lookonce.open_dataset(out).classes == ("red", "blue")
    assert "model-labelled" in cli("eval", out, "--model", tile_model, "--report", report).stdout
    assert "model-labelled" in report.read_text()
    scores = lookonce.evaluate(out / "annotations" / "instances_val.json", tile_model)
    assert (scores.to_json()["labels"], scores.map) == ("model-labelled", pytest.approx(1))
    assert lookonce.check(out).labelled_by


def test_a_video_gives_one_frame_of_each_scene_and_its_end_is_val(tile_model, tmp_path):
    noise = np.random.default_rng(0)

    def paint(index):  # six seconds of one scene, and then a new one every three frames
        pixels = tile_picture({divmod(max(0, index - 57) // 3, 4): 0})
        return (pixels + noise.normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)

    clip = write_clip(tmp_path / "yard.mp4", 105, paint=paint)
    dataset = lookonce.label(clip, tmp_path / "out", tile_model)
    places = {
        split: [round(y / 24) * 4 + round(x / 32) for s in samples for x, y, _, _ in s.boxes]
        for split, samples in dataset.splits.items()
    }
    # Scene 14 is first seen at 10 s, and a tenth of that time before it is left out.
    assert places == {"train": list(range(12)), "val": [14, 15]}


def test_max_images_is_shared_between_videos_and_photos(photos, tile_model, tmp_path):
    clips = [write_clip(tmp_path / f"{name}.mp4", 16, rate=1) for name in "ab"]
    dataset = lookonce.label([*clips, photos], tmp_path / "out", tile_model, max_images=9)
    assert sorted(name[0] for name in names(dataset.split("train"))) == list("aaabbbppp")


def test_a_camera_is_read_until_it_has_given_enough_or_is_stopped(tile_model, tmp_path):
    with http_camera("mjpeg") as camera:
        enough = lookonce.label(camera.url, tmp_path / "a", tile_model, max_images=3, every=0)
        seen = []

        def ctrl_c(done, status):
            seen.append(done)
            if status.startswith("choosing") and done == 3 / 300:
                raise KeyboardInterrupt

        stopped = lookonce.label(camera.url, tmp_path / "b", tile_model, every=0, progress=ctrl_c)
    assert len(enough.split("train")) == len(stopped.split("train")) == 3 and seen[-1] == 1
    password = camera.url.partition("@")[0].rpartition(":")[2]
    for file in (tmp_path / "a").rglob("*.*"):
        assert password not in str(file) and password.encode() not in file.read_bytes()


def test_a_stopped_run_resumes_to_the_same_dataset(photos, tile_model, tmp_path):
    sources = [write_clip(tmp_path / "clip.mp4", 8, rate=1), photos]
    lookonce.label(sources, tmp_path / "whole", tile_model)
    with pytest.raises(KeyboardInterrupt):
        lookonce.label(sources, tmp_path / "out", tile_model, progress=stop_at("labelled 9 "))
    with next((tmp_path / "out").rglob("*.jsonl")).open("a") as journal:
        journal.write('\n["cut short')
    statuses = []
    lookonce.label(sources, tmp_path / "out", tile_model, progress=lambda _, s: statuses.append(s))
    assert statuses[0].startswith("labelled 10 ")
    for split in ("train", "val"):
        file = f"annotations/instances_{split}.json"
        assert (tmp_path / "out" / file).read_text() == (tmp_path / "whole" / file).read_text()


def test_what_has_changed_since_the_stop_is_labelled_again(photos, tile_model, tmp_path):
    for out in "ab":
        with pytest.raises(KeyboardInterrupt):
            lookonce.label(photos, tmp_path / out, tile_model, progress=stop_at("labelled 9 "))
    laxer = lookonce.load(tile_model, conf=0.3)
    assert not lookonce.label(photos, tmp_path / "a", laxer).split("train")[0].crowd.any()
    Image.fromarray(tile_picture({(1, 1): 2})).save(photos / "p1.png")
    assert lookonce.label(photos, tmp_path / "b", tile_model).classes == ("red", "blue")


def test_refusals_touch_nothing(photos, tile_model, tmp_path):
    before = read_image(photos / "p1.png")
    for sources, out, options, message in [
        (photos, photos, {}, "already in use"),
        (photos / "absent.jpg", tmp_path / "out", {}, "no such file"),
        (photos, tmp_path / "out", {"to": "tfrecord"}, "no format"),
        (photos, tmp_path / "out", {"classes": ["dog"]}, "no class 'dog'"),
        (photos, tmp_path / "out", {"max_images": 0}, "1 or more"),
        (photos, tmp_path / "out", {"classes": ["blue"]}, "sure of no object"),
        ([], tmp_path / "out", {}, "no picture"),
    ]:
        with pytest.raises(LookonceError, match=message):
            lookonce.label(sources, out, tile_model, **options)
    assert not (tmp_path / "out").exists() and len(list(photos.iterdir())) == 12
    assert (read_image(photos / "p1.png") == before).all()


def test_the_page_shows_the_least_certain_first_and_names_as_text(tmp_path):
    (tmp_path / "photos").mkdir()
    for name, redness in {"clear": 255, "<i>torn": 150, "faint": 80}.items():
        Image.fromarray(picture(redness)).save(tmp_path / "photos" / f"{name}.png")
    (model := tmp_path / "m.onnx").write_bytes(tile_graph(("<i>red", "green", "blue")))
    lookonce.label(tmp_path / "photos", tmp_path / "out", model)
    assert json.loads((tmp_path / "out/model-labelled.json").read_text())["labelled_by"] == "m.onnx"
    with chromium_page() as page:
        page.goto((tmp_path / "out" / "review.html").as_uri())
        shown = page.locator("figcaption b").all_inner_texts()
        assert shown == ["train/<i>torn.png", "train/faint.png", "train/clear.png"]
        assert page.locator("i").count() == 0

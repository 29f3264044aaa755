import io
import multiprocessing
import pickle
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookonce
from lookonce.errors import LookonceError, ModelError
from lookonce.importers.opening import from_graph
from lookonce.inference.preprocess import decode_for, preprocess, resize_transform
from lookonce.runtime.description import Description
from toys import tile_graph, tile_picture

PICTURE = tile_picture({(1, 2): 0, (3, 0): 2})
BOXES = {"red": [64, 24, 96, 48], "blue": [0, 72, 32, 96]}


def by_label(found):
    return dict(zip(found.labels, found.boxes.tolist(), strict=True))


def test_a_path_bytes_a_pil_image_and_an_array_give_the_same_boxes(tile_model, tmp_path):
    path = tmp_path / "données 사진 [1]%.png"
    Image.fromarray(PICTURE).save(path)
    detector = lookonce.load(tile_model)
    strided = PICTURE[..., ::-1].copy()[..., ::-1]
    for source in (path, str(path), path.read_bytes(), Image.open(path), PICTURE, strided):
        assert by_label(detector(source)) == BOXES


def test_threads_can_share_a_detector(tile_model):
    detector = lookonce.load(tile_model)
    pictures = [tile_picture({(i % 4, 0): i % 3}) for i in range(48)]
    with ThreadPoolExecutor(4) as pool:
        found = [each.class_ids.tolist() for each in pool.map(detector, pictures)]
    assert found == [[i % 3] for i in range(48)]


@pytest.mark.parametrize(("how", "top"), [("letterbox", 16), ("corner", 0)])
def test_padding_is_taken_off_again(tmp_path, how, top):
    (tmp_path / "model.onnx").write_bytes(tile_graph(fit=how))
    picture = np.full((128, 256, 3), 128, np.uint8)
    picture[64:, 192:] = (0, 255, 0)
    detector = lookonce.load(tmp_path)
    assert by_label(detector(picture)) == {"green": [192, 64, 256, 128]}
    tensor, placement = preprocess(picture, detector.description)
    assert placement.offset == (0, top)
    assert tensor[0, :, -1, 0] == pytest.approx(114 / 255)


@given(st.integers(1, 20_000), st.integers(1, 20_000), st.sampled_from([64, 320, 640]))
def test_an_area_fit_keeps_to_the_models_pixels(width, height, size):
    description = Description("nano", ("a",), (size, size), "area", 32)
    across, down = resize_transform(width, height, description).input
    assert across % 32 == down % 32 == 0
    assert 0.75 * size**2 <= across * down <= size**2
    assert (across - down) * (width - height) >= 0


def test_options(tile_model):
    assert lookonce.load(tile_model, classes=["blue"])(PICTURE).labels == ["blue"]
    assert len(lookonce.load(tile_model, conf=1)(PICTURE)) == 0
    assert len(lookonce.load(tile_model)(PICTURE, conf=1)) == 0
    for options, message in [
        ({"classes": ["dog"]}, "no class 'dog'; choose from: red, green, blue"),
        ({"conf": 50}, "from 0 to 1"),
        ({"iou": float("nan")}, "from 0 to 1"),
        ({"size": 128}, "only 64×64"),
        ({"max_detections": 0}, "1 or more"),
        ({"conf": 0, "max_detections": 1_000_000}, "up to 100,000"),
        ({"threads": 10**6}, "from 1 to 1024"),
    ]:
        with pytest.raises(LookonceError, match=message):
            lookonce.load(tile_model, **options)


def test_many_objects_are_all_found_or_the_cap_is_reported(tmp_path, caplog):
    (tmp_path / "model.onnx").write_bytes(tile_graph(tiles=24))
    picture = np.full((384, 384, 3), (255, 0, 0), np.uint8)
    assert len(lookonce.load(tmp_path)(picture)) == 576
    assert len(lookonce.load(tmp_path, max_detections=576)(picture)) == 576
    assert not caplog.messages
    assert len(lookonce.load(tmp_path, max_detections=300)(picture, name="crowd.jpg")) == 300
    assert "crowd.jpg: reached the cap of 300" in caplog.text


def test_other_options_share_the_model_and_leave_the_first_detector_alone(tile_model):
    detector = lookonce.load(tile_model, conf=0.7)
    blue = detector.with_options(classes=["blue"])
    assert (blue.model, blue.conf, blue(PICTURE).labels) == (detector.model, 0.7, ["blue"])
    results = detector.with_options(max_detections=1).detect(PICTURE), detector.detect(PICTURE)
    assert [(len(r.detections), r.capped, r.size) for r in results] == [
        (1, True, (128, 96)),
        (2, False, (128, 96)),
    ]


def test_classes_may_be_asked_for_in_vocs_spelling(tmp_path):
    (tmp_path / "model.onnx").write_bytes(tile_graph(("couch", "tv", "cat")))
    assert lookonce.load(tmp_path, classes=["sofa"])(PICTURE).labels == ["couch"]


def test_a_detector_pickles_by_reference_and_runs_in_a_process_pool(tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(tile_graph(tiles=4))
    monkeypatch.chdir(tmp_path)
    detector = lookonce.load("model.onnx", classes=["blue"], threads=1)
    monkeypatch.chdir(tmp_path.parent)
    assert detector.model.graph not in pickle.dumps(detector)
    assert len(pickle.dumps(lookonce.load(threads=1))) < 5000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert [each.labels for each in pool.map(detector, [PICTURE] * 2)] == [["blue"]] * 2
    (tmp_path / "model.onnx").write_bytes(tile_graph(tiles=2))
    with pytest.raises(ModelError, match="has changed since it was pickled"):
        pickle.loads(pickle.dumps(detector))


def test_a_model_with_no_file_pickles_whole():
    detector = lookonce.Detector(from_graph(tile_graph(), "tiles"))
    assert by_label(pickle.loads(pickle.dumps(detector))(PICTURE)) == BOXES


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["best.pt", "best.onnx"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_pickle_is_refused_unopened(tmp_path, name, zipped):
    content, archive = pickle.dumps(Trap(tmp_path / "ran")), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("data.pkl", content)
    (tmp_path / name).write_bytes(archive.getvalue() if zipped else content)
    with pytest.raises(ModelError, match="pickle"):
        lookonce.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_broken_model_files_are_named(tile_model, tmp_path):
    with pytest.raises(ModelError, match=r"holds no model\.onnx"):
        lookonce.load(tmp_path)
    (tmp_path / "cut.onnx").write_bytes(tile_model.read_bytes()[:200])
    with pytest.raises(ModelError, match=r"cut\.onnx: not a whole ONNX model"):
        lookonce.load(tmp_path / "cut.onnx")


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_is_decoded_small_and_gives_full_size_boxes(tile_model, tmp_path, orientation):
    picture = Image.fromarray(tile_picture({(1, 2): 2}, 1204, 804))
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = picture.rotate(90, expand=True) if orientation == 6 else picture
    stored.save(tmp_path / "large.jpg", exif=exif, quality=95)
    detector = lookonce.load(tile_model)
    pixels, full_size = decode_for(detector.description, tmp_path / "large.jpg")
    assert (pixels.shape, full_size) == ((201, 301, 3), (1204, 804))
    found, expected = detector(tmp_path / "large.jpg"), detector(picture)
    assert found.boxes.tolist() == expected.boxes.tolist() == [[602, 201, 903, 402]]
    assert found.scores == pytest.approx(expected.scores, abs=0.03)

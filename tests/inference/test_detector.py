import io
import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookonce
from lookonce.errors import LookonceError, ModelError
from lookonce.inference.preprocess import decode_for, preprocess, resize_transform
from lookonce.runtime.description import Description, Head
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


def test_a_description_survives_json_and_a_later_format_is_refused():
    description = Description("yolov2", ("<b>", "사과"), (96, 64))
    description = replace(description, heads=(Head(32, 1, ("pc",), anchors=((1.5, 2.0),)),))
    assert Description.from_json(description.to_json(), "m") == description
    later = json.dumps(json.loads(description.to_json()) | {"format_version": 2})
    with pytest.raises(ModelError, match="upgrade lookonce"):
        Description.from_json(later, "m")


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

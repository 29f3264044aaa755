"""INT8 exports of the embedded network, on pictures that it has labelled itself."""

import shutil

import numpy as np
import onnx
import pytest
from PIL import Image, ImageEnhance, ImageOps

import lookonce
from lookonce.cli.bench import SAMPLE_PHOTO
from lookonce.errors import DatasetError, ModelError
from lookonce.importers.opening import from_graph
from lookonce.quantisation import gate
from lookonce.quantisation.int8 import to_int8
from lookonce.runtime.model import locate
from toys import write_voc

FLOAT = "default-float"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    detector, photo, scenes = lookonce.load(FLOAT), Image.open(SAMPLE_PHOTO), []
    for border in range(0, 120, 20):
        image = ImageEnhance.Brightness(ImageOps.expand(photo, border)).enhance(1.2 - border / 250)
        best = detector(image, conf=0.01)[:1]
        scenes.append((image, [(best.labels[0], best.boxes[0].round().tolist())]))
    return write_voc(tmp_path_factory.mktemp("photos"), {"train": scenes[::2], "val": scenes[1::2]})


@pytest.fixture(scope="module")
def exported(cli, photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "small.onnx"
    result = cli("export", "default", "--out", path, "--int8", "--data", photos)
    assert (result.returncode, result.stderr) == (0, "")
    assert "mAP on 3 images of val: 100.0 in float, 100.0 in INT8" in result.stdout
    return path


def test_it_is_small_and_finds_what_the_float_model_finds(exported):
    assert exported.stat().st_size < 0.4 * len(lookonce.load(FLOAT).model.graph)
    found, expected = (lookonce.load(each, conf=0.01)(SAMPLE_PHOTO) for each in (exported, FLOAT))
    assert found.labels[0] == expected.labels[0]
    assert lookonce.iou(found.boxes[0], expected.boxes[0]) > 0.9
    assert found.scores[0] == pytest.approx(expected.scores[0], abs=0.06)


@pytest.mark.parametrize("which", ["exported", "embedded"])
def test_no_pair_of_products_can_overflow_16_bits(exported, which):
    path = exported if which == "exported" else locate("default")
    tensors = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    weights = [each for each in tensors if each.dtype == np.int8 and each.ndim == 4]
    assert len(weights) > 50
    assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in weights) < 2**15


@pytest.mark.parametrize("layout", ["raw", "nms"])
def test_it_takes_the_other_layouts(exported, tmp_path, layout):
    lookonce.export(exported, tmp_path / "other.onnx", layout)
    assert (tmp_path / "other.onnx").stat().st_size < 1.1 * exported.stat().st_size


def test_a_loss_past_the_limit_is_refused(photos, monkeypatch):
    def badly_calibrated(graph, inputs):
        return to_int8(graph, [1000 * inputs[0]])

    monkeypatch.setattr(gate, "to_int8", badly_calibrated)
    with pytest.raises(ModelError, match=r"from 100\.0 to .* the limit is 1\.5 points"):
        lookonce.quantise(FLOAT, photos)


def test_data_that_cannot_show_a_loss_is_refused(tmp_path):
    blank = (Image.new("RGB", (64, 64)), [("sheep", (30, 1, 32, 63))])  # too thin to hit by luck
    with pytest.raises(DatasetError, match="too little to measure a loss by"):
        lookonce.quantise(FLOAT, write_voc(tmp_path, {"train": [blank]}))


def test_what_cannot_be_quantised_is_refused(cli, exported, tile_model, tmp_path):
    with pytest.raises(ModelError, match="quantised already"):
        to_int8(exported.read_bytes(), [])
    with pytest.raises(ModelError, match="too few convolutions"):
        to_int8(from_graph(tile_model.read_bytes(), "tiles").graph, [])
    result = cli("export", FLOAT, "--out", tmp_path / "a.onnx", "--int8")
    assert (result.returncode, "--data" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_training_images_never_stand_in_for_a_val_split_that_is_lost(photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "copy")
    for sample in lookonce.open_dataset(copy).split("val"):
        sample.path.unlink()
    with pytest.raises(DatasetError, match="no image of its 'val' split can be used"):
        lookonce.quantise(FLOAT, copy)

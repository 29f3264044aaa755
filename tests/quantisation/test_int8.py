"""INT8 on a network whose right answers are known, and on the embedded one."""

import shutil

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper
from PIL import Image, ImageOps

import lookonce
from lookonce.errors import DatasetError, ModelError
from lookonce.importers.opening import from_graph
from lookonce.quantisation import gate, int8
from lookonce.quantisation.int8 import to_int8
from lookonce.runtime.description import Description
from lookonce.runtime.model import SAMPLE_PHOTO, locate, with_description
from toys import COLOURS, tile_graph, write_voc

CORNERS = np.array([[x, y, x + 1, y + 1] for y in range(4) for x in range(4)]) * 16


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """Scores each tile by its colours' brightness, through channels that differ 128-fold."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        uneven (float[1, 3, 64, 64] images) => (float[1, 16, 4] boxes, float[1, 16, 3] scores) {
            sums = Conv <strides = [16, 16]> (images, spread, no_bias)
            features = Relu (sums)
            means = Conv (features, gather)
            flat = Reshape (means, shape)
            scores = Transpose <perm = [0, 2, 1]> (flat)
            boxes = Identity (corners)
        }""")
    gains = np.array([128, 1, 1], np.float32)
    constants = {
        "spread": np.tile(np.diag(gains / 256)[..., None, None], (16, 16)),
        "no_bias": np.zeros(3, np.float32),
        "gather": np.diag(1 / gains)[..., None, None],
        "shape": np.array([1, 3, 16]),
        "corners": CORNERS[None].astype(np.float32),
    }
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    description = Description("uneven", COLOURS, (64, 64), confidence=0.5)
    path = tmp_path_factory.mktemp("uneven") / "model.onnx"
    path.write_bytes(with_description(model.SerializeToString(), description))
    return path


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """Tiles above half brightness are objects. The others are only a little darker."""
    random = np.random.default_rng(0)

    def scene():
        levels = random.choice([*range(112, 121), *range(135, 144)], 16)
        channels = random.permutation(np.arange(16) % 3)
        pixels = (np.eye(3)[channels] * levels[:, None]).astype(np.uint8).reshape(4, 4, 3)
        objects = [(COLOURS[channels[i]], CORNERS[i]) for i in np.flatnonzero(levels > 128)]
        return Image.fromarray(pixels.repeat(16, 0).repeat(16, 1)), objects

    scenes = {split: [scene() for _ in range(10)] for split in ("train", "val")}
    return write_voc(tmp_path_factory.mktemp("tiles"), scenes)


def test_the_command_keeps_the_score_and_the_file_has_it(cli, uneven, tiles, tmp_path):
    result = cli("export", uneven, "--out", tmp_path / "a.onnx", "--int8", "--data", tiles)
    assert (result.returncode, result.stderr) == (0, "")
    assert "mAP on 10 images of val: 100.0 in float, 100.0 in INT8" in result.stdout
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(tmp_path / "a.onnx").graph.node}
    assert lookonce.evaluate(tiles, tmp_path / "a.onnx", metric="voc").map == 1


@pytest.mark.parametrize("fault", ["no equalisation", "wrong calibration"])
def test_a_loss_past_the_limit_is_refused(uneven, tiles, monkeypatch, fault):
    if fault == "no equalisation":
        monkeypatch.setattr(int8, "equalise", lambda *_: None)
    else:
        monkeypatch.setattr(gate, "to_int8", lambda graph, inputs: to_int8(graph, [inputs[0] / 2]))
    with pytest.raises(ModelError, match=r"from 100\.0 to .* the limit is 1\.5 points"):
        lookonce.quantise(uneven, tiles)


def test_data_that_cannot_show_a_loss_is_refused(uneven, tmp_path):
    blank = (Image.new("RGB", (64, 64)), [("red", (0, 0, 16, 16))])
    with pytest.raises(DatasetError, match="too little to measure a loss by"):
        lookonce.quantise(uneven, write_voc(tmp_path, {"train": [blank]}))


def test_training_images_never_stand_in_for_a_val_split_that_is_lost(uneven, tiles, tmp_path):
    copy = shutil.copytree(tiles, tmp_path / "copy")
    for sample in lookonce.open_dataset(copy).split("val"):
        sample.path.unlink()
    with pytest.raises(DatasetError, match="no image of its 'val' split can be used"):
        lookonce.quantise(uneven, copy)


@pytest.fixture(scope="module")
def exact():
    return lookonce.load("default-float", threads=1)


@pytest.fixture(scope="module")
def quantised(exact):
    photo = Image.open(SAMPLE_PHOTO)
    inputs = [exact.prepare(ImageOps.expand(photo, border))[0] for border in (0, 40, 80)]
    return from_graph(to_int8(exact.model.graph, inputs), "int8", 1)


def test_a_real_network_is_small_and_scores_a_new_picture_alike(exact, quantised):
    assert len(quantised.graph) < 0.4 * len(exact.model.graph)
    images, _ = exact.prepare(ImageOps.mirror(Image.open(SAMPLE_PHOTO)))
    (boxes, scores), (exact_boxes, exact_scores) = quantised.run(images), exact.model.run(images)
    best = np.argsort(exact_scores.max(axis=1))[-10:]
    assert np.median(lookonce.iou(boxes[best], exact_boxes[best]).diagonal()) > 0.95
    assert np.corrcoef(scores.ravel(), exact_scores.ravel())[0, 1] > 0.97


def test_no_pair_of_products_can_overflow_16_bits(quantised):
    for graph in (quantised.graph, locate("default").read_bytes()):
        tensors = map(numpy_helper.to_array, onnx.load_from_string(graph).graph.initializer)
        weights = [each for each in tensors if each.dtype == np.int8 and each.ndim == 4]
        assert len(weights) > 50
        assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in weights) < 2**15


@pytest.mark.parametrize("layout", ["raw", "nms"])
def test_it_takes_the_other_layouts(quantised, tmp_path, layout):
    lookonce.export(quantised, tmp_path / "other.onnx", layout)
    assert (tmp_path / "other.onnx").stat().st_size < 1.1 * len(quantised.graph)


def test_what_cannot_be_quantised_is_refused(cli, quantised, tile_model, tmp_path):
    with pytest.raises(ModelError, match="quantised already"):
        to_int8(quantised.graph, [])
    with pytest.raises(ModelError, match="too few convolutions"):
        to_int8(tile_graph(), [])
    result = cli("export", tile_model, "--out", tmp_path / "a.onnx", "--int8")
    assert (result.returncode, "--data" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.real_data
def test_the_embedded_network_keeps_its_score_on_labelled_photos(exact, data):
    result = lookonce.quantise(exact.model, data / "voc07_test_slice")
    assert result.before > 0.6 and abs(result.before - result.after) < gate.MAX_LOSS

"""Darknet's files as a model."""

import json
import struct
import subprocess
import sys

import numpy as np
import onnx
import pytest

import lookonce
from darknet_toys import DETECTION, REGION, YOLO, random_images, write_model
from lookonce.errors import ModelError
from lookonce.importers.opening import open_model
from lookonce.runtime.description import Head

FIELDS = ("tx", "ty", "tw", "th", "to")
PICTURE = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)


@pytest.fixture
def weights(tmp_path):
    return write_model(tmp_path, YOLO)


@pytest.mark.parametrize(
    ("text", "heads"),
    [
        (
            YOLO,
            (
                Head(8, 2, FIELDS, anchors=((20, 30), (40, 24))),
                Head(4, 3, FIELDS, anchors=((6, 9), (20, 30), (14, 10))),
            ),
        ),
        (REGION, (Head(8, 2, FIELDS, anchors=((8, 20), (24, 12))),)),
        (DETECTION, (Head(64 / 3, 2, ("pc", "bx", "by", "bw", "bh"), shared_classes=True),)),
    ],
    ids=["yolo", "region", "detection"],
)
def test_the_graph_is_valid_and_stands_alone(text, heads, tmp_path):
    model = open_model(write_model(tmp_path, text))
    assert model.description.heads == heads
    assert (model.description.size, model.description.fit) == ((64, 48), "stretch")
    onnx.checker.check_model(model.graph, full_check=True)
    (tmp_path / "alone.onnx").write_bytes(model.graph)
    assert open_model(tmp_path / "alone.onnx").description == model.description


def test_candidates_run_by_head_row_column_and_box(weights):
    outputs = ["objectness", "head_0", "head_1"]
    objectness, first, second = open_model(weights).run(random_images(64, 48), outputs)
    assert (first.shape, second.shape) == ((6, 8, 16), (12, 16, 24))
    expected = [*(1 / (1 + np.exp(-first[..., 4::8].ravel()))), *second[..., 4::8].ravel()]
    np.testing.assert_allclose(objectness, expected, atol=1e-6)


def test_size_is_free_only_where_the_network_allows(tmp_path):
    assert len(lookonce.load(write_model(tmp_path, REGION), size=96, conf=0.1)(PICTURE))
    with pytest.raises(ModelError, match="takes only 64×48"):
        lookonce.load(write_model(tmp_path, DETECTION), size=96)


def test_letter_box_is_followed(tmp_path):
    model = open_model(write_model(tmp_path, YOLO.replace("mosaic=1", "letter_box=1")))
    assert (model.description.fit, model.description.fill) == ("letterbox", 128)


def test_both_headers_give_the_same_model(weights):
    newer = open_model(weights).graph
    weights.write_bytes(struct.pack("<4i", 0, 1, 0, 1234) + weights.read_bytes()[20:])
    assert open_model(weights).graph == newer


@pytest.mark.parametrize(("change", "word"), [(-4, "short"), (-1, "short"), (4, "long")])
def test_weights_of_another_length_are_refused_with_both_sizes(change, word, weights):
    whole = weights.read_bytes()
    weights.write_bytes((whole + bytes(4))[: len(whole) + change])
    message = f"too {word}: it has {len(whole) + change} bytes, and .*model.cfg needs {len(whole)}"
    with pytest.raises(ModelError, match=message):
        open_model(weights)


def test_empty_or_diverged_weights_are_refused(weights):
    weights.write_bytes(weights.read_bytes()[:-4] + struct.pack("<f", np.nan))
    with pytest.raises(ModelError, match="not finite"):
        open_model(weights)
    weights.write_bytes(b"")
    with pytest.raises(ModelError, match="has 0 bytes"):
        open_model(weights)


def test_names_are_given_or_beside_or_numbers(weights, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("lookonce.importers.from_darknet.log.handlers", [caplog.handler])
    (tmp_path / "other.txt").write_text("a\nb\nc\n")
    assert lookonce.load(weights, names=tmp_path / "other.txt").classes == ("a", "b", "c")
    assert lookonce.load(weights).classes == ("kind 0", "kind 1", "kind 2")
    assert not caplog.text
    weights.with_suffix(".names").unlink()
    assert lookonce.load(weights).classes == ("0", "1", "2")
    assert "give `names=` a file" in caplog.text and "put model.names beside it" in caplog.text


def test_a_cfg_elsewhere_must_be_named(weights):
    best = weights.rename(weights.with_name("model_best.weights"))
    with pytest.raises(ModelError, match=r"no model_best.cfg beside it; give its cfg"):
        open_model(best)
    with pytest.raises(ModelError, match=r"typo\.cfg: No such file"):
        open_model(best, cfg="typo.cfg")
    backup = best.rename(best.with_suffix(".backup"))
    assert lookonce.load(backup, cfg=weights.with_suffix(".cfg")).classes[0] == "kind 0"


def test_files_in_the_wrong_place_are_refused(weights, tile_model):
    with pytest.raises(ModelError, match=r"give the \.weights file"):
        open_model(weights.with_suffix(".cfg"))
    with pytest.raises(ModelError, match="leave out `names=`"):
        open_model(tile_model, names=weights.with_suffix(".names"))


def test_torch_is_not_imported(weights):
    code = "import sys, lookonce; lookonce.load(sys.argv[1]); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, weights]).strip() == b"False"


@pytest.mark.real_data
def test_the_command_line_finds_the_dog_and_refuses_trial8(cli, data):
    root = data / "darknet"
    start = "detect", root / "photos/dog.jpg", "--json", "--names", root / "voc.names", "--model"
    found = json.loads(cli(*start, root / "trained/tiny-yolov2-trial3.weights").stdout)
    assert {each["label"] for each in found["detections"]} == {"dog", "bicycle", "car"}
    refused = cli(*start, root / "trained/tiny-yolov2-trial8.weights")
    assert refused.returncode == 2
    assert "2289284" in refused.stderr and "2296772" in refused.stderr


@pytest.mark.real_data
def test_a_trained_model_keeps_its_accuracy(data):
    """Through OpenCV 4 it scores 66.1 on the test set, of which this is every 20th image."""
    root = data / "darknet"
    model = root / "trained/MobileNetV2-YOLOv3-Nano-voc.weights"
    detector = lookonce.load(model, names=root / "voc.names", threads=1)
    scores = lookonce.evaluate(data / "voc07_test_slice", detector, split="test", metric="voc")
    assert scores.map == pytest.approx(0.661, abs=0.01)

"""ONNX files from other tools: toys with known answers, and the tools themselves where present."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import lookonce
from lookonce.cli.bench import SAMPLE_PHOTO
from lookonce.errors import LookonceError, ModelError

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
NAMES = {"names": "{0: 'cat', 1: 'dog'}"}
TASK = NAMES | {"task": "detect"}
# 128×64 is halved, and then lies 16 pixels down in a letterbox, or at the top in a corner.
PICTURE = np.full((64, 128, 3), (255, 51, 0), np.uint8)


def toy(path, output, metadata=(), *, slices=False, shape=(1, 3, SIDE, SIDE), half=False):
    """A model that always gives `output`."""
    kind, dtype = (TensorProto.FLOAT16, np.float16) if half else (TensorProto.FLOAT, np.float32)
    constants = {"given": np.array([output], dtype), "start": [0], "stop": [1], "zero": dtype(0)}
    first = ("Slice", ["images", "start", "stop"]) if slices else ("Identity", ["images"])
    nodes = [
        helper.make_node(*first, ["seen"]),
        helper.make_node("ReduceMax", ["seen"], ["peak"], keepdims=0),
        helper.make_node("Mul", ["peak", "zero"], ["nothing"]),
        helper.make_node("Add", ["given", "nothing"], ["output0"]),
    ]
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info("output0", kind, constants["given"].shape)],
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 12)])
    helper.set_model_props(model, dict(metadata))
    onnx.save(model, path)
    return path


def rows(count, *first):
    table = np.zeros((count, len(first[0])), np.float32)
    table[: len(first)] = first
    return table


V8 = rows(CELLS, (40, 32, 16, 8, 0.5, 0.75)).T
V5 = rows(3 * CELLS, (40, 32, 16, 8, 0.75, 0.5, 1.0))
FINAL = rows(300, (32, 28, 48, 36, 0.75, 1))
YOLOX = rows(CELLS, (1.5, 1.0, np.log(2), 0, 0.75, 0.5, 1.0))
YOLOX_DECODED = rows(CELLS, (40, 16, 16, 8, 0.75, 0.5, 1.0))


@pytest.mark.parametrize(
    ("family", "output", "options", "box"),
    [
        ("yolov8", V8, {"metadata": TASK}, (64, 24, 96, 40)),
        ("yolov8", V8, {"metadata": TASK, "half": True}, (64, 24, 96, 40)),
        ("yolov8", V8, {}, (64, 24, 96, 40)),
        ("yolov5", V5, {"metadata": {"names": "['cat', 'dog']"}}, (64, 24, 96, 40)),
        ("yolov5", V5, {}, (64, 24, 96, 40)),
        ("end-to-end", FINAL, {"metadata": TASK}, (64, 24, 96, 40)),
        ("yolox", YOLOX, {"slices": True}, (8, 8, 40, 24)),
        ("yolox-decoded", YOLOX_DECODED, {"slices": True}, (64, 24, 96, 40)),
    ],
)
def test_each_layout_gives_its_one_box_and_exports(tmp_path, family, output, options, box):
    if "metadata" not in options:
        (tmp_path / "toy.names").write_text("cat\ndog\n")
    path = toy(tmp_path / "toy.onnx", output, **options)
    lookonce.export(path, tmp_path / "nms.onnx", "nms")
    lookonce.export(path, tmp_path / "raw.onnx", "raw")
    for name in ("toy", "nms", "raw"):
        detector = lookonce.load(tmp_path / f"{name}.onnx")
        found = detector(PICTURE)
        assert (detector.description.family, found.labels) == (family, ["dog"])
        np.testing.assert_allclose([*found.boxes[0], *found.scores], [*box, 0.75], atol=1e-4)


def test_boxes_are_suppressed_before_they_are_clipped(tmp_path):
    # Inside the picture the two are the same box. As the network gave them, their IoU is a half.
    output = rows(CELLS, (56, 32, 16, 8, 0, 0.9), (64, 32, 32, 8, 0, 0.8)).T
    assert len(lookonce.load(toy(tmp_path / "toy.onnx", output, TASK))(PICTURE)) == 2


def test_an_end_to_end_model_keeps_boxes_that_overlap(tmp_path):
    output = rows(300, (0, 20, 40, 40, 0.9, 1), (0, 20, 41, 40, 0.8, 1))
    assert len(lookonce.load(toy(tmp_path / "toy.onnx", output, TASK))(PICTURE)) == 2


def test_yolox_rounds_sizes_down_and_scales_boxes_back_by_one_ratio(tmp_path):
    (tmp_path / "toy.names").write_text("cat\ndog\n")
    detector = lookonce.load(toy(tmp_path / "toy.onnx", YOLOX_DECODED, slices=True))
    picture = np.zeros((123, 256, 3), np.uint8)  # a quarter of its height is 30.75
    assert detector.prepare(picture)[1].resized == (64, 30)
    assert detector(picture).boxes.tolist() == [[128, 48, 192, 80]]


def test_yolox_suppresses_across_classes_in_one_pass(tmp_path):
    # With a pixel added to each side, boxes 6.25 apart have an IoU of 0.46; without, of 0.44.
    dog, cat, far_cat = (
        (20, 20, 16, 16, 1, 0, 0.9),
        (26.25, 20, 16, 16, 1, 0.8, 0),
        (32, 20, 16, 16, 1, 0.7, 0),
    )
    (tmp_path / "toy.names").write_text("cat\ndog\n")
    path = toy(
        tmp_path / "toy.onnx", rows(CELLS, dog, cat, far_cat, (60, 60, 0, 0, 0, 0, 0)), slices=True
    )
    found = lookonce.load(path)(np.zeros((SIDE, SIDE, 3), np.uint8))
    assert found.scores == pytest.approx([0.9, 0.7])


def test_a_model_of_any_size_is_padded_only_to_its_stride(tmp_path):
    metadata = TASK | {"imgsz": "[128, 128]", "stride": "32"}
    path = toy(tmp_path / "toy.onnx", V8, metadata, shape=("n", 3, "h", "w"))
    tensor, placement = lookonce.load(path).prepare(np.zeros((100, 256, 3), np.uint8))
    assert (tensor.shape, placement.offset) == ((1, 3, 64, 128), (0, 7))
    lookonce.export(path, tmp_path / "nms.onnx", "nms")


def test_eighty_unnamed_classes_are_cocos_unless_names_are_given(tmp_path, caplog):
    output = rows(CELLS, (1, 1, 0, 0, 1, *np.eye(80)[57]))
    path = toy(tmp_path / "toy.onnx", output, slices=True)
    assert lookonce.load(path)(PICTURE).labels == ["couch"]
    assert "COCO's are assumed" in caplog.text
    (tmp_path / "mine.txt").write_text("".join(f"c{number}\n" for number in range(80)))
    assert lookonce.load(path, names=tmp_path / "mine.txt")(PICTURE).labels == ["c57"]


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        (V8, {"metadata": NAMES | {"task": "pose"}}, "its task is 'pose'"),
        (FINAL, {"metadata": TASK | {"head": "RTDETRDecoder"}}, "RT-DETR"),
        (V8, {"metadata": {"names": "['a', 'b', 'c']"}}, "does not suit its 3 class names"),
        (V8, {"metadata": {"names": "__import__('os')"}}, "'names' in its metadata is damaged"),
        (V8, {"metadata": TASK, "shape": (4, 3, SIDE, SIDE)}, "one image of 3 channels"),
        (rows(300, (0, 0, 9, 9, 0.5, 2)), {"metadata": TASK}, "more classes than its 2 names"),
        (V8, {}, "does not name its 2 classes"),
        (FINAL, {}, "does not tell how to read it"),
        (YOLOX_DECODED, {}, "does not tell how to read it"),  # YOLOv6 looks like this
        (V8 / SIDE, {}, "does not tell how to read it"),  # boxes as fractions
        (V8 * 2, {}, "does not tell how to read it"),  # scores that are not
        (np.zeros(1000), {}, "not a known layout"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, output, options, cause):
    with pytest.raises(ModelError, match=rf"toy\.onnx: .*{cause}"):
        lookonce.load(toy(tmp_path / "toy.onnx", output, **options))


def test_the_provider_is_named_and_an_absent_one_refused(tile_model, cli):
    assert lookonce.load(tile_model, provider="cpu").model.provider == "CPU"
    with pytest.raises(LookonceError, match=r"no provider 'Abacus'.*CPU"):
        lookonce.load(tile_model, provider="Abacus")
    result = cli("bench", "--model", tile_model, "--provider", "CPU", "--runs", 1, "--json")
    assert json.loads(result.stdout)["provider"] == "CPU"


@pytest.mark.real_data
def test_yolox_nano_finds_the_obvious(data):
    found = lookonce.load(data / "peers/yolox_nano.onnx", conf=0.5)(data / "darknet/photos/dog.jpg")
    assert found.labels == ["dog", "bicycle", "car"]
    assert lookonce.iou(found.boxes[0], [130, 220, 315, 540]) > 0.8


@pytest.mark.skipif(
    "LOOKONCE_ULTRALYTICS_PYTHON" not in os.environ,
    reason="set LOOKONCE_ULTRALYTICS_PYTHON to a Python that has ultralytics",
)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yolov5n", {"imgsz": 320}),
        ("yolov8n", {"imgsz": [256, 320]}),
        ("yolov8n", {"imgsz": 320, "nms": True}),
        ("yolo11n", {"imgsz": 320, "dynamic": True}),
        ("yolo26n", {"imgsz": 320}),
        ("yolo26n", {"imgsz": 320, "nms": False}),
    ],
)
def test_boxes_equal_those_of_ultralytics(tmp_path, name, options):
    photos = [tmp_path / "small.png", tmp_path / "large.png"]
    for photo, size in zip(photos, [(500, 375), (1501, 997)], strict=True):
        Image.open(SAMPLE_PHOTO).resize(size).save(photo)
    oracle = Path(__file__).with_name("ultralytics_oracle.py")
    python = os.environ["LOOKONCE_ULTRALYTICS_PYTHON"]
    # It would report each use, so it gets no network.
    command = ["unshare", "-rn", python, oracle, name, json.dumps(options), *photos]
    offline = {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(tmp_path),
    }
    subprocess.run(command, cwd=tmp_path, env=os.environ | offline, check=True)
    detector = lookonce.load(tmp_path / "model.onnx")
    answers = json.loads((tmp_path / "expected.json").read_text())
    for photo, expected in zip(photos, map(np.array, answers), strict=True):
        expected = expected[(expected[:, 2:4] > expected[:, :2]).all(axis=1)]  # not in the padding
        found = detector(photo)
        assert len(found) == len(expected) >= 10
        ours = np.column_stack([found.boxes, found.scores, found.class_ids])
        assert np.abs(ours[:, None] - expected).max(axis=2).min(axis=0).max() < 0.01

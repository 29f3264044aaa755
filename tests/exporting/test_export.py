import ast
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnx.parser
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookonce
from lookonce.errors import ModelError
from lookonce.exporting import layouts, preprocess_graph
from lookonce.exporting.export import export
from lookonce.exporting.verification import BOX_TOLERANCE, LEVEL_TOLERANCE, SCORE_TOLERANCE
from lookonce.importers.opening import from_graph
from lookonce.inference.postprocess import postprocess
from lookonce.inference.preprocess import preprocess
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.runtime.graph_edit import without_layout
from lookonce.runtime.model import DEFAULT_MODEL
from lookonce.runtime.session import open_session
from toys import COLOURS, free_model, tile_graph, tile_picture

PAGE = Path(__file__).parents[2] / "docs" / "deployment.md"
PHOTO = read_image(DEFAULT_MODEL.parent / "sample.jpg")
KINDS = [
    *({"fit": fit} for fit in ("stretch", "area", "letterbox", "snug", "corner")),
    {"fit": "yolox", "yolox_nms": True, "foreign": True},
    {"twin_iou": 0.8},
    {"twin_iou": 0.8, "twin_score": 0.45},
]


def raw_detections(rows, transform, detector):
    boxes = lookonce.boxes.to_corners(rows[:, :4])
    return postprocess(boxes, rows[:, 4:], transform, detector.options)[0]


def rows_of(found):
    return np.column_stack([found.boxes, found.scores, found.class_ids])


def assert_same_objects(rows, expected, pixels=0.01, score=1e-5):
    assert len(rows) == len(expected)
    for row in expected:
        assert (abs(np.array(rows) - row) <= [pixels] * 4 + [score, 0]).all(axis=1).any(), row


def run_from_the_page(index, capsys):
    program = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[index]
    exec(program, {})
    return program, [line.split() for line in capsys.readouterr().out.splitlines()]


def test_raw_has_ultralytics_form(tile_model, tmp_path):
    export(tile_model, tmp_path / "raw.onnx", "raw")
    session = open_session((tmp_path / "raw.onnx").read_bytes())
    assert [(v.name, v.shape, v.type) for v in session.get_inputs() + session.get_outputs()] == [
        ("images", [1, 3, 64, 64], "tensor(float)"),
        ("output0", [1, 7, 16], "tensor(float)"),
    ]
    names = session.get_modelmeta().custom_metadata_map["names"]
    assert ast.literal_eval(names) == {0: "red", 1: "green", 2: "blue"}
    images = tile_picture({(1, 2): 1}, 64, 64).transpose(2, 0, 1)[None] / np.float32(255)
    (output,) = session.run(None, {"images": images})
    assert output[0, :, 6] == pytest.approx([40, 24, 16, 16, 0, 1, 0])


def test_raw_is_folded_and_agrees_in_opencv(tmp_path):
    source, path = free_model(), tmp_path / "raw.onnx"
    export(source, path, "raw", size=(112, 80))  # what "area" chooses for 4:3
    assert not {"Shape", "NonZero", "Cast"} & {node.op_type for node in onnx.load(path).graph.node}
    images, transform = preprocess(PHOTO, source.description)
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(images)
    rows, detector = net.forward()[0].T, lookonce.Detector(source)
    found = raw_detections(rows, transform, detector)
    assert len(found) > 5
    assert_same_objects(rows_of(found), rows_of(detector(PHOTO)))


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: "-".join(map(str, kind.values())))
def nms_export(request, tmp_path_factory):
    source, path = free_model(**request.param), tmp_path_factory.mktemp("nms") / "nms.onnx"
    export(source, path, "nms")
    model = onnx.load(path)
    model.graph.output.append(onnx.ValueInfoProto(name="images"))
    return source, open_session(model.SerializeToString(), 1)


@given(width=st.integers(1, 500), height=st.integers(1, 500))
def test_nms_fits_and_selects_as_lookonce_does(nms_export, width, height):
    source, session = nms_export
    pixels = resize(PHOTO, width, height)
    rows, images = session.run(None, {"image": pixels})
    fitted, transform = preprocess(pixels, source.description)
    np.testing.assert_allclose(images, fitted, atol=(LEVEL_TOLERANCE + 0.01) / 255)
    found, _ = postprocess(*source.run(images), transform, lookonce.Detector(source).options)
    assert_same_objects(rows, rows_of(found))
    assert (np.diff(rows[:, 4]) <= 0).all()


def test_nms_with_nothing_to_find_and_with_too_much(tmp_path):
    export(from_graph(tile_graph(tiles=32), "many"), tmp_path / "nms.onnx", "nms")
    session = open_session((tmp_path / "nms.onnx").read_bytes())
    for colour, count in (((9, 9, 9), 0), ((255, 0, 0), 1000)):
        (rows,) = session.run(None, {"image": np.full((40, 50, 3), colour, np.uint8)})
        assert rows.shape == (count, 6)


def test_the_page_states_the_tolerances_that_are_checked():
    text = " ".join(PAGE.read_text("utf-8").split())
    assert f"within {BOX_TOLERANCE} pixels and scores within {SCORE_TOLERANCE}" in text
    assert f"within {LEVEL_TOLERANCE} grey levels" in text


def test_every_node_has_a_name_of_its_own(tmp_path):
    export(free_model(), tmp_path / "nms.onnx", "nms")
    nodes = list(onnx.load(tmp_path / "nms.onnx").graph.node)
    nodes += [inner for node in nodes for each in node.attribute for inner in each.g.node]
    assert len({node.name for node in nodes} - {""}) == len(nodes)


def test_the_ten_lines(tile_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    export(tile_model, "model.onnx", "nms")
    Image.fromarray(tile_picture({(0, 1): 0, (2, 3): 2}, 1280, 704)).save("photo.jpg")
    program, lines = run_from_the_page(0, capsys)
    assert len(program.splitlines()) <= 10 and "import lookonce" not in program
    rows = [[*map(float, box), float(score), COLOURS.index(name)] for name, score, *box in lines]
    assert_same_objects(rows, [[320, 0, 640, 176, 1, 0], [960, 352, 1280, 528, 1, 2]], score=0.02)
    assert_same_objects(rows, rows_of(lookonce.load(tile_model)("photo.jpg")), score=0.005)


def test_the_opencv_lines(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source = from_graph(tile_graph(tiles=20), "tiles")
    export(source, "raw.onnx", "raw")
    Image.fromarray(tile_picture({(0, 1): 0, (9, 3): 2}, 640, 320, 20)).save("photo.jpg")
    _, lines = run_from_the_page(1, capsys)
    rows = [[*map(float, box), float(score), int(class_id)] for class_id, score, *box in lines]
    assert len(rows) == 2
    assert_same_objects(rows, rows_of(lookonce.Detector(source)("photo.jpg")), score=0.005)


@pytest.mark.parametrize("layout", ["native", "raw", "nms"])
def test_an_export_is_a_model_again(tmp_path, layout):
    source = free_model("letterbox")
    export(source, tmp_path / "a.onnx", layout, conf=0.5, size=64)
    graph = (tmp_path / "a.onnx").read_bytes()
    again = from_graph(graph if layout == "native" else without_layout(graph), "a.onnx")
    expected = lookonce.Detector(source, conf=0.5, size=64)(PHOTO)
    assert len(expected)
    assert_same_objects(rows_of(lookonce.Detector(again)(PHOTO)), rows_of(expected))
    for other in ("raw", "nms"):
        assert export(again, tmp_path / "b.onnx", other).size == (64, 64)


@pytest.mark.parametrize(
    ("layout", "text", "right", "wrong"),
    [
        ("raw", "_RAW", "Sub (high, low)", "Identity (high)"),
        ("nms", "_PREPROCESS", "[0, 3, 1, 2]", "[0, 3, 2, 1]"),
        ("nms", "_POSTPROCESS", "Mul (moved,", "Div (moved,"),
        ("nms", "_POSTPROCESS", "Relu", "Rule"),
    ],
)
def test_a_wrong_export_is_not_written(tmp_path, monkeypatch, layout, text, right, wrong):
    module = preprocess_graph if text == "_PREPROCESS" else layouts
    monkeypatch.setattr(module, text, getattr(module, text).replace(right, wrong))
    with pytest.raises(ModelError, match="nothing was written"):
        export(free_model(), tmp_path / "a.onnx", layout)
    assert not list(tmp_path.iterdir())


def test_nms_is_checked_even_if_no_test_picture_has_an_object(tmp_path, monkeypatch):
    monkeypatch.setattr(
        layouts, "_POSTPROCESS", layouts._POSTPROCESS.replace("Mul (moved,", "Div (moved,")
    )
    source = free_model()
    source = source.described(replace(source.description, confidence=1))
    with pytest.raises(ModelError, match="differs from its source"):
        export(source, tmp_path / "a.onnx", "nms")


def test_refusals(tile_model, tmp_path):
    before = tile_model.read_bytes()
    for out, options, message in [
        (tile_model, {}, "is the model that is being exported"),
        (tmp_path / "a.txt", {}, "ends in .onnx"),
        (tmp_path / "a.onnx", {"size": (64, 32)}, "takes only 64×64"),
        (tmp_path / "a.onnx", {"layout": "v5"}, "choose from"),
    ]:
        with pytest.raises(ModelError, match=message):
            export(tile_model.parent, out, **options)
    assert tile_model.read_bytes() == before and not list(tmp_path.iterdir())


def test_the_command(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(free_model().graph)
    result = cli(
        "export", ".", "--out", "a/b.onnx", "--layout", "raw", "--size", "64x32", cwd=tmp_path
    )
    assert result.returncode == 0 and "raw layout, 3 classes, 64×32" in result.stdout
    assert open_session((tmp_path / "a/b.onnx").read_bytes()).get_inputs()[0].shape == [
        1,
        3,
        32,
        64,
    ]


def assert_agrees_elsewhere(source, folder):
    """Both layouts of a real network, on a square photo, at a threshold that no score is near."""
    pixels = resize(PHOTO, *source.description.size)
    images, transform = preprocess(pixels, source.description)
    best = np.sort(source.run(images)[1], axis=None)[-30:]
    gap = np.diff(best[:-3]).argmax()
    detector = lookonce.Detector(source, conf=float(best[gap : gap + 2].mean()))
    expected = rows_of(detector(pixels))
    assert len(expected)

    export(source, folder / "nms.onnx", "nms", conf=detector.conf)
    (rows,) = open_session((folder / "nms.onnx").read_bytes()).run(None, {"image": pixels})
    assert_same_objects(rows, expected, 0.05, 1e-4)

    export(source, folder / "raw.onnx", "raw")
    net = cv2.dnn.readNetFromONNX(str(folder / "raw.onnx"))
    net.setInput(cv2.dnn.blobFromImage(pixels, 1 / 255))
    rows = net.forward()[0].T
    found = raw_detections(rows, transform, detector)
    assert_same_objects(rows_of(found), expected, 0.05, 1e-4)


def test_the_default_model_in_opencv_and_onnxruntime(tmp_path):
    assert_agrees_elsewhere(lookonce.load("default-float").model, tmp_path)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["MobileNetV2-YOLOv3-Nano-voc", "yolo-fastest-1.1", "trial3"])
def test_darknet_models_in_opencv_and_onnxruntime(data, tmp_path, name):
    (weights,) = (data / "darknet" / "trained").rglob(f"*{name}*.weights")
    assert_agrees_elsewhere(lookonce.load(weights).model, tmp_path)


def test_an_object_gets_one_label_in_lookonce_and_in_an_nms_export(tmp_path):
    yellow = np.zeros((96, 96, 3), np.uint8)
    yellow[32:48, 32:48] = (255, 204, 0)
    assert lookonce.Detector(free_model())(yellow).labels == ["red", "green"]
    model = free_model(twin_iou=0.8)
    assert lookonce.Detector(model)(yellow).labels == ["red"]
    export(model, tmp_path / "nms.onnx", "nms")
    session = open_session((tmp_path / "nms.onnx").read_bytes())
    np.testing.assert_allclose(session.run(None, {"image": yellow})[0], [[16, 16, 64, 64, 1, 0]])
    assert session.run(None, {"image": 0 * yellow})[0].shape == (0, 6)

"""The embedded model's three files are one network, and each use gets the right one."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

import lookonce
from lookonce.cli.bench import SAMPLE_PHOTO


def is_int8(graph):
    return any(n.op_type == "QuantizeLinear" for n in onnx.load_from_string(graph).graph.node)


def test_the_default_is_int8_and_finds_what_its_float_form_finds():
    small, exact = lookonce.load(), lookonce.load("default-float")
    assert is_int8(small.model.graph) and not is_int8(exact.model.graph)
    assert replace(small.description, notes={}) == replace(exact.description, notes={})
    assert small(SAMPLE_PHOTO).labels == exact(SAMPLE_PHOTO).labels
    # Cell by cell, since NMS may choose either of two cells that nearly tie.
    images, _ = exact.prepare(SAMPLE_PHOTO)
    (boxes, scores), (exact_boxes, exact_scores) = small.model.run(images), exact.model.run(images)
    sure = exact_scores.max(axis=1) > exact.conf
    assert lookonce.iou(boxes[sure], exact_boxes[sure]).diagonal().min() > 0.9
    # Calibration is steep at middling scores, and magnifies the network's error threefold there.
    np.testing.assert_allclose(scores, exact_scores, atol=0.2)
    assert abs(scores - exact_scores)[exact_scores > 0.05].mean() < 0.05


@pytest.mark.parametrize(("layout", "int8"), [("native", True), ("nms", True), ("raw", False)])
def test_only_exports_for_other_runtimes_are_float(tmp_path, layout, int8):
    lookonce.export("default", tmp_path / "a.onnx", layout)
    assert is_int8((tmp_path / "a.onnx").read_bytes()) == int8

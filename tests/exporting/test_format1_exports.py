"""Files that lookonce 0.1.0 exported from a small random network, and the boxes that it gave."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import lookonce
from lookonce.files import may_replace

NAMES = ["native", "raw", "nms", "int8", "int8-nms", "foreign"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format1/exports.tar.xz") as archive:
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def assert_same(found, expected):
    assert found.labels == [each["label"] for each in expected]
    np.testing.assert_allclose(found.boxes, [each["box"] for each in expected], atol=0.02)
    np.testing.assert_allclose(found.scores, [each["score"] for each in expected], atol=2e-4)


@pytest.mark.parametrize("name", NAMES)
def test_each_gives_the_same_boxes_and_exports_again(stored, tmp_path, name):
    expected = json.loads((stored / "expected.json").read_text())[name]
    lookonce.export(stored / f"{name}.onnx", tmp_path / "again.onnx", "nms")
    for path in (stored / f"{name}.onnx", tmp_path / "again.onnx"):
        detector = lookonce.load(path)
        assert_same(detector(stored / "picture.png"), expected["own"])
        assert_same(detector(stored / "picture.png", conf=0.01), expected["faint"])


def test_a_rerun_may_replace_them(stored):
    assert all(map(may_replace, [*stored.glob("*.onnx"), stored / "report.html"]))

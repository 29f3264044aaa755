import json
from dataclasses import replace

import pytest

from lookonce.errors import ModelError
from lookonce.runtime.description import Description, Head

STORED = {
    "format_version": 1,
    "family": "yolov2",
    "classes": ["<b>", "사과"],
    "size": [96, 64],
    "fit": "area",
    "multiple": 32,
    "fill": 114,
    "confidence": 0.3,
    "iou": 0.5,
    "twin_iou": 0.8,
    "heads": [
        {"stride": 32, "boxes": 1, "fields": ["pc"], "shared_classes": False, "anchors": [[1.5, 2]]}
    ],
    "foreign": False,
    "notes": {"any": ["thing"]},
}
DESCRIPTION = Description(
    "yolov2", ("<b>", "사과"), (96, 64), "area", 32, 114, 0.3, 0.5, 0.8,
    (Head(32, 1, ("pc",), anchors=((1.5, 2.0),)),), notes={"any": ["thing"]},
)  # fmt: skip


def read(**changes):
    return Description.from_json(json.dumps(STORED | changes), "m.onnx")


def test_format_1_is_read_and_written_key_for_key():
    assert read() == DESCRIPTION
    assert json.loads(DESCRIPTION.to_json()) == STORED


@pytest.mark.parametrize(
    "new", [{"twin_score": 0.25}, {"yolox_nms": True}, {"calibrated": True}, {"fit": "yolox"}]
)
def test_what_format_1_lacks_is_written_in_format_2(new):
    text = replace(DESCRIPTION, **new).to_json()
    assert json.loads(text).items() >= (new | {"format_version": 2}).items()
    assert Description.from_json(text, "m.onnx") == replace(DESCRIPTION, **new)


@pytest.mark.parametrize(
    "change",
    [
        {"format_version": 3},
        {"masks": True},
        {"fit": "mosaic"},
        {"heads": [STORED["heads"][0] | {"bins": 16}]},
    ],
)
def test_what_is_unknown_is_from_a_later_version(change):
    with pytest.raises(ModelError, match=r"m\.onnx: is from a later version.*upgrade lookonce"):
        read(**change)


@pytest.mark.parametrize(
    "change", [{"size": [96]}, {"size": [0, 10**6]}, {"iou": "high"}, {"classes": 3}, {"fit": 1}]
)
def test_what_is_wrong_is_damaged(change):
    with pytest.raises(ModelError, match="damaged"):
        read(**change)

"""What must be known about a network, besides its graph, to detect with it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from lookonce.errors import ModelError

LATEST_FORMAT = 2
METADATA_KEY = "lookonce"
LAYOUT_KEY = "lookonce_layout"  # marks a graph that an export has wrapped for another program

MAX_SIZE = 4096
"""Of a side of the input, in pixels."""

Fit = Literal["stretch", "area", "letterbox", "snug", "corner", "yolox"]

TWIN_SCORE = 0.25
"""The `twin_score` for a new model, unless its `confidence` is lower still."""


@dataclass(frozen=True)
class Head:
    """One output grid. Head `i` is the graph's output `head_i`, of shape (N, rows, columns, D).

    stride: input pixels a cell.
    boxes: candidates a cell.
    fields: the names of the numbers that each candidate has before its classes.
    shared_classes: whether a cell has all its boxes first and then one set of classes (YOLOv1).
    anchors: (width, height) of each candidate's prior in input pixels, where there are priors.
    """

    stride: float
    boxes: int
    fields: tuple[str, ...]
    shared_classes: bool = False
    anchors: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Description:
    """Describes a graph that takes `images` and gives `boxes` and `scores`.

    `images` is float32 (N, 3, H, W), RGB from 0 to 1; N may be fixed at 1. `boxes` is (N, K, 4),
    corners in input pixels, and `scores` is (N, K, classes). The K candidates run head by head,
    then by row, column and box. A family that has an objectness score also gives it, as (N, K).

    size: the input's (width, height).
    fit: the resize mode; see `preprocess.resize_transform`.
    multiple: what the input's sides must be multiples of, or None if only `size` will do.
    fill: the grey level of padding.
    confidence, iou: the default thresholds.
    twin_iou: if set, class-agnostic NMS follows the usual one: a box that overlaps a better one
        this much is its twin, a second label for the same object.
    twin_score: a twin's score is cut to this, so that it shows only at lower thresholds.
    yolox_nms: whether NMS is YOLOX's: class-agnostic alone, with each side one pixel longer.
    foreign: whether to work as the tool that made the model does, to get its very boxes: resize
        an image in one step however large it is, and suppress boxes before they are clipped.
    calibrated: whether a score is the chance that an object is real.
    notes: facts for people, such as how the model was trained. Nothing depends on them.
    """

    family: str
    classes: tuple[str, ...]
    size: tuple[int, int]
    fit: Fit = "stretch"
    multiple: int | None = None
    fill: int = 114
    confidence: float = 0.25
    iou: float = 0.5
    twin_iou: float | None = None
    heads: tuple[Head, ...] = ()
    foreign: bool = False
    notes: dict[str, Any] = field(default_factory=dict)
    twin_score: float = 0.0
    yolox_nms: bool = False
    calibrated: bool = False

    def __post_init__(self) -> None:
        if self.fit not in get_args(Fit):
            raise ValueError(f"unknown fit {self.fit!r}")

    def to_json(self) -> str:
        """In the earliest format that holds it, so that the most versions can open it."""
        values = {key: getattr(self, key) for key in _FORMAT_1_KEYS}
        values["heads"] = [{key: getattr(head, key) for key in _HEAD_KEYS} for head in self.heads]
        if not (self.twin_score or self.yolox_nms or self.calibrated or self.fit == "yolox"):
            return json.dumps({"format_version": 1, **values})
        values |= {key: getattr(self, key) for key in _FORMAT_2_KEYS}
        return json.dumps({"format_version": 2, **values})

    @classmethod
    def from_json(cls, text: str, source: str) -> Self:
        """Read a model's metadata; `source` names the model in messages."""
        try:
            values = json.loads(text)
            if (version := values.pop("format_version")) > LATEST_FORMAT:
                raise _LaterVersionError(f"it is in format {version}")
            return cls(**_read(values, _FORMAT_1_KEYS | _FORMAT_2_KEYS))
        except _LaterVersionError as error:
            raise ModelError(
                f"{source}: is from a later version of lookonce ({error}); upgrade lookonce"
            ) from None
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(f"{source}: its description is damaged; export it again") from error


class _LaterVersionError(Exception):
    """Says what in a description is unknown here."""


Reader = Callable[[Any], Any]


def _read(values: dict[str, Any], readers: dict[str, Reader]) -> dict[str, Any]:
    if unknown := sorted(values.keys() - readers.keys()):
        raise _LaterVersionError(f"its description has the key {unknown[0]!r}")
    return {key: readers[key](value) for key, value in values.items()}


def _fit(value: object) -> object:
    if isinstance(value, str) and value not in get_args(Fit):
        raise _LaterVersionError(f"its fit is {value!r}")
    return value


def _between(low: float, high: float, kind: type = float) -> Reader:
    def read(value: Any) -> Any:
        if not low <= value <= high:
            raise ValueError(f"{value} is not from {low} to {high}")
        return kind(value)

    return read


def _optional(read: Reader) -> Reader:
    return lambda value: None if value is None else read(value)


def _size(value: Any) -> tuple[int, int]:
    width, height = map(_side, value)
    return width, height


_fraction, _side = _between(0, 1), _between(1, MAX_SIZE, int)

# What is stored, and how each value is read. These keys are the format: they never change.
_HEAD_KEYS: dict[str, Reader] = {
    "stride": float,
    "boxes": int,
    "fields": tuple,
    "shared_classes": bool,
    "anchors": lambda anchors: tuple(map(tuple, anchors)),
}
_FORMAT_1_KEYS: dict[str, Reader] = {
    "family": str,
    "classes": lambda names: tuple(map(str, names)),
    "size": _size,
    "fit": _fit,
    "multiple": _optional(_side),
    "fill": _between(0, 255, int),
    "confidence": _fraction,
    "iou": _fraction,
    "twin_iou": _optional(_fraction),
    "heads": lambda heads: tuple(Head(**_read(head, _HEAD_KEYS)) for head in heads),
    "foreign": bool,
    "notes": dict,
}
_FORMAT_2_KEYS: dict[str, Reader] = {"twin_score": _fraction, "yolox_nms": bool, "calibrated": bool}

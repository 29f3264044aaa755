"""What must be known about a network, besides its graph, to detect with it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, get_args

from lookonce.errors import ModelError

FORMAT_VERSION = 1
METADATA_KEY = "lookonce"
LAYOUT_KEY = "lookonce_layout"  # marks a graph that an export has wrapped for another program

MAX_SIZE = 4096
"""Of a side of the input, in pixels."""

Fit = Literal["stretch", "area", "letterbox", "snug", "corner"]


@dataclass(frozen=True)
class Head:
    """One output grid. Head `i` is the graph's output `head_i`, of shape (1, rows, columns, D).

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

    `images` is float32 (1, 3, H, W), RGB from 0 to 1. `boxes` is (1, K, 4), corners in input
    pixels, and `scores` is (1, K, classes). The K candidates run head by head, then by row, column
    and box. A family that scores "is anything here?" apart also gives `objectness`, (1, K).

    size: the input's (width, height).
    fit: how an image is brought to that size; see `fitting.place`.
    multiple: what the input's sides must be multiples of, or None if only `size` will do.
    fill: the grey level of padding.
    confidence, iou: the default thresholds.
    twin_iou: if set, two boxes that overlap this much are one object, even if their classes differ.
    foreign: whether to work as the tool that made the model does, to get its very boxes: resize
        an image in one step however large it is, and suppress boxes before they are clipped.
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

    def __post_init__(self) -> None:
        if self.fit not in get_args(Fit):
            raise ValueError(f"unknown fit {self.fit!r}")

    def twin_iou_beside(self, iou: float) -> float | None:
        """`twin_iou`, raised so that it drops no box that NMS at `iou` keeps within a class."""
        return self.twin_iou and max(self.twin_iou, iou)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, source: str) -> Self:
        """Read a model's metadata; `source` names the model in messages."""
        try:
            values = json.loads(text)
            check_version(values.pop("format_version"), source)
            heads = tuple(Head(**tuples(head)) for head in values.pop("heads"))
            return cls(**tuples(values), heads=heads)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(f"{source}: its description is damaged; export it again") from error


def check_version(version: int, source: str) -> None:
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{source}: stored in format {version}, and this lookonce reads up to "
            f"{FORMAT_VERSION}; upgrade lookonce"
        )


def tuples(values: dict[str, Any]) -> dict[str, Any]:
    """The fields of a frozen dataclass as JSON gave them back, with each list a tuple again."""

    def freeze(value: Any) -> Any:
        return tuple(map(freeze, value)) if isinstance(value, list) else value

    return {key: freeze(value) for key, value in values.items()}

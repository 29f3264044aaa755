"""Darknet's three heads: from a layer's numbers to boxes in input pixels, and scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from lookonce.importers.darknet.cfg import Section
from lookonce.importers.darknet.graph import Graph
from lookonce.importers.darknet.layers import Trunk

_ANCHORED_FIELDS = ("tx", "ty", "tw", "th", "to")


@dataclass(frozen=True)
class Grid:
    """What a head is like. Anchors are (width, height) in input pixels."""

    kind: str
    rows: int
    columns: int
    boxes: int
    classes: int
    fields: tuple[str, ...]
    anchors: tuple[tuple[float, float], ...] = ()

    @property
    def shared_classes(self) -> bool:
        return self.kind == "detection"

    @property
    def depth(self) -> int:
        """The length of a cell's vector."""
        class_sets = 1 if self.shared_classes else self.boxes
        return self.boxes * len(self.fields) + class_sets * self.classes


@dataclass(frozen=True)
class Decoded:
    """Values: `raw` is (N, rows, columns, depth), and the rest (N, rows, columns, boxes, n)."""

    grid: Grid
    raw: str
    boxes: str
    scores: str
    objectness: str


def yolo(trunk: Trunk, section: Section) -> Decoded:
    """v3 and later: anchors in pixels, picked by `mask`, and a sigmoid for each class."""
    graph, anchors = trunk.graph, _anchors(section)
    mask = section.numbers("mask", int) if "mask" in section.options else range(len(anchors))
    if not all(0 <= index < len(anchors) for index in mask):
        raise section.error("mask", f"must pick among num={len(anchors)} anchors; correct it")
    grid, raw, parts = _by_anchor(trunk, section, [anchors[index] for index in mask])
    offsets, ratios, objectness, classes = parts
    if section.flag("new_coords"):  # the convolution before has applied the sigmoid
        doubled = graph.add("Add", ratios, ratios)
        ratios = graph.add("Mul", doubled, doubled)
    else:
        offsets, objectness, classes = (
            graph.add("Sigmoid", part) for part in (offsets, objectness, classes)
        )
        ratios = graph.add("Exp", ratios)
    if (reach := section.number("scale_x_y", 1.0, least=0)) != 1:
        offsets = graph.add("Sub", graph.add("Mul", offsets, reach), (reach - 1) / 2)
    boxes = _corners(trunk, grid, raw, offsets, graph.add("Mul", ratios, grid.anchors))
    return Decoded(grid, raw, boxes, graph.add("Mul", classes, objectness), objectness)


def region(trunk: Trunk, section: Section) -> Decoded:
    """v2: anchors in cells, and a softmax over the classes."""
    graph, x = trunk.graph, trunk.previous(section)
    section.number("coords", 4, least=4, most=4)
    section.number("softmax", 0, least=1, most=1)  # without it, the two Darknets differ
    across, down = trunk.image.columns / x.columns, trunk.image.rows / x.rows
    anchors = [(width * across, height * down) for width, height in _anchors(section)]
    grid, raw, (offsets, ratios, objectness, classes) = _by_anchor(trunk, section, anchors)
    sizes = graph.add("Mul", graph.add("Exp", ratios), grid.anchors)
    boxes = _corners(trunk, grid, raw, graph.add("Sigmoid", offsets), sizes)
    objectness = graph.add("Sigmoid", objectness)
    scores = graph.add("Mul", graph.add("Softmax", classes, axis=-1), objectness)
    return Decoded(grid, raw, boxes, scores, objectness)


def detection(trunk: Trunk, section: Section) -> Decoded:
    """v1: every cell's classes, then every box's confidence, then every box; no sigmoid."""
    graph, x = trunk.graph, trunk.previous(section)
    section.number("coords", 1, least=4, most=4)
    side, count = section.number("side", 7), section.number("num", 1)
    rooted = section.flag("sqrt")
    fields = ("pc", "bx", "by", "bw", "bh")
    grid = Grid(section.kind, side, side, count, section.number("classes", 1), fields)
    given, needed = x.channels * x.rows * x.columns, side * side * grid.depth
    if given != needed:
        raise section.error(
            None, f"needs {needed} numbers, and the layer before gives {given}; make them agree"
        )

    # Put each cell's numbers together, as the textbook has them: its boxes, then its classes.
    blocks = np.split(np.arange(needed), side * side * (grid.classes + np.array([0, count])))
    of_classes = blocks[0].reshape(side, side, -1)
    of_boxes = [block.reshape(side, side, count, -1) for block in blocks[1:]]
    order = np.dstack([np.concatenate(of_boxes, axis=-1).reshape(side, side, -1), of_classes])
    flat = graph.add("Flatten", x.name)
    raw, classes, confidence, numbers = (
        graph.add("Gather", flat, picked, axis=1)
        for picked in (order, of_classes[:, :, None], *of_boxes)
    )
    classes = graph.add("Softmax", classes, axis=-1) if section.flag("softmax") else classes
    sizes = graph.slice(numbers, 2, 4)
    sizes = graph.add("Mul", sizes, sizes) if rooted else sizes
    sizes = graph.add("Mul", sizes, [float(trunk.image.columns), float(trunk.image.rows)])
    boxes = _corners(trunk, grid, raw, graph.slice(numbers, 0, 2), sizes)
    scores = graph.add("Clip", graph.add("Mul", classes, confidence), 0.0, 1.0)
    return Decoded(grid, raw, boxes, scores, graph.add("Clip", confidence, 0.0, 1.0))


def _anchors(section: Section) -> list[tuple[float, float]]:
    sides, count = section.numbers("anchors", float), section.number("num", 1)
    if len(sides) < 2 * count:
        raise section.error("anchors", f"has fewer than num={count} pairs; make them agree")
    return list(zip(sides[: 2 * count : 2], sides[1 : 2 * count : 2], strict=True))


def _by_anchor(
    trunk: Trunk, section: Section, anchors: list[tuple[float, float]]
) -> tuple[Grid, str, list[str]]:
    """The grid, its raw cells, and each anchor's (tx, ty), (tw, th), objectness and classes."""
    graph, x, classes = trunk.graph, trunk.previous(section), section.number("classes", 20)
    grid = Grid(section.kind, *x.grid, len(anchors), classes, _ANCHORED_FIELDS, tuple(anchors))
    if x.channels != grid.depth:
        raise section.error(
            "classes",
            f"with {grid.boxes} anchors needs filters={grid.depth} in the layer before, "
            f"which has {x.channels}; make them agree",
        )
    raw = graph.add("Transpose", x.name, perm=[0, 2, 3, 1])
    vectors = graph.add("Reshape", raw, [0, 0, 0, grid.boxes, 5 + classes])
    spans = (0, 2), (2, 4), (4, 5), (5, 5 + classes)
    return grid, raw, [graph.slice(vectors, *span) for span in spans]


def _corners(trunk: Trunk, grid: Grid, raw: str, offsets: str, sizes: str) -> str:
    """Corner boxes, from centres as offsets within their cells, and sizes in input pixels."""
    graph = trunk.graph
    cell = [trunk.image.columns / grid.columns, trunk.image.rows / grid.rows]
    centres = graph.add("Mul", graph.add("Add", offsets, _cell_corners(graph, raw)), cell)
    halves = graph.add("Mul", sizes, 0.5)
    low, high = graph.add("Sub", centres, halves), graph.add("Add", centres, halves)
    return graph.add("Concat", low, high, axis=-1)


def _cell_corners(graph: Graph, raw: str) -> str:
    """The (column, row) of every cell of `raw`, as (rows, columns, 1, 2), at any input size."""
    shape = graph.add("Shape", raw)
    rows, columns = (graph.add("Range", 0, graph.add("Gather", shape, axis), 1) for axis in (1, 2))
    across = graph.add("Mul", graph.add("Reshape", columns, [-1, 1, 1]), [1, 0])
    down = graph.add("Mul", graph.add("Reshape", rows, [-1, 1, 1, 1]), [0, 1])
    return graph.add("Cast", graph.add("Add", across, down), to=TensorProto.FLOAT)


HEADS: dict[str, Callable[[Trunk, Section], Decoded]] = {
    "detection": detection,
    "region": region,
    "yolo": yolo,
}

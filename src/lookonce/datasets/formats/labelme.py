"""LabelMe: one JSON file an image, whose shapes each give their extent."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lookonce.datasets.reading.builder import Builder, class_name
from lookonce.datasets.reading.entries import Entry, Label, extent
from lookonce.datasets.reading.pairing import read_pairs
from lookonce.datasets.reading.parsing import LabelError, mentions, number, read_json
from lookonce.datasets.reading.tree import Tree, having

_NO_AREA = ("point", "points", "line", "linestrip")


def claim(tree: Tree) -> list[Path]:
    files = having(tree.given, ".json")
    if not any(mentions(file, rb'"shapes"\s*:') for file in files):
        return []
    return [file for file in files if tree.has_namesake(file) or mentions(file, rb'"shapes"\s*:')]


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_pairs(builder, files, lambda file: _entry(builder, file))


def _entry(builder: Builder, file: Path) -> Entry:
    content = read_json(file)
    shapes = content.get("shapes") if isinstance(content, dict) else None
    if not isinstance(shapes, list) or not all(isinstance(shape, dict) for shape in shapes):
        raise LabelError(file, None, 'has no list of "shapes"; save it again from LabelMe')
    width, height = (
        number(content.get(s) or 0, s, file, None) for s in ("imageWidth", "imageHeight")
    )
    labels: dict[object, Label] = {}
    for place, shape in enumerate(shapes, 1):
        kind, title = shape.get("shape_type") or "polygon", f"shape {place}"
        if kind in _NO_AREA:
            builder.warn(file, None, f"{title} is a {kind}, which encloses nothing; dropped")
            continue
        name, box = class_name(shape.get("label")), extent(_outline(shape, file, title))
        # Polygons of one group and class are pieces of one object, as when a pole cuts it in two.
        in_pieces = kind == "polygon" and shape.get("group_id") is not None
        key = (name, str(shape["group_id"])) if in_pieces else place
        label = labels.setdefault(key, Label(name, box, title=title))
        label.box = extent(label.box + box)
    name = str(content.get("imagePath") or file.stem)
    return Entry(file, None, name, (width, height), list(labels.values()))


def _outline(shape: dict[str, Any], file: Path, title: str) -> list[float]:
    points = shape.get("points")
    if not (points and isinstance(points, list)) or any(
        not isinstance(point, list) or len(point) != 2 for point in points
    ):
        raise LabelError(file, None, f'{title} has no "points" of x and y; draw it again')
    values = [number(v, f"a point of {title}", file, None) for point in points for v in point]
    if shape.get("shape_type") != "circle":
        return values
    (x, y), radius = values[:2], math.dist(values[:2], values[-2:])
    return [x - radius, y - radius, x + radius, y + radius]

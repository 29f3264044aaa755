"""LabelMe: one JSON file an image, whose shapes each give their extent."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lookonce.class_names import class_name
from lookonce.datasets.dataset import Dataset
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.geometry import Box, around_ellipse, extent
from lookonce.datasets.reading.pairing import read_pairs
from lookonce.datasets.reading.parsing import (
    coordinates,
    mapping,
    mentions,
    number,
    objects,
    read_json,
)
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
    content = mapping(read_json(file))
    shapes = objects(content.get("shapes"), '"shapes"', file)
    width, height = (
        number(content.get(s) or 0, s, file, None) for s in ("imageWidth", "imageHeight")
    )
    labels: dict[object, Label] = {}
    for place, shape in enumerate(shapes, 1):
        kind, title = shape.get("shape_type") or "polygon", f"shape {place}"
        if kind in _NO_AREA:
            builder.warn_of_no_area(file, None, title, kind)
            continue
        name, box = class_name(shape.get("label")), _box(shape, file, title)
        # Polygons of one group and class are pieces of one object, as when a pole cuts it in two.
        in_pieces = kind == "polygon" and shape.get("group_id") is not None
        key = (name, str(shape["group_id"])) if in_pieces else place
        label = labels.setdefault(key, Label(name, box, title=title))
        label.box = extent(label.box + box)
        label.difficult = shape.get("difficult") is True  # as X-AnyLabeling writes it
    name = str(content.get("imagePath") or file.stem)
    return Entry(file, None, name, (width, height), list(labels.values()))


def _box(shape: dict[str, Any], file: Path, title: str) -> Box:
    values = coordinates(shape.get("points"), title, file)
    if shape.get("shape_type") != "circle":
        return extent(values)
    radius = math.dist(values[:2], values[-2:])
    return around_ellipse(values[0], values[1], radius, radius)


def image_path(split: str, name: Path) -> Path:
    return split / name


def write(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """The label files of a dataset whose samples lie at their `image_path`."""
    yield Path("labels.txt"), "".join(f"{name}\n" for name in dataset.classes)
    for sample in (sample for samples in dataset.splits.values() for sample in samples):
        corners = sample.boxes.astype(float).round(3).reshape(-1, 2, 2).tolist()
        shapes = [
            {
                "label": dataset.classes[class_id],
                "points": points,
                "group_id": None,
                "shape_type": "rectangle",
                "flags": {},
            }
            for points, class_id in zip(corners, sample.class_ids, strict=True)
        ]
        content: dict[str, object] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": sample.path.name,
            "imageData": None,
            "imageHeight": sample.height,
            "imageWidth": sample.width,
        }
        yield sample.path.with_suffix(".json"), json.dumps(content, indent=2)

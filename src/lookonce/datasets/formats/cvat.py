"""CVAT for images 1.1: one XML file for many images."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from lookonce.datasets.reading.builder import Builder, class_name
from lookonce.datasets.reading.entries import Box, Entry, Label, extent
from lookonce.datasets.reading.parsing import LabelError, line_of, mentions, number, read_xml
from lookonce.datasets.reading.tree import Tree, having, split_named


def claim(tree: Tree) -> list[Path]:
    files = [file for file in having(tree.given, ".xml") if not tree.has_namesake(file)]
    return [
        file for file in files if mentions(file, rb"<annotations[\s>]|<!DOCTYPE annotations", 4096)
    ]


def read(builder: Builder, files: Sequence[Path]) -> None:
    builder.add_files(files, lambda file: _entries(builder, file))


def _entries(builder: Builder, file: Path) -> dict[str | None, list[Entry]]:
    root = read_xml(file)
    if (track := root.find("track")) is not None:
        raise LabelError(file, line_of(track), "holds video tracks; export it as CVAT for images")
    declared = [e for e in root.iterfind("meta//labels/label") if e.findtext("type") != "tag"]
    builder.declare(class_name(element.findtext("name")) for element in declared)
    splits: dict[str | None, list[Entry]] = {}
    own_split = builder.tree.split_in(file)
    for image in sorted(root.iterfind("image"), key=lambda image: image.get("name", "")):
        entry = Entry(file, line_of(image), image.get("name", ""))
        try:
            width, height = _numbers(file, image, "width", "height", default=0)
            entry.size = width, height
            for shape in image:
                if box := _box(file, shape):
                    entry.labels.append(Label(class_name(shape.get("label")), box, line_of(shape)))
                elif shape.tag != "tag":
                    builder.warn(file, line_of(shape), f"<{shape.tag}> gives no box; dropped")
        except LabelError as error:
            entry.error = error
        splits.setdefault(split_named(image.get("subset", "")) or own_split, []).append(entry)
    return splits


def _numbers(file: Path, element: Element, *keys: str, default: float | None = None) -> list[float]:
    return [number(element.get(key, default), key, file, line_of(element)) for key in keys]


def _box(file: Path, shape: Element) -> Box | None:
    """The upright box around a shape, if it encloses anything."""
    [degrees] = _numbers(file, shape, "rotation", default=0)
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = _numbers(file, shape, "xtl", "ytl", "xbr", "ybr")
            if not degrees:
                return x1, y1, x2, y2
            x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
            across, down = a * cos + b * sin, a * sin + b * cos
        case "ellipse":
            x, y, a, b = _numbers(file, shape, "cx", "cy", "rx", "ry")
            across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
        case "mask":
            left, top, width, height = _numbers(file, shape, "left", "top", "width", "height")
            return left, top, left + width, top + height
        case "polygon":
            points = [point.partition(",")[::2] for point in shape.get("points", "").split(";")]
            return extent([number(v, "a point", file, line_of(shape)) for p in points for v in p])
        case _:
            return None
    return x - across, y - down, x + across, y + down

"""CVAT for images 1.1: one XML file for many images."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from lookonce.class_names import class_name
from lookonce.datasets.dataset import Dataset
from lookonce.datasets.formats.xml_writing import xml_text
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.geometry import Box, around_ellipse, extent, rotated
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import LabelError, line_of, mentions, number, read_xml
from lookonce.datasets.reading.tree import Tree, having, split_named

_NO_AREA = ("tag", "points", "polyline", "skeleton")


def claim(tree: Tree) -> list[Path]:
    files = [file for file in having(tree.given, ".xml") if not tree.has_namesake(file)]
    return [
        file for file in files if mentions(file, rb"<annotations[\s>]|<!DOCTYPE annotations", 4096)
    ]


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, lambda file: _entries(builder, file))


def _entries(builder: Builder, file: Path) -> Iterator[Entry]:
    root = read_xml(file)
    if (track := root.find("track")) is not None:
        raise LabelError(file, line_of(track), "holds video tracks; export it as CVAT for images")
    labels = root.iterfind("meta//labels/label")
    # Those with a parent are the points of a skeleton.
    declared = [
        e for e in labels if e.findtext("type") not in _NO_AREA and not e.findtext("parent")
    ]
    builder.declare(class_name(element.findtext("name")) for element in declared)
    for image in sorted(root.iterfind("image"), key=lambda image: image.get("name", "")):
        entry = Entry(file, line_of(image), image.get("name", ""))
        entry.split = split_named(image.get("subset", ""))
        with entry.catching():
            width, height = _numbers(file, image, "width", "height", default=0)
            entry.size = width, height
            for shape in image:
                if box := _box(file, shape):
                    entry.labels.append(Label(class_name(shape.get("label")), box, line_of(shape)))
                elif shape.tag != "tag":
                    builder.warn_of_no_area(file, line_of(shape), "the shape", shape.tag)
        yield entry


def _numbers(file: Path, element: Element, *keys: str, default: float | None = None) -> list[float]:
    return [number(element.get(key, default), key, file, line_of(element)) for key in keys]


def _box(file: Path, shape: Element) -> Box | None:
    """The upright box around a shape, if it encloses anything."""
    [degrees] = _numbers(file, shape, "rotation", default=0)
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = _numbers(file, shape, "xtl", "ytl", "xbr", "ybr")
            return rotated((x1, y1, x2, y2), degrees)
        case "ellipse":
            x, y, rx, ry = _numbers(file, shape, "cx", "cy", "rx", "ry")
            return around_ellipse(x, y, rx, ry, math.radians(degrees))
        case "cuboid":
            corners = [f"{c}{face}" for face in "12" for c in ("tl", "tr", "bl", "br")]
            return extent(_numbers(file, shape, *(axis + c for c in corners for axis in "xy")))
        case "mask":
            left, top, width, height = _numbers(file, shape, "left", "top", "width", "height")
            return left, top, left + width, top + height
        case "polygon":
            points = [point.partition(",")[::2] for point in shape.get("points", "").split(";")]
            return extent([number(v, "a point", file, line_of(shape)) for p in points for v in p])
    return None


def image_path(split: str, name: Path) -> Path:
    return Path("images", split, name)


def write(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """A project's export, for a dataset whose samples lie at their `image_path`."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    project = SubElement(SubElement(root, "meta"), "project")
    SubElement(project, "subsets").text = "\n".join(dataset.splits)
    labels = SubElement(project, "labels")
    for name in dataset.classes:
        label = SubElement(labels, "label")
        SubElement(label, "name").text = name
        SubElement(label, "type").text = "any"
        SubElement(label, "attributes")
    for split, samples in dataset.splits.items():
        # CVAT numbers the frames of each subset from 0, in the order of their names.
        for frame, sample in enumerate(sorted(samples, key=lambda sample: sample.path.name)):
            image = SubElement(root, "image", id=str(frame), name=sample.path.name, subset=split)
            image.attrib |= {"width": str(sample.width), "height": str(sample.height)}
            for box, class_id in zip(sample.boxes.tolist(), sample.class_ids, strict=True):
                xtl, ytl, xbr, ybr = (f"{edge:.3f}" for edge in box)
                fields = {"label": dataset.classes[class_id], "occluded": "0", "z_order": "0"}
                SubElement(image, "box", fields, xtl=xtl, ytl=ytl, xbr=xbr, ybr=ybr)
    yield Path("annotations.xml"), '<?xml version="1.0" encoding="utf-8"?>\n' + xml_text(root)

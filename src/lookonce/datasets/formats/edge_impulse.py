"""Edge Impulse: `bounding_boxes.labels` or `info.labels`, with x, y, width and height in pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lookonce.class_names import class_name
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import mapping, numbers, objects, read_json
from lookonce.datasets.reading.tree import Tree, split_named


def claim(tree: Tree) -> list[Path]:
    files = tree.matching(rb'"boundingBoxes"\s*:', ".labels")
    # An export states the same boxes in up to three files; the topmost one has them all.
    tops = [file for file in files if not any(f.parent in file.parent.parents for f in files)]
    return list({file.parent: file for file in tops}.values())


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, _entries)


def _entries(file: Path) -> Iterator[Entry]:
    content = mapping(read_json(file))
    by_name = mapping(content.get("boundingBoxes"))
    images = [{"path": name, "boundingBoxes": boxes} for name, boxes in by_name.items()]
    for image in images or objects(content.get("files"), "files", file):
        entry = Entry(file, None, str(image.get("path", "")))
        entry.split = split_named(str(image.get("category")))
        with entry.catching():
            boxes = objects(image.get("boundingBoxes"), f"boxes of {entry.name}", file)
            for place, each in enumerate(boxes, 1):
                title = f"box {place} of {entry.name}"
                box = numbers(each, "x y width height", title, file)
                entry.labels.append(Label.from_xywh(class_name(each.get("label")), box, title))
        yield entry

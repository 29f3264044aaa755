"""The lists of keras-yolo3 and YOLOv4 for PyTorch: `image x1,y1,x2,y2,class ...`, a line each."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.names import Names, name_at, names_in
from lookonce.datasets.reading.parsing import LabelError, number, read_lines
from lookonce.datasets.reading.tree import Tree


def claim(tree: Tree) -> list[Path]:
    return tree.matching(rb"\.[A-Za-z]{3,4}[ \t]+(-?[\d.]+,){4}\d+(\s|\Z)", ".txt")


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, lambda file: _entries(builder, file))


def _entries(builder: Builder, file: Path) -> Iterator[Entry]:
    lists = sorted(file.parent.glob("*classes.txt"))
    if len(lists) > 1:
        cause = f"its classes could be in {lists[0].name} or {lists[1].name}; move one elsewhere"
        raise LabelError(file, None, cause)
    names = names_in(lists[0]) if lists else {}
    builder.declare(names.values())
    for line, text in read_lines(file):
        name, *boxes = re.split(r"\s+(?=-?[\d.]+,)", text)
        entry = Entry(file, line, name)
        with entry.catching():
            entry.labels = [_label(box.split(","), names, file, line) for box in boxes]
        yield entry


def _label(fields: list[str], names: Names, file: Path, line: int) -> Label:
    if len(fields) != 5:
        raise LabelError(file, line, f"a box has {len(fields)} values; give x1,y1,x2,y2,class")
    x1, y1, x2, y2 = (number(text, "a coordinate", file, line) for text in fields[:4])
    return Label(name_at(fields[4], names, file, line), (x1, y1, x2, y2), line)

"""KITTI: one text file an image, with a row of a class and 14 numbers an object, and any score."""

import re
from collections.abc import Sequence
from pathlib import Path

from lookonce.class_names import class_name
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.pairing import read_pairs
from lookonce.datasets.reading.parsing import LabelError, number, read_lines
from lookonce.datasets.reading.tree import Tree, having

# The class may have spaces in it, and ends at the first number.
_ROW = re.compile(r"(.*?\S)((?:\s+[-+\d.,][-+\d.,eE]*){14,15})")
_SIGNATURE = rb"\A\s*[^\s\d:][^\r\n:]{0,80}?(?<=\S)([ \t]+[-+\d.,eE]+){14,15}[ \t]*([\r\n]|\Z)"


def claim(tree: Tree) -> list[Path]:
    folders = {file.parent for file in tree.matching(_SIGNATURE, ".txt")}
    files = [file for file in having(tree.given, ".txt") if file.parent in folders]
    return [file for file in files if file.name != "classes.txt"]


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_pairs(builder, files, _entry)


def _entry(file: Path) -> Entry:
    entry = Entry(file, None, file.stem)
    for line, text in read_lines(file):
        if not (row := _ROW.fullmatch(text)):
            raise LabelError(file, line, "is not a KITTI row; give a class and 14 numbers")
        x1, y1, x2, y2 = (number(each, "a coordinate", file, line) for each in row[2].split()[3:7])
        if row[1].lower() != "dontcare":  # a region that was not labelled
            entry.labels.append(Label(class_name(row[1]), (x1, y1, x2, y2), line))
    return entry

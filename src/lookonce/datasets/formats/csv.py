"""Tables with a row an object: TensorFlow's, RetinaNet's, makesense.ai's, Open Images' and more."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from lookonce.class_names import class_name
from lookonce.datasets.formats.csv_columns import (
    Columns,
    cell_types,
    columns_of,
    header_for,
    header_in,
)
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import UNNAMED_CLASS, Entry, Label
from lookonce.datasets.reading.geometry import extent, from_centre
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import LabelError, mentions, number, read_cells
from lookonce.datasets.reading.tree import Tree, having, split_named
from lookonce.datasets.reading.unsupported import refusal

_ROWS_SEARCHED = 50
_THOUSANDS = re.compile(r"[1-9]\d?\.\d{3}")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Row:
    line: int
    columns: Columns
    cells: list[str]

    def __getitem__(self, role: str) -> str:
        return self._cell(self.columns.roles.get(role))

    def _cell(self, name: str | None) -> str:
        place = self.columns.names.index(name) if name else len(self.cells)
        return self.cells[place] if place < len(self.cells) else ""

    @property
    def box(self) -> list[str]:
        texts = [self._cell(name) for name in self.columns.box]
        return re.findall(r"[^\s,;()\[\]]+", texts[0]) if len(texts) == 1 else texts


def claim(tree: Tree) -> list[Path]:
    return [
        file for file in _tables(tree) if mentions(file, rb"(?i)x_?min", 4096) or _has_boxes(file)
    ]


def claim_loosely(tree: Tree) -> list[Path]:
    """Tables of images and numbers whose columns are not known, or the one that was given."""
    row = rb"(?im)^(?=.*\.(jpe?g|png)).*?(\d[,;\t|][ \d.]*){3}"
    return [file for file in _tables(tree) if file == tree.source or mentions(file, row, 4096)]


def _tables(tree: Tree) -> list[Path]:
    return [file for file in having(tree.given, ".csv", ".tsv") if not refusal([file])]


def _has_boxes(file: Path) -> bool:
    try:
        return _layout(file) is not None
    except LabelError:
        return False


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, lambda file: _entries(builder.tree, file))


def _layout(file: Path) -> tuple[str, list[str] | None] | None:
    """The delimiter that makes sense of the file, and the header if it has none of its own."""
    for delimiter in ",;\t|":
        rows = [cells for _, cells in islice(read_cells(file, delimiter), _ROWS_SEARCHED)]
        if any(map(header_in, rows)):
            return delimiter, None
        # Any words above the first row could be a header that gives the columns other meanings.
        titles = [cells for cells in rows if "I" not in cell_types(cells)]
        if all(sum(map(bool, cells)) == 1 for cells in titles) and (
            header := next(filter(None, map(header_for, rows)), None)
        ):
            return delimiter, header
    return None


def _rows(file: Path) -> Iterator[_Row]:
    if not (layout := _layout(file)):
        cause = "has no header that names a box; begin it with filename,class,xmin,ymin,xmax,ymax"
        raise LabelError(file, 1, f"{cause}, in the order of its columns")
    delimiter, assumed = layout
    columns = None
    for line, cells in read_cells(file, delimiter):
        if assumed and not columns and "I" in cell_types(cells):
            log.info("%s has no header; taking its columns as %s", file.name, ",".join(assumed))
            columns = columns_of(assumed, file, line)
        # A header may come again, where files were joined.
        if not any(map(str.isdecimal, cells)) and (header := header_in(cells)):
            columns = columns_of(header, file, line)
        elif columns:
            yield _Row(line, columns, cells)


def _entries(tree: Tree, file: Path) -> list[Entry]:
    rows = list(_rows(file))
    if rows and "class" not in rows[0].columns.roles:
        log.info(
            "%s has no class column, so every box is of the class %s", file.name, UNNAMED_CLASS
        )
    open_images = bool(rows) and {"imageid", "labelname"} <= set(rows[0].columns.names)
    names = _open_images_names(tree) if open_images else {}
    points_unclear = _points_may_be_thousands([text for row in rows for text in row.box])
    entries: dict[tuple[str, str], Entry] = {}
    for row in rows:
        entry = Entry(file, row.line, row["image"], in_fractions=open_images)
        entry = entries.setdefault((row["image"], row["split"]), entry)
        entry.split = split_named(row["split"])
        with entry.catching():
            if any(row.cells[len(row.columns.names) :]):
                raise LabelError(file, row.line, "has more cells than the header; quote its commas")
            if points_unclear and (unclear := [text for text in row.box if "." in text]):
                cause = f"{unclear[0]} has two readings; write it with no thousands separator"
                raise LabelError(file, row.line, f"{cause}, or with other than three decimals")
            width, height = (number(row[s] or 0, s, file, row.line) for s in ("width", "height"))
            entry.size = width, height
            if row["class"] or any(row.box):  # else an image with no objects
                entry.labels.append(_label(row, names, file))
    return [entries[key] for key in sorted(entries)]


def _points_may_be_thousands(texts: list[str]) -> bool:
    """Whether every point is where a spreadsheet would group thousands, as in 900 and 1.500."""
    pointed = [text for text in texts if "." in text]
    if not all(map(_THOUSANDS.fullmatch, pointed)):
        return False
    return len(pointed) < sum(map(bool, texts)) or all(text[1] == "." for text in pointed)


def _label(row: _Row, names: dict[str, str], file: Path) -> Label:
    columns, line, texts = row.columns, row.line, row.box
    keys = columns.box if len(columns.box) > 1 else columns.box * 4
    if len(texts) != len(keys):
        raise LabelError(file, line, f"bbox has {len(texts)} values; give x, y, width and height")
    values = [number(text, key, file, line) for text, key in zip(texts, keys, strict=True)]
    if columns.kind != "points" and number(row["angle"] or 0, "the angle", file, line):
        cause = "the box is rotated, in an unknown unit; give its corners as x1,y1 to x4,y4"
        raise LabelError(file, line, cause)
    name = class_name(row["class"]) if "class" in columns.roles else UNNAMED_CLASS
    if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", name) and columns.roles["class"] != "class":
        cause = f"{name} is more like a score than a class; call the class's column class"
        raise LabelError(file, line, cause)
    name = names.get(name, name)
    match columns.kind, values:
        case "xywh", _:
            label = Label.from_xywh(name, values)
        case "centre", _:
            label = Label(name, from_centre(*values))
        case "corners", [x1, y1, x2, y2]:
            label = Label(name, (x1, y1, x2, y2))
        case _:
            label = Label(name, extent(values))
    label.line = line
    label.crowd, label.difficult = (row[k].lower() in ("1", "true") for k in ("crowd", "difficult"))
    return label


def _open_images_names(tree: Tree) -> dict[str, str]:
    """The name of each class id, such as /m/01g317, from any table of them in the dataset."""
    tables = [file for file in having(tree.files, ".csv") if "class" in file.stem.lower()]
    rows = (cells for file in tables for _, cells in read_cells(file))
    return {cells[0]: class_name(cells[1]) for cells in rows if len(cells) == 2}

"""TensorFlow's CSV: a row `filename,width,height,class,xmin,ymin,xmax,ymax` an object."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from lookonce.datasets.reading.builder import Builder, class_name
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.parsing import LabelError, mentions, number, read_text
from lookonce.datasets.reading.tree import Tree, having

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ALIASES = {
    **dict.fromkeys(("file", "image", "imagename", "imagepath", "path"), "filename"),
    **dict.fromkeys(("label", "classname", "category", "name"), "class"),
}


def claim(tree: Tree) -> list[Path]:
    files = having(tree.given, ".csv")
    return [file for file in files if file == tree.source or mentions(file, rb"(?i)x_?min", 4096)]


def read(builder: Builder, files: Sequence[Path]) -> None:
    builder.add_files(files, lambda file: {builder.tree.split_in(file): _entries(file)})


def _entries(file: Path) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for line, row in _rows(file):
        name = row.get("filename", "")
        entry = entries.setdefault(name, Entry(file, line, name))
        try:
            if not name:
                raise LabelError(file, line, "has no filename; give one, or remove the row")
            if row.get("surplus"):
                raise LabelError(file, line, "has more cells than the header; quote its commas")
            width, height = (number(row.get(s) or 0, s, file, line) for s in ("width", "height"))
            entry.size = width, height
            if any(row.get(key) for key in ("class", *_CORNERS)):  # else an image with no objects
                x1, y1, x2, y2 = (number(row.get(key), key, file, line) for key in _CORNERS)
                entry.labels.append(Label(class_name(row.get("class")), (x1, y1, x2, y2), line))
        except LabelError as error:
            entry.error = entry.error or error
    return [entries[name] for name in sorted(entries)]


def _rows(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, by column name, with their line numbers."""
    text = read_text(file)
    delimiter = re.search(r"""(?i)y[ _]?min["' ]*([,;\t|])""", text)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter[1] if delimiter else ",",
        skipinitialspace=True,
    )
    columns: list[str] = []
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            names = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
            if set(_CORNERS) <= set(names):  # also the header again, where files were joined
                columns = _columns(names, file, reader.line_num)
            elif columns and any(cells):
                surplus = {"surplus": "".join(cells[len(columns) :])}
                yield reader.line_num, dict(zip(columns, cells, strict=False)) | surplus
    except csv.Error as error:
        raise LabelError(file, reader.line_num, f"is not CSV ({error}); save it again") from None
    if not columns:
        raise LabelError(file, 1, "has no header; begin it with filename,class,xmin,ymin,xmax,ymax")


def _columns(names: list[str], file: Path, line: int) -> list[str]:
    columns = [name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names]
    others = set(columns) - {"", "filename", "width", "height", *_CORNERS}
    if len(others) == 1:  # whatever it is called, the one column left holds the class
        columns[columns.index(others.pop())] = "class"
    for needed in ("filename", "class", *_CORNERS):
        if columns.count(needed) != 1:
            raise LabelError(file, line, f"needs exactly one column called {needed}; rename one")
    return columns

"""Formats that number their classes, and name them in a file of their own."""

from collections.abc import Mapping
from pathlib import Path

from lookonce.class_names import NamesError, read_names
from lookonce.datasets.reading.parsing import LabelError, number

Names = Mapping[int, str]
"""The name of each class number. Where there is none at all, classes go by their numbers."""

MAX_UNNAMED_CLASSES = 10_000
_NAME_FILES = ("classes.txt", "_classes.txt", "labels.txt", "class_list.txt", "names.txt")


def is_names_file(file: Path) -> bool:
    return file.name.lower() in _NAME_FILES or file.suffix in (".names", ".labels")


def names_in(file: Path) -> Names:
    try:
        return dict(enumerate(read_names(file)))
    except NamesError as error:
        raise LabelError(file, error.line, error.cause) from None


def name_at(stated: str, names: Names, file: Path, line: int) -> str:
    """The name of the class whose number is `stated`."""
    index = number(stated, "the class", file, line)
    if index not in (names or range(MAX_UNNAMED_CLASSES)):
        known = f"the {len(names)} names, which count from 0" if names else "the possible numbers"
        raise LabelError(file, line, f"class {index:g} is not among {known}; correct one of them")
    return names[int(index)] if names else str(int(index))

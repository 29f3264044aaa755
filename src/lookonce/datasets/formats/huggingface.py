"""Hugging Face's image folders: `metadata.jsonl`, whose `objects` have COCO's `bbox`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lookonce.class_names import class_name
from lookonce.datasets.formats.coco import id_key, read_box
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry, Label
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import LabelError, mapping, objects, parse_json, read_lines
from lookonce.datasets.reading.tree import Tree

_CLASS_KEYS = ("category_name", "category", "categories", "category_id", "label", "labels")
_BOX_KEYS = ("bbox", "bboxes", "boxes")


def claim(tree: Tree) -> list[Path]:
    return tree.matching(rb'(?s)\A(?=.*"file_name"\s*:)(?=.*"objects"\s*:)', ".jsonl")


def read(builder: Builder, files: Sequence[Path]) -> None:
    entries = {file: list(_entries(file)) for file in files}
    names = {label.name for each in entries.values() for entry in each for label in entry.labels}
    if all(map(str.isdecimal, names)):
        builder.declare(sorted(names, key=int))
    read_listings(builder, files, entries.__getitem__)


def _entries(file: Path) -> Iterator[Entry]:
    for line, text in read_lines(file):
        row = mapping(parse_json(text, file, line))
        entry = Entry(file, line, str(row.get("file_name", "")))
        with entry.catching():
            for place, each in enumerate(_objects(row.get("objects"), file, line), 1):
                title = f"box {place} of {entry.name}"
                box = read_box(_first(each, _BOX_KEYS), title, file)
                stated = _first(each, _CLASS_KEYS)
                name = id_key(stated) if isinstance(stated, float) else class_name(stated)
                label = Label.from_xywh(name, box, title, each.get("area"))
                label.line, label.crowd = line, each.get("iscrowd") == 1
                entry.labels.append(label)
        yield entry


def _objects(stated: object, file: Path, line: int) -> list[dict[str, Any]]:
    """A record an object, from a list of those or from a list a field."""
    if not isinstance(stated, dict):
        return objects(stated, "objects", file, line)
    fields = {key: stated[key] for key in (*_BOX_KEYS, *_CLASS_KEYS) if key in stated}
    lengths = {len(each) if isinstance(each, list) else -1 for each in fields.values()}
    if len(lengths) != 1 or -1 in lengths:
        raise LabelError(file, line, 'needs lists of "bbox" and "category" of one length; fix it')
    [count] = lengths
    fields = {k: v for k, v in stated.items() if isinstance(v, list) and len(v) == count}
    return [{key: each[place] for key, each in fields.items()} for place in range(count)]


def _first(record: dict[str, Any], keys: Sequence[str]) -> Any:
    return next((record[key] for key in keys if key in record), None)

"""Detections that `lookonce detect --json` printed, or that the server's page saved."""

import json
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.datasets import Sample
from lookonce.datasets.reading import parsing
from lookonce.datasets.reading.parsing import LabelError
from lookonce.datasets.reading.paths import portable
from lookonce.detections import Detections
from lookonce.metrics.naming import match_classes

_HIGH_THRESHOLD = 0.1

Record = dict[str, Any]

log = logging.getLogger(__name__)


def is_own_format(file: Path) -> bool:
    return parsing.mentions(file, rb'^[\s\[]*\{\s*"source"', 256)


def read_own_predictions(
    file: Path, samples: Sequence[Sample], classes: tuple[str, ...], rename: Mapping[str, str]
) -> list[Detections]:
    """Each sample's detections. Images are matched by their paths, and classes by their names."""
    records = _records_of(samples, _read(file), file)
    if not records:
        cause = "names none of the split's images; check the dataset and `split=`"
        raise LabelError(file, None, cause)
    if absent := [each.path.name for place, each in enumerate(samples) if place not in records]:
        message = "%s: lacks %d of the %d images, such as %s; their objects count as missed"
        log.warning(message, file, len(absent), len(samples), absent[0])
    objects = [
        _objects(records[place], sample, file) if place in records else []
        for place, sample in enumerate(samples)
    ]
    labels = sorted({*rename, *(label for each in objects for label, _ in each)})
    class_of = dict(zip(labels, match_classes(labels or classes, classes, rename), strict=False))
    lowest = min((row[4] for each in objects for _, row in each), default=0)
    if lowest > _HIGH_THRESHOLD:
        message = "%s: has no score under %.2f, which lowers mAP; detect with a threshold of 0.005"
        log.warning(message, file, lowest)
    found = []
    for each in objects:
        rows = [[*row, class_of[label]] for label, row in each if class_of[label] is not None]
        table = np.array(rows, np.float64).reshape(-1, 6)
        found.append(Detections(table[:, :4], table[:, 4], table[:, 5].astype(int), classes))
    return found


def _read(file: Path) -> list[Record]:
    content = parsing.read_bytes(file)
    # PowerShell's > writes UTF-16.
    text = content.decode(json.detect_encoding(content), "replace")
    if text.lstrip().startswith("["):
        return parsing.objects(parsing.parse_json(text, file, None), "images", file)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    values = [parsing.parse_json(line, file, number) for number, line in lines]
    return parsing.objects(values, "images", file)


def _records_of(samples: Sequence[Sample], records: list[Record], file: Path) -> dict[int, Record]:
    """By a sample's place, the record with its path, or else with the longest end of that path."""
    by_end: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        if "frame" in record:
            raise LabelError(file, None, "holds a video's frames; detect in the dataset's images")
        source = str(record.get("source"))
        for end in {*_ends(portable(source).parts), (_real(source),)}:
            by_end.setdefault(end, []).append(record)
    claims: dict[int, tuple[int, int, Record]] = {}
    for place, sample in enumerate(samples):
        ends = [(_real(sample.path),), *_ends(sample.path.absolute().parts)]
        matches = [each for each in ends if each in by_end]
        if not matches:
            continue
        record, *others = by_end[matches[0]]
        closeness = sys.maxsize if matches[0] is ends[0] else len(matches[0])
        rival = claims.get(id(record), (-1,))[0]
        if others or rival == closeness:
            cause = (
                f"cannot tell which line is for {sample.path}; detect in the split's images alone"
            )
            raise LabelError(file, None, cause)
        if closeness > rival:
            claims[id(record)] = closeness, place, record
    return {place: record for _, place, record in claims.values()}


def _ends(parts: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [parts[start:] for start in range(len(parts))]


def _real(path: str | Path) -> str:
    return os.path.realpath(os.fspath(path).replace("\0", ""))


def _objects(record: Record, sample: Sample, file: Path) -> list[tuple[str, list[float]]]:
    """Each one's label, and its corners and score."""
    source, size = record.get("source"), (record.get("width"), record.get("height"))
    if size != (sample.width, sample.height):
        cause = f"{source} is not {sample.width}×{sample.height}, as the dataset's image is"
        raise LabelError(file, None, f"{cause}; detect in the dataset's own images")
    objects = []
    for each in parsing.objects(record.get("detections"), f"detections for {source}", file):
        box = each.get("box")
        if not isinstance(box, list) or len(box) != 4:
            raise LabelError(file, None, f"a box of {source} is not four numbers; save it again")
        values = [*box, each.get("score")]
        row = [parsing.number(value, f"a value of {source}", file, None) for value in values]
        objects.append((str(each.get("label")), row))
    return objects

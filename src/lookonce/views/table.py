"""A CSV file of the objects in photos and frames."""

import os

from lookonce.inference.records import Result
from lookonce.inference.video import DetectedFrame
from lookonce.media.spreadsheet import Spreadsheet

_CORNERS = ("x1", "y1", "x2", "y2")
_COLUMNS = ("source", "frame", "time", "clock", "label", "class_id", "score", *_CORNERS)


class DetectionLog:
    """A CSV file with a row for each object, as `lookonce detect --csv` writes it.

    An earlier file's rows from live sources are kept, since they could not be made again.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._sheet = Spreadsheet(path, _COLUMNS, keep=lambda row: row.get("clock"))

    def add(self, result: Result | DetectedFrame) -> None:
        record = result.to_json()
        rows = [
            record | each | dict(zip(_CORNERS, each["box"], strict=True))
            for each in record.get("detections", ())
        ]
        self._sheet.add(rows, last="clock" not in record)

"""A row of a YOLO label file: a box, a polygon, or a box with keypoints, a score or a track id."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from lookonce.datasets.dataset import evenly_spaced
from lookonce.datasets.reading.entries import Label
from lookonce.datasets.reading.geometry import extent, from_centre
from lookonce.datasets.reading.names import Names, name_at
from lookonce.datasets.reading.parsing import LabelError, mentions, number, read_lines

LongRows = Literal["polygons", "keypoints", "like keypoints", "like tracks"]
"""What a dataset's rows of more than five values are."""

_MAX_FRACTION = 2
_FILES_SURVEYED = 200
_MIN_POSE_SHARE = 0.8
_MIN_ROWS_OF_ONE_LENGTH = 10
_KPT_SHAPE = "give data.yaml a `kpt_shape`, such as [17, 3]"
_DOUBTS = {
    "like keypoints": f"looks like a box and keypoints; {_KPT_SHAPE}, or else `task: segment`",
    "like tracks": (
        "looks like a prediction that ends in a score and a track id; save the labels without "
        "those, or give data.yaml `task: segment` if it is a polygon"
    ),
}


def has_rows(file: Path) -> bool:
    return mentions(file, rb"(?m)^\W*\d[\d.]*([ \t]+[-\d.,e]+){4}", 256)


def read_rows(file: Path, names: Names, long_rows: LongRows) -> list[Label]:
    labels = []
    for line, stated, values in _rows(file):
        if len(values) > 4 and (long_rows == "keypoints" or _has_visibility_flags(values)):
            values = values[:4]
        if cause := _fault(values, long_rows):
            raise LabelError(file, line, cause)
        box = extent(values) if len(values) > 4 else from_centre(*values)
        labels.append(Label(name_at(stated, names, file, line), box, line))
    return labels


def survey(files: Sequence[Path]) -> LongRows:
    """Judge the long rows together: one row alone could nearly always be a polygon."""
    rows: list[list[float]] = []
    for file in evenly_spaced(files, _FILES_SURVEYED):
        with suppress(LabelError):
            rows += [v for _, _, v in _rows(file) if len(v) > 5 and not _has_visibility_flags(v)]
    if rows and all(map(_ends_in_track_id, rows)):
        return "like tracks"
    if len({len(row) for row in rows}) != 1:  # every object has the same number of keypoints
        return "polygons"
    poses = [row for row in rows if _could_be_pose(row)]
    # As a polygon's second point, a width and a height mostly lie far from all the others.
    strays = any(not _near_box(row, row[2], row[3]) for row in poses)
    many = len(rows) >= _MIN_ROWS_OF_ONE_LENGTH and len(rows[0]) > 8
    if len(poses) >= _MIN_POSE_SHARE * len(rows) and (strays or many):
        return "like keypoints"
    return "polygons"


def _rows(file: Path) -> Iterator[tuple[int, str, list[float]]]:
    for line, text in read_lines(file):
        if fields := text.partition("#")[0].split():
            # A fraction has no thousands, so here a comma can only be a decimal one.
            texts = (each.replace(",", ".") for each in fields[1:])
            yield line, fields[0], [number(each, "a coordinate", file, line) for each in texts]


def _fault(values: list[float], long_rows: LongRows) -> str | None:
    count = f"has {len(values) + 1} values"
    if len(values) < 4:
        return f"{count}; give `class cx cy w h` or a polygon, with spaces between"
    if len(values) == 5:
        return f"{count}; one may be a score, a track id or an angle, so give `class cx cy w h`"
    if len(values) > 4 and long_rows in _DOUBTS:
        return _DOUBTS[long_rows]
    if len(values) % 2:
        return f"{count}, so it is no polygon; leave off any score, or for keypoints {_KPT_SHAPE}"
    if len(values) > 4 and values[-1] >= 2 and _ends_in_track_id(values):
        return _DOUBTS["like tracks"]
    if (largest := max(map(abs, values))) > _MAX_FRACTION:
        return f"{largest:g} looks like pixels; divide by the image's width and height"
    return None


def _has_visibility_flags(values: list[float]) -> bool:
    """Keypoints as x, y and 0, 1 or 2. No polygon reaches 2, or has an odd number of values."""
    flags = set(values[6::3])
    if len(values) % 3 != 1 or not flags <= {0, 1, 2} or max(values[:4]) >= _MAX_FRACTION:
        return False
    return 2 in flags or len(values) % 2 == 1 or (len(values) > 10 and _could_be_pose(values))


def _ends_in_track_id(values: list[float]) -> bool:
    *shape, score, track_id = values
    if not (track_id.is_integer() and 0 < score <= 1 and max(shape) < _MAX_FRACTION):
        return False
    return track_id >= 2 or (track_id == 1 and len(shape) == 4 and _starts_with_box(values))


def _starts_with_box(values: list[float]) -> bool:
    x1, y1, x2, y2 = from_centre(*values[:4])
    return -0.02 <= x1 < x2 <= 1.02 and -0.02 <= y1 < y2 <= 1.02


def _could_be_pose(values: list[float]) -> bool:
    """Whether a box is followed by points about it, two or three values each. 0, 0 is unseen."""
    if len(values) == 8 and _is_parallelogram(values):  # an oriented box
        return False
    layouts = [
        zip(values[4::step], values[5::step], strict=True)
        for step in (2, 3)
        if (len(values) - 4) % step == 0
    ]
    return _starts_with_box(values) and any(
        all(_near_box(values, x, y) for x, y in points if x or y) for points in layouts
    )


def _near_box(values: list[float], x: float, y: float) -> bool:
    return abs(x - values[0]) <= 0.6 * values[2] and abs(y - values[1]) <= 0.6 * values[3]


def _is_parallelogram(values: list[float]) -> bool:
    return all(abs(a + c - b - d) < 0.01 for a, b, c, d in (values[::2], values[1::2]))

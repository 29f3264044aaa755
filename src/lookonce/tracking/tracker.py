"""Giving each object an id that it keeps from frame to frame."""

import math

import lap
import numpy as np

from lookonce.boxes import Floats, Indices, areas, iou, to_centres, to_corners
from lookonce.detections import Detections
from lookonce.errors import LookonceError

MAX_AGE = 2.0
DEFAULT_CONF = 0.5


class Tracker:
    """Follows the objects in one camera's frames.

        tracker = Tracker(conf=detector.conf)
        tracked = tracker.update(detector(frame, conf=tracker.low_conf), time=seconds)

    conf: the score above which the model is usually right. The default suits probabilities.
    max_age: seconds for which an object that is out of sight keeps its id.
    """

    def __init__(self, conf: float = DEFAULT_CONF, *, max_age: float = MAX_AGE) -> None:
        if not 0 <= conf <= 1:
            raise LookonceError(f"conf is {conf}; give a number from 0 to 1")
        self.conf, self.low_conf, self.max_age = conf, conf / 3, check_max_age(max_age)
        self._time: float | None = None
        self._last_id = 0
        self._state = np.empty((0, 2, 4))
        self._ids = np.empty(0, np.int64)
        self._seen = np.empty(0)
        self._votes: Floats = np.empty((0, 0))

    def update(self, found: Detections, time: float) -> Detections:
        """The objects of `found` that belong to confirmed tracks, with their `track_ids`."""
        time = check_time(time, self._time)
        if self._time is None:
            self._votes = np.empty((0, len(found.classes)))
        self._time = time
        found = found[(found.scores > self.low_conf) & (areas(found.boxes) > 0)]
        boxes = to_centres(found.boxes)
        ages = (time - self._seen)[:, None]
        predicted = self._state[:, 0] + self._state[:, 1] * ages
        rows, columns = _assign(iou(to_corners(predicted), found.boxes) * found.scores)
        error = boxes[columns] - predicted[rows]
        self._state[rows, 0] = predicted[rows] + 0.7 * error
        self._state[rows, 1, :2] += 0.2 * error[:, :2] / np.maximum(ages[rows], 0.1)
        self._seen[rows] = time
        self._votes[rows, found.class_ids[columns]] += found.scores[columns]
        for row in rows[self._ids[rows] == 0]:
            self._ids[row] = self._last_id = self._last_id + 1
        labels = self._votes[rows].argmax(axis=1) if len(rows) else rows
        tracked = Detections(
            found.boxes[columns], found.scores[columns], labels, found.classes, self._ids[rows]
        )
        kept = (self._ids > 0) & (time - self._seen <= self.max_age)
        new = found.scores > self.conf
        new[columns] = False
        count = int(new.sum())
        born = np.stack([boxes[new], np.zeros((count, 4))], axis=1)
        self._state = np.concatenate([self._state[kept], born])
        self._ids = np.concatenate([self._ids[kept], np.zeros(count, np.int64)])
        self._seen = np.concatenate([self._seen[kept], np.full(count, time)])
        self._votes = np.concatenate([self._votes[kept], np.zeros((count, len(found.classes)))])
        return tracked


def _assign(gains: Floats) -> tuple[Indices, Indices]:
    if not gains.size:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    columns = lap.lapjv(1 - gains, extend_cost=True, cost_limit=0.95)[1]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]


def check_time(time: float, previous: float | None) -> float:
    if not math.isfinite(time):
        raise LookonceError(f"time is {time}; give the frame's time in seconds")
    if previous is not None and time < previous:
        raise LookonceError(f"time went back from {previous} to {time}; give frames in order")
    return float(time)


def check_max_age(max_age: float) -> float:
    if not 0 <= max_age < math.inf:
        raise LookonceError(f"max_age is {max_age}; give 0 or more seconds")
    return max_age

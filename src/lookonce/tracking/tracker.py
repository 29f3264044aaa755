"""Giving each object an id that it keeps from frame to frame."""

import math
from collections.abc import Sequence
from dataclasses import replace

import lap
import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices, areas, intersections, iou, nms, to_centres, to_corners
from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.tracking.motion import Motion

MAX_AGE = 2.5
DEFAULT_CONF = 0.5

# Weak boxes go down to this score. A model with a low threshold has much clutter just under it.
_LOW_CONF, _MAX_LOW_SHARE = 0.2, 2 / 3

# A track takes a box if their log-likelihood and these terms add up to more than the threshold.
_MATCH_THRESHOLD = -3.6
_IOU_WEIGHT = 2.0
_LOG_SCORE_WEIGHT = 5.0
_SCORE_CHANGE_WEIGHT = 4.0  # of two objects that overlap, the hidden one goes on scoring less
_OTHER_CLASS_WEIGHT = 2.0
# Until the camera's shift is known, the threshold is this much lower.
_CAMERA_SLACK = 4.0

# Evidence is the sum of the log-odds of a track's scores, which are 0 at the model's threshold.
_MAX_LOG_ODDS = 3.0
_CONFIRMING_EVIDENCE = 1.2
_FIRST_FRAME_EVIDENCE = 0.5
_UNCONFIRMED_MAX_AGE = 0.3

_TWIN_IOU = 0.8  # boxes that overlap this much are one object, whatever their classes
_DUPLICATE_IOU = 0.4  # a box that overlaps a tracked one of its class this much starts no track
# A box with this share inside a track that was seen this recently is what still shows of it.
_PART_SHARE, _PART_SECONDS = 0.5, 0.45

_TRACK = np.dtype(
    [
        ("id", np.int64),  # 0 until it is confirmed
        ("hits", np.int64),
        ("seen", np.float64),
        ("corners", np.float64, 4),  # as it was last seen
        ("score", np.float64),
        ("evidence", np.float64),
    ]
)


class Tracker:
    """Follows the objects in one camera's frames, by their boxes and scores alone.

        tracker = Tracker(conf=detector.conf)
        tracked = tracker.update(detector(frame, conf=tracker.low_conf), time=seconds)

    conf: the score above which the model is usually right. The default suits probabilities.
    max_age: seconds for which an object that is out of sight keeps its id.
    class_conf: if classes differ, each one's `conf`, in the order of their ids.

    A box above `conf` can start a track, and one above `low_conf` can carry a track on, as in
    ByteTrack (Zhang et al., 2022).
    """

    def __init__(
        self,
        conf: float = DEFAULT_CONF,
        *,
        max_age: float = MAX_AGE,
        class_conf: Sequence[float] = (),
    ) -> None:
        for name, value in [("conf", conf), *(("class_conf", each) for each in class_conf)]:
            if not 0 <= value <= 1:
                raise LookonceError(f"`{name}=` is {value}; give a number from 0 to 1")
        self.conf, self.max_age = conf, check_max_age(max_age)
        self.low_share = _LOW_CONF / max(conf, _LOW_CONF / _MAX_LOW_SHARE)
        self._class_conf = np.array(class_conf, np.float64)
        self._time: float | None = None
        self._step = math.inf
        self._last_id = 0
        self._classes: tuple[str, ...] = ()
        # One row a track.
        self._motion = Motion()
        self._tracks = np.empty(0, _TRACK)
        self._votes = np.empty((0, 0))  # the sum of its scores in each class

    @property
    def low_conf(self) -> float:
        """The score to detect down to: `low_share` of `conf`."""
        return self.low_share * self.conf

    def update(self, found: Detections, time: float) -> Detections:
        """The objects of `found` that belong to confirmed tracks, with their `track_ids`.

        Give every frame, even one with no objects, and its time in seconds. Boxes, scores and
        their order are `found`'s own; each class is a vote over the track so far.
        """
        previous = self._time
        time = check_time(time, previous)
        if not len(found) and not len(self._tracks):  # as on most cameras, most of the time
            self._advance(time)
            return replace(found, track_ids=np.empty(0, np.int64))
        picked = self._pick(found)
        self._advance(time)
        corners, class_ids = found.boxes[picked].astype(np.float64), found.class_ids[picked]
        boxes = np.ascontiguousarray(to_centres(corners).T)
        log_odds = self._log_odds(found.scores[picked], class_ids)
        scores = 1 / (1 + np.exp(-log_odds))

        steady = self._tracks["seen"] == previous
        rows, columns = self._match(corners, boxes, scores, class_ids, steady)
        new = _newcomers(corners, class_ids, log_odds > 0, columns)
        if len(new):
            lost, parts = self._match_parts(corners[new], class_ids[new], rows, time)
            rows, columns = np.concatenate([rows, lost]), np.concatenate([columns, new[parts]])
            new = np.delete(new, parts)
        if len(rows):
            steady &= self._tracks["id"] > 0
            self._motion.correct(rows, boxes[:, columns], scores[columns], steady[rows])
        if len(new):
            rows = np.concatenate([rows, self._add(boxes[:, new], scores[new])])
            columns = np.concatenate([columns, new])
        self._tracks["hits"][rows] += 1
        self._tracks["seen"][rows] = time
        self._tracks["corners"][rows] = corners[columns]
        self._tracks["score"][rows] = scores[columns]
        self._tracks["evidence"][rows] += log_odds[columns]
        self._votes[rows, class_ids[columns]] += scores[columns]
        self._confirm(first_frame=previous is None)

        order = np.argsort(columns)
        order = order[self._tracks["id"][rows[order]] > 0]
        tracked = self._result(found, rows[order], picked[columns[order]])
        self._forget(time)
        return tracked

    def _pick(self, found: Detections) -> Indices:
        """The rows of `found` that are worth tracking."""
        if len(found) and found.classes != self._classes:
            if self._classes:
                raise LookonceError("the classes have changed; use a new Tracker for another model")
            if len(self._class_conf) not in (0, len(found.classes)):
                raise LookonceError(
                    f"`class_conf=` needs a score for each of {len(found.classes)} classes"
                )
            self._classes, self._votes = found.classes, np.empty((0, len(found.classes)))
        x1, y1, x2, y2 = found.boxes.T
        sound = (x1 < x2) & (y1 < y2) & np.isfinite(found.boxes).all(axis=1)
        low_conf = self.low_share * self._conf_of(found.class_ids)
        rows = np.flatnonzero(sound & (found.scores > low_conf))
        if len(set(found.class_ids[rows].tolist())) > 1:
            rows = rows[np.sort(nms(found.boxes[rows], found.scores[rows], None, 0, _TWIN_IOU))]
        return rows

    def _conf_of(self, class_ids: Indices) -> Floats | float:
        return self._class_conf[class_ids] if len(self._class_conf) else self.conf

    def _log_odds(self, scores: Floats, class_ids: Indices) -> Floats:
        """Scores on a scale that is the same for every model: 0 at `conf`."""
        conf = np.clip(self._conf_of(class_ids), 1e-6, 1 - 1e-6)
        odds = scores.astype(np.float64) / np.maximum(1 - scores, 1e-9) * ((1 - conf) / conf)
        log_odds: Floats = np.minimum(np.log(odds), _MAX_LOG_ODDS)
        return log_odds

    def _advance(self, time: float) -> None:
        if self._time is not None:
            step = time - self._time
            # Tracks outlive a long step only if that is the source's usual pace, and not an outage.
            if step > max(self.max_age, 2 * self._step):
                self._keep(np.zeros(len(self._tracks), bool))
            # Past a few seconds, velocity says nothing more about where an object is.
            self._motion.predict(min(step, MAX_AGE))
            self._step = step
        self._time = time

    def _match(
        self,
        corners: Floats,
        boxes: Floats,
        scores: Floats,
        class_ids: Indices,
        steady: NDArray[np.bool_],
    ) -> tuple[Indices, Indices]:
        """Pairs of a track and a box: once to find the camera's shift, and again with it."""
        if not len(self._tracks) or not len(scores):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        shares = self._votes / self._votes.sum(axis=1, keepdims=True)
        prior: Floats = (
            _LOG_SCORE_WEIGHT * np.log(scores)
            - _SCORE_CHANGE_WEIGHT * np.abs(scores - self._tracks["score"][:, None])
            - _OTHER_CLASS_WEIGHT * (1 - shares[:, class_ids])
            - _MATCH_THRESHOLD
        )

        def gains() -> Floats:
            overlaps = iou(to_corners(self._motion.boxes.T), corners)
            return prior + _IOU_WEIGHT * overlaps + self._motion.log_likelihoods(boxes, scores)

        first = gains()
        rows, columns = _assign(first + _CAMERA_SLACK)
        # A young track's error is its own unknown velocity, not the camera's.
        witnesses = (steady & (self._tracks["hits"] > 2))[rows] & (scores[columns] > 0.5)
        moved = self._motion.follow_camera(rows[witnesses], boxes[:, columns[witnesses]])
        return _assign(gains() if moved else first)

    def _match_parts(
        self, corners: Floats, class_ids: Indices, matched: Indices, time: float
    ) -> tuple[Indices, Indices]:
        """Pairs of a track that was just lost and a box inside it, such as a leg in a doorway."""
        recent = (time - self._tracks["seen"] <= _PART_SECONDS) & (self._tracks["id"] > 0)
        recent[matched] = False
        lost = np.flatnonzero(recent)
        if not len(lost):
            return lost, lost
        # A box that shrinks at an edge is expected to fly off, so its last place counts too.
        places = to_corners(self._motion.boxes.T[lost]), self._tracks["corners"][lost]
        inside = np.maximum(*(intersections(each, corners) for each in places)) / areas(corners)
        same_class = self._votes[lost].argmax(axis=1)[:, None] == class_ids
        rows, columns = _assign(inside * same_class - _PART_SHARE)
        return lost[rows], columns

    def _add(self, boxes: Floats, scores: Floats) -> Indices:
        rows = len(self._tracks) + np.arange(len(scores))
        self._motion.add(boxes, scores)
        self._tracks = np.concatenate([self._tracks, np.zeros(len(rows), _TRACK)])
        self._votes = np.concatenate([self._votes, np.zeros((len(rows), len(self._classes)))])
        return rows

    def _confirm(self, first_frame: bool) -> None:
        """Give ids to the tracks that were seen twice or more, with enough evidence."""
        tracks = self._tracks
        if first_frame:  # what is in view from the start needs no second look
            sure = tracks["evidence"] > _FIRST_FRAME_EVIDENCE
        else:
            sure = (tracks["evidence"] > _CONFIRMING_EVIDENCE) & (tracks["hits"] > 1)
        for row in np.flatnonzero(sure & (tracks["id"] == 0)):
            self._last_id += 1
            tracks["id"][row] = self._last_id

    def _result(self, found: Detections, rows: Indices, picked: Indices) -> Detections:
        class_ids = self._votes[rows].argmax(axis=1) if len(rows) else rows
        track_ids = self._tracks["id"][rows]
        return Detections(
            found.boxes[picked], found.scores[picked], class_ids, found.classes, track_ids
        )

    def _forget(self, time: float) -> None:
        ages = time - self._tracks["seen"]
        hopeful = (ages <= _UNCONFIRMED_MAX_AGE) & (self._tracks["evidence"] > 0)
        self._keep((ages <= self.max_age) & ((self._tracks["id"] > 0) | hopeful))

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        if not kept.all():
            self._motion.keep(kept)
            self._tracks, self._votes = self._tracks[kept], self._votes[kept]


def _assign(gains: Floats) -> tuple[Indices, Indices]:
    """The rows and columns of the pairs with the greatest total gain, none of them a loss."""
    columns = lap.lapjv(-np.maximum(gains, 0), extend_cost=True, return_cost=False)[0]
    rows = np.flatnonzero(columns >= 0)
    rows = rows[gains[rows, columns[rows]] > 0]
    return rows, columns[rows].astype(np.int64)


def _newcomers(
    corners: Floats, class_ids: Indices, strong: NDArray[np.bool_], taken: Indices
) -> Indices:
    """The strong boxes that no track took, less second boxes on an object that is tracked."""
    free = strong.copy()
    free[taken] = False
    new = np.flatnonzero(free)
    if len(new) and len(taken):
        overlapping = iou(corners[new], corners[taken]) > _DUPLICATE_IOU
        new = new[~(overlapping & (class_ids[new, None] == class_ids[taken])).any(axis=1)]
    return new


def check_time(time: float, previous: float | None) -> float:
    if not math.isfinite(time):
        raise LookonceError(f"`time=` is {time}; give the frame's time in seconds")
    if previous is not None and time < previous:
        raise LookonceError(f"`time=` went back from {previous} to {time}; give frames in order")
    return float(time)


def check_max_age(max_age: float) -> float:
    if not 0 <= max_age < math.inf:
        raise LookonceError(f"`max_age=` is {max_age}; give 0 or more seconds")
    return max_age

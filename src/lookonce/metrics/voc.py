"""PASCAL VOC's average precision, by the rules of its development kit.

The kit counts pixels from 1 and adds 1 to every width. Its boxes are read here with their first
corner moved back by one pixel, so that plain IoU gives the same numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices, areas, iou
from lookonce.datasets import Sample
from lookonce.detections import Detections

MATCH_IOU = 0.5


@dataclass(frozen=True)
class Curve:
    """Detections that count, best first: their scores, which are hits, and the truths to find."""

    scores: Floats
    hits: NDArray[np.bool_]
    truths: int

    @property
    def found(self) -> NDArray[np.float64]:
        """The count of hits up to each detection."""
        return self.hits.cumsum(dtype=np.float64)

    @property
    def precision(self) -> Floats:
        return self.found / np.arange(1, len(self.hits) + 1)

    @property
    def recall(self) -> Floats:
        return self.found / max(self.truths, 1)

    @property
    def f1(self) -> Floats:
        return 2 * self.found / (np.arange(1, len(self.hits) + 1) + self.truths)

    @property
    def envelope(self) -> Floats:
        """The best precision from each detection on."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    def above(self, threshold: float) -> tuple[float | None, float]:
        """The precision, if there is any, and the recall of the detections above a score."""
        hits = self.hits[self.scores > threshold]
        return float(hits.mean()) if len(hits) else None, float(hits.sum() / max(self.truths, 1))

    def area_ap(self) -> float:
        """The area under the precision envelope (VOC 2010 and later)."""
        return float(self.envelope[self.hits].sum() / self.truths)

    def eleven_point_ap(self) -> float:
        """The mean of the best precision at recall of at least 0, 0.1, ..., 1 (VOC 2007)."""
        found, precision = self.found, self.precision
        # In whole numbers, because 0.1 * 3 is more than a recall of exactly 3 in 10.
        best = [
            precision[found * 10 >= tenths * self.truths].max(initial=0) for tenths in range(11)
        ]
        return float(np.mean(best))


def match(sample: Sample, found: Detections) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which detections of one image are hits, and which are ignored, each as (N,).

    Each takes the truth of its class that it overlaps most, with no second choice: if that one
    is difficult it is ignored, and if a better detection has taken it, it is false. VOC has no
    crowds; as in COCO, a detection that is no hit and lies half in one of its class is ignored.
    """
    hits = np.zeros(len(found), bool)
    if not len(sample.boxes):
        return hits, hits.copy()
    overlaps = iou(found.boxes.astype(np.float64), sample.boxes.astype(np.float64))
    same = found.class_ids[:, None] == sample.class_ids
    overlaps[~same | sample.crowd] = 0
    choice, close = overlaps.argmax(axis=1), overlaps.max(axis=1) >= MATCH_IOU
    ignored = close & sample.difficult[choice]
    order = np.argsort(-found.scores, kind="stable")
    claims = order[(close & ~ignored)[order]]
    hits[claims[np.unique(choice[claims], return_index=True)[1]]] = True
    for crowd in np.flatnonzero(sample.crowd):
        inside = areas(found.boxes.clip(*np.tile(sample.boxes[crowd].reshape(2, 2), 2)))
        ignored |= same[:, crowd] & ~hits & (inside > 0) & (inside >= areas(found.boxes) / 2)
    return hits, ignored


def count_truths(samples: Sequence[Sample], classes: int) -> Indices:
    """How many objects of each class there are to find."""
    wanted = (sample.class_ids[sample.required] for sample in samples)
    return np.bincount(np.concatenate([np.empty(0, np.int64), *wanted]), minlength=classes)


def curves(samples: Sequence[Sample], found: Sequence[Detections], classes: int) -> list[Curve]:
    """One curve a class. The detections must number their classes as the samples do."""
    matches = [match(sample, each) for sample, each in zip(samples, found, strict=True)]
    hits, ignored = (np.concatenate(column) for column in zip(*matches, strict=True))
    scores = np.concatenate([each.scores for each in found])
    class_ids = np.concatenate([each.class_ids for each in found])
    order = np.argsort(-scores, kind="stable")
    order = order[~ignored[order]]
    result = []
    for class_id, truths in enumerate(count_truths(samples, classes)):
        rows = order[class_ids[order] == class_id]
        result.append(Curve(scores[rows], hits[rows], int(truths)))
    return result


def pooled(per_class: Sequence[Curve]) -> Curve:
    """All classes' detections in one ranking."""
    scores = np.concatenate([curve.scores for curve in per_class])
    hits = np.concatenate([curve.hits for curve in per_class])
    order = np.argsort(-scores, kind="stable")
    return Curve(scores[order], hits[order], sum(curve.truths for curve in per_class))


def best_threshold(per_class: Sequence[Curve]) -> tuple[float, float] | None:
    """The score threshold with the best F1 over all classes, and that F1. None if nothing hit."""
    curve = pooled(per_class)
    if not curve.hits.any():
        return None
    following = np.append(curve.scores[1:].astype(np.float64), 0)
    f1 = np.where(curve.scores == following, 0, curve.f1)  # no threshold parts equal scores
    last = int(f1.argmax())
    return float(curve.scores[last] + following[last]) / 2, float(f1[last])

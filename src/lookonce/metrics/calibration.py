"""Making scores mean what they say: of detections that score 0.8, eight in ten should be right.

Right means the same class as a ground-truth box, at an IoU of 0.5, and no better detection of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lookonce.boxes import Floats, Indices
from lookonce.metrics.voc import Curve

BINS = 10
MIN_JUDGED_SCORE = 0.3
"""The calibration error leaves out lower scores, which are many and which nobody acts on."""

TAIL_LOGIT = -4.0
"""Under this, a score of 0.018, logits fall no faster than the network's own. A steep map would
otherwise take the faint detections, which AP counts, under any threshold."""

_MIN_FITTED_SCORE = 0.05
_MIN_SLOPE = 0.25
# The standard deviations of Gaussian priors, about a map that changes nothing.
_SLOPE_STD, _OFFSET_STD, _CLASS_OFFSET_STD = 1.0, 2.0, 0.35
_ROUNDS = 50
_TINY = 1e-6


@dataclass(frozen=True)
class Calibration:
    """Platt scaling (1999): a score `s` of class `c` becomes σ(slope × logit(s) + offsets[c])."""

    slope: float
    offsets: tuple[float, ...]

    @property
    def tail_share(self) -> float:
        """Of `slope`, that holds under `TAIL_LOGIT`."""
        return min(1.0, 1 / self.slope)

    def applied(self, per_class: Sequence[Curve]) -> list[Curve]:
        """Each class's detections, with the scores that this gives them."""
        curves = []
        for curve, offset in zip(per_class, self.offsets, strict=True):
            above = self.slope * _logit(curve.scores) + offset - TAIL_LOGIT
            logits = np.maximum(above, above * self.tail_share) + TAIL_LOGIT
            curves.append(replace(curve, scores=_sigmoid(logits)))
        return curves


@dataclass(frozen=True)
class Reliability:
    """For each bin of scores that holds any: its lower edge, count, mean score and share right."""

    edges: Floats
    counts: Indices
    scores: Floats
    precisions: Floats

    @property
    def error(self) -> float | None:
        """The expected calibration error (ECE), or None if nothing scores `MIN_JUDGED_SCORE`."""
        judged = self.edges >= MIN_JUDGED_SCORE
        gaps = np.abs(self.scores - self.precisions)[judged]
        return float(np.average(gaps, weights=self.counts[judged])) if judged.any() else None


def reliability(curve: Curve) -> Reliability:
    """The reliability diagram of one class's detections, or of all classes' pooled."""
    bins = np.minimum((curve.scores * BINS + _TINY).astype(np.int64), BINS - 1)
    used, members, counts = np.unique(bins, return_inverse=True, return_counts=True)
    scores, precisions = (
        np.bincount(members, each) / counts for each in (curve.scores, curve.hits)
    )
    return Reliability(used / BINS, counts, scores, precisions)


def fit_calibration(per_class: Sequence[Curve]) -> Calibration:
    """The most probable map, given each class's validation detections and the priors.

    So a class with few detections gets the map that all share, and with few in all, scores stay
    much as they were. No map changes the order of a class's detections.
    """
    class_ids = np.repeat(np.arange(len(per_class)), [len(each.scores) for each in per_class])
    scores = np.concatenate([each.scores for each in per_class])
    hits = np.concatenate([each.hits for each in per_class])
    used = scores >= _MIN_FITTED_SCORE
    logits, hits, class_ids = _logit(scores[used]), hits[used], class_ids[used]
    classes = len(per_class)

    # The parameters are the slope, the shared offset, and each class's departure from it.
    start = np.array([1.0, 0.0] + [0.0] * classes)
    precision = np.array([_SLOPE_STD, _OFFSET_STD] + [_CLASS_OFFSET_STD] * classes) ** -2.0

    def mapped(values: Floats) -> Floats:
        shifted: Floats = values[0] * logits + values[1] + values[2:][class_ids]
        return shifted

    def cost(values: Floats) -> float:
        entropy = np.logaddexp(0, np.where(hits, -1, 1) * mapped(values)).sum()
        return float(entropy + (precision * (values - start) ** 2).sum() / 2)

    def summed(weights: Floats) -> Floats:
        """The sum of `weights` times each parameter's effect on a logit."""
        shared = [weights @ logits, weights.sum()]
        return np.concatenate([shared, np.bincount(class_ids, weights, classes)])

    values = start
    for _ in range(_ROUNDS):  # Newton's method, with steps halved until they help
        chances = _sigmoid(mapped(values))
        variances = chances * (1 - chances)
        hessian = np.diag(summed(variances))
        hessian[1] = hessian[:, 1] = summed(variances)
        hessian[0] = hessian[:, 0] = summed(variances * logits)
        gradient = summed(chances - hits) + precision * (values - start)
        step = np.linalg.solve(hessian + np.diag(precision), gradient)
        while cost(values - step) > cost(values) and np.abs(step).max() > _TINY:
            step /= 2
        values = values - step
        if np.abs(step).max() <= _TINY:
            break
    return Calibration(max(float(values[0]), _MIN_SLOPE), tuple((values[1] + values[2:]).tolist()))


def _logit(scores: Floats) -> Floats:
    scores = scores.astype(np.float64).clip(_TINY, 1 - _TINY)
    return np.log(scores / (1 - scores))


def _sigmoid(logits: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances

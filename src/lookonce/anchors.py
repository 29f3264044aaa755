"""Anchor boxes by k-means, with 1 − IoU as the distance (YOLOv2, "dimension clusters")."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lookonce.boxes import Floats, shape_iou
from lookonce.errors import LookonceError

_RESTARTS, _ROUNDS = 5, 100
_MOST_SHAPES = 20_000  # more are sampled; the centres no longer move


@dataclass(frozen=True)
class Anchors:
    """`shapes` is (k, 2), smallest first. `mean_iou` is of each box with its nearest anchor."""

    shapes: Floats
    mean_iou: float


def fit_anchors(shapes: ArrayLike, k: int = 5, seed: int = 0) -> Anchors:
    """The `k` shapes that best stand for (N, 2) widths and heights, in the same unit."""
    every = np.asarray(shapes, np.float64).reshape(-1, 2)
    random = np.random.default_rng(seed)
    some = random.permutation(every)[:_MOST_SHAPES]
    if not 1 <= k <= (distinct := len(np.unique(some, axis=0))):
        raise LookonceError(
            f"cannot fit {k} anchors to boxes of {distinct} shapes; ask for 1 to that"
        )
    tries = (_cluster(some, _spread_out(some, k, random)) for _ in range(_RESTARTS))
    best = max(tries, key=lambda centres: _mean_iou(some, centres))
    return Anchors(best[np.argsort(best.prod(axis=1))], _mean_iou(every, best))


def _mean_iou(shapes: Floats, centres: Floats) -> float:
    return float(shape_iou(shapes, centres).max(axis=1).mean())


def _spread_out(shapes: Floats, k: int, random: np.random.Generator) -> Floats:
    """k-means++: each next centre is likelier the further it is from those so far."""
    centres = shapes[random.integers(len(shapes), size=1)]
    while len(centres) < k:
        weights = (1 - shape_iou(shapes, centres).max(axis=1)) ** 2 + 1e-30
        centres = np.vstack([centres, random.choice(shapes, p=weights / weights.sum())])
    return centres


def _cluster(shapes: Floats, centres: Floats) -> Floats:
    for _ in range(_ROUNDS):
        nearest = shape_iou(shapes, centres).argmax(axis=1)
        moved = centres.copy()
        for index in np.unique(nearest):
            # IoU is a matter of ratios, which the median respects better than the mean does.
            moved[index] = np.median(shapes[nearest == index], axis=0)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres

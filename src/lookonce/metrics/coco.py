"""COCO's twelve figures, by the rules of pycocotools, with all images matched at once."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices
from lookonce.datasets import Sample
from lookonce.datasets.formats import coco
from lookonce.detections import Detections

FIGURES = {
    "ap": "AP, IoU 0.50 to 0.95",
    "ap50": "AP, IoU 0.50",
    "ap75": "AP, IoU 0.75",
    "ap_small": "AP, small objects",
    "ap_medium": "AP, medium objects",
    "ap_large": "AP, large objects",
    "ar1": "AR, 1 detection",
    "ar10": "AR, 10 detections",
    "ar100": "AR, 100 detections",
    "ar_small": "AR, small objects",
    "ar_medium": "AR, medium objects",
    "ar_large": "AR, large objects",
}
"""The twelve figures' keys and titles, in the order of pycocotools' `stats`."""

MAX_DETECTIONS = 100
_IOUS, _RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
_AREAS = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])  # all; small to large
_PAIRS_AT_ONCE = 500_000

Mask = NDArray[np.bool_]

log = logging.getLogger(__name__)


def rows(found: Detections) -> Floats:
    """(N, 5) float64: x, y, width, height and score."""
    boxes = found.boxes.astype(np.float64)
    return np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2], found.scores])


class _Truths(NamedTuple):
    """(G,) each, in the order of their images. `boxes` is (G, 5): x, y, width, height and area."""

    images: Indices
    boxes: Floats
    crowd: Mask
    required: Mask


def score(
    samples: Sequence[Sample], found: Sequence[Detections], stated: Sequence[Floats], classes: int
) -> tuple[dict[str, float | None], Floats]:
    """The twelve figures, and each class's AP at each of the ten IoU thresholds, as (10, classes).

    `stated` holds the `rows` of each of `found`. A figure is None if no object is of its size.
    """
    if any(np.bincount(s.class_ids, minlength=1).max() > MAX_DETECTIONS for s in samples):
        log.warning(
            "COCO's metric counts only the best %d detections of a class in an image, and some "
            "images hold more objects than that; the voc metric has no such cap",
            MAX_DETECTIONS,
        )
    # Equal scores are ranked by image id.
    order = sorted(range(len(samples)), key=lambda i: coco.id_order(samples[i].image_id))
    true_rows = [
        (np.full(len(s.boxes), image), coco.rows(s), s.crowd, s.required, s.class_ids)
        for image, s in enumerate(samples[i] for i in order)
    ]
    *truths, true_classes = map(np.concatenate, zip(*true_rows, strict=True))
    images = np.repeat(np.arange(len(order)), [len(found[i]) for i in order])
    boxes = np.concatenate([stated[i] for i in order])
    class_ids = np.concatenate([found[i].class_ids for i in order])
    by_class = []
    for class_id in range(classes):
        own, true = class_ids == class_id, true_classes == class_id
        by_class.append(_score(images[own], boxes[own], _Truths(*(t[true] for t in truths))))
    ap, ar1, ar10, ar100 = np.stack(by_class, axis=-1)  # each (area, IoU, class)
    parts = ap[0], ap[0, 0], ap[0, 5], *ap[1:], ar1[0], ar10[0], *ar100
    means = (None if np.isnan(part).all() else float(np.nanmean(part)) for part in parts)
    return dict(zip(FIGURES, means, strict=True)), ap[0]


def _score(images: Indices, boxes: Floats, truths: _Truths) -> Floats:
    """One class's AP, and recall with 1, 10 and 100 detections an image, as (4, area, IoU).

    They are NaN where there is nothing to find.
    """
    order = np.lexsort((-boxes[:, 4], images))
    ranks = _places(images)
    order, ranks = order[ranks < MAX_DETECTIONS], ranks[ranks < MAX_DETECTIONS]
    images, boxes = images[order], boxes[order]
    wanted = truths.required & _in_areas(truths.boxes[:, 4])
    hits, matched = _match(images, boxes, truths, wanted)
    false = ~matched & _in_areas(boxes[:, 2] * boxes[:, 3])[:, None]

    order = np.argsort(-boxes[:, 4], kind="stable")
    hits, false, ranks = hits[..., order], false[..., order], ranks[order]
    figures = np.full((4, len(_AREAS), len(_IOUS)), np.nan)
    for area, iou in np.ndindex(len(_AREAS), len(_IOUS)):
        if count := wanted[area].sum():
            places = np.flatnonzero(hits[area, iou])
            right = np.arange(1, len(places) + 1)
            precision = right / (right + false[area, iou].cumsum()[places])
            envelope = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
            figures[0, area, iou] = envelope[np.searchsorted(right / count, _RECALLS)].mean()
            figures[1:, area, iou] = (ranks[places, None] < (1, 10, 100)).sum(axis=0) / count
    return figures


def _match(images: Indices, boxes: Floats, truths: _Truths, wanted: Mask) -> tuple[Mask, Mask]:
    """Which detections find a `wanted` truth, and which find any, each as (area, IoU, N).

    In each image, best first, a detection takes the free truth that it overlaps most, a wanted one
    if it can. A crowd stays free. Each turn of the loop matches the next detection of every image.
    """
    detections, objects, overlaps = _close_pairs(images, boxes, truths)
    contenders, contender = np.unique(detections, return_inverse=True)
    turns = _places(images[contenders])[contender]
    shape = len(_AREAS), len(_IOUS)
    hits, matched = np.zeros((2, *shape, len(boxes)), bool)
    free = np.ones((*shape, len(truths.boxes)), bool)
    for turn in np.unique(turns):
        now = turns == turn
        asking, offered, overlap = detections[now], objects[now], overlaps[now]
        count = len(asking)
        appeal = np.arange(count) + count * wanted[:, None, offered]
        appeal = np.where(free[..., offered] & (overlap >= _IOUS[:, None]), appeal, -1)
        best = np.maximum.reduceat(appeal, np.flatnonzero(_places(asking) == 0), axis=-1)
        area, iou, _ = np.nonzero(best >= 0)
        is_wanted, pair = np.divmod(best[best >= 0], count)
        matched[area, iou, asking[pair]] = True
        hits[area, iou, asking[pair]] = is_wanted
        free[area, iou, offered[pair]] = truths.crowd[offered[pair]]
    return hits, matched


def _close_pairs(
    images: Indices, boxes: Floats, truths: _Truths
) -> tuple[Indices, Indices, Floats]:
    """The detections and truths that could match, and their IoU; by detection, then by IoU.

    With a crowd, it is the share of the detection that lies inside.
    """
    first = np.searchsorted(truths.images, images)
    counts = np.searchsorted(truths.images, images, "right") - first
    pairs = []
    for part in np.array_split(np.arange(len(images)), 1 + counts.sum() // _PAIRS_AT_ONCE):
        detections = np.repeat(part, counts[part])
        objects = first[detections] + _places(detections)
        a, b = boxes[detections], truths.boxes[objects]
        ends = np.minimum(a[:, :2] + a[:, 2:4], b[:, :2] + b[:, 2:4])
        shared = (ends - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(axis=1)
        own = a[:, 2] * a[:, 3]
        union = np.where(truths.crowd[objects], own, own + b[:, 2] * b[:, 3] - shared)
        overlaps = np.divide(shared, union, out=np.zeros(len(a)), where=shared > 0)
        close = overlaps >= _IOUS[0]
        pairs.append((detections[close], objects[close], overlaps[close]))
    detections, objects, overlaps = map(np.concatenate, zip(*pairs, strict=True))
    order = np.lexsort((overlaps, detections))
    return detections[order], objects[order], overlaps[order]


def _places(keys: Indices) -> Indices:
    """For sorted keys, how many equal ones come before each."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def _in_areas(areas: Floats) -> Mask:
    """(N,) -> (area, N)."""
    return (areas >= _AREAS[:, :1]) & (areas <= _AREAS[:, 1:])

"""Geometry of corner boxes `(x1, y1, x2, y2)`: areas, IoU, NMS and conversions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.int64]

MIN_VISIBLE = 0.25
"""The share of a box that must be in a crop for it to stay a label there."""
# NMS compares this many candidates at a time, so its memory does not grow with their square.
_NMS_BLOCK = 128


def as_boxes(boxes: ArrayLike) -> Floats:
    """`boxes` as a float array of shape (N, 4). An empty list and a single box are accepted."""
    array = np.asarray(boxes)
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(np.float64)
    if array.shape in ((0,), (4,)):
        return array.reshape(-1, 4)
    if array.ndim != 2 or array.shape[1] != 4:
        raise ValueError(f"boxes must have the shape (N, 4), not {array.shape}")
    return array


def areas(boxes: Floats) -> Floats:
    """(N, 4) -> (N,). A box whose corners are swapped has no area."""
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 0)
    return sides[:, 0] * sides[:, 1]


def cut_to(boxes: Floats, window: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
    """(N, 4) boxes clipped to a `window`, and which keep `MIN_VISIBLE` of their area in it."""
    low, high = np.reshape(window, (2, 2))
    visible = boxes.reshape(-1, 2, 2).clip(low, high).reshape(-1, 4)
    return visible, areas(visible) >= MIN_VISIBLE * areas(boxes)


def to_centres(boxes: Floats) -> Floats:
    """(..., 4) corners -> (..., 4) as centre x, centre y, width, height."""
    low, high = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def to_corners(centres_and_sizes: Floats) -> Floats:
    """The inverse of `to_centres`."""
    centres, halves = centres_and_sizes[..., :2], centres_and_sizes[..., 2:] / 2
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def intersections(a: Floats, b: Floats) -> Floats:
    """The areas that (N, 4) and (M, 4) corner boxes share, as (N, M)."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    # Without the clamps, boxes that are apart on both axes would seem to overlap.
    overlap: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return overlap


def iou(a: ArrayLike, b: ArrayLike) -> Floats:
    """Intersection over union of (N, 4) and (M, 4) corner boxes, as (N, M)."""
    a, b = as_boxes(a), as_boxes(b)
    overlap = intersections(a, b)
    union = areas(a)[:, None] + areas(b) - overlap
    ratios: Floats = overlap / np.maximum(union, np.finfo(union.dtype).tiny)
    return ratios


def shape_iou(a: Floats, b: Floats) -> Floats:
    """IoU of (N, 2) and (M, 2) widths and heights, as if all had one centre."""
    return iou(np.hstack([np.zeros_like(a), a]), np.hstack([np.zeros_like(b), b]))


def nms(
    boxes: ArrayLike,
    scores: ArrayLike,
    class_ids: ArrayLike | None = None,
    score_threshold: float = 0.6,
    iou_threshold: float = 0.5,
    limit: int | None = None,
) -> Indices:
    """Non-maximum suppression: the indices of the boxes that are kept, best first.

    Drop every box with score <= `score_threshold`; keep the best box; drop every other box of its
    class with IoU >= `iou_threshold` to it; repeat, until `limit` boxes are kept. Of equal scores,
    the earlier box is the better one. Without `class_ids`, all boxes are of one class.
    """
    boxes, scores = as_boxes(boxes), np.asarray(scores)
    classes = np.zeros(len(boxes), np.int64) if class_ids is None else np.asarray(class_ids)
    if not scores.shape == classes.shape == (len(boxes),):
        raise ValueError(f"{len(boxes)} boxes need as many scores and class ids")

    def suppresses(better: Indices, worse: Indices) -> NDArray[np.bool_]:
        same_class: NDArray[np.bool_] = classes[better, None] == classes[worse]
        return same_class & (iou(boxes[better], boxes[worse]) >= iou_threshold)

    order = np.flatnonzero(scores > score_threshold)
    order = order[np.argsort(-scores[order].astype(np.float64), kind="stable")]
    kept = order[:0]
    for start in range(0, len(order), _NMS_BLOCK):
        if limit is not None and len(kept) >= limit:
            break
        block = order[start : start + _NMS_BLOCK]
        if len(kept):
            block = block[~suppresses(kept, block).any(axis=0)]
        spares = ~np.triu(suppresses(block, block), 1)
        alive = np.ones(len(block), bool)
        for row in np.flatnonzero(~spares.all(axis=1)):
            if alive[row]:
                alive &= spares[row]
        kept = np.concatenate([kept, block[alive]])
    return kept[:limit]

"""The textbook YOLO label tensor, from boxes and back.

The image is cut into S×S cells, indexed [row, column], and an object belongs to the cell that
holds its centre. A box is `[pc, bx, by, bh, bw]`, height before width: `bx, by` are the centre's
offset from the cell's top-left corner, in cells, and `bh, bw` are fractions of the image.

    without anchors (YOLOv1)   (S, S, B·5 + C)    a cell's B boxes, then its classes
    with anchors (YOLOv2)      (S, S, A, 5 + C)   an object takes the anchor most like its shape

A slot is a cell, or one anchor of a cell. When two objects want one slot, the larger keeps it, or
the earlier if they are as large; `assign` says which were lost.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookonce.boxes import Floats, Indices, areas, as_boxes, shape_iou, to_centres, to_corners
from lookonce.detections import Detections

FIELDS = ("pc", "bx", "by", "bh", "bw")


@dataclass(frozen=True)
class Slots:
    """Where each of N objects belongs, and whether it keeps that slot. Each array is (N,)."""

    rows: Indices
    columns: Indices
    anchors: Indices
    kept: NDArray[np.bool_]

    @property
    def lost(self) -> int:
        """How many objects had to give way to another."""
        return int((~self.kept).sum())


def assign(
    boxes: ArrayLike, *, image_size: tuple[int, int], cells: int, anchors: ArrayLike | None = None
) -> Slots:
    """The slot of each (N, 4) corner box. `anchors` are (width, height) fractions of the image."""
    fractions = _fractions(boxes, image_size)
    if cells < 1:
        raise ValueError(f"cells must be 1 or more, not {cells}")
    centres = to_centres(as_boxes(boxes).astype(np.float64))[:, :2]
    # Multiplying first keeps a centre that is exactly on a grid line on it. The last line is the
    # image's edge, and belongs to the cell before it.
    columns, rows = np.minimum(centres * cells // image_size, cells - 1).astype(np.int64).T
    shapes = np.ones((1, 2)) if anchors is None else _anchors(anchors)
    chosen = shape_iou(to_centres(fractions)[:, 2:], shapes).argmax(axis=1)
    slots = (rows * cells + columns) * len(shapes) + chosen
    largest_first = np.argsort(-areas(as_boxes(boxes)), kind="stable")
    kept = np.zeros(len(slots), bool)
    kept[largest_first[np.unique(slots[largest_first], return_index=True)[1]]] = True
    return Slots(rows, columns, chosen, kept)


def encode(
    boxes: ArrayLike,
    class_ids: ArrayLike,
    *,
    image_size: tuple[int, int],
    cells: int,
    classes: int,
    anchors: ArrayLike | None = None,
    boxes_per_cell: int | None = None,
) -> Floats:
    """The float32 label tensor of (N, 4) corner boxes in an image of (width, height) pixels.

    Give `anchors` or `boxes_per_cell` (1 by default); an object is written into each of its cell's
    boxes. Where `pc` is 0 the other numbers are "don't care", and are written as 0.
    """
    if anchors is not None and boxes_per_cell is not None:
        raise ValueError("give anchors or boxes_per_cell, not both")
    if boxes_per_cell is not None and boxes_per_cell < 1:
        raise ValueError(f"boxes_per_cell must be 1 or more, not {boxes_per_cell}")
    slots = assign(boxes, image_size=image_size, cells=cells, anchors=anchors)
    ids = np.asarray(class_ids).reshape(-1)
    if len(ids) != len(slots.kept) or not np.isin(ids, np.arange(classes)).all():
        raise ValueError(f"each box needs a class id from 0 to {classes - 1}")

    x, y, width, height = to_centres(_fractions(boxes, image_size)).T
    bx, by = (x * cells - slots.columns).clip(0, 1), (y * cells - slots.rows).clip(0, 1)
    box = np.stack([np.ones_like(x), bx, by, height, width], axis=1)
    vectors = np.hstack([box] * (boxes_per_cell or 1) + [ids[:, None] == np.arange(classes)])

    depth = 1 if anchors is None else len(_anchors(anchors))
    tensor = np.zeros((cells, cells, depth, vectors.shape[1]), np.float32)
    kept = slots.kept
    tensor[slots.rows[kept], slots.columns[kept], slots.anchors[kept]] = vectors[kept]
    return tensor[:, :, 0] if anchors is None else tensor


def decode(
    tensor: ArrayLike,
    *,
    image_size: tuple[int, int],
    classes: int | Sequence[str],
    score_threshold: float = 0.0,
) -> Detections:
    """The boxes in a tensor of either layout, cell by cell, before NMS.

    `classes` is their number or their names. A box takes its likeliest class and scores `pc` times
    that probability. A cell's boxes that are the very same, as `encode` writes them, count once.
    """
    names = tuple(map(str, range(classes))) if isinstance(classes, int) else tuple(classes)
    values = np.asarray(tensor, np.float64)
    count, spare = divmod(values.shape[-1] - len(names), len(FIELDS)) if values.ndim else (0, 0)
    if spare or count < 1 or values.ndim not in (3, 4) or (values.ndim == 4 and count != 1):
        raise ValueError(
            f"with {len(names)} classes the shape must be (S, S, B·5 + {len(names)}) or "
            f"(S, S, A, {len(FIELDS) + len(names)}), not {values.shape}"
        )
    rows, columns = values.shape[:2]
    slots = values.reshape(rows, columns, -1, values.shape[-1])
    fields = slots[..., : count * len(FIELDS)].reshape(rows, columns, -1, count, len(FIELDS))
    same = (fields[..., :, None, :] == fields[..., None, :, :]).all(axis=-1)
    row, column, slot, box = np.nonzero((fields[..., 0] > 0) & ~np.tril(same, -1).any(axis=-1))

    pc, bx, by, bh, bw = fields[row, column, slot, box].T
    probabilities = slots[row, column, slot, count * len(FIELDS) :]
    centres_and_sizes = np.stack([(column + bx) / columns, (row + by) / rows, bw, bh], axis=1)
    boxes = to_corners(centres_and_sizes) * np.tile(image_size, 2)
    scores = pc * probabilities.max(axis=1)
    return Detections(boxes, scores, probabilities.argmax(axis=1), names)[scores > score_threshold]


def _fractions(boxes: ArrayLike, image_size: tuple[int, int]) -> Floats:
    fractions: Floats = as_boxes(boxes).astype(np.float64) / np.tile(image_size, 2)
    shaped = to_centres(fractions)
    inside = (shaped[:, :2] >= 0) & (shaped[:, :2] <= 1)
    if not (sound := (inside & (shaped[:, 2:] > 0)).all(axis=1)).all():
        raise ValueError(
            f"box {sound.argmin()} must be (x1, y1, x2, y2) in pixels, with x1 < x2, y1 < y2 and "
            "its centre in the image"
        )
    return fractions


def _anchors(anchors: ArrayLike) -> Floats:
    shapes = np.asarray(anchors, np.float64)
    if shapes.ndim != 2 or shapes.shape[1] != 2 or not shapes.size or not (shapes > 0).all():
        raise ValueError("anchors must be pairs of (width, height), as fractions of the image")
    return shapes

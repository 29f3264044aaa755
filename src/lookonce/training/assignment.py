"""Task-aligned assignment (Feng and others, TOOD, 2021): which cells learn which object."""

from typing import NamedTuple

import torch
from torch import Tensor

from lookonce.training.families.family import Truths
from lookonce.training.overlap import paired_iou

CELLS_AN_OBJECT = 10
SCORE_POWER = 0.5
IOU_POWER = 6.0
# Half the finest stride and a little, so that even the smallest object holds a cell's centre.
_LEAST_REACH = 4.01
_OBJECTS_AT_ONCE = 256  # bounds memory in crowded batches


class Assignment(NamedTuple):
    """P assigned cells: the row in `Truths` that each learns, its index, and its target score."""

    owners: Tensor
    cells: Tensor
    quality: Tensor


def assign(boxes: Tensor, scores: Tensor, centres: Tensor, truths: Truths) -> Assignment:
    """Give each object the cells inside it that already predict it best.

    boxes (B, K, 4) and scores (B, K, C) are the predictions of cells centred at `centres` (K, 2).
    Cells are ranked by score^α × IoU^β. One that two objects want goes to the one it overlaps
    more. An object's target scores follow that ranking, and peak at its best IoU.
    """
    objects = torch.arange(len(truths.boxes), device=boxes.device)
    parts = [
        _best_cells(boxes, scores, centres, truths, some)
        for some in objects.split(_OBJECTS_AT_ONCE)
    ]
    cells, alignment, overlap = (torch.cat(column) for column in zip(*parts, strict=True))
    owners = objects[:, None].expand_as(cells)

    claims = (alignment >= 0).flatten().nonzero()[:, 0]
    claims = claims[overlap.flatten()[claims].argsort(descending=True, stable=True)]
    slots = (truths.images[:, None] * len(centres) + cells).flatten()[claims]
    slots, order = slots.sort(stable=True)
    is_first = slots.diff(prepend=slots.new_tensor([-1])) != 0
    won = torch.zeros_like(cells, dtype=torch.bool)
    won.view(-1)[claims[order[is_first]]] = True

    alignment, overlap = alignment * won, overlap * won
    peak = alignment.amax(1, keepdim=True).clamp(min=torch.finfo(alignment.dtype).tiny)
    quality = alignment / peak * overlap.amax(1, keepdim=True)
    return Assignment(owners[won], cells[won], quality[won])


def _best_cells(
    boxes: Tensor, scores: Tensor, centres: Tensor, truths: Truths, objects: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For each of `objects`: its best cells, their alignment (-1 outside it) and their IoU."""
    true, images = truths.boxes[objects, None], truths.images[objects]
    reach = ((true[..., 2:] - true[..., :2]) / 2).clamp(min=_LEAST_REACH)
    near = (centres - (true[..., :2] + true[..., 2:]) / 2).abs() < reach
    overlap = paired_iou(true, boxes[images])
    alignment = scores[images, :, truths.class_ids[objects]] ** SCORE_POWER * overlap**IOU_POWER
    alignment = alignment.where(near[..., 0] & near[..., 1], -1)
    best, cells = alignment.topk(min(CELLS_AN_OBJECT, len(centres)), dim=1)
    return cells, best, overlap.gather(1, cells)

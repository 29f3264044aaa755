"""Task-aligned assignment (Feng and others, TOOD, 2021): which cells learn which object."""

from typing import NamedTuple

import torch
from torch import Tensor

from lookonce.training.data.targets import Targets
from lookonce.training.families.overlap import paired_iou

TOP_K = 10
SCORE_POWER = 0.5
IOU_POWER = 6.0
MAX_CELLS = 9
"""An object with a side of more cells than this, as a square, is left to the coarser levels.

Otherwise the finer levels, which offer more cells, win every object, and the coarsest never learns.
"""
# Half the finest stride and a little, so that even the smallest object holds a cell's centre.
_MIN_REACH = 4.01
_OBJECTS_AT_ONCE = 256  # bounds memory in crowded batches


class Assignment(NamedTuple):
    """P assigned cells: the row in `Targets` that each learns, its index, and its target score."""

    owners: Tensor
    cells: Tensor
    quality: Tensor


def assign(
    boxes: Tensor, logits: Tensor, centres: Tensor, strides: Tensor, targets: Targets
) -> Assignment:
    """Give each object the cells inside it that already predict it best.

    boxes (B, K, 4) and logits (B, K, C) are the predictions of cells with these `centres` (K, 2)
    and `strides` (K,), each level's twice the last's. Cells are ranked by score^α × IoU^β. One that
    two objects want goes to the one it overlaps more. An object's target scores follow that
    ranking, and peak at its best IoU.
    """
    objects = torch.arange(len(targets.boxes), device=boxes.device)
    parts = [
        _best_cells(boxes, logits, centres, strides, targets, some)
        for some in objects.split(_OBJECTS_AT_ONCE)
    ]
    cells, alignment, overlap = (torch.cat(column) for column in zip(*parts, strict=True))
    owners = objects[:, None].expand_as(cells)

    claims = (alignment >= 0).flatten().nonzero()[:, 0]
    claims = claims[overlap.flatten()[claims].argsort(descending=True, stable=True)]
    slots = (targets.images[:, None] * len(centres) + cells).flatten()[claims]
    slots, order = slots.sort(stable=True)
    is_first = slots.diff(prepend=slots.new_tensor([-1])) != 0
    won = torch.zeros_like(cells, dtype=torch.bool)
    won.view(-1)[claims[order[is_first]]] = True

    alignment, overlap = alignment * won, overlap * won
    peak = alignment.amax(1, keepdim=True).clamp(min=torch.finfo(alignment.dtype).tiny)
    quality = alignment / peak * overlap.amax(1, keepdim=True)
    return Assignment(owners[won], cells[won], quality[won])


def _best_cells(
    boxes: Tensor,
    logits: Tensor,
    centres: Tensor,
    strides: Tensor,
    targets: Targets,
    objects: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """For each of `objects`: its best cells, their alignment (-1 if unfit) and their IoU."""
    true, images = targets.boxes[objects], targets.images[objects]
    reach = ((true[:, 2:] - true[:, :2]) / 2).clamp(min=_MIN_REACH)
    middle = (true[:, :2] + true[:, 2:]) / 2
    across, down = (
        (places.contiguous() - middle[:, axis, None]).abs_() < reach[:, axis, None]
        for axis, places in enumerate(centres.unbind(1))
    )
    coarse_enough = strides >= _finest_stride(2 * reach).clamp(max=strides.max())[:, None]
    # Few cells lie inside any one object, so only those pairs are worked out.
    rows, inside = (across & down & coarse_enough).nonzero().unbind(1)
    score = logits[images[rows], inside, targets.class_ids[objects][rows]].sigmoid()
    overlap = paired_iou(true[rows], boxes[images[rows], inside])
    alignment = true.new_full(across.shape, -1)
    alignment[rows, inside] = score**SCORE_POWER * overlap**IOU_POWER
    best, cells = alignment.topk(min(TOP_K, len(centres)), dim=1)
    return cells, best, paired_iou(true[:, None], boxes[images[:, None], cells])


def _finest_stride(sides: Tensor) -> Tensor:
    """For objects with these (N, 2) sides. A thin one stays where it is sure to hold a centre."""
    return torch.minimum(sides.prod(dim=1).sqrt() / MAX_CELLS, sides.amin(dim=1) / 2)

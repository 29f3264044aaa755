"""IoU and generalised IoU of corner boxes in torch, pair by pair, with broadcasting."""

import torch
from torch import Tensor

_TINY = 1e-9


def _overlap_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = a.unbind(-1), b.unbind(-1)
    width = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).clamp(min=0)
    height = (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).clamp(min=0)
    overlap = width * height
    return overlap, (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - overlap + _TINY


def paired_iou(a: Tensor, b: Tensor) -> Tensor:
    """(..., 4) and (..., 4) -> (...)."""
    overlap, union = _overlap_and_union(a, b)
    return overlap / union


def paired_giou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less the share of the enclosing box that neither covers, so -1 to 1."""
    overlap, union = _overlap_and_union(a, b)
    sides = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    enclosing = sides[..., 0] * sides[..., 1] + _TINY
    return overlap / union - (enclosing - union) / enclosing

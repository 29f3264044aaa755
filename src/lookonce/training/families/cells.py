"""What the families share about grids: label tensors from `lookonce.grid`, and cells' boxes."""

import numpy as np
import torch
from torch import Tensor

from lookonce import grid
from lookonce.boxes import Floats
from lookonce.training.data.targets import Targets

_TINY = 1e-6


def label_tensors(
    targets: Targets,
    images: int,
    cells: int,
    classes: int,
    anchors: Floats | None = None,
    boxes_per_cell: int | None = None,
) -> Tensor:
    """`grid.encode` of each image in a batch, stacked."""
    boxes, class_ids, positions = (tensor.cpu().numpy() for tensor in targets[:3])
    labels = [
        grid.encode(
            boxes[positions == image],
            class_ids[positions == image],
            image_size=(targets.side, targets.side),
            cells=cells,
            classes=classes,
            anchors=anchors,
            boxes_per_cell=boxes_per_cell,
        )
        for image in range(images)
    ]
    return torch.from_numpy(np.stack(labels)).to(targets.boxes.device)


def corners_in_cells(bx: Tensor, by: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """Offsets within cells and sizes in cells, each (N, rows, columns, B), as corners (..., 4)."""
    x = bx + torch.arange(bx.shape[2], device=bx.device)[:, None]
    y = by + torch.arange(by.shape[1], device=by.device)[:, None, None]
    return torch.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2], dim=-1)


def spared(targets: Targets, classes: Tensor) -> Tensor:
    """(N, S, S, B) bool: the boxes whose likeliest class is ignored in their cell.

    `classes` is each box's class outputs, (N, S, S, B, C); B may be 1 if the boxes share them.
    """
    if targets.ignored is None:
        return torch.zeros_like(classes[..., 0], dtype=torch.bool)
    images, cells = classes.shape[:2]
    centres = cell_centres(cells, cells, targets.side / cells, classes.device)
    ignored = targets.ignored.at(centres, images).view(images, cells, cells, -1)
    return ignored.gather(-1, classes.argmax(-1))


def cell_centres(rows: int, columns: int, stride: float, device: torch.device) -> Tensor:
    """(rows × columns, 2), as x and y in input pixels, row by row."""
    down, across = ((torch.arange(n, device=device) + 0.5) * stride for n in (rows, columns))
    y, x = torch.meshgrid(down, across, indexing="ij")
    return torch.stack([x, y], dim=-1).view(-1, 2)


def to_logits(scores: Tensor) -> Tensor:
    """The inverse of a sigmoid, kept finite."""
    scores = scores.clamp(_TINY, 1 - _TINY)
    return (scores / (1 - scores)).log()

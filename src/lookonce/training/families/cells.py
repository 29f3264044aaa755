"""What the two textbook families share: label tensors from `lookonce.grid`, and cells' boxes."""

import numpy as np
import torch
from torch import Tensor

from lookonce import grid
from lookonce.boxes import Floats
from lookonce.training.families.family import Truths


def label_tensors(
    truths: Truths,
    images: int,
    cells: int,
    classes: int,
    anchors: Floats | None = None,
    boxes_per_cell: int | None = None,
) -> Tensor:
    """`grid.encode` of each image in a batch, stacked."""
    boxes, class_ids, positions = (tensor.cpu().numpy() for tensor in truths[:3])
    labels = [
        grid.encode(
            boxes[positions == image],
            class_ids[positions == image],
            image_size=(truths.side, truths.side),
            cells=cells,
            classes=classes,
            anchors=anchors,
            boxes_per_cell=boxes_per_cell,
        )
        for image in range(images)
    ]
    return torch.from_numpy(np.stack(labels)).to(truths.boxes.device)


def corners_in_cells(bx: Tensor, by: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """Offsets within cells and sizes in cells, each (N, rows, columns, B), as corners (..., 4)."""
    x = bx + torch.arange(bx.shape[2], device=bx.device)[:, None]
    y = by + torch.arange(by.shape[1], device=by.device)[:, None, None]
    return torch.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2], dim=-1)

"""`yolov2`: one grid, with a box and its classes for each of a cell's A anchors.

The output has the layout of `lookonce.grid`, (S, S, A, 5 + C), before its activations:
`pc`, `bx` and `by` go through a sigmoid, `bh` and `bw` are logarithms of a ratio to the anchor,
and the classes go through a softmax.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce.anchors import fit_anchors
from lookonce.grid import FIELDS
from lookonce.runtime.description import Description, Head
from lookonce.training.backbone import Backbone
from lookonce.training.blueprint import Blueprint
from lookonce.training.families.cells import corners_in_cells, label_tensors
from lookonce.training.families.family import Brief, Family, Network, Truths
from lookonce.training.layers import pointwise, separable, to_grid
from lookonce.training.overlap import paired_iou
from lookonce.training.recipe import Recipe

STRIDE, ANCHORS = 32, 5
OBJECT_SCALE, PRIOR_SCALE = 5.0, 0.01
IGNORED_IOU = 0.6
PRIOR_IMAGES = 12_800

_WIDTH, _PASSTHROUGH_WIDTH = 256, 32
_LEAST_SIZE = 192
_LARGEST_RATIO = 8.0  # e⁸ anchors; keeps exp() finite


def passthrough(fine: Tensor, coarse: Tensor) -> Tensor:
    """Stack each 2×2 block of the finer map into channels, and join it to the coarser one."""
    return torch.cat([functional.pixel_unshuffle(fine, 2), coarse], dim=1)


def output_layer(width: int, blueprint: Blueprint) -> nn.Conv2d:
    """The last 1×1 convolution. It starts with every box on its anchor, and unlikely."""
    layer = nn.Conv2d(width, len(rows(blueprint)), 1)
    nn.init.normal_(layer.weight, std=0.005)
    layer.bias = nn.Parameter(torch.tensor([-3.0 * r.startswith("pc") for r in rows(blueprint)]))
    return layer


class YoloV2(Network):
    """A backbone, a trunk at stride 32, and the passthrough from stride 16."""

    def __init__(self, blueprint: Blueprint, pretrained: bool) -> None:
        super().__init__()
        self.cells, width = blueprint.cells, blueprint.width
        self.backbone: Backbone = Backbone(blueprint.backbone, (16, STRIDE), pretrained)
        fine, coarse = self.backbone.channels
        self.tap = pointwise(fine, _PASSTHROUGH_WIDTH)
        self.trunk = nn.Sequential(pointwise(coarse, width), separable(width))
        self.join = pointwise(4 * _PASSTHROUGH_WIDTH + width, width)
        self.blocks = nn.ModuleList(separable(width, kernel) for kernel in (5, 3))
        self.outputs = nn.ModuleList([output_layer(width, blueprint)])

    def forward(self, images: Tensor) -> list[Tensor]:
        fine, coarse = self.backbone(images)
        features = self.join(passthrough(self.tap(fine), self.trunk(coarse)))
        features = to_grid(features, self.cells) if self.cells else features
        for block in self.blocks:
            features = features + block(features)
        return [self.outputs[0](features).permute(0, 2, 3, 1)]


def _stride(blueprint: Blueprint) -> float:
    return blueprint.size / blueprint.cells if blueprint.cells else STRIDE


def _by_anchor(head: Tensor, blueprint: Blueprint) -> tuple[Tensor, Tensor]:
    """The head as (N, rows, columns, A, 5 + C), and the anchors (A, 2) in cells.

    A convolution cannot tell how large its input is, so anchors keep their size in cells when the
    input's changes.
    """
    anchors = head.new_tensor(blueprint.anchors) * (blueprint.size / _stride(blueprint))
    return head.reshape(
        *head.shape[:3], len(anchors), len(FIELDS) + len(blueprint.classes)
    ), anchors


def _corners(predictions: Tensor, anchors_in_cells: Tensor) -> Tensor:
    ratios = predictions[..., 3:5].clamp(max=_LARGEST_RATIO).exp()
    height, width = ratios[..., 0] * anchors_in_cells[:, 1], ratios[..., 1] * anchors_in_cells[:, 0]
    return corners_in_cells(
        predictions[..., 1].sigmoid(), predictions[..., 2].sigmoid(), height, width
    )


def region_terms(
    predictions: Tensor, labels: Tensor, anchors_in_cells: Tensor, truths: Truths
) -> dict[str, Tensor]:
    """Darknet's region loss, averaged over images. Both tensors are (N, S, S, A, 5 + C).

    Squared errors are halved, which gives Darknet's gradients.
    """
    cells = predictions.shape[1]
    has_object = labels[..., 0] > 0
    with torch.no_grad():
        corners = _corners(predictions, anchors_in_cells)
        _, bx, by, bh, bw = labels[..., :5].unbind(-1)
        overlap = paired_iou(corners, corners_in_cells(bx, by, bh * cells, bw * cells))
        # A box that fits any object well is not told that nothing is there.
        true_corners = truths.boxes[:, None, None, None] * (cells / truths.side)
        fits = (paired_iou(corners[truths.images], true_corners) > IGNORED_IOU).float()
        ignored = torch.zeros_like(overlap).index_add_(0, truths.images, fits) > 0

    box, truth, empty = predictions[has_object], labels[has_object], predictions[~has_object]
    anchors = anchors_in_cells[has_object.nonzero()[:, 3]].flip(1)  # height first, as in the labels
    centre_error = box[:, 1:3].sigmoid() - truth[:, 1:3]
    size_error = box[:, 3:5] - (truth[:, 3:5] * cells / anchors).log()
    small_matter_more = 2 - truth[:, 3:4] * truth[:, 4:5]
    background = predictions[..., 0][~has_object & ~ignored]
    # Early on, unused boxes are drawn to their anchors, in the middle of their cells.
    pull = PRIOR_SCALE * (truths.seen < PRIOR_IMAGES)
    terms = {
        "centre": _half_squared(centre_error, small_matter_more),
        "size": _half_squared(size_error, small_matter_more),
        "object": _half_squared(box[:, 0].sigmoid() - overlap[has_object], OBJECT_SCALE),
        "no_object": _half_squared(background.sigmoid(), 1.0),
        "class": functional.cross_entropy(box[:, 5:], truth[:, 5:], reduction="sum"),
        "prior": _half_squared(torch.cat([empty[:, 1:3].sigmoid() - 0.5, empty[:, 3:5]]), pull),
    }
    return {name: term / len(predictions) for name, term in terms.items()}


def _half_squared(error: Tensor, scale: Tensor | float) -> Tensor:
    return (scale * error.square()).sum() / 2


def loss(heads: list[Tensor], truths: Truths, blueprint: Blueprint) -> dict[str, Tensor]:
    predictions, anchors = _by_anchor(heads[0], blueprint)
    images, cells = predictions.shape[:2]
    fractions = np.array(blueprint.anchors) * blueprint.size / truths.side
    labels = label_tensors(truths, images, cells, len(blueprint.classes), anchors=fractions)
    return region_terms(predictions, labels, anchors, truths)


def decode(heads: list[Tensor], blueprint: Blueprint) -> dict[str, Tensor]:
    predictions, anchors = _by_anchor(heads[0], blueprint)
    confidence = predictions[..., :1].sigmoid()
    return {
        "boxes": (_corners(predictions, anchors) * _stride(blueprint)).flatten(1, 3),
        "scores": (confidence * predictions[..., 5:].softmax(-1)).flatten(1, 3),
        "objectness": confidence.flatten(1),
    }


def describe(blueprint: Blueprint) -> Description:
    size = blueprint.size
    anchors = tuple((width * size, height * size) for width, height in blueprint.anchors)
    return Description(
        blueprint.arch,
        blueprint.classes,
        (size, size),
        multiple=None if blueprint.cells else STRIDE,
        heads=(Head(_stride(blueprint), len(anchors), FIELDS, anchors=anchors),),
    )


def rows(blueprint: Blueprint) -> list[str]:
    vector = [*FIELDS, *(f"class {name}" for name in blueprint.classes)]
    return [f"{name} {anchor}" for anchor in range(len(blueprint.anchors)) for name in vector]


def design(brief: Brief) -> Blueprint:
    """With `cells` the grid and the input are fixed. Without, the grid follows the input."""
    size = brief.fitting_size
    if brief.cells:
        size = STRIDE * brief.cells * -(-_LEAST_SIZE // (STRIDE * brief.cells))
    distinct = len(np.unique(brief.shapes, axis=0))
    fitted = fit_anchors(brief.shapes, brief.anchors or min(ANCHORS, distinct)).shapes
    return Blueprint(
        brief.arch,
        brief.classes,
        brief.size or size,
        brief.backbone,
        _WIDTH,
        cells=brief.cells or 0,
        anchors=tuple((width, height) for width, height in fitted.tolist()),
    )


RECIPE = Recipe(rate=3e-3, growth=(0.6, 1.1), multi_scale=10, zoom=1.3)
FAMILY = Family(design, YoloV2, loss, decode, describe, rows, RECIPE, ("cells", "anchors"))

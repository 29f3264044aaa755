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
from lookonce.training.config.network import ArchOptions, NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.targets import Targets
from lookonce.training.families.backbone import Backbone
from lookonce.training.families.cells import corners_in_cells, label_tensors, spared, to_logits
from lookonce.training.families.family import Candidates, Family, Network, Outputs
from lookonce.training.families.layers import pointwise, separable, to_grid
from lookonce.training.families.overlap import paired_iou

STRIDE, ANCHORS = 32, 5
OBJECT_SCALE, PRIOR_SCALE = 5.0, 0.01
IGNORED_IOU = 0.6
PRIOR_IMAGES = 12_800

_WIDTH, _PASSTHROUGH_WIDTH = 256, 32
_MIN_SIZE = 192
_MAX_RATIO = 8.0  # e⁸ anchors; keeps exp() finite


def passthrough(fine: Tensor, coarse: Tensor) -> Tensor:
    """Stack each 2×2 block of the top_down map into channels, and join it to the bottom_up one."""
    return torch.cat([functional.pixel_unshuffle(fine, 2), coarse], dim=1)


def output_layer(width: int, config: NetworkConfig) -> nn.Conv2d:
    """The last 1×1 convolution. It starts with every box on its anchor, and unlikely."""
    layer = nn.Conv2d(width, len(rows(config)), 1)
    nn.init.normal_(layer.weight, std=0.005)
    layer.bias = nn.Parameter(torch.tensor([-3.0 * r.startswith("pc") for r in rows(config)]))
    return layer


class YoloV2(Network):
    """A backbone, a trunk at stride 32, and the passthrough from stride 16."""

    def __init__(self, config: NetworkConfig, pretrained: bool) -> None:
        super().__init__()
        self.cells, width = config.cells, config.width
        self.backbone: Backbone = Backbone(config.backbone, (16, STRIDE), pretrained)
        fine, coarse = self.backbone.channels
        self.tap = pointwise(fine, _PASSTHROUGH_WIDTH)
        self.trunk = nn.Sequential(pointwise(coarse, width), separable(width))
        self.join = pointwise(4 * _PASSTHROUGH_WIDTH + width, width)
        self.blocks = nn.ModuleList(separable(width, kernel) for kernel in (5, 3))
        self.outputs = nn.ModuleList([output_layer(width, config)])

    def forward(self, images: Tensor) -> Outputs:
        fine, coarse = self.backbone(images)
        features = self.join(passthrough(self.tap(fine), self.trunk(coarse)))
        features = to_grid(features, self.cells) if self.cells else features
        for block in self.blocks:
            features = features + block(features)
        return Outputs([self.outputs[0](features).permute(0, 2, 3, 1)])


def _stride(config: NetworkConfig) -> float:
    return config.size / config.cells if config.cells else STRIDE


def _by_anchor(head: Tensor, config: NetworkConfig) -> tuple[Tensor, Tensor]:
    """The head as (N, rows, columns, A, 5 + C), and the anchors (A, 2) in cells.

    A convolution cannot tell how large its input is, so anchors keep their size in cells when the
    input's changes.
    """
    anchors = head.new_tensor(config.anchors) * (config.size / _stride(config))
    return head.reshape(*head.shape[:3], len(anchors), len(FIELDS) + len(config.classes)), anchors


def _corners(predictions: Tensor, anchors_in_cells: Tensor) -> Tensor:
    ratios = predictions[..., 3:5].clamp(max=_MAX_RATIO).exp()
    height, width = ratios[..., 0] * anchors_in_cells[:, 1], ratios[..., 1] * anchors_in_cells[:, 0]
    return corners_in_cells(
        predictions[..., 1].sigmoid(), predictions[..., 2].sigmoid(), height, width
    )


def region_terms(
    predictions: Tensor, labels: Tensor, anchors_in_cells: Tensor, targets: Targets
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
        true_corners = targets.boxes[:, None, None, None] * (cells / targets.side)
        fits = (paired_iou(corners[targets.images], true_corners) > IGNORED_IOU).float()
        ignored = torch.zeros_like(overlap).index_add_(0, targets.images, fits) > 0
        ignored |= spared(targets, predictions[..., 5:])

    box, truth, empty = predictions[has_object], labels[has_object], predictions[~has_object]
    anchors = anchors_in_cells[has_object.nonzero()[:, 3]].flip(1)  # height first, as in the labels
    centre_error = box[:, 1:3].sigmoid() - truth[:, 1:3]
    size_error = box[:, 3:5] - (truth[:, 3:5] * cells / anchors).log()
    small_matter_more = 2 - truth[:, 3:4] * truth[:, 4:5]
    background = predictions[..., 0][~has_object & ~ignored]
    # Early on, unused boxes are drawn to their anchors, in the middle of their cells.
    pull = PRIOR_SCALE * (targets.seen < PRIOR_IMAGES)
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


def loss(heads: list[Tensor], targets: Targets, config: NetworkConfig) -> dict[str, Tensor]:
    predictions, anchors = _by_anchor(heads[0], config)
    images, cells = predictions.shape[:2]
    fractions = np.array(config.anchors) * config.size / targets.side
    labels = label_tensors(targets, images, cells, len(config.classes), anchors=fractions)
    return region_terms(predictions, labels, anchors, targets)


def decode(heads: list[Tensor], config: NetworkConfig) -> Candidates:
    predictions, anchors = _by_anchor(heads[0], config)
    confidence = predictions[..., :1].sigmoid()
    boxes = _corners(predictions, anchors) * _stride(config)
    scores = confidence * predictions[..., 5:].softmax(-1)
    return Candidates(boxes.flatten(1, 3), to_logits(scores).flatten(1, 3), confidence.flatten(1))


def describe(config: NetworkConfig) -> Description:
    size = config.size
    anchors = tuple((width * size, height * size) for width, height in config.anchors)
    return Description(
        config.arch,
        config.classes,
        (size, size),
        multiple=None if config.cells else STRIDE,
        heads=(Head(_stride(config), len(anchors), FIELDS, anchors=anchors),),
    )


def rows(config: NetworkConfig) -> list[str]:
    vector = [*FIELDS, *(f"class {name}" for name in config.classes)]
    return [f"{name} {anchor}" for anchor in range(len(config.anchors)) for name in vector]


def design(options: ArchOptions) -> NetworkConfig:
    """With `cells` the grid and the input are fixed. Without, the grid follows the input."""
    size = options.suggested_size
    if options.cells:
        size = STRIDE * options.cells * -(-_MIN_SIZE // (STRIDE * options.cells))
    distinct = len(np.unique(options.shapes, axis=0))
    fitted = fit_anchors(options.shapes, options.anchors or min(ANCHORS, distinct)).shapes
    return NetworkConfig(
        options.arch,
        options.classes,
        options.size or size,
        options.backbone,
        _WIDTH,
        cells=options.cells or 0,
        anchors=tuple((width, height) for width, height in fitted.tolist()),
    )


RECIPE = Recipe(lr=3e-3, growth=(0.6, 1.1), multi_scale=10, scale_jitter=1.3)
FAMILY = Family(design, YoloV2, loss, decode, describe, rows, RECIPE, ("cells", "anchors"))

"""`nano`: anchor-free, at three scales. Each cell gives its distances to an object's four edges."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce.runtime.description import Description, Head
from lookonce.training.assignment import assign
from lookonce.training.backbone import Backbone
from lookonce.training.blueprint import Blueprint
from lookonce.training.families.family import Brief, Family, Network, Truths
from lookonce.training.layers import Residual, pointwise, separable
from lookonce.training.overlap import paired_giou
from lookonce.training.recipe import Recipe

STRIDES = (8, 16, 32)
EDGES = ("left", "top", "right", "bottom")
"""Each is the logarithm of the distance from the cell's centre to that edge, in cells."""
BOX_WEIGHT = 2.0
_LARGEST_EDGE = 6.0  # 400 cells; keeps exp() finite


class Nano(Network):
    """A backbone, a neck that passes features down the scales and up again, and three heads."""

    taught = ("laterals.2", "towers.1")

    def __init__(self, blueprint: Blueprint, pretrained: bool) -> None:
        super().__init__()
        width = blueprint.width
        self.backbone: Backbone = Backbone(blueprint.backbone, STRIDES, pretrained)
        self.laterals = nn.ModuleList(pointwise(each, width) for each in self.backbone.channels)
        # Stride 8 has three quarters of all cells, so it gets the small kernel.
        self.finer = nn.ModuleList(separable(width, kernel) for kernel in (5, 3))
        self.halvers = nn.ModuleList(separable(width, 3, stride=2) for _ in range(2))
        self.coarser = nn.ModuleList(separable(width) for _ in range(2))
        self.towers = nn.ModuleList(separable(width, kernel) for kernel in (3, 5, 5))
        self.outputs = nn.ModuleList(_output(width, len(blueprint.classes)) for _ in STRIDES)
        # At strides 32, 16 and 32 again, where cells are few and so weights are cheap.
        self.deeper = nn.ModuleList(
            nn.Sequential(*(Residual(width, growth) for _ in range(blueprint.depth)))
            for growth in (4, 2, 4)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        fine, middle, coarse = (
            lateral(features)
            for lateral, features in zip(self.laterals, self.backbone(images), strict=True)
        )
        coarse = self.deeper[0](coarse)
        middle = self.finer[0](middle + functional.interpolate(coarse, scale_factor=2.0))
        middle = self.deeper[1](middle)
        fine = self.finer[1](fine + functional.interpolate(middle, scale_factor=2.0))
        middle = self.coarser[0](middle + self.halvers[0](fine))
        coarse = self.deeper[2](self.coarser[1](coarse + self.halvers[1](middle)))
        heads = zip(self.towers, self.outputs, (fine, middle, coarse), strict=True)
        return [output(tower(features)).permute(0, 2, 3, 1) for tower, output, features in heads]


def _output(width: int, classes: int) -> nn.Conv2d:
    layer = nn.Conv2d(width, len(EDGES) + classes, 1)
    nn.init.normal_(layer.weight, std=0.01)
    # Start with boxes of about five cells, and with every class unlikely, as most are.
    layer.bias = nn.Parameter(torch.tensor([1.0] * len(EDGES) + [-5.0] * classes))
    return layer


def _candidates(heads: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes (B, K, 4) and cell centres (K, 2) in input pixels, and class logits (B, K, C)."""
    boxes, centres, logits = [], [], []
    for head, stride in zip(heads, STRIDES, strict=True):
        rows, columns = (torch.arange(n, device=head.device) + 0.5 for n in head.shape[1:3])
        y, x = torch.meshgrid(rows * stride, columns * stride, indexing="ij")
        centre = torch.stack([x, y], dim=-1).view(-1, 2)
        cells = head.flatten(1, 2)
        outwards = head.new_tensor([-stride, -stride, stride, stride])
        boxes.append(centre.repeat(1, 2) + cells[..., :4].clamp(max=_LARGEST_EDGE).exp() * outwards)
        centres.append(centre)
        logits.append(cells[..., 4:])
    return torch.cat(boxes, 1), torch.cat(centres), torch.cat(logits, 1)


def decode(heads: list[Tensor], blueprint: Blueprint) -> dict[str, Tensor]:
    boxes, _, logits = _candidates(heads)
    return {"boxes": boxes, "scores": logits.sigmoid()}


def loss(heads: list[Tensor], truths: Truths, blueprint: Blueprint) -> dict[str, Tensor]:
    """Quality focal loss on the classes of every cell, and GIoU on the boxes of assigned cells."""
    boxes, centres, logits = _candidates(heads)
    scores = logits.sigmoid()
    owners, cells, quality = assign(boxes.detach(), scores.detach(), centres, truths)
    images = truths.images[owners]
    targets = torch.zeros_like(logits)
    targets[images, cells, truths.class_ids[owners]] = quality
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    misfit = 1 - paired_giou(boxes[images, cells], truths.boxes[owners])
    total = quality.sum().clamp(min=1)
    return {
        "class": (entropy * (scores - targets).square()).sum() / total,
        "box": BOX_WEIGHT * (misfit * quality).sum() / total,
    }


def describe(blueprint: Blueprint) -> Description:
    return Description(
        family=blueprint.arch,
        classes=blueprint.classes,
        size=(blueprint.size, blueprint.size),
        fit="area",
        multiple=STRIDES[-1],
        heads=tuple(Head(stride, 1, EDGES) for stride in STRIDES),
    )


def rows(blueprint: Blueprint) -> list[str]:
    return [*EDGES, *(f"class {name}" for name in blueprint.classes)]


def design(brief: Brief) -> Blueprint:
    size = brief.size or brief.fitting_size
    return Blueprint(brief.arch, brief.classes, size, brief.backbone, depth=1)


LONG = Recipe(
    batch=64,
    rate=6e-3,
    backbone_rate=0.03,
    growth=(0.6, 0.9),
    zoom=1.6,
    mosaic=0.7,
    plain_ending=0.12,
)
"""For tens of passes over thousands of images. The embedded model's first stage."""
TAUGHT = replace(
    LONG,
    rate=4e-3,
    backbone_rate=0.06,
    warm_up=150,
    cool_down=0.75,
    growth=(0.7, 1.0),
    mosaic=0.6,
    balance=0.75,
    teacher="vit_small_patch14_reg4_dinov2.lvd142m",
)
"""Its later stages, each of which goes on from the one before."""
FAMILY = Family(
    design,
    Nano,
    loss,
    decode,
    describe,
    rows,
    Recipe(),
    named_recipes={"long": LONG, "taught": TAUGHT},
)

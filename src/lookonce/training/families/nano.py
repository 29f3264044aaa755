"""`nano`: anchor-free, at three scales. Each cell gives its distances to an object's four edges."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce.runtime.description import Description, Head
from lookonce.training.config.network import ArchOptions, NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.targets import Targets
from lookonce.training.families.assignment import assign
from lookonce.training.families.backbone import Backbone
from lookonce.training.families.cells import cell_centres
from lookonce.training.families.family import Candidates, Family, Network, Outputs
from lookonce.training.families.layers import Residual, pointwise, separable
from lookonce.training.families.overlap import paired_giou

STRIDES = (8, 16, 32)
EDGES = ("left", "top", "right", "bottom")
"""Each is the logarithm of the distance from the cell's centre to that edge, in cells."""
BOX_WEIGHT = 2.0
_MAX_EDGE = 6.0  # 400 cells; keeps exp() finite
# Nearly all scores are background under this, where each costs less than 6e-6, and are skipped.
_EASY_LOGIT = -4.0


class Nano(Network):
    """A backbone, a feature pyramid (FPN) with a path back up it (PAN), and three heads."""

    def __init__(
        self, config: NetworkConfig, pretrained: bool, shared: Backbone | None = None
    ) -> None:
        super().__init__()
        width = config.width
        self.backbone: Backbone = shared or Backbone(config.backbone, STRIDES, pretrained)
        self.feature_channels = (self.backbone.channels[-1], width)
        self.laterals = nn.ModuleList(pointwise(each, width) for each in self.backbone.channels)
        # Stride 8 has three quarters of all cells, so it gets the small kernel.
        self.top_down = nn.ModuleList(separable(width, kernel) for kernel in (5, 3))
        self.downsample = nn.ModuleList(separable(width, 3, stride=2) for _ in range(2))
        self.bottom_up = nn.ModuleList(separable(width) for _ in range(2))
        self.towers = nn.ModuleList(separable(width, kernel) for kernel in (3, 5, 5))
        self.outputs = nn.ModuleList(_output(width, len(config.classes)) for _ in STRIDES)
        # At strides 32, 16 and 32 again, where cells are few and so weights are cheap.
        self.blocks = nn.ModuleList(
            nn.Sequential(*(Residual(width, growth) for _ in range(config.depth)))
            for growth in (4, 2, 4)
        )

    def forward(self, images: Tensor) -> Outputs:
        return self.detect(self.backbone(images))

    def detect(self, stages: list[Tensor]) -> Outputs:
        """The neck and the heads, on the backbone's features."""
        fine, middle, coarse = (
            lateral(features) for lateral, features in zip(self.laterals, stages, strict=True)
        )
        coarse = self.blocks[0](coarse)
        middle = self.top_down[0](middle + functional.interpolate(coarse, scale_factor=2.0))
        middle = self.blocks[1](middle)
        fine = self.top_down[1](fine + functional.interpolate(middle, scale_factor=2.0))
        middle = self.bottom_up[0](middle + self.downsample[0](fine))
        coarse = self.blocks[2](self.bottom_up[1](coarse + self.downsample[1](middle)))
        levels = zip(self.towers, self.outputs, (fine, middle, coarse), strict=True)
        heads = [output(tower(features)).permute(0, 2, 3, 1) for tower, output, features in levels]
        return Outputs(heads, (stages[-1], middle))


def _output(width: int, classes: int) -> nn.Conv2d:
    layer = nn.Conv2d(width, len(EDGES) + classes, 1)
    nn.init.normal_(layer.weight, std=0.01)
    # Start with boxes of about five cells, and with every class unlikely, as most are.
    layer.bias = nn.Parameter(torch.tensor([1.0] * len(EDGES) + [-5.0] * classes))
    return layer


def _cells(heads: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """All K cells' outputs (B, K, 4 + C), centres in input pixels (K, 2) and strides (K, 1)."""
    steps = STRIDES * (len(heads) // len(STRIDES))  # each branch of a model has all the strides
    centres = [
        cell_centres(head.shape[1], head.shape[2], stride, head.device)
        for head, stride in zip(heads, steps, strict=True)
    ]
    strides = [each[:, :1] * 0 + stride for each, stride in zip(centres, steps, strict=True)]
    outputs = torch.cat([head.flatten(1, 2) for head in heads], dim=1)
    return outputs, torch.cat(centres), torch.cat(strides)


def _boxes(edges: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """Cells' `EDGES` as corners in input pixels."""
    outwards = strides * edges.new_tensor([-1, -1, 1, 1])
    return torch.cat([centres, centres], dim=1) + edges.clamp(max=_MAX_EDGE).exp() * outwards


def decode(heads: list[Tensor], config: NetworkConfig) -> Candidates:
    outputs, centres, strides = _cells(heads)
    return Candidates(_boxes(outputs[..., :4], centres, strides), outputs[..., 4:])


def loss(heads: list[Tensor], targets: Targets, config: NetworkConfig) -> dict[str, Tensor]:
    """Quality focal loss (Li and others, 2020) on classes, and GIoU on assigned cells' boxes."""
    outputs, centres, strides = _cells(heads)
    with torch.no_grad():
        boxes, logits = _boxes(outputs[..., :4], centres, strides), outputs[..., 4:]
        owners, cells, quality = assign(boxes, logits, centres, strides[:, 0], targets)
        images = targets.images[owners]
        positives = torch.stack([images, cells, targets.class_ids[owners]])
        is_negative = logits > _EASY_LOGIT
        is_negative[tuple(positives)] = False
        negatives = is_negative.nonzero().T
        if targets.ignored is not None:
            negatives = negatives[:, ~targets.ignored.at(centres, len(logits))[tuple(negatives)]]
        image, cell, class_id = torch.cat([positives, negatives], dim=1)
    logits = outputs[image, cell, 4 + class_id]
    wanted = functional.pad(quality, (0, len(logits) - len(quality)))
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    boxes = _boxes(outputs[images, cells][:, :4], centres[cells], strides[cells])
    misfit = 1 - paired_giou(boxes, targets.boxes[owners])
    total = quality.sum().clamp(min=1)
    return {
        "class": (entropy * (logits.sigmoid() - wanted).square()).sum() / total,
        "box": BOX_WEIGHT * (misfit * quality).sum() / total,
    }


def describe(config: NetworkConfig) -> Description:
    return Description(
        family=config.arch,
        classes=config.classes,
        size=(config.size, config.size),
        fit="area",
        multiple=STRIDES[-1],
        heads=tuple(Head(stride, 1, EDGES) for stride in STRIDES),
    )


def rows(config: NetworkConfig) -> list[str]:
    return [*EDGES, *(f"class {name}" for name in config.classes)]


def design(options: ArchOptions) -> NetworkConfig:
    size = options.size or options.suggested_size
    config = NetworkConfig(options.arch, options.classes, size, options.backbone, depth=1)
    if earlier := options.pretrained:
        return replace(config, width=earlier.width, depth=max(config.depth, earlier.depth))
    return config


LONG = Recipe(
    batch=64,
    lr=6e-3,
    backbone_lr=0.03,
    growth=(0.6, 0.9),
    scale_jitter=1.6,
    mosaic=0.7,
    close_mosaic=0.12,
)
"""For tens of passes over thousands of images."""
TAUGHT = replace(
    LONG,
    lr=4e-3,
    backbone_lr=0.06,
    warm_up=150,
    cool_down=0.75,
    growth=(0.7, 1.0),
    mosaic=0.6,
    balance=0.75,
    teacher="vit_small_patch14_reg4_dinov2.lvd142m",
)
"""The same with distillation, to go on from a trained model."""
STEADY = replace(
    TAUGHT,
    batch=128,
    lr=3e-3,
    backbone_lr=0.04,
    warm_up=100,
    cool_down=0.0,
    growth=(0.7, 0.7),
    scale_jitter=1.5,
    mosaic=0.5,
    close_mosaic=0.0,
    teacher="",
)
"""For as long as there is time. Its rate stays flat, so one such run goes on from another."""
FINISH = replace(
    STEADY,
    batch=64,
    lr=1.5e-3,
    warm_up=20,
    cool_down=1.0,
    growth=(0.7, 1.2),
    multi_scale=1,
    grey=0.05,
    sharpen=2.0,
    detail=0.75,
    close_mosaic=0.15,
)
"""The cool-down that turns a `STEADY` run into a model, at mixed sizes and on crisp inputs."""
FAMILY = Family(
    design,
    Nano,
    loss,
    decode,
    describe,
    rows,
    Recipe(),
    has_branches=True,
    takes_crops=True,
    named_recipes={"long": LONG, "taught": TAUGHT, "steady": STEADY, "finish": FINISH},
)

"""`yolov1`: one grid, B boxes and one set of classes a cell, from a fully connected head.

The output has the layout of `lookonce.grid`, (S, S, B·5 + C), with no sigmoid or softmax. As in
the paper, the network predicts the square roots of `bh` and `bw`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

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

SIZE, CELLS, BOXES_PER_CELL = 448, 7, 2
LAMBDA_COORD, LAMBDA_NOOBJ = 5.0, 0.5

_WIDTH, _SUMMARY_WIDTH, _HIDDEN = 256, 32, 256


class YoloV1(Network):
    """A backbone, then two fully connected layers that give every cell the whole image.

    The paper's network has a stride of 64 and backbones have 32, so an input with room for that is
    halved first. Each cell also gets a shortcut from its own features: fully connected layers
    alone must learn every object again in every cell, which takes millions of images.
    """

    slow = ("backbone.", "connected.")

    def __init__(self, config: NetworkConfig, pretrained: bool) -> None:
        super().__init__()
        self.cells, width, depth = config.cells, config.width, len(rows(config))
        self.halves = config.size >= max(SIZE, 64 * self.cells)
        self.backbone: Backbone = Backbone(config.backbone, (32,), pretrained)
        self.lateral = pointwise(self.backbone.channels[0], width)
        self.blocks = nn.ModuleList(separable(width) for _ in range(3))
        self.summary = pointwise(width, _SUMMARY_WIDTH)
        last = nn.Linear(_HIDDEN, self.cells**2 * depth, bias=False)
        self.connected = nn.Sequential(
            nn.Flatten(),
            nn.Linear(self.cells**2 * _SUMMARY_WIDTH, _HIDDEN),
            nn.LeakyReLU(0.1),
            nn.Dropout(0.5),
            last,
        )
        shortcut = nn.Conv2d(width, depth, 1)
        shortcut.bias = nn.Parameter(initial_bias(config))
        for layer in (last, shortcut):
            nn.init.normal_(layer.weight, std=0.002)
        self.outputs = nn.ModuleList([shortcut])

    def forward(self, images: Tensor) -> Outputs:
        images = functional.avg_pool2d(images, 2) if self.halves else images
        features = to_grid(self.lateral(self.backbone(images)[0]), self.cells)
        for block in self.blocks:
            features = features + block(features)
        own = self.outputs[0](features).permute(0, 2, 3, 1)
        return Outputs([own + self.connected(self.summary(features)).reshape(own.shape)])


def initial_bias(config: NetworkConfig) -> Tensor:
    """A cell's vector before training: nothing here, and centred boxes that differ in size."""
    count, classes = config.boxes_per_cell, len(config.classes)
    roots = [0.3 + 0.5 * (box + 0.5) / count for box in range(count)]
    boxes = [value for root in roots for value in (0.0, 0.5, 0.5, root, root)]
    return torch.tensor(boxes + [1 / classes] * classes)


def _split(tensor: Tensor, boxes_per_cell: int) -> tuple[Tensor, Tensor]:
    """(N, S, S, B·5 + C) -> boxes (N, S, S, B, 5) and classes (N, S, S, C)."""
    length = boxes_per_cell * len(FIELDS)
    boxes = tensor[..., :length].reshape(*tensor.shape[:3], boxes_per_cell, len(FIELDS))
    return boxes, tensor[..., length:]


def _corners(boxes: Tensor, cells: int) -> Tensor:
    """Boxes as the network gives them, as corners in cells."""
    _, bx, by, root_height, root_width = boxes.unbind(-1)
    return corners_in_cells(bx, by, root_height.square() * cells, root_width.square() * cells)


def five_terms(
    predictions: Tensor, labels: Tensor, boxes_per_cell: int, ignored: Tensor | None = None
) -> dict[str, Tensor]:
    """The paper's loss, summed over cells and averaged over images. Both are (N, S, S, B·5 + C).

    `ignored` marks the cells, (N, S, S, 1), that may hold an object without a label.
    """
    cells = predictions.shape[1]
    boxes, classes = _split(predictions, boxes_per_cell)
    true_boxes, true_classes = _split(labels, boxes_per_cell)
    true_boxes = torch.cat([true_boxes[..., :3], true_boxes[..., 3:].sqrt()], dim=-1)
    has_object = true_boxes[..., 0, 0] > 0

    # Of a cell's boxes, the one with the highest IoU is responsible; if none touches, the nearest.
    with torch.no_grad():
        overlap = paired_iou(_corners(boxes, cells), _corners(true_boxes, cells))
        distance = (boxes - true_boxes)[..., 1:].square().sum(-1)
        best = torch.where(overlap.amax(-1) > 0, overlap.argmax(-1), distance.argmin(-1))
        responsible = functional.one_hot(best, boxes_per_cell).bool() & has_object[..., None]
        background = ~responsible if ignored is None else ~responsible & ~ignored

    # Picking rows, where others multiply by a mask, keeps "don't care" numbers out altogether.
    box, truth = boxes[responsible], true_boxes[responsible]
    terms = {
        "centre": LAMBDA_COORD * (box[:, 1:3] - truth[:, 1:3]).square().sum(),
        "size": LAMBDA_COORD * (box[:, 3:5] - truth[:, 3:5]).square().sum(),
        "object": (box[:, 0] - overlap[responsible]).square().sum(),
        "no_object": LAMBDA_NOOBJ * boxes[background][:, 0].square().sum(),
        "class": (classes[has_object] - true_classes[has_object]).square().sum(),
    }
    return {name: term / len(predictions) for name, term in terms.items()}


def loss(heads: list[Tensor], targets: Targets, config: NetworkConfig) -> dict[str, Tensor]:
    count, classes = config.boxes_per_cell, len(config.classes)
    labels = label_tensors(targets, len(heads[0]), config.cells, classes, boxes_per_cell=count)
    return five_terms(heads[0], labels, count, spared(targets, heads[0][..., None, -classes:]))


def decode(heads: list[Tensor], config: NetworkConfig) -> Candidates:
    boxes, classes = _split(heads[0], config.boxes_per_cell)
    corners = _corners(boxes, config.cells) * (config.size / config.cells)
    confidence = boxes[..., :1].clamp(0, 1)
    scores = confidence * classes[..., None, :].clamp(0, 1)
    return Candidates(corners.flatten(1, 3), to_logits(scores).flatten(1, 3), confidence.flatten(1))


def describe(config: NetworkConfig) -> Description:
    stride = config.size / config.cells
    head = Head(stride, config.boxes_per_cell, FIELDS, shared_classes=True)
    return Description(config.arch, config.classes, (config.size,) * 2, heads=(head,))


def rows(config: NetworkConfig) -> list[str]:
    boxes = [f"{field} {box}" for box in range(config.boxes_per_cell) for field in FIELDS]
    return [*boxes, *(f"class {name}" for name in config.classes)]


def design(options: ArchOptions) -> NetworkConfig:
    return NetworkConfig(
        options.arch,
        options.classes,
        options.size or SIZE,
        options.backbone,
        _WIDTH,
        cells=options.cells or CELLS,
        boxes_per_cell=options.boxes_per_cell or BOXES_PER_CELL,
    )


RECIPE = Recipe(lr=3e-3, scale_jitter=1.3)
FAMILY = Family(design, YoloV1, loss, decode, describe, rows, RECIPE, ("cells", "boxes_per_cell"))

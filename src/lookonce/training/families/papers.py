"""The networks of the two papers, layer for layer, with their families' losses and decoding.

They start from random weights, and need a GPU and days. In the tables, `3:64` is a 3×3
convolution with 64 filters, `/2` gives it a stride of 2, and `M` is a 2×2 max-pool.
"""

from dataclasses import replace

from torch import Tensor, nn

from lookonce.errors import TrainingError
from lookonce.training.config.network import ArchOptions, NetworkConfig
from lookonce.training.families import yolov1, yolov2
from lookonce.training.families.family import Network, Outputs

# Redmon, Divvala, Girshick and Farhadi, "You Only Look Once", 2016, figure 3.
V1_LAYERS = """
    7:64/2 M
    3:192 M
    1:128 3:256 1:256 3:512 M
    1:256 3:512 1:256 3:512 1:256 3:512 1:256 3:512 1:512 3:1024 M
    1:512 3:1024 1:512 3:1024 3:1024 3:1024/2
    3:1024 3:1024
"""
V1_STRIDE = 64

# Redmon and Farhadi, "YOLO9000: Better, Faster, Stronger", 2017: Darknet-19, and its detector.
V2_TO_TAP = """
    3:32 M
    3:64 M
    3:128 1:64 3:128 M
    3:256 1:128 3:256 M
    3:512 1:256 3:512 1:256 3:512
"""
V2_TRUNK = "M 3:1024 1:512 3:1024 1:512 3:1024 3:1024 3:1024"
V2_SIZE = 416

_LEAK = 0.1


def _stack(table: str, channels: int, batch_norm: bool) -> nn.Sequential:
    layers = nn.Sequential()
    for entry in table.split():
        if entry == "M":
            layers.append(nn.MaxPool2d(2))
            continue
        shape, _, stride = entry.partition("/")
        kernel, filters = map(int, shape.split(":"))
        layer = nn.Conv2d(
            channels, filters, kernel, int(stride or 1), kernel // 2, bias=not batch_norm
        )
        nn.init.kaiming_normal_(layer.weight, _LEAK)
        layers.extend([layer, *[nn.BatchNorm2d(filters)] * batch_norm, nn.LeakyReLU(_LEAK, True)])
        channels = filters
    return layers


class PaperV1(Network):
    def __init__(self, config: NetworkConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone, self.cells = None, config.cells
        self.convolutions = _stack(V1_LAYERS, 3, batch_norm=False)
        self.connected = nn.Sequential(
            nn.Flatten(),
            nn.Linear(1024 * self.cells**2, 4096),
            nn.LeakyReLU(_LEAK),
            nn.Dropout(0.5),
        )
        last = nn.Linear(4096, len(_v1_rows(config)))
        nn.init.normal_(last.weight, std=0.001)
        last.bias = nn.Parameter(yolov1.initial_bias(config).repeat(self.cells**2))
        self.outputs = nn.ModuleList([last])

    def forward(self, images: Tensor) -> Outputs:
        vector = self.outputs[0](self.connected(self.convolutions(images)))
        return Outputs([vector.reshape(images.shape[0], self.cells, self.cells, -1)])


class PaperV2(Network):
    def __init__(self, config: NetworkConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone = None
        self.to_tap = _stack(V2_TO_TAP, 3, batch_norm=True)
        self.trunk = _stack(V2_TRUNK, 512, batch_norm=True)
        self.join = _stack("3:1024", 4 * 512 + 1024, batch_norm=True)
        self.outputs = nn.ModuleList([yolov2.output_layer(1024, config)])

    def forward(self, images: Tensor) -> Outputs:
        tap = self.to_tap(images)
        features = self.join(yolov2.passthrough(tap, self.trunk(tap)))
        return Outputs([self.outputs[0](features).permute(0, 2, 3, 1)])


def _v1_rows(config: NetworkConfig) -> list[str]:
    vector = yolov1.rows(config)
    return [f"{name} in cell {cell}" for cell in range(config.cells**2) for name in vector]


def _size(options: ArchOptions, stride: int, default: int) -> int:
    """These networks have no layer that could resample their grid."""
    size = options.size or (options.cells * stride if options.cells else default)
    if size != stride * (options.cells or size // stride):
        raise TrainingError(f"{options.arch} has a cell every {stride} pixels; match `size=` to it")
    return size


def _design_v1(options: ArchOptions) -> NetworkConfig:
    size = _size(options, V1_STRIDE, yolov1.SIZE)
    return replace(yolov1.design(replace(options, size=size, cells=size // V1_STRIDE)), width=0)


def _design_v2(options: ArchOptions) -> NetworkConfig:
    return replace(
        yolov2.design(replace(options, size=_size(options, yolov2.STRIDE, V2_SIZE))), width=0
    )


YOLOV1 = replace(
    yolov1.FAMILY,
    design=_design_v1,
    network=PaperV1,
    rows=_v1_rows,
    recipe=replace(yolov1.RECIPE, lr=5e-5, batch=16, warm_up=500),
    has_backbone=False,
)
YOLOV2 = replace(
    yolov2.FAMILY,
    design=_design_v2,
    network=PaperV2,
    # The paper's sizes, 320 to 608.
    recipe=replace(yolov2.RECIPE, lr=5e-4, batch=16, warm_up=500, growth=(10 / 13, 19 / 13)),
    has_backbone=False,
)

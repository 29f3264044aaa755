"""What a network is built from."""

from dataclasses import dataclass

from lookonce.boxes import Floats

DEFAULT_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"


@dataclass(frozen=True)
class NetworkConfig:
    """Enough to build a network again, without its weights.

    size: the side of the input that the finished model takes, in pixels.
    backbone: a timm model's name; empty for a family that has layers of its own.
    width: channels of the layers after the backbone.
    cells, boxes_per_cell: the S and B of a family whose grid is fixed.
    anchors: (width, height) of each prior, as fractions of an input of `size`.
    depth: residual blocks at each place in the neck that has them.
    """

    arch: str
    classes: tuple[str, ...]
    size: int
    backbone: str = DEFAULT_BACKBONE
    width: int = 96
    cells: int = 0
    boxes_per_cell: int = 0
    anchors: tuple[tuple[float, float], ...] = ()
    depth: int = 0


@dataclass(frozen=True)
class ArchOptions:
    """What a family is given to design a network from. Options not asked for are None.

    shapes: (N, 2), the widths and heights of the training objects as fractions of their images.
    suggested_size: the input side that suits those objects and the budget.
    pretrained: the network of the same family that training starts from, if there is one.
    """

    arch: str
    classes: tuple[str, ...]
    backbone: str
    shapes: Floats
    suggested_size: int
    size: int | None = None
    cells: int | None = None
    boxes_per_cell: int | None = None
    anchors: int | None = None
    pretrained: NetworkConfig | None = None

"""Small blocks that the families share."""

from torch import Tensor, nn
from torch.nn import functional


def pointwise(channels: int, width: int) -> nn.Sequential:
    """A 1×1 convolution, batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)
    )


def separable(width: int, kernel: int = 5, stride: int = 1) -> nn.Sequential:
    """A depthwise convolution, then `pointwise`: a wide view for few multiplications."""
    depthwise = nn.Conv2d(width, width, kernel, stride, kernel // 2, groups=width, bias=False)
    return nn.Sequential(depthwise, *pointwise(width, width))


class Residual(nn.Module):
    """Adds a correction that is worked out on `growth` times the channels. It starts at nothing."""

    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        depthwise = nn.Conv2d(width, width, 5, padding=2, groups=width, bias=False)
        last = nn.Conv2d(width * growth, width, 1)
        for weights in last.parameters():
            nn.init.zeros_(weights)
        self.branch = nn.Sequential(depthwise, *pointwise(width, width * growth), last)

    def forward(self, features: Tensor) -> Tensor:
        corrected: Tensor = features + self.branch(features)
        return corrected


def to_grid(features: Tensor, cells: int) -> Tensor:
    """A square (B, C, N, N) feature map resampled to (B, C, cells, cells)."""
    side = int(features.shape[-1])
    if side == cells:
        return features
    if side % cells == 0:
        return functional.avg_pool2d(features, side // cells)
    resampled: Tensor = functional.interpolate(features, (cells, cells), mode="bilinear")
    return resampled

import pytest
import torch
from torch import nn
from torch.nn import functional

from lookonce.training.precision import DepthwiseConvolution, speed_up_depthwise


@pytest.mark.parametrize("side", [7, 8])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("kernel", [3, 5])
def test_the_depthwise_gradients_equal_pytorchs_own(kernel, stride, side):
    torch.manual_seed(0)
    shapes = (2, 4, side, side + 3), (4, 1, kernel, kernel), (4,)
    given = [torch.randn(shape, requires_grad=True) for shape in shapes]
    geometry = (stride, stride), (kernel // 2, kernel // 2)
    expected = functional.conv2d(*given, *geometry, groups=4)
    above = torch.randn_like(expected)
    torch.testing.assert_close(
        torch.autograd.grad(DepthwiseConvolution.apply(*given, *geometry), given, above),
        torch.autograd.grad(expected, given, above),
    )


def test_only_centred_depthwise_layers_are_changed():
    layers = nn.Sequential(
        nn.Conv2d(4, 4, 3, padding=1, groups=4),
        nn.Conv2d(4, 4, 3, padding=1),
        nn.Conv2d(4, 4, 3, groups=4),
        nn.Conv2d(4, 4, 3, padding=1, dilation=2, groups=4),
        nn.Conv2d(4, 8, 3, padding=1, groups=4),
    )
    speed_up_depthwise(layers)
    assert [type(layer) is nn.Conv2d for layer in layers] == [False, True, True, True, True]

"""Training in bfloat16, on the devices that multiply it faster than float32."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def speed_up_depthwise(network: nn.Module) -> None:
    """Give depthwise layers a backward pass that is fast in bfloat16 on a CPU.

    PyTorch's own is up to a hundred times slower than in float32 for a stride of 2, and four
    times for a 5×5 kernel, which cancels all that the other layers gain.
    """
    for layer in network.modules():
        if type(layer) is nn.Conv2d and 1 < layer.groups == layer.in_channels == layer.out_channels:
            centred = layer.padding == tuple((side - 1) / 2 for side in layer.kernel_size)
            if centred and layer.dilation == (1, 1) and layer.padding_mode == "zeros":
                layer.__class__ = _Depthwise


class _Depthwise(nn.Conv2d):
    def _conv_forward(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else weight.dtype
        given = (None if each is None else each.to(kind) for each in (features, weight, bias))
        convolved: Tensor = DepthwiseConvolution.apply(*given, self.stride, self.padding)
        return convolved


class DepthwiseConvolution(torch.autograd.Function):
    """Its input's gradient is itself a convolution, by the kernel turned half a circle."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: tuple[int, int],
        padding: tuple[int, int],
    ) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride, ctx.padding = stride, padding
        return functional.conv2d(features, weight, bias, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (features, weight), stride, padding = ctx.saved_tensors, ctx.stride, ctx.padding
        by_features = by_weight = by_bias = None
        if ctx.needs_input_grad[0]:
            spread = gradient
            if stride != (1, 1):
                spread = torch.zeros_like(features)
                spread[..., :: stride[0], :: stride[1]] = gradient
            by_features = functional.conv2d(
                spread, weight.flip(2, 3), None, 1, padding, 1, len(weight)
            )
        if ctx.needs_input_grad[1]:
            if weight.shape[-1] > 3:
                features, gradient = features.float(), gradient.float()
            by_weight = conv2d_weight(
                features, weight.shape, gradient, stride, padding, groups=len(weight)
            )
        if ctx.needs_input_grad[2]:
            by_bias = gradient.sum((0, 2, 3))
        return by_features, by_weight, by_bias, None, None

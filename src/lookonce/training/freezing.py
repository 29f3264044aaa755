"""Making a pretrained backbone cheaper to train, without changing what it computes.

Its batch norms keep their pretrained statistics, so each is only a scale and a shift. Applied to
the weights of the convolution before it, they cost nothing; applied to its output, they are
a large share of a step on a CPU.
"""

import torch
from torch import Tensor, nn

_PROBE_SIDE = 128


class _FoldedConvolution(nn.Module):
    """A convolution and the batch norm after it, in one pass. It keeps the former's weights."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias
        self.parts = (convolution, norm)  # in a tuple, so that they are not submodules

    def forward(self, features: Tensor) -> Tensor:
        convolution, norm = self.parts
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        centre = norm.running_mean if self.bias is None else norm.running_mean - self.bias
        weight = self.weight * scale[:, None, None, None]
        folded: Tensor = convolution._conv_forward(features, weight, norm.bias - centre * scale)
        return folded


class _FoldedNorm(nn.Module):
    """What is left of that batch norm: its weights, and the activation that timm keeps in it."""

    def __init__(self, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.weight, self.bias = norm.weight, norm.bias
        self.act: nn.Module = getattr(norm, "act", nn.Identity())

    def forward(self, features: Tensor) -> Tensor:
        activated: Tensor = self.act(features)
        return activated


def freeze(backbone: nn.Module, stride: int) -> None:
    """Fix all batch-norm statistics, and the weights of the layers at `stride` or top_down.

    Depthwise layers are fixed too: they hold few weights, but their gradients are slow to compute.
    Parameters keep their names, so they can be copied back to a backbone that is not frozen.
    """
    calls = _trace(backbone)
    names = {layer: name for name, layer in backbone.named_modules()}
    made_by = {id(output): layer for layer, _, output in calls}
    early = True
    for layer, given, output in calls:
        # Squeeze-and-excitation layers give one pixel, at whatever depth they are.
        early = early and (output.shape[-1] == 1 or output.shape[-1] * stride >= _PROBE_SIDE)
        source = made_by.get(id(given)) if isinstance(layer, nn.BatchNorm2d) else layer
        depthwise = isinstance(source, nn.Conv2d) and source.weight.shape[1] == 1
        layer.requires_grad_(not early and not depthwise)
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()
            if isinstance(source, nn.Conv2d) and type(source).forward is nn.Conv2d.forward:
                backbone.set_submodule(names[source], _FoldedConvolution(source, layer))
                backbone.set_submodule(names[layer], _FoldedNorm(layer))


def _trace(backbone: nn.Module) -> list[tuple[nn.Module, Tensor, Tensor]]:
    """Each convolution and batch norm in the order that they run, with its input and output."""
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, given, out: calls.append((layer, given[0], out)))
        for layer in backbone.modules()
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
    ]
    device = next(backbone.parameters()).device
    with torch.no_grad():
        backbone.eval()(torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE, device=device))
    backbone.train()
    for hook in hooks:
        hook.remove()
    return calls

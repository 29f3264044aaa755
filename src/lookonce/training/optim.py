"""The optimisers: AdamW, and Muon (Jordan and others, 2024) for the layers that mix channels.

Muon is momentum whose every direction takes a step of the same size. torch has its own,
but only for two-dimensional weights, and always in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from lookonce.training.config.recipe import Recipe
from lookonce.training.families.family import Network
from lookonce.training.precision import has_fast_bfloat16

MOMENTUM = 0.9
# Five rounds of this odd polynomial bring every singular value in (0, 1] close to 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 5
# The root mean square of a step at a rate of 1: about AdamW's, so that one rate serves both.
_STEP_SIZE = 0.2
# Muon's cost grows with the square of a matrix's shorter side.
_MUON_SHORT_SIDE = 512


def orthogonalise(matrix: Tensor) -> Tensor:
    """Roughly U Vᵀ, where `matrix` is U S Vᵀ."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    if has_fast_bfloat16(matrix.device):
        matrix = matrix.bfloat16()
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix.float()


class Muon(torch.optim.Optimizer):
    """For weights that mix channels. Groups give `lr` and a decoupled `weight_decay`."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 1e-3, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                gradient, state = weight.grad.flatten(1), self.state[weight]
                if not state:
                    state["momentum"] = gradient.new_zeros(gradient.shape)
                state["momentum"].lerp_(gradient, 1 - MOMENTUM)
                direction = orthogonalise(gradient.lerp(state["momentum"], MOMENTUM))
                length = group["lr"] * _STEP_SIZE * max(direction.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=length)


def optimisers_for(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Each group has its `peak` learning rate. Checkpoints number the parameters in this order."""
    groups: dict[tuple[bool, float, float], list[Tensor]] = {}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            mixes = weight.ndim > 1 and weight.shape[1] > 1 and not name.startswith("outputs.")
            muon = mixes and min(len(weight), weight[0].numel()) <= _MUON_SHORT_SIDE
            peak = recipe.lr * (recipe.backbone_lr if name.startswith(network.slow) else 1)
            decay = recipe.weight_decay if weight.ndim > 1 else 0.0
            groups.setdefault((muon, peak, decay), []).append(weight)

    def of(wanted: bool) -> list[dict[str, Any]]:
        return [
            {"params": weights, "peak": peak, "weight_decay": decay}
            for (muon, peak, decay), weights in groups.items()
            if muon == wanted
        ]

    return [Muon(of(True)), torch.optim.AdamW(of(False), foreach=True)]

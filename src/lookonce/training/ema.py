"""An exponential moving average (EMA) of a network's weights, which is what a run ships."""

import torch
from torch import nn

from lookonce.training.trained import Tensors

# It looks back over this share of the steps so far, up to a limit.
WINDOW_SHARE, MAX_WINDOW = 0.05, 2000
FLAT_WINDOW_SHARE = 0.2
"""For a run with no cool-down, where only the average takes out the noise of the steps."""


class Ema:
    """Keeps `network` at the average of the `changing` tensors that it has too, by name."""

    def __init__(self, network: nn.Module, changing: Tensors, cools_down: bool) -> None:
        self._share = WINDOW_SHARE if cools_down else FLAT_WINDOW_SHARE
        own = network.state_dict()
        names = [name for name, t in changing.items() if name in own and t.is_floating_point()]
        self._averages = [own[name] for name in names]
        self._sources = [changing[name] for name in names]

    @torch.no_grad()
    def update(self, step: int) -> None:
        window = min(max(1, self._share * (step + 1)), MAX_WINDOW)
        for average, source in zip(self._averages, self._sources, strict=True):
            average.lerp_(source, 1 / window)

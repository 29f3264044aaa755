"""The average of the weights."""

import pytest
import torch
from torch import nn

from lookonce.training.ema import Ema


@pytest.mark.parametrize(("cools_down", "lag"), [(True, 49 / 1.05), (False, 199 / 1.2)])
def test_the_average_looks_further_back_when_the_rate_stays_flat(cools_down, lag):
    """With a window of a share s of n steps, it trails a weight of n by (s n - 1) / (1 + s)."""
    network, weight = nn.Linear(1, 1, bias=False), torch.zeros(1, 1)
    ema = Ema(network, {"weight": weight}, cools_down)
    for step in range(1000):
        weight += 1
        ema.update(step)
    assert 1000 - network.weight.item() == pytest.approx(lag, abs=0.5)

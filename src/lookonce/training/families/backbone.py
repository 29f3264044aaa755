"""Pretrained feature extractors from timm."""

import logging
from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from lookonce.errors import TrainingError, first_line


def timm_model(name: str, role: str, **options: Any) -> Any:
    """`timm.create_model`; `role` says in messages what the model is for."""
    # A name with a prefix would make timm fetch a configuration that the name points to.
    if ":" in name or not timm.is_model(name):
        raise TrainingError(f"timm has no model {name!r}; see timm.list_models()")
    # It reports the classifier's weights, which are meant to be left out, as unexpected.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, **options)
    except Exception as error:  # the hub's client and timm raise many kinds
        cause = first_line(error)
        raise TrainingError(
            f"could not get the {role} {name} ({cause}); check its name and the connection"
        ) from error


class Backbone(nn.Module):
    """Takes RGB from 0 to 1, (B, 3, H, W), and gives a feature map at each of `strides`."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, strides: Sequence[int], pretrained: bool) -> None:
        super().__init__()
        body = timm_model(name, "backbone", pretrained=pretrained, features_only=True)
        self.body = body
        reductions = body.feature_info.reduction()
        if not set(strides) <= set(reductions):
            raise TrainingError(f"{name} has no features at strides {strides}; choose another")
        self.taps = [reductions.index(stride) for stride in strides]
        self.channels: list[int] = [body.feature_info.channels()[tap] for tap in self.taps]
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(body.pretrained_cfg[key]).view(3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        mean, std = self.mean, self.std
        if self.training:  # as whole images, since broadcasting over three channels is slow
            mean, std = (torch.empty_like(images[:1]).copy_(n) for n in (mean, std))
        features = self.body((images - mean).div_(std))
        return [features[tap] for tap in self.taps]

"""A network that is learning: one step of it, and all of its state."""

import copy
import math

import torch
from torch import Tensor, nn

from lookonce.errors import TrainingError
from lookonce.training.config.network import NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.targets import Targets
from lookonce.training.distillation import Distillation
from lookonce.training.distributed import Distributed
from lookonce.training.ema import Ema
from lookonce.training.families import family_of
from lookonce.training.families.family import Network
from lookonce.training.freezing import freeze
from lookonce.training.optim import optimisers_for
from lookonce.training.precision import has_fast_bfloat16, speed_up_depthwise
from lookonce.training.trained import Tensors

MAX_GRADIENT_NORM = 10.0


class Learner:
    """Trains `model`, a copy of `network`, which itself becomes the EMA of its weights."""

    def __init__(
        self, network: Network, config: NetworkConfig, recipe: Recipe, dist: Distributed
    ) -> None:
        self.config, self.recipe, self.dist = config, recipe, dist
        self.network = network.to(dist.device).eval()
        self.model = copy.deepcopy(network).train()
        # bfloat16 has float32's range, so it needs no loss scaling.
        self.mixed = has_fast_bfloat16(dist.device)
        if self.mixed and dist.device.type == "cpu":
            speed_up_depthwise(self.model)
        if self.model.backbone is not None:
            freeze(self.model.backbone, recipe.frozen_stride)
        if recipe.teacher:
            self.model.distillation = Distillation(network.feature_channels).to(dist.device)
        self.model.to(memory_format=torch.channels_last)
        self.optimisers = optimisers_for(self.model, recipe)
        self.changing = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        self.changing |= dict(self.model.named_buffers())  # type: ignore[arg-type]
        self.ema = Ema(self.network, self.changing, recipe.cool_down > 0)  # type: ignore[arg-type]
        self._loss = family_of(config.arch).loss
        self._forward = dist.share_gradients(self.model)

    def step(
        self, images: Tensor, targets: Targets, step: int, progress: float
    ) -> dict[str, float]:
        """Learn from one batch of uint8 images; the terms of its loss."""
        device = self.dist.device
        terms = self._terms(images.to(device, non_blocking=True), targets.to(device))
        self.model.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM).item()
        losses = {name: term.item() for name, term in terms.items()}
        if self.dist.all_reduce_max(not math.isfinite(norm + sum(losses.values())))[0]:
            broken = [name for name, value in losses.items() if not math.isfinite(value)]
            raise TrainingError(
                f"the {broken[0] + ' loss' if broken else 'gradient'} is not a finite number at "
                f"step {step + 1}; the last good checkpoint is kept. Train again at a lower `rate=`"
            )
        share = self.recipe.lr_at(step, progress)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * share
            optimiser.step()
        self.ema.update(step)
        return losses

    def _terms(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        distilled = {}
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed):
            heads, features = self._forward(images.float().div_(255))
            if targets.features is not None:
                distillation = self.model.get_submodule("distillation")
                distilled["teacher"] = distillation(features, targets.features)
        return self._loss([head.float() for head in heads], targets, self.config) | distilled

    def state(self) -> Tensors:
        """All that `restore` needs, beside the EMA."""
        tensors: Tensors = {f"model/{name}": tensor for name, tensor in self.changing.items()}
        for kind, optimiser in enumerate(self.optimisers):
            for index, slots in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{kind}/{index}/{key}": slot for key, slot in slots.items()}
        return tensors

    def restore(self, tensors: Tensors) -> None:
        states: list[dict[int, Tensors]] = [{} for _ in self.optimisers]
        for name, tensor in tensors.items():
            part, *place = name.split("/")
            if part == "model":
                self.changing[place[0]].data.copy_(tensor)
            elif part == "optimiser":
                states[int(place[0])].setdefault(int(place[1]), {})[place[2]] = tensor
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})

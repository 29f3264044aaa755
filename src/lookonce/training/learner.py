"""A network that is learning: one step of it, its running average, and all of its state."""

import copy
import math
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from lookonce.errors import TrainingError
from lookonce.training.blueprint import Blueprint, Tensors
from lookonce.training.families import family_of
from lookonce.training.families.family import Network, Truths
from lookonce.training.freezing import freeze
from lookonce.training.imitation import Imitation
from lookonce.training.muon import Muon
from lookonce.training.precision import has_fast_bfloat16, mend_depthwise
from lookonce.training.recipe import Recipe
from lookonce.training.team import Team

_LARGEST_GRADIENT = 10.0
# The average looks back over this share of the steps so far, up to a limit.
_AVERAGE_SHARE, _AVERAGE_STEPS = 0.05, 2000
# Muon's cost grows with the square of a matrix's shorter side.
_MUON_SHORT_SIDE = 512


class Learner:
    """Trains a copy of `network`, which itself becomes the running average: the model."""

    def __init__(self, network: Network, blueprint: Blueprint, recipe: Recipe, team: Team) -> None:
        self.blueprint, self.recipe, self.team = blueprint, recipe, team
        self.loss = family_of(blueprint.arch).loss
        self.average = network.to(team.device).eval()
        self.live = copy.deepcopy(network).train()
        # bfloat16 has float32's range, so it needs no loss scaling.
        self.mixed = has_fast_bfloat16(team.device)
        if self.mixed and team.device.type == "cpu":
            mend_depthwise(self.live)
        if self.live.backbone is not None:
            freeze(self.live.backbone, recipe.frozen_stride)
        if recipe.teacher:
            self.live.imitation = Imitation(self.live).to(team.device)
        self.live.to(memory_format=torch.channels_last)
        self.forward = team.share_gradients(self.live)
        self.optimisers = _optimisers(self.live, recipe)
        self.changing = {name: p for name, p in self.live.named_parameters() if p.requires_grad}
        self.changing |= dict(self.live.named_buffers())  # type: ignore[arg-type]
        averaged = self.average.state_dict()
        self.pairs = [
            (averaged[name], tensor)
            for name, tensor in self.changing.items()
            if name in averaged and tensor.is_floating_point()
        ]

    def step(self, images: Tensor, truths: Truths, step: int, progress: float) -> dict[str, float]:
        """Learn from one batch of uint8 images; the terms of its loss."""
        device = self.team.device
        boxes, class_ids, positions = (tensor.to(device) for tensor in truths[:3])
        truths = Truths(boxes, class_ids, positions, *truths[3:])
        with torch.autocast(device.type, torch.bfloat16) if self.mixed else nullcontext():
            heads = self.forward(images.to(device).float().div_(255))
        terms = self.loss([head.float() for head in heads], truths, self.blueprint)
        if truths.features is not None:
            terms["teacher"] = self.live.get_submodule("imitation")(truths.features.to(device))
        self.live.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        size = nn.utils.clip_grad_norm_(self.live.parameters(), _LARGEST_GRADIENT).item()
        losses = {name: term.item() for name, term in terms.items()}
        if self.team.largest(not math.isfinite(size + sum(losses.values())))[0]:
            broken = [name for name, value in losses.items() if not math.isfinite(value)]
            raise TrainingError(
                f"the {broken[0] + ' loss' if broken else 'gradient'} is not a finite number at "
                f"step {step + 1}; the last good checkpoint is kept. Train again at a lower --rate"
            )

        share = self.recipe.rate_at(step, progress)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * share
            optimiser.step()
        window = min(max(1, _AVERAGE_SHARE * (step + 1)), _AVERAGE_STEPS)
        with torch.no_grad():
            for average, live in self.pairs:
                average.lerp_(live, 1 / window)
        return losses

    def state(self) -> Tensors:
        """All that `restore` needs, beside the average."""
        tensors: Tensors = {f"live/{name}": tensor for name, tensor in self.changing.items()}
        for kind, optimiser in enumerate(self.optimisers):
            for index, slots in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{kind}/{index}/{key}": slot for key, slot in slots.items()}
        return tensors

    def restore(self, tensors: Tensors) -> None:
        states: list[dict[int, Tensors]] = [{} for _ in self.optimisers]
        for name, tensor in tensors.items():
            part, *place = name.split("/")
            if part == "live":
                self.changing[place[0]].data.copy_(tensor)
            elif part == "optimiser":
                states[int(place[0])].setdefault(int(place[1]), {})[place[2]] = tensor
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def _optimisers(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers that mix channels, and AdamW for the rest."""
    groups: dict[tuple[bool, float, float], list[Tensor]] = {}
    for name, weight in network.named_parameters():
        if weight.requires_grad:
            mixes = weight.ndim > 1 and weight.shape[1] > 1 and not name.startswith("outputs.")
            muon = mixes and min(len(weight), weight[0].numel()) <= _MUON_SHORT_SIDE
            peak = recipe.rate * (recipe.backbone_rate if name.startswith(network.slow) else 1)
            decay = recipe.decay if weight.ndim > 1 else 0.0
            groups.setdefault((muon, peak, decay), []).append(weight)

    def of(wanted: bool) -> list[dict[str, Any]]:
        return [
            {"params": weights, "peak": peak, "weight_decay": decay}
            for (muon, peak, decay), weights in groups.items()
            if muon == wanted
        ]

    return [Muon(of(True)), torch.optim.AdamW(of(False), foreach=True)]

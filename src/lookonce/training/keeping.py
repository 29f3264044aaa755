"""Adding classes to a model, and forgetting none.

The backbone is frozen, and a run trains a neck and heads for the dataset's classes alone. They
become a branch beside the model's own, which therefore gives just what it gave before.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce.class_names import match_names
from lookonce.errors import TrainingError
from lookonce.training.families import family_of
from lookonce.training.families.backbone import Backbone
from lookonce.training.families.family import Network, Outputs
from lookonce.training.families.nano import EDGES, STRIDES, Nano
from lookonce.training.prototypes import gate_penalty
from lookonce.training.trained import Trained

_NEVER = -30.0  # the logit of a class that is another branch's


def kept_classes(keep: Sequence[str], model: Trained) -> tuple[str, ...]:
    """Those of the model's classes that `keep` names, in the model's order."""
    if not family_of(model.config.arch).has_branches:
        raise TrainingError(f"`keep=` needs a nano model, and this is {model.config.arch}")
    if list(keep) == ["all"]:
        return model.classes
    positions = match_names(keep, model.classes)
    if None in positions:
        raise TrainingError(
            f"`keep=` has {keep[positions.index(None)]!r}, which the model does not know; "
            f"give all, or choose from: {', '.join(model.classes)}"
        )
    return tuple(name for position, name in enumerate(model.classes) if position in positions)


class Branched(Network):
    """A model's backbone and all its branches. Each head scores all classes, calibrated."""

    def __init__(self, model: Trained) -> None:
        super().__init__()
        self.backbone: Backbone = Backbone(model.config.backbone, STRIDES, pretrained=False)
        self.backbone.load_state_dict(
            {k.removeprefix("backbone."): v for k, v in model.weights.items() if _is_backbone(k)}
        )
        self.branches, self.gates = nn.ModuleList(), list[Tensor | None]()
        offered = model.classes
        for trained in reversed(list(model.branches())):
            self.branches.insert(0, _branch(trained, offered, model.classes, self.backbone))
            self.gates.insert(0, trained.gate)
            # A class that was once dropped does not come back with a later dataset's.
            still = match_names(trained.kept, offered)
            offered = tuple(offered[at] for at in still if at is not None)
        self.is_class = torch.tensor([0.0] * len(EDGES) + [1.0] * len(model.classes))

    def forward(self, images: Tensor) -> Outputs:
        stages, heads = self.backbone(images), []
        for branch, gate in zip(self.branches, self.gates, strict=True):
            own = branch.detect(stages).heads  # type: ignore[operator]
            if gate is not None:
                penalty = gate_penalty(gate, stages[-1])
                for level, stride in enumerate(STRIDES):
                    spread = functional.interpolate(penalty, scale_factor=STRIDES[-1] / stride)
                    own[level] = own[level] - spread.permute(0, 2, 3, 1) * self.is_class
            heads += own
        return Outputs(heads)


def without_backbone(model: Trained) -> Trained:
    return replace(model, weights={k: v for k, v in model.weights.items() if not _is_backbone(k)})


def _is_backbone(name: str) -> bool:
    return name.startswith("backbone.")


def _branch(
    trained: Trained, offered: tuple[str, ...], classes: tuple[str, ...], backbone: Backbone
) -> Nano:
    """A network with an output row for each of `classes`, which scores those that are `offered`."""
    own, edges = trained.config.classes, len(EDGES)
    slope, offsets = (1.0, (0.0,) * len(own))
    if trained.calibration:
        slope, offsets = trained.calibration.slope, trained.calibration.offsets
    # Each new row is a multiple of an old one, plus a shift.
    mixer = torch.zeros(edges + len(classes), edges + len(own))
    mixer[:edges, :edges] = torch.eye(edges)
    shift = torch.tensor([0.0] * edges + [_NEVER] * len(classes))
    for old, at in enumerate(match_names(own, offered)):
        if at is not None:
            row = edges + classes.index(offered[at])
            mixer[row, edges + old], shift[row] = slope, offsets[old]
    weights = without_backbone(trained).weights
    for level in range(len(STRIDES)):
        kernel, bias = f"outputs.{level}.weight", f"outputs.{level}.bias"
        weights[kernel] = torch.tensordot(mixer, weights[kernel].cpu(), 1)
        weights[bias] = mixer @ weights[bias].cpu() + shift
    network = Nano(replace(trained.config, classes=classes), False, backbone)
    network.load_state_dict(network.state_dict() | weights)
    return network

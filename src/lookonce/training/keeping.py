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
from lookonce.training.export import calibrated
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


class Branch(nn.Module):
    """A neck and heads that score all a model's `classes`, though only those that are `offered`."""

    def __init__(
        self, trained: Trained, offered: Sequence[str], classes: Sequence[str], backbone: Backbone
    ) -> None:
        super().__init__()
        self.trained, self.network = trained, Nano(trained.config, False, backbone)
        self.network.load_state_dict(self.network.state_dict() | without_backbone(trained).weights)
        own = match_names(trained.config.classes, offered)
        self.placing = torch.zeros(len(own), len(classes))
        for row, at in enumerate(own):
            if at is not None:
                self.placing[row, classes.index(offered[at])] = 1
        self.absent = _NEVER * (1 - self.placing.sum(dim=0))

    def forward(self, stages: list[Tensor]) -> list[Tensor]:
        gate, calibration, heads = self.trained.gate, self.trained.calibration, []
        penalty = None if gate is None else gate_penalty(gate, stages[-1])
        for head, stride in zip(self.network.detect(stages).heads, STRIDES, strict=True):
            edges, logits = head[..., : len(EDGES)], head[..., len(EDGES) :]
            if penalty is not None:
                spread = functional.interpolate(penalty, scale_factor=STRIDES[-1] / stride)
                logits = logits - spread.permute(0, 2, 3, 1)
            if calibration:
                logits = calibrated(logits, calibration)
            heads.append(torch.cat([edges, logits @ self.placing + self.absent], dim=-1))
        return heads


class Branched(Network):
    """A model's backbone and all its branches, whose heads are calibrated already."""

    def __init__(self, model: Trained) -> None:
        super().__init__()
        self.backbone: Backbone = Backbone(model.config.backbone, STRIDES, pretrained=False)
        self.backbone.load_state_dict(
            {k.removeprefix("backbone."): v for k, v in model.weights.items() if _is_backbone(k)}
        )
        self.branches, offered = nn.ModuleList(), model.classes
        for trained in reversed(list(model.branches())):
            self.branches.insert(0, Branch(trained, offered, model.classes, self.backbone))
            # A class that was once dropped does not come back with a later dataset's.
            still = match_names(trained.kept, offered)
            offered = tuple(offered[at] for at in still if at is not None)

    def forward(self, images: Tensor) -> Outputs:
        stages = self.backbone(images)
        return Outputs([head for branch in self.branches for head in branch(stages)])


def without_backbone(model: Trained) -> Trained:
    return replace(model, weights={k: v for k, v in model.weights.items() if not _is_backbone(k)})


def _is_backbone(name: str) -> bool:
    return name.startswith("backbone.")

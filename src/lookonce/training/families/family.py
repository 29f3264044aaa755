"""The shape that every family has. The trainer and the export know nothing else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

from lookonce.runtime.description import Description
from lookonce.training.config.network import ArchOptions, NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.targets import Targets
from lookonce.training.families.backbone import Backbone


class Outputs(NamedTuple):
    """
    heads: one raw (B, rows, columns, D) tensor a head.
    features: the (B, channels, rows, columns) maps from which a teacher's are predicted.
    """

    heads: list[Tensor]
    features: Sequence[Tensor] = ()


class Candidates(NamedTuple):
    """K boxes (B, K, 4) as corners in input pixels, and the logits of their scores, (B, K, C).

    objectness: (B, K), in a family that scores "is anything here?" apart.
    """

    boxes: Tensor
    logits: Tensor
    objectness: Tensor | None = None


class Network(nn.Module):
    """Takes RGB from 0 to 1, (B, 3, H, W), and gives `Outputs`."""

    backbone: Backbone | None
    outputs: nn.ModuleList
    """The last layer of each head. Its rows are those that `Family.rows` names."""
    slow: tuple[str, ...] = ("backbone.",)
    """The layers that learn at the recipe's `backbone_lr`."""
    feature_channels: tuple[int, ...] = ()
    """Those of each map in `Outputs.features`."""


@dataclass(frozen=True)
class Family:
    """A kind of detector.

    design: the network's configuration.
    network: builds it; the flag says whether to download the backbone's pretrained weights.
    loss: its terms by name, each already weighted, from the heads' outputs.
    decode: the candidates in the heads' outputs.
    describe: the description of the exported model.
    rows: a name for each row of an output layer, so that a new run can keep those it shares.
    recipe: the default recipe, which a run adapts to its data and budget.
    options: which of `cells`, `boxes_per_cell` and `anchors` it takes.
    has_backbone: whether it is built on a pretrained backbone.
    has_branches: whether a model can be given a branch for new classes, as `keep=` does.
    takes_crops: whether it can learn from crops, and then detect in whole pictures.
    named_recipes: those that `--recipe` takes, and follows as they are.
    """

    design: Callable[[ArchOptions], NetworkConfig]
    network: Callable[[NetworkConfig, bool], Network]
    loss: Callable[[list[Tensor], Targets, NetworkConfig], dict[str, Tensor]]
    decode: Callable[[list[Tensor], NetworkConfig], Candidates]
    describe: Callable[[NetworkConfig], Description]
    rows: Callable[[NetworkConfig], list[str]]
    recipe: Recipe
    options: tuple[str, ...] = ()
    has_backbone: bool = True
    has_branches: bool = False
    takes_crops: bool = False
    named_recipes: Mapping[str, Recipe] = field(default_factory=dict)

"""The shape that every family has. The loop and the export know nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

from lookonce.boxes import Floats
from lookonce.runtime.description import Description
from lookonce.training.backbone import Backbone
from lookonce.training.blueprint import Blueprint
from lookonce.training.recipe import Recipe


class Truths(NamedTuple):
    """The G objects of a batch.

    boxes: (G, 4), corners in input pixels.
    class_ids: (G,).
    images: (G,), the position in the batch of each one's image, ascending.
    side: of the square input, in pixels.
    seen: how many images the run has trained on before this batch.
    features: a teacher's, if there is one, as (B, components, rows, columns).
    """

    boxes: Tensor
    class_ids: Tensor
    images: Tensor
    side: int
    seen: int = 0
    features: Tensor | None = None


@dataclass(frozen=True)
class Brief:
    """What a family is given to design a network from. Options not asked for are None.

    shapes: (N, 2), the widths and heights of the training objects as fractions of their images.
    fitting_size: the input side that suits those objects and the budget.
    """

    arch: str
    classes: tuple[str, ...]
    backbone: str
    shapes: Floats
    fitting_size: int
    size: int | None = None
    cells: int | None = None
    boxes_per_cell: int | None = None
    anchors: int | None = None


class Network(nn.Module):
    """Takes RGB from 0 to 1, (B, 3, H, W), and gives one (B, rows, columns, D) tensor a head."""

    backbone: Backbone | None
    outputs: nn.ModuleList
    """The last layer of each head. Its rows are those that `Family.rows` names."""
    slow: tuple[str, ...] = ("backbone.",)
    """The layers that learn at the recipe's `backbone_rate`."""
    taught: tuple[str, ...] = ()
    """The layers from whose inputs a teacher's features are to be predicted."""


@dataclass(frozen=True)
class Family:
    """A kind of detector.

    design: the blueprint for a brief.
    network: builds it; the flag says whether to download the backbone's pretrained weights.
    loss: its terms by name, each already weighted, from the heads' outputs.
    decode: `boxes`, `scores` and perhaps `objectness`, as `Description` defines them.
    describe: the description of the exported model.
    rows: a name for each row of an output layer, so that a new run can keep those it shares.
    recipe: the default recipe, which a run adapts to its data and budget.
    options: which of `cells`, `boxes_per_cell` and `anchors` it takes.
    has_backbone: whether it is built on a pretrained backbone.
    named_recipes: those that `--recipe` takes, and follows as they are.
    """

    design: Callable[[Brief], Blueprint]
    network: Callable[[Blueprint, bool], Network]
    loss: Callable[[list[Tensor], Truths, Blueprint], dict[str, Tensor]]
    decode: Callable[[list[Tensor], Blueprint], dict[str, Tensor]]
    describe: Callable[[Blueprint], Description]
    rows: Callable[[Blueprint], list[str]]
    recipe: Recipe
    options: tuple[str, ...] = ()
    has_backbone: bool = True
    named_recipes: Mapping[str, Recipe] = field(default_factory=dict)

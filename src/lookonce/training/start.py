"""A run's first weights: from a model, or from a pretrained backbone."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from lookonce.errors import ModelError
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE, locate
from lookonce.training.blueprint import Blueprint, Tensors, read_weights
from lookonce.training.families import family_of
from lookonce.training.families.family import Network


@dataclass(frozen=True)
class Parent:
    """A model that a run starts from."""

    name: str
    blueprint: Blueprint
    weights: Tensors


def open_parent(source: str) -> Parent:
    path = locate(source, WEIGHTS_FILE)
    if path.name == GRAPH_FILE and path.with_name(WEIGHTS_FILE).exists():
        path = path.with_name(WEIGHTS_FILE)
    if path.suffix != Path(WEIGHTS_FILE).suffix:
        raise ModelError(
            f"{path}: training cannot go on from this; give a folder with {WEIGHTS_FILE}"
        )
    return Parent(source, *read_weights(path))


def first_network(blueprint: Blueprint, parent: Parent | None, seed: int) -> Network:
    """A new network with all that it can take from `parent`, or else a pretrained backbone.

    From its own family it takes every layer that fits, and those rows of the output layers that
    have the same name, such as a class that both know. From another it takes the backbone.
    """
    torch.manual_seed(seed)
    family = family_of(blueprint.arch)
    network = family.network(blueprint, parent is None or not parent.blueprint.backbone)
    if parent is None:
        return network
    related = parent.blueprint.arch == blueprint.arch
    for name, tensor in network.state_dict().items():
        given = parent.weights.get(name)
        if given is None or not (related or name.startswith("backbone.")):
            continue
        if not name.startswith("outputs."):
            if given.shape == tensor.shape:
                tensor.copy_(given)
        elif given.shape[1:] == tensor.shape[1:]:
            _take_rows(tensor, family.rows(blueprint), given, family.rows(parent.blueprint))
    return network


def _take_rows(ours: Tensor, our_names: list[str], theirs: Tensor, their_names: list[str]) -> None:
    known = dict(zip(their_names, theirs, strict=True))
    # The mean of the known classes already tells objects from background.
    any_class = theirs[[name.startswith("class ") for name in their_names]].mean(0)
    for row, name in enumerate(our_names):
        if name in known or name.startswith("class "):
            ours[row] = known.get(name, any_class)

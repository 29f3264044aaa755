"""A run's first weights: from a model, or from a pretrained backbone."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from lookonce.class_names import match_names
from lookonce.errors import ModelError
from lookonce.importers.opening import open_model
from lookonce.runtime.description import Description
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE, locate
from lookonce.training.checkpoint import CHECKPOINT_FILE, RunFolder
from lookonce.training.config.network import NetworkConfig
from lookonce.training.families import family_of
from lookonce.training.families.family import Network
from lookonce.training.stored import read_settings, read_weights
from lookonce.training.trained import Tensors, Trained


@dataclass(frozen=True)
class Pretrained:
    """A model that a run starts from, and the network of it that the run takes.

    description: the model's, if the run keeps its classes.
    """

    name: str
    model: Trained
    config: NetworkConfig
    weights: Tensors
    description: Description | None = None


def open_pretrained(source: str, keeps: bool = False) -> Pretrained:
    """A model's weights; or a run's latest, which its checkpoint has even before any model.

    A run that `keeps` classes needs the model itself, and starts from its most general branch.
    """
    path = Path(source)
    run = RunFolder(path.parent if path.name == CHECKPOINT_FILE else path)
    is_run = source != "default" and run.checkpoint.is_file() and run.settings.is_file()
    if is_run and not keeps:
        settings = read_settings(run.settings)
        model = Trained(settings.network, run.load()[1], kept=settings.kept)
        return Pretrained(source, model, model.config, model.weights)
    path = locate(run.path if is_run else source, WEIGHTS_FILE)
    if path.name == GRAPH_FILE and path.with_name(WEIGHTS_FILE).exists():
        path = path.with_name(WEIGHTS_FILE)
    if path.suffix != Path(WEIGHTS_FILE).suffix:
        raise ModelError(
            f"{path}: training cannot go on from this; give a folder with {WEIGHTS_FILE}"
        )
    model = read_weights(path)
    if not keeps:
        return Pretrained(source, model, model.config, model.weights)
    first, description = next(model.branches()), open_model(path.parent).description
    return Pretrained(source, model, first.config, model.weights | first.weights, description)


def first_network(config: NetworkConfig, pretrained: Pretrained | None, seed: int) -> Network:
    """A new network with all that it can take from `pretrained`, or else a pretrained backbone.

    From its own family it takes every layer that fits, and those rows of the output layers that
    have the same name, such as a class that both know. From another it takes the backbone.
    """
    torch.manual_seed(seed)
    family = family_of(config.arch)
    network = family.network(config, pretrained is None or not pretrained.config.backbone)
    if pretrained is None:
        return network
    related = pretrained.config.arch == config.arch
    their_rows = family.rows(_respelt(pretrained.config, config.classes)) if related else []
    for name, tensor in network.state_dict().items():
        given = pretrained.weights.get(name)
        if given is None or not (related or name.startswith("backbone.")):
            continue
        if not name.startswith("outputs."):
            if given.shape == tensor.shape:
                tensor.copy_(given)
        elif given.shape[1:] == tensor.shape[1:]:
            _take_rows(tensor, family.rows(config), given, their_rows)
    return network


def _respelt(config: NetworkConfig, classes: tuple[str, ...]) -> NetworkConfig:
    """`config`, with the spelling in `classes` for those of its own that are there."""
    matches = zip(config.classes, match_names(config.classes, classes), strict=True)
    return replace(config, classes=tuple(n if at is None else classes[at] for n, at in matches))


def _take_rows(ours: Tensor, our_names: list[str], theirs: Tensor, their_names: list[str]) -> None:
    known = dict(zip(their_names, theirs, strict=True))
    # The mean of the known classes already tells objects from background.
    any_class = theirs[[name.startswith("class ") for name in their_names]].mean(0)
    for row, name in enumerate(our_names):
        if name in known or name.startswith("class "):
            ours[row] = known.get(name, any_class)

"""A run's first weights: from a model, or from a pretrained backbone."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from lookonce.class_names import match_names
from lookonce.errors import ModelError
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE, locate
from lookonce.training.checkpoint import CHECKPOINT_FILE, RunFolder
from lookonce.training.config.network import NetworkConfig
from lookonce.training.families import family_of
from lookonce.training.families.family import Network
from lookonce.training.stored import Tensors, read_settings, read_weights


@dataclass(frozen=True)
class Pretrained:
    """A model that a run starts from."""

    name: str
    config: NetworkConfig
    weights: Tensors


def open_pretrained(source: str) -> Pretrained:
    """A model's weights; or a run's latest, which its checkpoint has even before any model."""
    path = Path(source)
    run = RunFolder(path.parent if path.name == CHECKPOINT_FILE else path)
    if source != "default" and run.checkpoint.is_file() and run.settings.is_file():
        return Pretrained(source, read_settings(run.settings).network, run.load()[1])
    path = locate(source, WEIGHTS_FILE)
    if path.name == GRAPH_FILE and path.with_name(WEIGHTS_FILE).exists():
        path = path.with_name(WEIGHTS_FILE)
    if path.suffix != Path(WEIGHTS_FILE).suffix:
        raise ModelError(
            f"{path}: training cannot go on from this; give a folder with {WEIGHTS_FILE}"
        )
    return Pretrained(source, *read_weights(path))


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

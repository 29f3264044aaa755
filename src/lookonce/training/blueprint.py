"""What a network is built from, and the weights file that carries it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
from torch import Tensor

from lookonce.errors import ModelError
from lookonce.files import write_whole
from lookonce.runtime.description import FORMAT_VERSION, METADATA_KEY, check_version, tuples

DEFAULT_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Blueprint:
    """Enough to build a network again, without its weights.

    size: the side of the input that the finished model takes, in pixels.
    backbone: a timm model's name; empty for a family that has layers of its own.
    width: channels of the layers after the backbone.
    depth: residual blocks at each place in the neck that has them.
    cells, boxes_per_cell: the S and B of a family whose grid is fixed.
    anchors: (width, height) of each prior, as fractions of an input of `size`.
    """

    arch: str
    classes: tuple[str, ...]
    size: int
    backbone: str = DEFAULT_BACKBONE
    width: int = 96
    cells: int = 0
    boxes_per_cell: int = 0
    anchors: tuple[tuple[float, float], ...] = ()
    depth: int = 0


def write_tensors(path: Path, tensors: Tensors, facts: dict[str, object]) -> None:
    """Write a safetensors file, whole or not at all, with `facts` as JSON in its header."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **facts})}
    write_whole(path, safetensors.torch.save(plain, metadata))


def read_tensors(path: Path) -> tuple[Tensors, dict[str, object]]:
    """The inverse of `write_tensors`."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()[METADATA_KEY])
            check_version(facts.pop("format_version"), str(path))
            return {name: file.get_tensor(name) for name in file.keys()}, facts  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path}: not a whole weights file from lookonce; give a model's or a run's folder"
        ) from error


def write_weights(path: Path, blueprint: Blueprint, weights: Tensors) -> None:
    write_tensors(path, weights, {"blueprint": asdict(blueprint)})


def read_weights(path: Path) -> tuple[Blueprint, Tensors]:
    weights, facts = read_tensors(path)
    if not isinstance(values := facts.get("blueprint"), dict):
        raise ModelError(f"{path}: is a checkpoint, not a model; give the run's folder")
    # The embedded model stores its kernels in 16 bits.
    weights = {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}
    return Blueprint(**tuples(values)), weights

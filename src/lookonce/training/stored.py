"""The files that training stores, key by key, so that renaming a field cannot change a file.

Weights, checkpoints and settings share one format number. Format 2 added keys, and renamed the
tensors in `_RENAMED_SINCE_FORMAT_1`.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from lookonce.errors import ModelError, TrainingError
from lookonce.files import write_whole
from lookonce.runtime.description import METADATA_KEY
from lookonce.training.config.network import NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.config.settings import Settings

FORMAT_VERSION = 2

Tensors = dict[str, Tensor]


def _keys(same: str, **fields: str) -> dict[str, str]:
    """Stored key -> field, for those that are spelt the `same` and those that are not."""
    return {key: key for key in same.split()} | fields


_NETWORK = _keys("arch classes size backbone width cells boxes_per_cell anchors depth")
_RECIPE = _keys(
    "batch warm_up cool_down frozen_stride growth multi_scale colour grey vflip mosaic balance "
    "teacher",
    rate="lr",
    backbone_rate="backbone_lr",
    decay="weight_decay",
    zoom="scale_jitter",
    squash="aspect_jitter",
    mirror="hflip",
    plain_ending="close_mosaic",
)
_SETTINGS = _keys("datasets start minutes epochs seed images held_out", request="options")
_RENAMED_SINCE_FORMAT_1 = {
    "average/": "ema/",
    "live/": "model/",
    "finer.": "top_down.",
    "coarser.": "bottom_up.",
    "halvers.": "downsample.",
    "deeper.": "blocks.",
    "imitation.": "distillation.",
    "backbone.deviation": "backbone.std",
}


def _to_stored(value: object, keys: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(value, field) for key, field in keys.items()}


def _from_stored(stored: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    """A frozen dataclass's fields. A key that an earlier format lacks is left to its default."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {field: frozen(stored[key]) for key, field in keys.items() if key in stored}


def _version(stored: dict[str, Any], path: Path) -> int:
    version: int = stored.pop("format_version")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{path}: stored in format {version}, and this lookonce reads up to "
            f"{FORMAT_VERSION}; upgrade lookonce"
        )
    return version


def write_tensors(path: Path, tensors: Tensors, facts: Mapping[str, object]) -> None:
    """Write a safetensors file, whole or not at all, with `facts` as JSON in its header."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **facts})}
    write_whole(path, safetensors.torch.save(plain, metadata))


def read_facts(path: Path) -> dict[str, Any]:
    """What `write_tensors` put in the header, with the file's `format_version`."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()[METADATA_KEY])
        return {"format_version": _version(facts, path), **facts}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path}: not a whole weights file from lookonce; give a model's or a run's folder"
        ) from error


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    """The inverse of `write_tensors`."""
    facts = read_facts(path)
    # From bytes, as Windows cannot replace a file that tensors are still mapped to.
    tensors = safetensors.torch.load(path.read_bytes())
    if facts.pop("format_version") == 1:
        old = re.compile(f"(?:^|(?<=/))(?:{'|'.join(map(re.escape, _RENAMED_SINCE_FORMAT_1))})")
        tensors = {
            old.sub(lambda match: _RENAMED_SINCE_FORMAT_1[match[0]], name): tensor
            for name, tensor in tensors.items()
        }
    return tensors, facts


def write_weights(path: Path, config: NetworkConfig, weights: Tensors) -> None:
    write_tensors(path, weights, {"blueprint": _to_stored(config, _NETWORK)})


def read_weights(path: Path) -> tuple[NetworkConfig, Tensors]:
    weights, facts = read_tensors(path)
    if not isinstance(stored := facts.get("blueprint"), dict):
        raise ModelError(f"{path}: holds no model; give a model's or a run's folder")
    # The embedded model stores its kernels in 16 bits.
    weights = {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}
    return NetworkConfig(**_from_stored(stored, _NETWORK)), weights


def write_settings(path: Path, settings: Settings) -> None:
    stored = {
        "format_version": FORMAT_VERSION,
        **_to_stored(settings, _SETTINGS),
        "dataset": settings.datasets[0],
        "blueprint": _to_stored(settings.network, _NETWORK),
        "recipe": _to_stored(settings.recipe, _RECIPE),
    }
    write_whole(path, json.dumps(stored, indent=2) + "\n")


def read_settings(path: Path) -> Settings:
    try:
        stored = json.loads(path.read_bytes())
        if _version(stored, path) == 1:
            stored["datasets"] = [stored["dataset"]]
        return Settings(
            network=NetworkConfig(**_from_stored(stored["blueprint"], _NETWORK)),
            recipe=Recipe(**_from_stored(stored["recipe"], _RECIPE)),
            **_from_stored(stored, _SETTINGS),
        )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise TrainingError(f"{path}: damaged ({error}); start a new run") from error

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

from lookonce.errors import ModelError, TrainingError
from lookonce.files import write_whole
from lookonce.metrics.calibration import Calibration
from lookonce.runtime.description import METADATA_KEY
from lookonce.training.config.network import NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.config.settings import Settings
from lookonce.training.trained import Tensors, Trained

FORMAT_VERSION = 2
_EARLIER = "earlier/"


def _keys(same: str, **fields: str) -> dict[str, str]:
    """Stored key -> field, for those that are spelt the `same` and those that are not."""
    return {key: key for key in same.split()} | fields


_NETWORK = _keys("arch classes size backbone width cells boxes_per_cell anchors depth")
_RECIPE = _keys(
    "batch warm_up cool_down frozen_stride growth multi_scale colour grey vflip mosaic balance "
    "teacher crop sharpen detail",
    rate="lr",
    backbone_rate="backbone_lr",
    decay="weight_decay",
    zoom="scale_jitter",
    squash="aspect_jitter",
    mirror="hflip",
    plain_ending="close_mosaic",
)
_SETTINGS = _keys(
    "datasets start minutes epochs seed images held_out kept kept_confidence", request="options"
)
_CALIBRATION = _keys("slope offsets")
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


def write_weights(path: Path, model: Trained) -> None:
    write_tensors(path, *_flattened(model))


def _flattened(model: Trained) -> tuple[Tensors, dict[str, Any]]:
    """An earlier network's tensors have names that start with "earlier/", once for each remove."""
    extras = {"prototypes": model.prototypes, "gate": model.gate}
    tensors = model.weights | {name: each for name, each in extras.items() if each is not None}
    facts: dict[str, Any] = {"blueprint": _to_stored(model.config, _NETWORK)}
    if model.calibration:
        facts["calibration"] = _to_stored(model.calibration, _CALIBRATION)
    if model.earlier:
        earlier, facts["earlier"] = _flattened(model.earlier)
        tensors |= {_EARLIER + name: tensor for name, tensor in earlier.items()}
        facts["kept"] = model.kept
    return tensors, facts


def read_weights(path: Path) -> Trained:
    tensors, facts = read_tensors(path)
    if not isinstance(facts.get("blueprint"), dict):
        raise ModelError(f"{path}: holds no model; give a model's or a run's folder")
    # Kernels may be stored in 16 bits.
    tensors = {name: w.float() if w.is_floating_point() else w for name, w in tensors.items()}
    return _nested(tensors, facts)


def _nested(tensors: Tensors, facts: Mapping[str, Any]) -> Trained:
    names = [name for name in tensors if name.startswith(_EARLIER)]
    earlier = {name.removeprefix(_EARLIER): tensors.pop(name) for name in names}
    calibration = facts.get("calibration")
    return Trained(
        config=NetworkConfig(**_from_stored(facts["blueprint"], _NETWORK)),
        calibration=calibration and Calibration(**_from_stored(calibration, _CALIBRATION)),
        prototypes=tensors.pop("prototypes", None),
        gate=tensors.pop("gate", None),
        weights=tensors,
        earlier=_nested(earlier, facts["earlier"]) if earlier else None,
        kept=tuple(facts.get("kept", ())),
    )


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

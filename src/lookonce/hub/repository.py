"""The few files of a Hugging Face repository that a detector needs. None of them is code."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError

from lookonce.errors import ModelError, first_line

ARCHITECTURES = {
    "detr": "DetrForObjectDetection",
    "rt_detr": "RTDetrForObjectDetection",
    "rt_detr_v2": "RTDetrV2ForObjectDetection",
    "d_fine": "DFineForObjectDetection",
}
"""transformers' class for each `model_type` that can be pulled."""

_CONFIG, _PROCESSOR, _WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """A detector as transformers saves it. `revision` is its commit, if it is from the Hub."""

    name: str
    revision: str | None
    licence: str | None
    config: dict[str, Any]
    processor: dict[str, Any]
    weights: Path


def fetch(source: str, revision: str | None) -> Checkpoint:
    """A local folder, or else a repository, whose weights are fetched only if they can be used."""
    folder = Path(source).expanduser()
    find: Callable[[str], Path | None]
    if local := folder.is_dir():
        if revision:
            raise ModelError(
                f"{source}: is a folder, which has no revisions; leave out `revision=`"
            )
        find = partial(_in_folder, folder)
    elif folder.exists() or folder.is_absolute() or source.startswith((".", "~")):
        raise ModelError(f"{source}: is not a folder; give one, or a repository as OWNER/NAME")
    else:
        find = partial(_download, source, revision)

    def needed(name: str) -> Path:
        if file := find(name):
            return file
        raise ModelError(
            f"{source}: has no {name}; save the model and its image processor with "
            "save_pretrained (pickled weights can run code, so they are never opened)"
        )

    config_file = needed(_CONFIG)
    config = _read_json(config_file)
    _check_architecture(config, source)
    if not local:  # the cache's folder is named by the commit, which the other files must share
        revision = config_file.parent.name
        find = partial(_download, source, revision)
    name = folder.resolve().name if local else source
    processor, licence = _read_json(needed(_PROCESSOR)), _licence(find("README.md"))
    return Checkpoint(name, revision, licence, config, processor, needed(_WEIGHTS))


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _download(repository: str, revision: str | None, name: str) -> Path | None:
    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the client's and its HTTP library's share no base of their own
        cause = first_line(error.__cause__ if isinstance(error.__cause__, Exception) else error)
        raise ModelError(
            f"{repository}: is no folder here, and cannot be downloaded ({cause}); "
            "check the name and the connection"
        ) from error


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except ValueError, TypeError:
        raise ModelError(f"{file}: is damaged; copy it again") from None


def _check_architecture(config: dict[str, Any], source: str) -> None:
    kind = str(config.get("model_type", "model of no stated type"))
    stated = config.get("architectures") or [ARCHITECTURES.get(kind, kind)]
    if stated != [ARCHITECTURES.get(kind)]:
        raise ModelError(
            f"{source}: is a {stated[0]}, which cannot be pulled; give a DETR, RT-DETR or D-FINE "
            "for object detection"
        )
    # timm and transformers would download a backbone's configuration from wherever this points.
    for part in (config, config.get("backbone_config") or {}):
        if {":", "/"} & set(str(part.get("backbone"))):
            raise ModelError(
                f"{source}: its backbone is in another repository ({part['backbone']}); "
                "save it again with save_pretrained, so that its configuration is whole"
            )


def _licence(card: Path | None) -> str | None:
    """The licence in a model card's YAML header."""
    text = card.read_text("utf-8-sig", "replace") if card else ""
    before, _, rest = text.partition("---")
    try:
        header = yaml.load(rest.partition("\n---")[0], yaml.BaseLoader)
    except yaml.YAMLError:
        return None
    if before.strip() or not isinstance(header, dict):
        return None
    licence = header.get("license_name") or header.get("license") or []
    names = licence if isinstance(licence, list) else [licence]
    return ", ".join(name for name in names if isinstance(name, str)) or None

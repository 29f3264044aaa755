"""Choosing the images to score a model on, so that they are not those that it learnt from."""

import json
import logging
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path

from lookonce.datasets import Dataset
from lookonce.errors import ModelError
from lookonce.runtime.model import RUN_MODEL_FOLDER

HELD_OUT = "held-out"

log = logging.getLogger(__name__)


def scoring_split(
    dataset: Dataset, model_file: Path | None, split: str | None = None
) -> tuple[Dataset, str]:
    """`split`, or else `val`, `test`, the run's held-out images or `train`; and a dataset with it.

    A run with no `val` holds out some of `train`. They stand in for `val`, and leave `train`.
    """
    chosen = split or dataset.scoring_split
    stands_in = split in ("val", HELD_OUT) or (not split and chosen == "train")
    if not stands_in or "val" in dataset.splits or not (paths := _held_out(model_file)):
        return dataset, chosen
    train = dataset.splits.get("train", [])
    # By their whole paths; or by their last parts, if the dataset has moved since.
    keys: list[Callable[[Path], Hashable]] = [Path.resolve, lambda path: path.parts[-2:]]
    for key in keys:
        wanted = set(map(key, paths))
        if held_out := [sample for sample in train if key(sample.path) in wanted]:
            log.info("there is no val split, so the images that the run held out are scored")
            rest = [sample for sample in train if key(sample.path) not in wanted]
            splits = dataset.splits | {"train": rest, HELD_OUT: held_out}
            return replace(dataset, splits=splits), HELD_OUT
    return dataset, chosen


def _held_out(model_file: Path | None) -> list[Path]:
    """From the settings of the run whose model that is, if it is in one."""
    if model_file is None or model_file.parent.name != RUN_MODEL_FOLDER:
        return []
    file = model_file.parent.with_name("settings.json")
    if not file.is_file():
        return []
    try:
        return [Path(path) for path in json.loads(file.read_bytes()).get("held_out", ())]
    except ValueError, TypeError, AttributeError:
        raise ModelError(f"{file}: is damaged; name the split to score with `split=`") from None

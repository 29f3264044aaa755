"""A model's classes and a dataset's are matched by name, never by number."""

import logging
from collections.abc import Mapping, Sequence

from lookonce.errors import DatasetError

log = logging.getLogger(__name__)


def match_classes(
    known: Sequence[str], wanted: Sequence[str], rename: Mapping[str, str]
) -> list[int | None]:
    """For each of a model's `known` classes, its position among the dataset's, if it is there."""
    for old, new in rename.items():
        if old not in known:
            raise DatasetError(f"cannot rename {old!r}; the model's classes are: {_some(known)}")
        if new not in wanted:
            raise DatasetError(
                f"cannot rename to {new!r}; the dataset's classes are: {_some(wanted)}"
            )
    positions = {name: position for position, name in enumerate(wanted)}
    matched = [positions.get(rename.get(name, name)) for name in known]
    unmatched = [name for name, position in positions.items() if position not in matched]
    advice = "match names that differ with --rename MODEL_NAME=DATASET_NAME"
    if len(unmatched) == len(wanted):
        raise DatasetError(
            f"the model knows none of the dataset's classes ({_some(wanted)}); "
            f"give a model that was trained on them, or {advice}"
        )
    if unmatched:
        log.warning(
            "the model has no class for these, which score 0: %s; %s", _some(unmatched), advice
        )
    return matched


def _some(names: Sequence[str], most: int = 80) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")

"""A model's classes and a dataset's are matched by name, never by number."""

import logging
from collections.abc import Mapping, Sequence

from lookonce.class_names import match_names
from lookonce.errors import DatasetError, some_of

log = logging.getLogger(__name__)


def match_classes(
    known: Sequence[str], wanted: Sequence[str], rename: Mapping[str, str]
) -> list[int | None]:
    """For each of a model's `known` classes, its position among the dataset's, if it is there."""
    for old, new in rename.items():
        if old not in known:
            raise DatasetError(f"cannot rename {old!r}; the model's classes are: {some_of(known)}")
        if new not in wanted:
            raise DatasetError(
                f"cannot rename to {new!r}; the dataset's classes are: {some_of(wanted)}"
            )
    matched, unmatched = _matched(known, wanted, rename), lacking_classes(known, wanted, rename)
    advice = "match names that differ with `rename=`, from the model's to the dataset's"
    if len(unmatched) == len(wanted):
        raise DatasetError(
            f"the model knows none of the dataset's classes ({some_of(wanted)}); "
            f"give a model that was trained on them, or {advice}"
        )
    if unmatched:
        log.warning(
            "the model has no class for these, which score 0: %s; %s", some_of(unmatched), advice
        )
    return matched


def lacking_classes(
    known: Sequence[str], wanted: Sequence[str], rename: Mapping[str, str]
) -> list[str]:
    """Those of a dataset's classes that a model has no class for."""
    matched = _matched(known, wanted, rename)
    return [name for position, name in enumerate(wanted) if position not in matched]


def _matched(
    known: Sequence[str], wanted: Sequence[str], rename: Mapping[str, str]
) -> list[int | None]:
    return match_names([rename.get(name, name) for name in known], wanted)

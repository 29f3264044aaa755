"""What would spoil a training run, found without decoding an image."""

import hashlib
import logging
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from lookonce.datasets.dataset import Sample
from lookonce.errors import some_of

_PROBE_BYTES = 4096
_MAX_NAMED = 20

log = logging.getLogger(__name__)


def warn_before_training(
    classes: Sequence[str], train: Sequence[Sample], val: Sequence[Sample]
) -> None:
    """Log the classes with no boxes to learn from, the images in both splits, and the crowds."""
    if names := classes_without_boxes(classes, train):
        log.warning(
            "the training images have no boxes of %s; a class with no boxes is not learnt",
            some_of(names, _MAX_NAMED),
        )
    if shared := images_in_both(train, val):
        log.warning(
            "validation images that are in both splits, which inflates the scores: %d of %d, "
            "such as %s, the same image as %s",
            len(shared),
            len(val),
            *shared[0][::-1],
        )
    if crowds := sum(int(sample.crowd.sum()) for sample in train):
        boxes = sum(len(sample.boxes) for sample in train)
        log.warning(
            "training boxes that are crowds, which the loss ignores: %d of %d", crowds, boxes
        )


def classes_without_boxes(classes: Sequence[str], samples: Sequence[Sample]) -> list[str]:
    """The `classes` of which `samples` hold no box, crowds aside."""
    present = {i for sample in samples for i in sample.class_ids[~sample.crowd].tolist()}
    return [name for class_id, name in enumerate(classes) if class_id not in present]


def images_in_both(first: Sequence[Sample], second: Sequence[Sample]) -> list[tuple[Path, Path]]:
    """A pair for each image of `second` whose bytes are those of an image of `first`.

    Only files of equal size are opened, and only those that agree in the middle are read whole.
    """
    groups = [([sample.path for sample in first], [sample.path for sample in second])]
    for key in (_size, _middle, _digest):
        groups = [part for group in groups for part in _matching(*group, key)]
    return [(ours[0], path) for ours, theirs in groups for path in theirs]


def _matching(
    first: list[Path], second: list[Path], key: Callable[[Path], Hashable]
) -> list[tuple[list[Path], list[Path]]]:
    """The groups of files with equal keys that have members on both sides."""
    groups: dict[Hashable, tuple[list[Path], list[Path]]] = {}
    for side, paths in enumerate((first, second) if first and second else ()):
        for path in paths:
            try:
                groups.setdefault(key(path), ([], []))[side].append(path)
            except OSError:  # whoever reads the image will name it
                continue
    return [group for group in groups.values() if all(group)]


def _size(path: Path) -> int:
    return path.stat().st_size


def _middle(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(_size(path) // 2)
        return hash(file.read(_PROBE_BYTES))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

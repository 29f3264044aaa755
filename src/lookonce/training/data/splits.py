"""The training and validation images of one or more datasets, in one numbering of classes."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookonce.class_names import match_names
from lookonce.datasets import Dataset, Sample

HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 500


@dataclass(frozen=True)
class Splits:
    """
    unlabelled: for each image whose dataset lacks some of `classes`, which those are, as (C,).
    held_out: the validation images that were taken out of a `train` split.
    """

    classes: tuple[str, ...]
    train: list[Sample]
    val: list[Sample]
    unlabelled: Mapping[Path, NDArray[np.bool_]]
    held_out: tuple[str, ...]

    @property
    def digest(self) -> str:
        """Of the training images' names."""
        names = "\n".join(sample.path.name for sample in self.train)
        return hashlib.sha256(names.encode(errors="surrogateescape")).hexdigest()[:16]


def all_classes(datasets: Sequence[Dataset]) -> tuple[str, ...]:
    """The first dataset's classes, and then those that each of the others adds, by name."""
    classes: list[str] = []
    for dataset in datasets:
        known = match_names(dataset.classes, classes)
        classes += [name for name, at in zip(dataset.classes, known, strict=True) if at is None]
    return tuple(classes)


def divide(
    datasets: Sequence[Dataset],
    classes: tuple[str, ...],
    seed: int,
    held_out: Collection[str] | None = None,
) -> Splits:
    """A dataset without a `val` split gives a seeded one, or else the images in `held_out`.

    `classes` must include those of every dataset.
    """
    train: list[Sample] = []
    val: list[Sample] = []
    held: list[Sample] = []
    unlabelled: dict[Path, NDArray[np.bool_]] = {}
    for dataset in datasets:
        numbers = np.array(match_names(dataset.classes, classes), np.int64)
        own_train, own_val = dataset.split("train"), dataset.splits.get("val", [])
        if not own_val:
            own_val = hold_out(own_train, seed) if held_out is None else _named(own_train, held_out)
            taken = set(own_val)
            own_train = [sample for sample in own_train if sample not in taken]
            held += own_val
        for split, samples in ((train, own_train), (val, own_val)):
            split += [replace(each, class_ids=numbers[each.class_ids]) for each in samples]
        missing = ~np.isin(np.arange(len(classes)), numbers)
        if missing.any():
            unlabelled |= dict.fromkeys((each.path for each in own_train + own_val), missing)
    return Splits(classes, train, val, unlabelled, tuple(str(each.path) for each in held))


def hold_out(samples: Sequence[Sample], seed: int) -> list[Sample]:
    """About a tenth of `samples`, with some of each class that can spare an image."""
    order = np.random.default_rng(seed).permutation(len(samples)).tolist()
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(samples))
    classes_of = [set(each.class_ids[each.required].tolist()) for each in samples]
    holders: dict[int, list[int]] = {}
    for index in order:
        for class_id in classes_of[index]:
            holders.setdefault(class_id, []).append(index)
    left = {class_id: len(indices) for class_id, indices in holders.items()}
    held = set[int]()

    def take(candidates: list[int], count: int) -> None:
        wanted = count - len(held.intersection(candidates))
        for index in candidates:
            # Training keeps at least one image of each class.
            if wanted > 0 and index not in held and all(left[c] > 1 for c in classes_of[index]):
                held.add(index)
                left.update({class_id: left[class_id] - 1 for class_id in classes_of[index]})
                wanted -= 1

    count = round(share * len(samples))
    for indices in sorted(holders.values(), key=len):
        if len(held) < 2 * count:  # many rare classes must not take much of the training set
            take(indices, max(1, int(share * len(indices))))
    take(order, count)
    return [samples[index] for index in sorted(held)]


def _named(samples: Sequence[Sample], paths: Collection[str]) -> list[Sample]:
    """Those of `samples` that had one of `paths`, even if their dataset has moved since."""
    exact = set(paths)
    if found := [sample for sample in samples if str(sample.path) in exact]:
        return found
    names = {Path(path).name for path in paths}
    return [sample for sample in samples if sample.path.name in names]

"""What a dataset holds, and everything that is wrong with it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.boxes import Indices, areas
from lookonce.datasets.dataset import Dataset, Problem, Sample
from lookonce.datasets.loading import DatasetSource, StrPath, open_dataset
from lookonce.datasets.reading.builder import image_problem
from lookonce.errors import ImageError
from lookonce.media.images import read_image
from lookonce.prefetch import prefetch
from lookonce.progress import Progress

SIZE_PERCENTILES = (5, 50, 95)
_MAX_THREADS = 4


@dataclass(frozen=True)
class SplitCounts:
    """One split. `per_class` counts boxes, and `empty` counts images that have none."""

    images: int
    empty: int
    boxes: int
    per_class: dict[str, int]


@dataclass(frozen=True)
class Findings:
    """The result of `check`.

    sizes: for each class with boxes, the `SIZE_PERCENTILES` of their √area, in pixels.
    by_size: how many boxes are small, medium and large, with COCO's limits of 32² and 96².
    crowds: how many boxes are crowds.
    labelled_by: the model that drew the labels, if one did.
    """

    format: str
    classes: tuple[str, ...]
    splits: dict[str, SplitCounts]
    sizes: dict[str, list[float]]
    by_size: dict[str, int]
    problems: list[Problem]
    crowds: int
    labelled_by: str | None = None

    @property
    def errors(self) -> int:
        return sum(problem.error for problem in self.problems)

    def to_json(self) -> dict[str, Any]:
        problems = [
            {
                "file": str(each.file),
                "line": each.line,
                "message": each.message,
                "error": each.error,
            }
            for each in self.problems
        ]
        splits = {name: vars(counts) for name, counts in self.splits.items()}
        return vars(self) | {"classes": list(self.classes), "splits": splits, "problems": problems}


def check(
    dataset: DatasetSource, images: StrPath | None = None, *, progress: Progress | None = None
) -> Findings:
    """Count a dataset's images and boxes, and list its problems, errors first.

    Beyond what opening it finds, every image is decoded, to find those that are cut short and
    those that are in more than one split.
    """
    if not isinstance(dataset, Dataset):
        dataset = open_dataset(dataset, images)
    found, damaged = _decode_all(dataset, progress) if dataset.has_images else ([], set())
    splits = {k: [s for s in v if s.path not in damaged] for k, v in dataset.splits.items()}
    samples = [sample for members in splits.values() for sample in members]
    sides = np.sqrt(areas(np.concatenate([np.empty((0, 4)), *(s.boxes for s in samples)])))
    class_ids = _class_ids(samples)
    sizes = {
        dataset.classes[i]: np.percentile(sides[class_ids == i], SIZE_PERCENTILES).round(1).tolist()
        for i in np.unique(class_ids)
    }
    counts = np.bincount(np.digitize(sides, (32, 96)), minlength=3).tolist()
    return Findings(
        dataset.format,
        dataset.classes,
        {name: _counts(members, dataset.classes) for name, members in splits.items()},
        sizes,
        dict(zip(("small", "medium", "large"), counts, strict=True)),
        sorted(dataset.problems + found, key=lambda p: (not p.error, str(p.file), p.line or 0)),
        sum(int(sample.crowd.sum()) for sample in samples),
        dataset.labelled_by,
    )


def _class_ids(samples: list[Sample]) -> Indices:
    return np.concatenate([np.empty(0, np.int64), *(sample.class_ids for sample in samples)])


def _counts(samples: list[Sample], classes: tuple[str, ...]) -> SplitCounts:
    counts = np.bincount(_class_ids(samples), minlength=len(classes)).tolist()
    empty = sum(not len(sample.boxes) for sample in samples)
    return SplitCounts(len(samples), empty, sum(counts), dict(zip(classes, counts, strict=True)))


def _decode_all(dataset: Dataset, progress: Progress | None) -> tuple[list[Problem], set[Path]]:
    """Problems that only the pixels show, and the images that do not decode."""
    members = [(split, s.path) for split, samples in dataset.splits.items() for s in samples]
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    digests = prefetch(_digest, (path for _, path in members), threads)
    problems, damaged = [], set()
    first: dict[bytes, tuple[str, Path]] = {}
    for done, ((split, path), digest) in enumerate(zip(members, digests, strict=True), 1):
        if isinstance(digest, Problem):
            problems.append(digest)
            damaged.add(path)
        elif (earlier := first.setdefault(digest, (split, path)))[0] != split:
            cause = f"is in {split}, and the same image is in {earlier[0]} as {earlier[1]}"
            problems.append(Problem(path, None, f"{cause}; the duplicate inflates scores"))
        if progress:
            progress(done / len(members), "reading images")
    return problems, damaged


def _digest(path: Path) -> bytes | Problem:
    """Equal for equal pixels, whatever the name and metadata. A JPEG is read at reduced size."""
    try:
        pixels = read_image(path, at_least=32)
    except ImageError as error:
        return image_problem(path, error)
    return hashlib.sha256(pixels.tobytes() + str(pixels.shape).encode()).digest()

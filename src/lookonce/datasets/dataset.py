"""The one type that every label format is read into."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices
from lookonce.errors import DatasetError

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One image and its true objects.

    width, height: of the upright image.
    boxes: (N, 4) corners in pixels of the upright image.
    class_ids: (N,), positions in the dataset's classes.
    difficult: (N,), objects that a detector is neither asked to find nor blamed for finding.
    crowd: (N,), boxes around many objects at once.
    """

    path: Path
    width: int
    height: int
    boxes: Floats
    class_ids: Indices
    difficult: NDArray[np.bool_]
    crowd: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong in a dataset. An error cost an image or its labels; the rest were mended."""

    file: Path
    line: int | None
    message: str
    error: bool = False

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f':{self.line}'}: {self.message}"


@dataclass(frozen=True)
class Dataset:
    """Labelled images, in splits called `train`, `val` and `test`."""

    source: Path
    format: str
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]
    problems: list[Problem] = field(default_factory=list)

    def split(self, name: str) -> list[Sample]:
        if not self.splits.get(name):
            present = ", ".join(key for key, samples in self.splits.items() if samples)
            raise DatasetError(f"{self.source}: has no {name!r} split; it has: {present}")
        return self.splits[name]

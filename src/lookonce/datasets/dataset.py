"""The one type that every label format is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices, to_centres
from lookonce.detections import Detections
from lookonce.errors import DatasetError

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One image and its ground truth.

    width, height: of the upright image.
    boxes: (N, 4) corners in pixels of the upright image.
    class_ids: (N,), positions in the dataset's classes.
    difficult: (N,), objects that a detector is neither asked to find nor blamed for finding.
    crowd: (N,), boxes around many objects at once, or that a model drew and doubts.
    image_id: the image's id, if it came from a COCO file.
    stated: (N, 5) float64 x, y, width, height and area, exactly as a label file gives them.
    labelled_by: the model that drew the labels, if one did.
    """

    path: Path
    width: int
    height: int
    boxes: Floats
    class_ids: Indices
    difficult: NDArray[np.bool_]
    crowd: NDArray[np.bool_]
    image_id: int | str | None = None
    stated: Floats | None = None
    labelled_by: str | None = None

    @classmethod
    def from_detections(cls, path: Path, width: int, height: int, found: Detections) -> Self:
        """An image whose ground truth is what a detector found. Class ids stay as they are."""
        difficult, crowd = np.zeros((2, len(found)), bool)
        return cls(path, width, height, found.boxes, found.class_ids, difficult, crowd)

    @property
    def required(self) -> NDArray[np.bool_]:
        """(N,), the objects that a detector is asked to find."""
        return ~(self.difficult | self.crowd)


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong in a dataset. An error cost an image or its labels; the rest were fixed.

    in_picture: the labels are sound, but the image's file is missing or damaged.
    kind: groups problems that every user of the dataset hears of, such as sources that disagree.
    """

    file: Path
    line: int | None
    message: str
    error: bool = False
    in_picture: bool = False
    kind: str = ""

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f':{self.line}'}: {self.message}"


@dataclass(frozen=True)
class Dataset:
    """Labelled images, in splits called `train`, `val` and `test`.

    left_out: by split, how many images an error kept out of it.
    absent: by split, those of them that lack only their picture. Scoring needs none.
    categories: by split, the class name of each category id, if it came from a COCO file.
    has_images: False if the labels came with no picture at all. The splits then hold every sample.
    """

    source: Path
    format: str
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]
    problems: list[Problem] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    absent: dict[str, list[Sample]] = field(default_factory=dict)
    categories: dict[str, dict[int, str]] = field(default_factory=dict)
    has_images: bool = True

    @classmethod
    def from_samples(cls, classes: Sequence[str], **splits: Sequence[Sample]) -> Self:
        """A dataset made in memory, as by `Dataset.from_samples(["cat"], train=samples)`."""
        if unknown := splits.keys() - set(SPLITS):
            raise DatasetError(f"no split is called {unknown.pop()}; use {', '.join(SPLITS)}")
        members = {name: list(splits[name]) for name in SPLITS if name in splits}
        return cls(Path("<memory>"), "memory", tuple(classes), members)

    def split(self, name: str) -> list[Sample]:
        if self.splits.get(name):
            return self.splits[name]
        if self.left_out.get(name):
            raise DatasetError(
                f"{self.source}: no image of its {name!r} split can be used; see `lookonce check`"
            )
        present = ", ".join(key for key, samples in self.splits.items() if samples)
        raise DatasetError(f"{self.source}: has no {name!r} split; it has: {present}")

    @property
    def scoring_split(self) -> str:
        """The split to score on if none is named, even if none of its images can be used."""
        return next((name for name in ("val", "test") if name in self.splits), "train")

    @property
    def labelled_by(self) -> str | None:
        """The model that drew the labels, if one did. Its doubtful boxes are crowds."""
        return labellers(sample for samples in self.splits.values() for sample in samples)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {len(samples)}" for name, samples in self.splits.items())
        return f"<Dataset {self.source}: {self.format}, {len(self.classes)} classes, {sizes}>"


def labellers(samples: Iterable[Sample]) -> str | None:
    """The names of the models that labelled any of `samples`."""
    return ", ".join(sorted({each.labelled_by for each in samples if each.labelled_by})) or None


def evenly_spaced[Item](samples: Sequence[Item], limit: int) -> list[Item]:
    """Up to `limit` of `samples`, from all along the list."""
    count = min(limit, len(samples))
    return [samples[index * len(samples) // count] for index in range(count)]


def shapes_of(samples: Iterable[Sample]) -> Floats:
    """(N, 2) widths and heights as fractions of their images. Crowds are left out."""
    each = (to_centres(s.boxes[~s.crowd])[:, 2:] / (s.width, s.height) for s in samples)
    return np.concatenate([np.empty((0, 2)), *each])

"""Gathering what a reader finds into a `Dataset`, so that every format obeys the same rules."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookonce.datasets.dataset import SPLITS, Dataset, Problem, Sample
from lookonce.datasets.reading.entries import Entry, sanitise
from lookonce.datasets.reading.parsing import GIVE_IMAGES, LabelError
from lookonce.datasets.reading.paths import distinct, portable
from lookonce.datasets.reading.tree import Tree
from lookonce.errors import DatasetError, ImageError
from lookonce.media.images import MAX_PIXELS, Header, read_header

RESERVED_NAMES = ("__ignore__", "_background_", "__background__")
"""What LabelMe and its converters call regions that are no object."""


class Builder:
    """A dataset being read. Where a split is None, the files name none, and it is `train`."""

    def __init__(self, tree: Tree, format: str) -> None:
        self.tree, self.format = tree, format
        self.categories: dict[str, dict[int, str]] = {}
        self._classes: dict[str, int] = {}
        self._declared = 0
        self._problems: list[Problem] = []
        self._samples: dict[str, list[Sample]] = {}
        self._absent: dict[str, list[Sample]] = {}
        self._missing: dict[str, list[Problem]] = {}
        self._left_out: Counter[str] = Counter()
        self._explained: set[str | None] = set()
        self._sources: dict[tuple[str | None, Path], tuple[Path, object]] = {}

    def declare(self, names: Iterable[str]) -> None:
        """Classes in the files' own order. Those never declared come after, sorted by name."""
        for name in names:
            self._classes.setdefault(name, len(self._classes))
        self._declared = len(self._classes)

    def warn(self, file: Path, line: int | None, message: str, kind: str = "") -> None:
        self._problems.append(Problem(file, line, message, kind=kind))

    def warn_of_no_area(self, file: Path, line: int | None, title: str, shape: str) -> None:
        self.warn(file, line, f"{title} ({shape}) gives no box; dropped", "no area")

    def not_used(self, images: Iterable[Path], reason: str) -> None:
        """Say, once a folder, which images are passed over. `reason` follows "images that"."""
        folders: dict[Path, list[Path]] = {}
        for image in images:
            folders.setdefault(image.parent, []).append(image)
        for folder, each in folders.items():
            self._explained.add(self.tree.split_of(each[0]))
            cause = f"images that {reason} are not used: {len(each)} here, such as {each[0].name}"
            self.warn(folder, None, cause, "not used")

    def fail(self, error: LabelError) -> None:
        self._problems.append(error.problem)

    def leave_out(self, split: str | None, error: LabelError, images: int = 1) -> None:
        self._left_out[split or "train"] += images
        self.fail(error)

    def add(self, split: str | None, entry: Entry, images: list[Path]) -> None:
        """Take an image's labels. `images` are the files that could be that image."""
        images = distinct(images)
        path = images[0] if images else entry.file.parent / portable(entry.name)
        if len(images) < 2 and self._is_repeat(split, entry, path, bool(images)):
            return
        try:
            if entry.error:
                raise entry.error
            if not entry.name:
                raise LabelError(entry.file, entry.line, "a record names no image; give it one")
            if len(images) > 1:
                cause = f"{entry.name} could be {images[0]} or {images[1]}; rename or move one"
                raise LabelError(entry.file, entry.line, cause)
            self._take(split or "train", entry, path, bool(images))
        except LabelError as error:
            self.leave_out(split, error)

    def _is_repeat(self, split: str | None, entry: Entry, path: Path, exists: bool) -> bool:
        if split is None and any((name, path) in self._sources for name in SPLITS):
            return True  # a file of all the labels, beside those of the splits
        earlier = self._sources.get((split, path))
        self._sources[split, path] = entry.file, entry.image_id
        if earlier and earlier[0] != entry.file and exists:
            raise DatasetError(f"{earlier[0]} and {entry.file} both label {path.name}; give one")
        if earlier == (entry.file, entry.image_id):
            self.warn(
                entry.file, entry.line, f"{entry.name} is listed twice; it counts once", "twice"
            )
            return True
        return False

    def _take(self, split: str, entry: Entry, path: Path, exists: bool) -> None:
        if not exists:
            cause = f"the image {entry.name} is missing; restore it, or {GIVE_IMAGES}"
            problem = Problem(entry.file, entry.line, cause, error=True, in_picture=True)
            self._missing.setdefault(split, []).append(problem)
        else:
            try:
                header = read_header(path)
            except ImageError as error:
                self._problems.append(image_problem(path, error))
            else:
                sample = self._sample(entry, path, header)
                self._samples.setdefault(split, []).append(sample)
                return
        if all(1 <= side <= MAX_PIXELS for side in entry.size):
            sample = self._sample(entry, path, Header(round(entry.size[0]), round(entry.size[1])))
            self._absent.setdefault(split, []).append(sample)
        self._left_out[split] += 1

    def _sample(self, entry: Entry, path: Path, header: Header) -> Sample:
        classes = self._classes
        entry.labels = [
            e for e in entry.labels if e.name in classes or e.name not in RESERVED_NAMES
        ]
        labels = sanitise(entry, header, self.warn)
        stated = [label.stated for label in labels]
        return Sample(
            path,
            header.width,
            header.height,
            np.array([label.box for label in labels] or np.empty((0, 4)), np.float32),
            np.array([classes.setdefault(label.name, len(classes)) for label in labels], np.int64),
            np.array([label.difficult for label in labels], bool),
            np.array([label.crowd for label in labels], bool),
            entry.image_id,
            np.array(stated, np.float64) if stated and all(stated) else None,
        )

    def _warn_of_unread_splits(self) -> None:
        """A split whose one label file is lost would otherwise vanish without a word."""
        split_of = self.tree.split_of
        read = {None, *self._explained, *self._left_out, *(split_of(p) for _, p in self._sources)}
        unread = [image for image in self.tree.images if split_of(image) not in read]
        self.not_used(unread, f"have no {self.format} labels")

    def _warn_of_similar_names(self) -> None:
        spellings: dict[str, list[str]] = {}
        for name in self._classes:
            spellings.setdefault(re.sub(r"(?<=\w)[-_ ](?=\w)", " ", name.casefold()), []).append(
                name
            )
        if similar := [" and ".join(map(repr, each)) for each in spellings.values() if each[1:]]:
            cause = (
                f"{'; '.join(similar)} differ only by case or separator, but are separate classes"
            )
            self.warn(self.tree.source, None, f"{cause}; spell them alike if they are one", "case")

    def finish(self) -> Dataset:
        source, problems = self.tree.source, self._problems
        if source == self.tree.root and not self.tree.apart:
            self._warn_of_unread_splits()
        self._warn_of_similar_names()
        for split, missing in self._missing.items():
            if split not in self._samples:
                cause = f"none of the {len(missing)} images of {split} is here; {GIVE_IMAGES}"
                missing = [replace(missing[0], line=None, message=cause)]
            problems[:0] = missing
        has_images = bool(self._samples)
        samples, absent = (self._samples, self._absent) if has_images else (self._absent, {})
        if not samples:
            errors = (str(problem) for problem in problems if problem.error)
            first = str(problems[0]) if problems else f"{source}: labels no images; check the path"
            raise DatasetError(next(errors, first))
        left_out = self._left_out - Counter({} if has_images else _sizes(samples))
        for split, members in samples.items():
            if not any(len(sample.boxes) for sample in members):
                cause = f"{split} has no labelled objects; check that its labels were exported"
                problems.append(Problem(source, None, cause, not self._classes, kind="empty"))

        names = list(self._classes)
        classes = (*names[: self._declared], *sorted(names[self._declared :]))
        if list(classes) != names:
            positions = {name: position for position, name in enumerate(classes)}
            renumbered = np.array([positions[name] for name in names])
            for members in (*samples.values(), *absent.values()):
                for sample in members:
                    sample.class_ids[:] = renumbered[sample.class_ids]
        splits = {s: samples.get(s, []) for s in SPLITS if s in samples or s in left_out}
        problems = list(dict.fromkeys(problems))  # a file in two splits is read twice
        rest = dict(left_out), absent, self.categories, has_images
        return Dataset(source, self.format, classes, splits, problems, *rest)


def image_problem(path: Path, error: ImageError) -> Problem:
    return Problem(path, None, str(error).removeprefix(f"{path}: "), error=True, in_picture=True)


def _sizes(splits: dict[str, list[Sample]]) -> dict[str, int]:
    return {split: len(samples) for split, samples in splits.items()}

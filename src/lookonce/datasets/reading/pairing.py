"""Formats with one label file an image: which file goes with which image."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry
from lookonce.datasets.reading.parsing import LabelError, read_bytes
from lookonce.datasets.reading.paths import portable
from lookonce.datasets.reading.tree import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    LABEL_SUFFIXES,
    Tree,
    as_uploaded,
    folded,
    having,
    without_hash,
)

_Naming = tuple[Callable[[Path], str], Callable[[Path], str]]
"""The names by which a label file and an image are compared."""

_NAMINGS: tuple[_Naming, ...] = (
    (lambda label: folded(label.stem), lambda image: folded(image.stem)),
    (lambda label: folded(label.stem), lambda image: folded(image.name)),
    (lambda label: as_uploaded(without_hash(label.stem)), lambda image: as_uploaded(image.stem)),
)


@dataclass(slots=True)
class Pair:
    """Label files and images that go together. When all is well there is one of each."""

    labels: list[Path] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)

    def label(self) -> Path:
        """The one label file. Copies of it do no harm."""
        first, *others = self.labels
        for other in others:
            if read_bytes(other) != read_bytes(first):
                raise LabelError(first, None, f"{other} labels the same image; merge the two")
        return first


def pair_up(tree: Tree, labels: Iterable[Path], images: Iterable[Path]) -> list[Pair]:
    """Put every file in one `Pair`, which may lack its label or its image.

    `a.jpg` goes with `a.txt`; failing that with `a.jpg.txt`; and failing that with the
    `1a2b3c4d-a.txt` that Label Studio exports for it.
    """
    pairs: list[Pair] = []
    labels, images = list(labels), list(images)
    for names in _NAMINGS:
        if labels and images:
            more, labels, images = _pair_by_place(tree, labels, images, names)
            pairs += more
    return pairs + [Pair([label]) for label in labels] + [Pair([], [image]) for image in images]


def _pair_by_place(
    tree: Tree, labels: list[Path], images: list[Path], names: _Naming
) -> tuple[list[Pair], list[Path], list[Path]]:
    """Namesakes pair up if their paths agree, folders called `images`, `labels` and so on aside.

    A folder of labels that has no such partner is matched by ever less of the path.
    """

    @cache
    def place(folder: Path) -> tuple[str, ...]:
        parts = (n for n in folder.parts if n.lower() not in IMAGE_FOLDERS | LABEL_FOLDERS)
        # KITTI's `label_2` goes with `image_2`, and not with `image_3`.
        return tuple(re.sub(r"(?i)^(image|label)s?(?=[-_\d])", "", part) for part in parts)

    pairs, labels, images = _group(labels, images, names, lambda file: place(file.parent))
    settled = {label.parent for pair in pairs for label in pair.labels}
    orphans = [label for label in labels if label.parent in settled]
    labels = [label for label in labels if label.parent not in settled]
    keys: list[Callable[[Path], Hashable]] = [
        lambda file: (tree.split_of(file), place(file.parent)[-1:]),
        tree.split_of,
    ]
    if not any(map(tree.split_of, labels)) or not any(map(tree.split_of, images)):
        keys.append(lambda file: None)
    for key in keys:
        if labels and images:
            more, labels, images = _group(labels, images, names, key)
            pairs += more
    return pairs, orphans + labels, images


def _group(
    labels: list[Path], images: list[Path], names: _Naming, key: Callable[[Path], Hashable]
) -> tuple[list[Pair], list[Path], list[Path]]:
    """The pairs that agree in name and `key`, and the labels and images that are left."""
    groups: dict[tuple[str, Hashable], Pair] = {}
    of_label, of_image = names
    for label in labels:
        groups.setdefault((of_label(label), key(label)), Pair()).labels.append(label)
    for image in images:
        groups.setdefault((of_image(image), key(image)), Pair()).images.append(image)
    return (
        [pair for pair in groups.values() if pair.labels and pair.images],
        [label for pair in groups.values() if not pair.images for label in pair.labels],
        [image for pair in groups.values() if not pair.labels for image in pair.images],
    )


def unread_labels(tree: Tree, files: Iterable[Path], bare: Sequence[Path]) -> dict[Path, Path]:
    """For images with no label file in the format being read, those among `files` in another."""
    if not bare:
        return {}
    pairs = pair_up(tree, files, dict.fromkeys([*bare, *tree.images]))
    return {image: pair.labels[0] for pair in pairs if pair.labels for image in pair.images}


def refuse_unread(builder: Builder, split: str | None, image: Path, labels: Path) -> None:
    cause = f"seems to label {image.name} but is not {builder.format}, like the rest; convert it"
    builder.leave_out(split, LabelError(labels, None, cause, "other format"))


def read_pairs(
    builder: Builder,
    files: Sequence[Path],
    parse: Callable[[Path], Entry],
    listed: Callable[[Path], Sequence[str] | None] = lambda file: None,
) -> None:
    """Read a file an image. `listed` gives the splits that lists put a file in, if any do.

    Their tools write no file for an image that nobody has looked at yet, so an image without one
    is left out, not taken for background.
    """
    tree = builder.tree
    pairs = pair_up(tree, files, tree.images)
    bare = dict.fromkeys(pair.images[0] for pair in pairs if not pair.labels)
    for pair in sorted((pair for pair in pairs if pair.labels), key=lambda pair: pair.labels[0]):
        splits: Sequence[str | None] | None = listed(pair.labels[0])
        if splits is None:
            splits = [next(filter(None, map(tree.split_of, pair.labels + pair.images)), None)]
        for split in splits:
            try:
                entry = parse(pair.label())
            except LabelError as error:
                builder.leave_out(split, error)
                continue
            images = pair.images
            if len(images) != 1:  # the name in the file is often stale, so it is the last resort
                named = portable(entry.name)
                free = [i for i in tree.images_by_name.get((folded(named.stem),), []) if i in bare]
                images = [i for i in images or free if i.name == named.name] or images
            builder.add(split, entry, images)
            if len(images) == 1:
                bare.pop(images[0], None)
                bare.update(dict.fromkeys(i for i in pair.images if i != images[0]))

    others = having(tree.given, *LABEL_SUFFIXES - {files[0].suffix.lower()})
    unread = unread_labels(tree, others, list(bare))
    folders = {image.parent for pair in pairs if pair.labels for image in pair.images}
    splits_read = {tree.split_of(file) for file in files} - {None}
    for image in bare:
        if image in unread:
            refuse_unread(builder, tree.split_of(image), image, unread[image])
        elif image.parent in folders or tree.split_of(image) in splits_read:
            builder.warn(image, None, "has no label file, so it is not used", "no label file")

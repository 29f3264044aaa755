"""Formats in which one file labels many images."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lookonce.datasets.dataset import SPLITS
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry
from lookonce.datasets.reading.parsing import LabelError
from lookonce.datasets.reading.paths import find_images
from lookonce.datasets.reading.tree import Tree, having
from lookonce.errors import ImageError
from lookonce.media.images import IMAGE_SUFFIXES, read_header

_MIN_OVERFLOWING_SHARE = 0.1


def read_listings(
    builder: Builder, files: Sequence[Path], parse: Callable[[Path], Iterable[Entry]]
) -> None:
    """Read `files`, each of which `parse` turns into entries."""
    tree = builder.tree
    splits = {file: tree.split_in(file) for file in files}
    named = any(splits.values())
    listed: set[Path] = set()
    for file in sorted(files, key=lambda file: [*SPLITS, None].index(splits[file])):
        by_split: dict[str | None, list[Entry]] = {}
        try:
            for entry in parse(file):
                by_split.setdefault(entry.split or splits[file], []).append(entry)
        except LabelError as error:
            if not tree.labels_one_image(file):
                raise
            builder.leave_out(splits[file], error)
        for split, entries in by_split.items():
            found = find_images(tree, file, [entry.name for entry in entries], split)
            _check_for_corners(builder, file, entries, found)
            own = [split] * len(found) if split or named else _splits_by_folder(tree, found)
            for own_split, entry, images in zip(own, entries, found, strict=True):
                builder.add(own_split, entry, images)
                listed.update(images)
    # One split's file, given alone, may well share its folder of images with the others.
    if tree.source.is_dir() or not named:
        _warn_of_unlisted(builder, listed)


def _splits_by_folder(tree: Tree, found: list[list[Path]]) -> list[str | None]:
    """The splits that the images' folders name, if they are `train` and some other."""
    splits = [tree.split_of(images[0]) if images else None for images in found]
    return splits if {"train"} < set(splits) - {None} else [None] * len(splits)


def _warn_of_unlisted(builder: Builder, listed: set[Path]) -> None:
    tree = builder.tree
    if tree.source == tree.root and not tree.apart:
        nearby = tree.images
    else:
        folders = sorted({image.parent for image in listed})
        nearby = having(
            (f for each in folders for f in sorted(each.glob("[!.]*"))), *IMAGE_SUFFIXES
        )
    unlisted = [image for image in nearby if image not in listed]
    builder.not_used(unlisted, f"have no {builder.format} labels")


def _check_for_corners(
    builder: Builder, file: Path, entries: list[Entry], found: list[list[Path]]
) -> None:
    """Notice corners that stand where x, y, width and height should. Areas can prove it."""
    stated = [(label, label.stated) for e in entries for label in e.labels if label.stated]
    if not stated or not all(w > x and h > y for _, (x, y, w, h, _) in stated):
        return
    if all(math.isclose((w - x) * (h - y), a, rel_tol=0.01) for _, (x, y, w, h, a) in stated):
        if all(math.isclose(w * h, area, rel_tol=0.02) for _, (_, _, w, h, area) in stated):
            return
        for label, (x1, y1, x2, y2, area) in stated:
            label.box, label.stated = (x1, y1, x2, y2), (x1, y1, x2 - x1, y2 - y1, area)
        cause = "its boxes are corners, as their areas show, and are read as x1, y1, x2, y2"
        builder.warn(file, None, cause, "corners")
        return
    overflowing = 0
    for entry, images in zip(entries, found, strict=True):
        width, height = _size(entry, images)
        for x, y, w, h, _ in (label.stated for label in entry.labels if label.stated):
            if w > width + 1 or h > height + 1:
                return
            overflowing += x + w > 1.02 * width or y + h > 1.02 * height
    if overflowing >= _MIN_OVERFLOWING_SHARE * len(stated):
        cause = (
            f"its boxes look like corners: read as x, y, width and height, {overflowing} of "
            f"{len(stated)} pass the image's edge, and as corners none would; if so, convert them"
        )
        builder.warn(file, None, cause, "corners")


def _size(entry: Entry, images: list[Path]) -> tuple[float, float]:
    if min(entry.size) > 0:
        return entry.size
    with suppress(ImageError, IndexError):
        header = read_header(images[0])
        return header.width, header.height
    return math.inf, math.inf

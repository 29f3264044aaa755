"""YOLO's labels: one text file an image, paired with it by name."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from lookonce.boxes import to_centres
from lookonce.datasets.dataset import Dataset
from lookonce.datasets.formats.yolo_rows import LongRows, has_rows, read_rows, survey
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import Entry
from lookonce.datasets.reading.names import Names, is_names_file, names_in
from lookonce.datasets.reading.pairing import Pair, pair_up, refuse_unread, unread_labels
from lookonce.datasets.reading.parsing import GIVE_IMAGES, LabelError, mentions, read_lines
from lookonce.datasets.reading.paths import distinct, find_images, portable
from lookonce.datasets.reading.split_lists import choose_lists
from lookonce.datasets.reading.tree import (
    FILLER_WORDS,
    IMAGE_FOLDERS,
    LABEL_SUFFIXES,
    SPLIT_WORDS,
    Tree,
    having,
    split_named,
)
from lookonce.datasets.reading.unsupported import refusal
from lookonce.errors import DatasetError
from lookonce.media.images import IMAGE_SUFFIXES

Members = dict[str | None, list[Path]]
"""The images of each split. Those under None take the split that their folders name."""

_BACKGROUND_WORDS = {"background", "negative", "neg", "bg", "empty"}
_NEUTRAL_WORDS = {*FILLER_WORDS, *SPLIT_WORDS, "hard", "only", "sample", "photo", "frame"}

log = logging.getLogger(__name__)


def claim(tree: Tree) -> list[Path]:
    """Label files that come with no data.yaml or .data file."""
    files = _namesakes(tree)
    return files if any(map(has_rows, files)) else []


def claim_loosely(tree: Tree) -> list[Path]:
    """Text files that have an image's name but no rows, or rows but no image's name."""
    files = having(tree.given, ".txt") if tree.source.is_dir() else []
    return _namesakes(tree) or [file for file in files if has_rows(file) and not refusal([file])]


def _namesakes(tree: Tree) -> list[Path]:
    return [file for file in having(tree.given, ".txt") if tree.labels_one_image(file)]


def read(builder: Builder, files: Sequence[Path]) -> None:
    """Read a folder, taking each file's names from the nearest list of them."""
    tree = builder.tree
    name_files: dict[Path, list[Path]] = {}
    lists: dict[Path, str] = {}
    for file in tree.files:
        if is_names_file(file):
            name_files.setdefault(file.parent, []).append(file)
        elif file.parent == tree.root and (split := split_named(file.stem)) and _is_list(file):
            lists[file] = split
    members: Members = {}
    for file, split in choose_lists(builder, lists).items():
        members.setdefault(split, []).extend(read_list(builder, file, split))

    @cache
    def names_for(folder: Path) -> Names:
        near = next((name_files[f] for f in (folder, *folder.parents) if f in name_files), None)
        lists = {file: names_in(file) for file in near or sum(name_files.values(), [])}  # noqa: RUF017
        if not lists:
            log.info("%s: no classes.txt names the classes, so they go by their numbers", folder)
            return {}
        (first, names), *others = lists.items()
        if differing := [file for file, other in others if other != names]:
            raise DatasetError(
                f"{first} and {differing[0]} name different classes; make them agree"
            )
        builder.declare(names.values())
        return names

    read_labels(builder, members or {None: tree.images}, names_for)


def read_list(builder: Builder, file: Path, split: str) -> list[Path]:
    """The images in a file that names one a line."""
    lines = [(line, name.strip('"')) for line, name in read_lines(file) if not name.startswith("#")]
    found = find_images(builder.tree, file, [name for _, name in lines], split)
    found = [distinct(images) for images in found]
    for (line, name), images in zip(lines, found, strict=True):
        if len(images) != 1:
            builder.add(split, Entry(file, line, name), images)
    return [images[0] for images in found if len(images) == 1]


def read_labels(
    builder: Builder,
    members: Members,
    names_for: Callable[[Path], Names],
    long_rows: LongRows | None = None,
    chosen_by: str = "the lists of splits",
) -> set[Path]:
    """Read the labels of `members`, which `chosen_by` names, and return the labels' folders."""
    tree = builder.tree
    wanted = dict.fromkeys(image for images in members.values() for image in images)
    files, images = _surroundings(tree, list(wanted))
    pairs = pair_up(tree, having(files, ".txt"), images)
    pair_of = {image: pair for pair in pairs for image in pair.images}
    labels = [label for image in wanted for label in pair_of[image].labels]
    folders = {label.parent for label in labels}
    unpaired = (pair.labels[0] for pair in pairs if not pair.images)
    orphans = [f for f in unpaired if has_rows(f) or (f.parent in folders and _has_numbers(f))]
    bare = [image for image in wanted if not pair_of[image].labels]
    unread = unread_labels(tree, having(files, *LABEL_SUFFIXES - {".txt"}), bare)
    long_rows = long_rows or survey(labels)
    by_split: Members = {split: each for split, each in members.items() if split}
    for image in members.get(None, []):
        named = map(tree.split_of, [image, *pair_of[image].labels])
        by_split.setdefault(next(filter(None, named), None), []).append(image)

    for split, each in by_split.items():
        labelled = {image.parent for image in each if pair_of[image].labels}
        if each and not labelled and (split in ("train", "val") or not labels):
            raise refusal(list(unread.values())[:1]) or _unlabelled(
                each[0].parent, len(each), orphans
            )
        # A whole folder with no label file is background only if its name says so.
        doubtful = Counter(image.parent for image in each if image.parent not in labelled)
        doubtful = Counter({f: n for f, n in doubtful.items() if not _is_background(f)})
        for folder, count in doubtful.items():
            builder.leave_out(split, _unlabelled(folder, count, orphans), count)
        listed = Counter(id(pair_of[image]) for image in set(each))
        for image in (image for image in each if image.parent not in doubtful):
            pair = pair_of[image]
            if pair.labels:
                rivals = [i for i in pair.images if i != image] if listed[id(pair)] > 1 else []
                entry = _entry(builder, pair, image, names_for, long_rows)
                builder.add(split, entry, [image, *rivals])
            elif image in unread:
                refuse_unread(builder, split, image, unread[image])
            else:
                _add_unlabelled(builder, split, image, orphans if image.parent in labelled else [])
    for label in orphans:
        cause = f"no image has this name; rename it, restore its image, or {GIVE_IMAGES}"
        builder.fail(LabelError(label, None, cause, "unpaired label"))
    unused = (p.images[0] for p in pairs if p.labels and p.images and not wanted.keys() & p.images)
    builder.not_used(unused, f"are labelled but not named by {chosen_by}")
    return folders


def _is_background(folder: Path) -> bool:
    """Whether its name says so and nothing else, as `empty_shelves` or `gram_negative` do not."""
    words = {word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", folder.name.lower())}
    return bool(words & _BACKGROUND_WORDS) and words <= _BACKGROUND_WORDS | _NEUTRAL_WORDS


def _add_unlabelled(builder: Builder, split: str | None, image: Path, orphans: list[Path]) -> None:
    """By YOLO's convention it has no objects, unless a label file with no image could be its."""
    if orphans:
        cause = (
            f"has no label file, and is left out, as its labels may be in one that has no image "
            f"(such as {orphans[0].name}); give it a {image.stem}.txt, empty if it has no objects"
        )
        builder.leave_out(split, LabelError(image, None, cause, "unpaired image"))
    else:
        cause = "has no label file, so it is taken to hold no objects"
        builder.warn(image, None, cause, "no label file")
        builder.add(split, Entry(image, None, image.name), [image])


def _unlabelled(folder: Path, images: int, orphans: list[Path]) -> LabelError:
    hint = f", and no image has the name of {orphans[0].name}" if orphans else ""
    cause = (
        f"no image here has a YOLO label file ({images} looked for){hint}; put each NAME.txt "
        "beside its image or in a matching `labels` folder, empty if the image holds no objects"
    )
    return LabelError(folder, None, cause, "unlabelled folder")


def _surroundings(tree: Tree, wanted: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files that could label `wanted`, and all the images that those could belong to."""
    folders = dict.fromkeys(image.parent for image in wanted)
    outside = {folder for folder in folders if not folder.is_relative_to(tree.root)}
    # A data.yaml that only points elsewhere may lie in any folder, however large.
    files = list(tree.files) if tree.apart or not folders or outside != set(folders) else []
    for folder in folders:
        # A link to a folder, or a folder outside the dataset's own, is not in the tree.
        if not tree.apart and (folder in outside or folder.resolve() != folder):
            for each in (folder, _mirror(folder)):
                files += sorted(each.glob("[!.]*"))
    images = [*wanted, *(tree.images if tree.apart else having(files, *IMAGE_SUFFIXES))]
    return list(dict.fromkeys(files)), list(dict.fromkeys(images))


def _mirror(folder: Path) -> Path:
    """`folder`, with `labels` in place of its last `images`."""
    for above in (folder, *folder.parents):
        if above.name.lower() in IMAGE_FOLDERS:
            return above.with_name("labels") / folder.relative_to(above)
    return folder


def _has_numbers(file: Path) -> bool:
    """Whether it could hold boxes in some other layout."""
    return mentions(file, rb"([ \t,;]+-?\d[\d.]*){4}", 256) and not is_names_file(file)


def _is_list(file: Path) -> bool:
    lines = read_lines(file) if file.suffix == ".txt" else []
    return bool(lines) and portable(lines[-1][1]).suffix.lower() in IMAGE_SUFFIXES


def _entry(
    builder: Builder,
    pair: Pair,
    image: Path,
    names_for: Callable[[Path], Names],
    long_rows: LongRows,
) -> Entry:
    entry = Entry(pair.labels[0], None, image.name, in_fractions=True)
    names = names_for(entry.file.parent)
    try:
        entry.labels = read_rows(pair.label(), names, long_rows)
    except LabelError as error:
        entry.error = refusal([entry.file]) or error
    if not names:
        highest = max((int(label.name) for label in entry.labels), default=-1)
        builder.declare(map(str, range(highest + 1)))
    return entry


def image_path(split: str, name: Path) -> Path:
    return Path("images", split, name)


def write(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """The label files of a dataset whose samples lie at their `image_path`."""
    config: dict[str, object] = {split: f"images/{split}" for split in dataset.splits}
    config |= {"nc": len(dataset.classes), "names": list(dataset.classes)}
    yield Path("data.yaml"), yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
    for split, samples in dataset.splits.items():
        for sample in samples:
            rows = to_centres(sample.boxes.astype(np.float64)) / ((sample.width, sample.height) * 2)
            lines = (
                f"{class_id} {x:.8f} {y:.8f} {width:.8f} {height:.8f}\n"
                for class_id, (x, y, width, height) in zip(sample.class_ids, rows, strict=True)
            )
            yield Path("labels", split, f"{sample.path.stem}.txt"), "".join(lines)

"""YOLO's labels: one text file an image, with a row `class cx cy w h`, or a polygon, an object."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from lookonce.boxes import to_centres
from lookonce.datasets.dataset import Dataset
from lookonce.datasets.reading.builder import Builder, class_name
from lookonce.datasets.reading.entries import Entry, Label, extent
from lookonce.datasets.reading.pairing import Pair, pair_up, refuse_unread, unread_labels
from lookonce.datasets.reading.parsing import LabelError, mentions, number, read_lines, read_text
from lookonce.datasets.reading.paths import find_images, portable
from lookonce.datasets.reading.tree import IMAGE_FOLDERS, Tree, having, split_named
from lookonce.errors import DatasetError
from lookonce.media.images import IMAGE_SUFFIXES

Names = Mapping[int, str]
Members = dict[str | None, list[Path]]
"""The images of each split. Those under None take the split that their folders name."""

MAX_UNNAMED_CLASSES = 10_000
_MAX_FRACTION = 2
_BACKGROUND = re.compile(r"background|negative|empty|^bg|^neg", re.IGNORECASE)
_NAME_FILES = ("classes.txt", "labels.txt", "class_list.txt", "names.txt")

log = logging.getLogger(__name__)


def claim(tree: Tree) -> list[Path]:
    """Label files that come with no data.yaml or .data file."""
    files = having(tree.given, ".txt") if tree.source.is_dir() else []
    return [f for f in files if tree.has_namesake(f) or (not tree.images and _has_rows(f))]


def read(builder: Builder, files: Sequence[Path]) -> None:
    """Read a folder, taking each file's names from the nearest list of them."""
    tree = builder.tree
    name_files: dict[Path, list[Path]] = {}
    members: Members = {}
    for file in tree.files:
        if file.name.lower() in _NAME_FILES or file.suffix in (".names", ".labels"):
            name_files.setdefault(file.parent, []).append(file)
        elif file.parent == tree.root and (split := split_named(file.stem)) and _is_list(file):
            members.setdefault(split, []).extend(read_list(builder, file, split))

    @cache
    def names_for(folder: Path) -> Names:
        near = next((name_files[f] for f in (folder, *folder.parents) if f in name_files), None)
        lists = {file: read_names(file) for file in near or sum(name_files.values(), [])}  # noqa: RUF017
        if not lists:
            log.info("%s: no classes.txt names the classes, so they go by their numbers", folder)
            return {}
        (first, names), *others = lists.items()
        if differing := [file for file, other in others if other != names]:
            raise DatasetError(f"{first} and {differing[0]} name different classes; remove one")
        builder.declare(names.values())
        return names

    read_labels(builder, members or {None: tree.images}, names_for)


def read_names(file: Path) -> Names:
    """One name a line. In a file with a blank line after every name, those do not count."""
    lines = [class_name(line) for line in read_text(file).strip().splitlines()]
    lines = lines if any(lines[1::2]) else lines[::2]
    if not lines:
        raise LabelError(file, None, "is empty; list the classes' names in it, one a line")
    if "" in lines:
        cause = "is blank, so the later classes' numbers are unclear; remove it, or give it a name"
        raise LabelError(file, lines.index("") + 1, cause)
    return dict(enumerate(lines))


def read_list(builder: Builder, file: Path, split: str) -> list[Path]:
    """The images in a file that names one a line."""
    lines = [(line, name.strip('"')) for line, name in read_lines(file) if not name.startswith("#")]
    found = find_images(builder.tree, file, [name for _, name in lines], split)
    for (line, name), images in zip(lines, found, strict=True):
        if len(images) != 1:
            builder.add(split, Entry(file, line, name), images)
    return [images[0] for images in found if len(images) == 1]


def read_labels(
    builder: Builder,
    members: Members,
    names_for: Callable[[Path], Names],
    keypoints: bool = False,
) -> None:
    """Read the labels of `members`. By YOLO's convention, an image with no file has no objects."""
    tree = builder.tree
    wanted = [image for images in members.values() for image in images]
    files, images = _surroundings(tree, wanted)
    pairs = pair_up(tree, having(files, ".txt"), images)
    pair_of = {image: pair for pair in pairs for image in pair.images}
    bare = [image for image in wanted if not pair_of[image].labels]
    unread = unread_labels(tree, having(files, ".xml", ".json"), bare)
    by_split: Members = {split: each for split, each in members.items() if split}
    for image in members.get(None, []):
        named = map(tree.split_of, [image, *pair_of[image].labels])
        by_split.setdefault(next(filter(None, named), None), []).append(image)

    for split, each in by_split.items():
        labelled = {image.parent for image in each if pair_of[image].labels}
        if each and not labelled and (split in ("train", "val") or len(bare) == len(wanted)):
            raise _unlabelled(each[0].parent, len(each))
        # A whole folder with no label file is background only if its name says so.
        doubtful = Counter(image.parent for image in each if image.parent not in labelled)
        doubtful = Counter({f: n for f, n in doubtful.items() if not _BACKGROUND.search(f.name)})
        for folder, count in doubtful.items():
            builder.leave_out(split, _unlabelled(folder, count), count)
        listed = Counter(id(pair_of[image]) for image in set(each))
        for image in (image for image in each if image.parent not in doubtful):
            pair = pair_of[image]
            if pair.labels:
                rivals = [i for i in pair.images if i != image] if listed[id(pair)] > 1 else []
                entry = _entry(builder, pair, image, names_for, keypoints)
                builder.add(split, entry, [image, *rivals])
            elif image in unread:
                refuse_unread(builder, split, image, unread[image])
            else:
                builder.warn(image, None, "has no label file, so it is taken to hold no objects")
                builder.add(split, Entry(image, None, image.name), [image])
    for label in (pair.labels[0] for pair in pairs if not pair.images):
        if _has_rows(label):
            cause = "no image has this name; restore it, or give --images"
            builder.fail(LabelError(label, None, cause))


def _unlabelled(folder: Path, images: int) -> LabelError:
    cause = (
        f"no image here has a YOLO label file ({images} looked for); put each NAME.txt beside its "
        "image or in a matching `labels` folder, empty if the image holds no objects"
    )
    return LabelError(folder, None, cause)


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


def _has_rows(file: Path) -> bool:
    return mentions(file, rb"\A\W*\d[\d.]*([ \t]+[-\d.,e]+){4}", 256)


def _is_list(file: Path) -> bool:
    lines = read_lines(file) if file.suffix == ".txt" else []
    return bool(lines) and portable(lines[-1][1]).suffix.lower() in IMAGE_SUFFIXES


def _entry(
    builder: Builder, pair: Pair, image: Path, names_for: Callable[[Path], Names], keypoints: bool
) -> Entry:
    entry = Entry(pair.labels[0], None, image.name, in_fractions=True)
    names = names_for(entry.file.parent)
    try:
        for line, text in read_lines(pair.label()):
            if fields := text.partition("#")[0].split()[: 5 if keypoints else None]:
                entry.labels.append(_label(fields, names, entry.file, line))
    except LabelError as error:
        entry.error = error
    if not names:
        highest = max((int(label.name) for label in entry.labels), default=-1)
        builder.declare(map(str, range(highest + 1)))
    return entry


def _label(fields: list[str], names: Names, file: Path, line: int) -> Label:
    if len(fields) < 5 or len(fields) % 2 == 0:
        cause = (
            f"has {len(fields)} values; give `class cx cy w h` or a polygon, with spaces between"
        )
        raise LabelError(file, line, cause)
    index = number(fields[0], "the class", file, line)
    # A fraction has no thousands, so here a comma can only be a decimal one.
    values = [number(text.replace(",", "."), "a coordinate", file, line) for text in fields[1:]]
    if index not in (names or range(MAX_UNNAMED_CLASSES)):
        known = f"the {len(names)} names, which count from 0" if names else "the possible numbers"
        raise LabelError(file, line, f"class {index:g} is not among {known}; correct one of them")
    if (largest := max(map(abs, values))) > _MAX_FRACTION:
        cause = f"{largest:g} looks like pixels; divide by the image's width and height"
        raise LabelError(file, line, cause)
    name = names[int(index)] if names else str(int(index))
    if len(values) > 4:
        return Label(name, extent(values), line)
    x, y, width, height = values
    return Label(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), line)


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

"""The files that describe a YOLO dataset: Ultralytics' and Roboflow's YAML, and Darknet's .data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from lookonce.class_names import class_name
from lookonce.datasets.formats import yolo
from lookonce.datasets.formats.yolo_rows import LongRows, has_rows
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.names import MAX_UNNAMED_CLASSES, Names, is_names_file, names_in
from lookonce.datasets.reading.parsing import (
    GIVE_IMAGES,
    LabelError,
    mentions,
    read_bytes,
    read_lines,
)
from lookonce.datasets.reading.paths import locate
from lookonce.datasets.reading.tree import Tree, having
from lookonce.errors import DatasetError
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import files_below

_SPLIT_KEYS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_NOTHING = ("", "~", "null", "None")

log = logging.getLogger(__name__)


def claim(tree: Tree) -> list[Path]:
    files = having(tree.given, ".yaml", ".yml", ".data")
    # A training run's own settings have a `val: true` too, but no names.
    keys = (
        rb"""\b(names|nc|classes)["']?\s*[:=]\s*+(?!null)""",
        rb"""(?i)\b(train|val|valid|validation|test)["']?\s*[:=]""",
    )
    whole = [f for f in files if f == tree.source or all(mentions(f, key, 2**20) for key in keys)]
    # CVAT's keys are the names of its subsets, which need not be those of splits.
    named = [file for file in files if mentions(file, rb"(?m)^names\s*[:=]\s*+(?!null)", 2**20)]
    return whole or (named if named and yolo.claim(tree) else [])


def read(builder: Builder, files: Sequence[Path]) -> None:
    file = _choose(builder.tree, files)
    config = _darknet(file) if file.suffix.lower() == ".data" else _yaml(file)
    names = _names(builder, file, config)
    builder.declare(names.values())
    stated = {k: v for k, v in config.items() if k in _SPLIT_KEYS and v not in _NOTHING}
    members: yolo.Members = {}
    for key, value in stated.items():
        for place in value if isinstance(value, list) else [value]:
            if not isinstance(place, str):
                raise LabelError(file, None, f"`{key}` must be a path, or a list of paths")
            split = _SPLIT_KEYS[key]
            if builder.tree.apart and not place.lower().endswith(".txt"):
                members[None] = builder.tree.images
            else:
                members.setdefault(split, []).extend(_images(builder, file, config, place, split))
    if not stated:
        members[None] = builder.tree.images
    elif None not in members:
        members |= _unmentioned(builder.tree, file, members)
    folders = yolo.read_labels(builder, members, lambda _: names, _long_rows(config), file.name)
    _compare_names(builder, file, names, folders)


def _long_rows(config: dict[str, Any]) -> LongRows | None:
    if "kpt_shape" in config or config.get("task") == "pose":
        return "keypoints"
    return "polygons" if config.get("task") in ("segment", "obb") else None


def _compare_names(builder: Builder, config: Path, names: Names, folders: set[Path]) -> None:
    """Labelling tools leave their own list of names beside or above the labels that they wrote."""
    tops = (builder.tree.root, config.parent)
    above = {p for f in folders for p in f.parents if any(map(p.is_relative_to, tops))}
    for folder in sorted(folders | above):
        for file in sorted(filter(is_names_file, folder.iterdir())):
            # Darknet keeps the .names files of all its datasets in one folder.
            if has_rows(file) or (file.suffix, config.suffix) == (".names", ".data"):
                continue
            try:
                others = names_in(file)
            except LabelError:
                continue
            if clashes := [i for i, name in others.items() if names.get(i, name) != name]:
                first = clashes[0]
                cause = (
                    f"disagrees with {config.name}: class {first} is {others[first]!r} here and "
                    f"{names[first]!r} there; {config.name} counts, so correct whichever is wrong"
                )
                builder.warn(file, None, cause, "names")


def _choose(tree: Tree, files: Sequence[Path]) -> Path:
    depth = min(len(file.parts) for file in files)
    top = [file for file in files if len(file.parts) == depth]
    top = [file for file in top if file.name == "data.yaml"] or top
    if len(top) > 1:
        choices = " and ".join(str(file.relative_to(tree.source)) for file in top)
        raise DatasetError(f"{tree.source}: holds {choices}; give the one to read")
    return top[0]


def _yaml(file: Path) -> dict[str, Any]:
    try:
        # Every value stays text, so classes called `no`, `on` or `010` keep their names.
        config = yaml.load(read_bytes(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "not UTF-8")
        raise LabelError(file, mark and mark.line + 1, f"is not YAML ({cause}); fix it") from None
    if not isinstance(config, dict):
        raise LabelError(
            file, None, "has no `train`, `val` and `names`; give a dataset's data.yaml"
        )
    return {key.lower(): value for key, value in config.items()}


def _darknet(file: Path) -> dict[str, Any]:
    rows = (text.partition("=") for _, text in read_lines(file))
    config = {key.strip().lower(): value.strip() for key, _, value in rows}
    return config | {"nc": config.get("classes", "")}


def _names(builder: Builder, file: Path, config: dict[str, Any]) -> Names:
    stated, count = config.get("names", ""), config.get("nc")
    count = int(count) if isinstance(count, str) and count.isdecimal() else None
    if stated in _NOTHING:
        if count is None or count > MAX_UNNAMED_CLASSES:
            raise LabelError(file, None, "has no `names`; list the classes' names there")
        return {index: str(index) for index in range(count)}
    if isinstance(stated, str):
        found = locate(stated, file)
        if not found:
            raise LabelError(file, None, f"its names file {stated} is missing; put it beside this")
        names = names_in(found)
    else:
        rows = list(stated.items() if isinstance(stated, dict) else enumerate(stated))
        if not all(str(k).isdecimal() and isinstance(v, str) and v.strip() for k, v in rows):
            raise LabelError(file, None, "`names` must be a list of names, or numbers with names")
        names = dict(sorted((int(index), class_name(name)) for index, name in rows))
    if count not in (None, len(names)):
        builder.warn(
            file,
            None,
            f"counts {count} classes but names {len(names)}; the names count",
            "class count",
        )
    if len(set(names.values())) < len(names):
        builder.warn(
            file, None, "gives two classes one name; they are read as one class", "same name"
        )
    return names


def _images(
    builder: Builder, file: Path, config: dict[str, Any], place: str, split: str
) -> list[Path]:
    base = config.get("path", "")
    found = locate(place, file, base if isinstance(base, str) and base not in _NOTHING else "")
    if found and found.is_file():
        return (
            [found] if having([found], *IMAGE_SUFFIXES) else yolo.read_list(builder, found, split)
        )
    images = files_below(found, IMAGE_SUFFIXES) if found else []
    cause = f"there are no images at {place}, its {split} split; correct the path, or {GIVE_IMAGES}"
    if not images and split == "train":
        raise LabelError(file, None, cause)
    if not images:  # Roboflow names all three splits, even those that it did not export
        builder.warn(file, None, cause, "no images")
    return images


def _unmentioned(tree: Tree, file: Path, members: yolo.Members) -> yolo.Members:
    """A labelled `test` folder beside the other splits, which older Roboflow exports omit."""
    used = {image.parent for images in members.values() for image in images}
    if "test" in members or not any(folder.is_relative_to(file.parent) for folder in used):
        return {}
    below = [f for f in tree.files if tree.split_of(f) == "test" and f.is_relative_to(file.parent)]
    images = [image for image in having(below, *IMAGE_SUFFIXES) if image.parent not in used]
    if not images or not having(below, ".txt"):
        return {}
    log.info("%s names no test split; using %s", file.name, images[0].parent)
    return {"test": images}

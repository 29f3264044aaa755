"""COCO: one JSON file a split, in the official layout, Roboflow's, or any other."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.boxes import Floats, areas
from lookonce.class_names import class_name
from lookonce.datasets.dataset import Dataset, Sample, labellers
from lookonce.datasets.reading.builder import RESERVED_NAMES, Builder
from lookonce.datasets.reading.entries import UNNAMED_CLASS, Entry, Label
from lookonce.datasets.reading.geometry import extent, rotated
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import LabelError, mapping, mentions, number, read_json
from lookonce.datasets.reading.tree import Tree, having

_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
_ANGLE_KEYS = ("angle", "rotation", "theta")


def claim(tree: Tree) -> list[Path]:
    files = [file for file in having(tree.given, ".json") if not tree.labels_one_image(file)]
    files = [file for file in files if not file.name.startswith(_OTHER_TASKS)] or files
    # Other formats have "annotations" too, but they have neither of these.
    images = rb'"images"' + (rb"\s*:\s*\[\s*\{" if tree.source.is_dir() else b"")
    files = [file for file in files if not mentions(file, rb"\A\s*\[", 256)]
    return [file for file in files if mentions(file, images + rb'|"category_id"\s*:')]


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, lambda file: _entries(builder, file))


def id_key(stated: object) -> str:
    """An id as text, so that 7, 7.0 and "7" are one."""
    return str(stated).removesuffix(".0")


def id_order(image_id: int | str | None) -> tuple[bool, int | str]:
    """Sorts images as the COCO scorer does."""
    return isinstance(image_id, str), image_id or 0


def records(content: Any, key: str, fields: Sequence[str], file: Path) -> list[dict[str, Any]]:
    """One of a COCO file's lists, each of whose items must have `fields`."""
    items = content.get(key) if isinstance(content, dict) else None
    if not isinstance(items, list):
        raise LabelError(file, None, f'has no list of "{key}"; give a COCO detection file')
    for place, item in enumerate(items, 1):
        for field in fields:
            if not isinstance(item, dict) or not isinstance(item.get(field), str | int | float):
                raise LabelError(file, None, f'item {place} of "{key}" has no "{field}"; add it')
    return items


def _without_mask(item: dict[str, Any]) -> dict[str, Any]:
    """Masks are nine tenths of a file, so they go as soon as they are parsed."""
    if item.get("bbox") and not _has_angle(item):
        is_rle = isinstance(item.pop("segmentation", None), dict)
        # CVAT, which gives every shape this attribute, marks every mask as a crowd.
        if is_rle and "occluded" in mapping(item.get("attributes")):
            item["iscrowd"] = 0
    return item


def _has_angle(annotation: dict[str, Any]) -> bool:
    """Whether it has an angle that is not CVAT's, and so has no known unit or centre."""
    box = annotation.get("bbox")
    return (isinstance(box, list) and len(box) == 5) or any(map(annotation.get, _ANGLE_KEYS))


def _entries(builder: Builder, file: Path) -> list[Entry]:
    content = mapping(read_json(file, _without_mask))
    if "images" in content and content.get("annotations") is None:
        builder.warn(file, None, 'has no labels (no "annotations"), so it is not used', "no labels")
        return []
    annotations = records(content, "annotations", ("image_id",), file)
    listed = content.get("categories") and records(content, "categories", ("id", "name"), file)
    names = _names(builder, file, listed, annotations) if listed else None
    # Label Studio states the size of the stored pixels, but its boxes are upright.
    upright = mapping(content.get("info")).get("contributor") == "Label Studio"
    entries: dict[str, Entry] = {}
    for image in records(content, "images", ("id", "file_name"), file):
        if (key := id_key(image["id"])) in entries:
            raise LabelError(file, None, f"two images have the id {key}; give each its own")
        width, height = (number(image.get(s) or 0, s, file, None) for s in ("width", "height"))
        image_id = image["id"] if isinstance(image["id"], str | int) else key
        entries[key] = Entry(
            file, None, str(image["file_name"]), (width, height), image_id=image_id, upright=upright
        )
    for place, annotation in enumerate(annotations, 1):
        title = f"annotation {annotation.get('id', place)}"
        entry = entries.get(id_key(annotation["image_id"]))
        if entry is None:
            cause = f"{title} is of image {annotation['image_id']}, which is not listed; add it"
            builder.fail(LabelError(file, None, cause))
            continue
        with entry.catching():
            entry.labels.append(_label(annotation, names, file, f"{title} of {entry.name}"))
    return sorted(entries.values(), key=lambda entry: id_order(entry.image_id))


def _names(
    builder: Builder,
    file: Path,
    categories: list[dict[str, Any]],
    annotations: list[dict[str, Any]],
) -> dict[str, str]:
    names: dict[int, str] = {}
    for category in categories:
        key, name = int(number(category["id"], "an id", file, None)), class_name(category["name"])
        if names.setdefault(key, name) != name:
            raise LabelError(file, None, f"two categories have the id {key}; give each its own")
    names = dict(sorted(names.items()))
    # Roboflow adds the project's name as category 0, the parent of the real ones.
    parents = {class_name(each.get("supercategory")) for each in categories if each["id"] != 0}
    used = {id_key(annotation.get("category_id")) for annotation in annotations}
    titles = {0} if names.get(0) in parents and "0" not in used else set()
    builder.declare(v for k, v in names.items() if k not in titles and v not in RESERVED_NAMES)
    known = builder.categories.setdefault(builder.tree.split_in(file) or "train", names)
    if known is not names:  # a second file of the split, whose own ids may be taken
        for key, name in names.items():
            if name not in known.values():
                known[max(known) + 1 if key in known else key] = name
    return {str(key): name for key, name in names.items()}


def _label(
    annotation: dict[str, Any], names: dict[str, str] | None, file: Path, title: str
) -> Label:
    category = annotation.get("category_id")
    unlisted = UNNAMED_CLASS if category is None else id_key(category)
    name = unlisted if names is None else names.get(id_key(category))
    if name is None:
        raise LabelError(
            file, None, f"{title} has category {category}, which is not listed; add it"
        )
    box = annotation.get("bbox")
    if not box or _has_angle(annotation):
        box = _around_polygons(annotation.get("segmentation"), title, file)
    if not box and _has_angle(annotation):
        cause = f'{title} has an angle or a score in or beside "bbox"; give an upright box alone'
        raise LabelError(file, None, cause)
    label = Label.from_xywh(name, read_box(box, title, file), title, annotation.get("area"))
    label.crowd = annotation.get("iscrowd") in (1, "1")
    stated = mapping(annotation.get("attributes")).get("rotation") or 0
    if degrees := number(stated, f"the rotation of {title}", file, None):
        label.box, label.stated = rotated(label.box, degrees), None
    return label


def _around_polygons(polygons: object, title: str, file: Path) -> list[float] | None:
    parts = polygons if isinstance(polygons, list) else []
    values = [value for each in parts if isinstance(each, list) for value in each]
    if len(values) < 6:
        return None
    x1, y1, x2, y2 = extent([number(v, f"a point of {title}", file, None) for v in values])
    return [x1, y1, x2 - x1, y2 - y1]


def read_box(box: object, title: str, file: Path) -> list[float]:
    if not isinstance(box, list) or len(box) != 4:
        raise LabelError(file, None, f'{title} has no "bbox" of x, y, width and height; add it')
    return [number(value, f"a coordinate of {title}", file, None) for value in box]


def image_ids(samples: Sequence[Sample]) -> list[int | str]:
    """The images' own ids; or else their stems, if all are numbers; or else 1, 2, 3 and so on."""
    own = [sample.image_id for sample in samples if sample.image_id is not None]
    stems: list[int | str] = [int(s.path.stem) for s in samples if s.path.stem.isdecimal()]
    unique = (ids for ids in (own, stems) if len(set(ids)) == len(samples))
    return next(unique, list(range(1, len(samples) + 1)))


def categories(dataset: Dataset, split: str) -> dict[int, str]:
    """The name of each category id: the split's own, or else the classes counted from 1."""
    return dataset.categories.get(split) or dict(enumerate(dataset.classes, 1))


def rows(sample: Sample) -> Floats:
    """(N, 5) float64: x, y, width, height and area."""
    if sample.stated is not None:
        return sample.stated
    boxes = sample.boxes.astype(np.float64)
    return np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2], areas(boxes)])


def image_path(split: str, name: Path) -> Path:
    return split / name


def write(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """The label files of a dataset whose samples lie at their `image_path`."""
    for split, samples in dataset.splits.items():
        names = categories(dataset, split)
        ids = {name: key for key, name in names.items()}
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        for image_id, sample in zip(image_ids(samples), samples, strict=True):
            size = {"width": sample.width, "height": sample.height}
            images.append({"id": image_id, "file_name": sample.path.name, **size})
            values = rows(sample).round(3) if sample.stated is None else sample.stated
            for row, class_id, crowd in zip(values, sample.class_ids, sample.crowd, strict=True):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": ids[dataset.classes[class_id]],
                        "bbox": row[:4].tolist(),
                        "area": float(row[4]),
                        "iscrowd": int(crowd),
                    }
                )
        # Category 0 stays the parent of the rest where it is no class, as Roboflow has it.
        is_title = 0 in names and (names[0] not in dataset.classes or ids[names[0]] != 0)
        listed = [
            {"id": key, "name": name, "supercategory": names[0] if is_title and key else "none"}
            for key, name in names.items()
        ]
        by = labellers(samples)
        info = {"description": f"model-labelled, by {by}"} if by else {}
        content = {"info": info, "images": images, "annotations": annotations, "categories": listed}
        yield Path(f"annotations/instances_{split}.json"), json.dumps(content)

"""Writing a dataset again in another format."""

import secrets
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lookonce.datasets.checking import Progress
from lookonce.datasets.dataset import Dataset, Sample
from lookonce.datasets.formats import coco, voc, yolo
from lookonce.datasets.loading import DatasetSource, StrPath, as_dataset
from lookonce.datasets.reading.tree import folded
from lookonce.errors import DatasetError
from lookonce.media.images import read_header

_WRITERS = {
    "coco": (coco.image_path, coco.write),
    "yolo": (yolo.image_path, yolo.write),
    "voc": (voc.image_path, voc.write),
}


def convert(
    dataset: DatasetSource,
    to: str,
    out: StrPath,
    images: StrPath | None = None,
    *,
    progress: Progress | None = None,
) -> list[str]:
    """Write images, labels and splits to the new folder `out`, as `coco`, `yolo` or `voc`.

    The folder appears whole or not at all. Returns a line for each thing that was lost or changed.
    """
    if to not in _WRITERS:
        raise DatasetError(f"no format {to!r} to write; choose from: {', '.join(_WRITERS)}")
    out = Path(out).resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DatasetError(f"{out}: is already in use; give a new or empty folder")
    dataset = as_dataset(dataset, images)
    dataset = replace(dataset, splits={k: v for k, v in dataset.splits.items() if v})
    samples = _samples(dataset)
    for folder in {dataset.source, *(sample.path.parent for sample in samples)}:
        if out.is_relative_to(folder.resolve()):
            raise DatasetError(f"{out}: is inside the dataset; give a folder outside {folder}")

    image_path, write = _WRITERS[to]
    placed = {}
    names = _Names()
    for split, members in dataset.splits.items():
        names = names if to == "voc" else _Names()  # VOC keeps all splits in one folder
        placed[split] = [replace(s, path=image_path(split, names.free(s.path))) for s in members]
    copy = replace(dataset, splits=placed)
    pairs = list(zip(samples, _samples(copy), strict=True))

    partial = out.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        for path, text in write(copy):
            _room_for(partial / path).write_text(text, "utf-8", "backslashreplace", newline="\n")
        for done, (old, new) in enumerate(pairs, 1):
            shutil.copyfile(old.path, _room_for(partial / new.path))
            if progress:
                progress(done, len(pairs))
        if out.exists():  # it may be a mount, or someone's working folder
            for child in partial.iterdir():
                shutil.move(child, out)
        else:
            partial.rename(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    renamed = sum(old.path.name != new.path.name for old, new in pairs)
    return [text.format(n) for n, text in _losses(dataset, to, renamed) if n]


class _Names:
    """File names with distinct stems, which can each be one line of a UTF-8 list."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def free(self, path: Path) -> Path:
        plain = "".join(c if c.isprintable() and c != "\\" else "_" for c in path.stem)
        stem = plain = plain.strip().lstrip(".") or "_"
        while folded(stem) in self._taken:
            self._taken[folded(plain)] += 1
            stem = f"{plain}-{self._taken[folded(plain)]}"
        self._taken[folded(stem)] = 1
        return Path(stem + path.suffix)


def _samples(dataset: Dataset) -> list[Sample]:
    return [sample for members in dataset.splits.values() for sample in members]


def _room_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _losses(dataset: Dataset, to: str, renamed: int) -> Iterator[tuple[int, str]]:
    """How often each kind of loss happens, and its text, with a place for that number."""
    samples = _samples(dataset)
    crowds = sum(int(sample.crowd.sum()) for sample in samples)
    yield renamed, "images renamed, so that each has a label name of its own: {}"
    yield (
        sum(read_header(sample.path).orientation > 1 for sample in samples),
        "images with an EXIF rotation, whose boxes suit only tools that obey it: {}",
    )
    yield (
        dataset.format in ("coco", "labelme", "cvat", "yolo"),
        "only boxes are written: no polygons, masks, keypoints or attributes",
    )
    if to != "coco":
        yield bool(dataset.categories), f"{to} has no place for COCO's ids and mask areas"
    if to == "voc":
        used = {class_id for sample in samples for class_id in sample.class_ids.tolist()}
        yield crowds, "voc has no crowds; crowd boxes marked difficult instead: {}"
        yield len(dataset.classes) - len(used), "voc lists no classes; those with no box, lost: {}"
        yield (
            list(dataset.classes) != sorted(dataset.classes),
            "voc keeps no order of classes; they are read back sorted by name",
        )
        yield (
            sum(int((abs(s.boxes - s.boxes.round()) > 0.01).any(axis=1).sum()) for s in samples),
            "voc holds whole pixels; boxes rounded: {}",
        )
    else:
        difficult = sum(int(sample.difficult.sum()) for sample in samples)
        yield difficult, f"{to} has no `difficult` flag; boxes that become ordinary objects: {{}}"
    if to == "yolo":
        yield crowds, "yolo has no crowds; crowd boxes that become ordinary objects: {}"
        yield "val" not in dataset.splits, "there is no val split, which some YOLO trainers require"

"""Writing a dataset in any format, and saying what that format cannot hold."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from lookonce.datasets import provenance
from lookonce.datasets.dataset import Dataset, Sample
from lookonce.datasets.formats import coco, cvat, label_studio, labelme, voc, yolo
from lookonce.datasets.loading import DatasetSource, StrPath, as_dataset
from lookonce.datasets.reading.tree import folded
from lookonce.errors import DatasetError
from lookonce.media.images import read_header
from lookonce.progress import Progress

_WRITERS = {
    "coco": (coco.image_path, coco.write),
    "yolo": (yolo.image_path, yolo.write),
    "voc": (voc.image_path, voc.write),
    "labelme": (labelme.image_path, labelme.write),
    "cvat": (cvat.image_path, cvat.write),
    "label-studio": (label_studio.image_path, label_studio.write),
}
WRITABLE_FORMATS = tuple(_WRITERS)
_WITH_SHAPES = ("coco", "labelme", "cvat", "yolo", "label-studio", "via", "kitti")


def convert(
    dataset: DatasetSource,
    to: str,
    out: StrPath,
    images: StrPath | None = None,
    *,
    progress: Progress | None = None,
) -> list[str]:
    """Open a dataset and `write_dataset` it to `out`, which must lie outside it."""
    out = check_destination(to, out)
    dataset = as_dataset(dataset, images)
    for folder in {dataset.source, *(sample.path.parent for sample in _samples(dataset))}:
        if out.is_relative_to(folder.resolve()):
            raise DatasetError(f"{out}: is inside the dataset; give a folder outside {folder}")
    return write_dataset(dataset, to, out, progress=progress)


def check_destination(to: str, out: StrPath) -> Path:
    """Refuse a format or a folder that `write_dataset` would, before any long work."""
    if to not in _WRITERS:
        raise DatasetError(f"no format {to!r} to write; choose from: {', '.join(_WRITERS)}")
    try:
        out = Path(out).resolve(strict=Path(out).is_symlink())
    except OSError:
        raise DatasetError(f"{out}: is a link that leads nowhere; give a new folder") from None
    # A new file system has its lost+found, and a killed run leaves its hidden folder.
    if out.exists() and (
        not out.is_dir()
        or any(not f.match(".*.partial") and f.name != "lost+found" for f in out.iterdir())
    ):
        raise DatasetError(f"{out}: is already in use; give a new or empty folder")
    return out


def write_dataset(
    dataset: Dataset, to: str, out: StrPath, *, progress: Progress | None = None
) -> list[str]:
    """Copy the images, and write labels and splits, to the new or empty folder `out`.

    `to` is one of `WRITABLE_FORMATS`. The dataset appears whole or not at all. Returns a line for
    each thing that was lost or changed.

        sample = Sample.from_detections(path, width, height, found)
        write_dataset(Dataset.from_samples(classes, train=[sample]), "labelme", "labelled")
    """
    out = check_destination(to, out)
    copy, (_, write) = as_written(dataset, to), _WRITERS[to]
    pairs = list(zip(_samples(dataset), _samples(copy), strict=True))
    renamed = sum(old.path.name != new.path.name for old, new in pairs)
    losses = [text.format(n) for n, text in _losses(dataset, to, renamed) if n]

    with _filling(out) as partial:
        for path, text in chain(write(copy), [provenance.write(copy)] if copy.labelled_by else []):
            _room_for(partial / path).write_text(text, "utf-8", "backslashreplace", newline="\n")
        for done, (old, new) in enumerate(pairs, 1):
            shutil.copyfile(old.path, _room_for(partial / new.path))
            if progress:
                progress(done / len(pairs), "copying images")
    return losses


def as_written(dataset: Dataset, to: str) -> Dataset:
    """`dataset` with its images' paths in the folder of that format, and with no empty split."""
    image_path, _ = _WRITERS[to]
    placed = {}
    names = _Names()
    for split, members in dataset.splits.items():
        names = names if to == "voc" else _Names()  # VOC keeps all splits in one folder
        placed[split] = [replace(s, path=image_path(split, names.free(s.path))) for s in members]
    return replace(dataset, splits={split: members for split, members in placed.items() if members})


@contextmanager
def _filling(out: Path) -> Iterator[Path]:
    """Yield a folder to fill. Its contents become those of `out` if the block succeeds.

    It lies inside `out`, which may be a mount, so that moving them never has to copy.
    """
    created = [folder for folder in (out, *out.parents) if not folder.exists()]
    partial = out / f".{secrets.token_hex(4)}.partial"
    children: list[Path] = []
    try:
        partial.mkdir(parents=True)
        yield partial
        children = list(partial.iterdir())
        for child in children:
            child.rename(out / child.name)
        partial.rmdir()
    except BaseException as error:
        for child in children:
            with suppress(OSError):
                if not child.exists():
                    (out / child.name).rename(child)
        shutil.rmtree(partial, ignore_errors=True)
        with suppress(OSError):
            for folder in created:
                folder.rmdir()
        if isinstance(error, OSError):
            raise DatasetError(f"{out}: {error.strerror}; nothing was written") from error
        raise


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
    if dataset.labelled_by and to != "coco":
        kind = "difficult" if to == "voc" else "ordinary"
        yield crowds, f"doubtful boxes, which lookonce ignores and other tools see as {kind}: {{}}"
        crowds = 0
    yield renamed, "images renamed, so that each has a label name of its own: {}"
    yield (
        sum(read_header(sample.path).orientation > 1 for sample in samples),
        "images with an EXIF rotation, whose boxes suit only tools that obey it: {}",
    )
    yield (
        dataset.format in _WITH_SHAPES,
        "only boxes are written: no polygons, masks, keypoints or attributes",
    )
    if to != "coco":
        yield bool(dataset.categories), f"{to} has no place for COCO's ids and mask areas"
    if to in ("voc", "labelme", "label-studio"):
        used = {class_id for sample in samples for class_id in sample.class_ids.tolist()}
        yield (
            len(dataset.classes) - len(used),
            f"{to} labels list no classes; those with no box, lost: {{}}",
        )
        yield (
            list(dataset.classes) != sorted(dataset.classes),
            f"{to} keeps no order of classes; they are read back sorted by name",
        )
    if to == "voc":
        yield crowds, "voc has no crowds; crowd boxes marked difficult instead: {}"
        yield (
            sum(int((abs(s.boxes - s.boxes.round()) > 0.01).any(axis=1).sum()) for s in samples),
            "voc holds whole pixels; boxes rounded: {}",
        )
    else:
        difficult = sum(int(sample.difficult.sum()) for sample in samples)
        yield difficult, f"{to} has no `difficult` flag; boxes that become ordinary objects: {{}}"
    if to not in ("coco", "voc"):
        yield crowds, f"{to} has no crowds; crowd boxes that become ordinary objects: {{}}"
    if to == "yolo":
        yield (
            not dataset.splits.get("val"),
            "there is no val split, which some YOLO trainers require",
        )

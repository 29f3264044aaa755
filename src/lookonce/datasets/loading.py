"""Recognising a dataset's format, and reading it."""

import logging
import os
from pathlib import Path

from lookonce.datasets import provenance
from lookonce.datasets.dataset import Dataset, Problem, evenly_spaced
from lookonce.datasets.formats import (
    coco,
    createml,
    csv,
    cvat,
    edge_impulse,
    huggingface,
    keras,
    kitti,
    label_studio,
    labelme,
    via,
    voc,
    yolo,
    yolo_config,
)
from lookonce.datasets.reading import unsupported
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.parsing import GIVE_IMAGES
from lookonce.datasets.reading.tree import Tree
from lookonce.errors import DatasetError
from lookonce.media.sources import files_below

StrPath = str | os.PathLike[str]
DatasetSource = Dataset | StrPath

_FILE_AN_IMAGE = 3
# Of several formats in one folder, the lowest rank is read; of equal ranks, that with most files.
_READERS = (
    (0, "yolo", yolo_config.claim, yolo_config.read),
    (1, "coco", coco.claim, coco.read),
    (2, "cvat", cvat.claim, cvat.read),
    (_FILE_AN_IMAGE, "voc", voc.claim, voc.read),
    (_FILE_AN_IMAGE, "labelme", labelme.claim, labelme.read),
    (_FILE_AN_IMAGE, "yolo", yolo.claim, yolo.read),
    (_FILE_AN_IMAGE, "kitti", kitti.claim, kitti.read),
    (5, "csv", csv.claim, csv.read),
    (6, "label-studio", label_studio.claim, label_studio.read),
    (7, "createml", createml.claim, createml.read),
    (8, "via", via.claim, via.read),
    (9, "huggingface", huggingface.claim, huggingface.read),
    (10, "edge-impulse", edge_impulse.claim, edge_impulse.read),
    (11, "keras", keras.claim, keras.read),
)
# For files that nothing claims, these readers can at least say what is wrong.
_LAST_RESORTS = (("yolo", yolo.claim_loosely, yolo.read), ("csv", csv.claim_loosely, csv.read))
_FILES_EXAMINED = 200

log = logging.getLogger(__name__)


def open_dataset(path: StrPath, images: StrPath | None = None) -> Dataset:
    """Read the labels in a folder, or in one file such as a data.yaml or a COCO file.

    `images` is the images' folder, if it is apart from the labels. Nothing is written or cached.
    What was wrong but did not stop the reading is in the result's `problems`.

        dataset = open_dataset("labels.csv", images="photos")
        boxes = [sample.boxes for sample in dataset.split("train")]
    """
    source, apart = Path(path).expanduser(), Path(images).expanduser() if images else None
    if not source.exists():
        raise DatasetError(f"{source}: no such file or folder; check the path")
    if apart and not apart.is_dir():
        raise DatasetError(f"{apart}: is not a folder; give the folder that holds the images")
    source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    tree = Tree(source, apart and apart.resolve())
    claims = [(rank, name, f, read) for rank, name, claim, read in _READERS if (f := claim(tree))]
    claims = claims or [
        (0, name, f, read) for name, claim, read in _LAST_RESORTS if (f := claim(tree))
    ]
    if not claims:
        raise _unreadable(source)
    _, name, files, read = min(claims, key=lambda claim: _precedence(tree, claim[0], claim[2]))
    for _, other, unread, _ in claims:
        if other != name:
            log.info("%s: reading its %s labels, not the %s in %s", source, name, other, unread[0])
    builder = Builder(tree, name)
    read(builder, files)
    return provenance.marked(builder.finish())


def _precedence(tree: Tree, rank: int, files: list[Path]) -> tuple[bool, int, int]:
    """A few stray files of one image each do not hide a format that labels many more."""
    stray = rank == _FILE_AN_IMAGE and len(files) < len(tree.images) / 3
    return stray, rank, -len(files)


def _unreadable(source: Path) -> DatasetError:
    files = files_below(source, unsupported.SUFFIXES) if source.is_dir() else [source]
    examined = evenly_spaced(files, _FILES_EXAMINED)
    formats = ", ".join(dict.fromkeys(name for _, name, _, _ in _READERS))
    unknown = f" ({files[0].name} is in no known format)" if files else ""
    return unsupported.refusal(examined) or DatasetError(
        f"{source}: found no labels that can be read{unknown}; give the folder that holds both "
        f"labels and images, in one of these formats: {formats}"
    )


def as_dataset(
    source: DatasetSource, images: StrPath | None = None, *, needs_images: bool = True
) -> Dataset:
    """`source`, opened if it is a path, for work whose user must hear of its problems.

    It logs the first problem of each `kind`, and then one line on them all.
    """
    dataset = source if isinstance(source, Dataset) else open_dataset(source, images)
    if needs_images and not dataset.has_images:
        raise DatasetError(f"{dataset.source}: none of its images can be found; {GIVE_IMAGES}")
    if dataset.labelled_by:
        log.info("%s: is model-labelled, by %s", dataset.source.name, dataset.labelled_by)
    by_kind: dict[str, list[Problem]] = {}
    for problem in dataset.problems:
        if needs_images or not problem.in_picture:
            by_kind.setdefault(problem.kind, []).append(problem)
    count = sum(map(len, by_kind.values()))
    rest = by_kind.pop("", [])
    for first, *others in by_kind.values():
        log.warning("%s%s", first, f" (and {len(others)} more like it)" if others else "")
    absent = {} if needs_images else dataset.absent
    lost = {k: n - len(absent.get(k, ())) for k, n in dataset.left_out.items()}
    cost = ", ".join(f"{images} of {split}" for split, images in lost.items() if images)
    if rest or cost or count > len(by_kind):
        log.warning(
            "the dataset has %s%s; `lookonce check` lists them all%s",
            "1 problem" if count == 1 else f"{count} problems",
            f", and images are left out ({cost})" if cost else "",
            f", such as {max(rest, key=lambda problem: problem.error)}" if rest else "",
        )
    return dataset

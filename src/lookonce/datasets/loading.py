"""Recognising a dataset's format, and reading it."""

import logging
import os
from pathlib import Path

from lookonce.datasets.dataset import Dataset
from lookonce.datasets.formats import coco, csv, cvat, labelme, voc, yolo, yolo_config
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.tree import Tree
from lookonce.errors import DatasetError

StrPath = str | os.PathLike[str]
DatasetSource = Dataset | StrPath

# Of several formats in one folder, the lowest rank is read; of equal ranks, that with most files.
_READERS = (
    (0, "yolo", yolo_config.claim, yolo_config.read),
    (1, "coco", coco.claim, coco.read),
    (2, "cvat", cvat.claim, cvat.read),
    (3, "voc", voc.claim, voc.read),
    (3, "labelme", labelme.claim, labelme.read),
    (3, "yolo", yolo.claim, yolo.read),
    (4, "csv", csv.claim, csv.read),
)

log = logging.getLogger(__name__)


def open_dataset(path: StrPath, images: StrPath | None = None) -> Dataset:
    """Read the labels in a folder, or in a data.yaml, .data, JSON, XML or CSV file.

    `images` is the images' folder, if it is apart from the labels. Nothing is written or cached.
    What was wrong but did not stop the reading is in the result's `problems`.
    """
    source, apart = Path(path).expanduser(), Path(images).expanduser() if images else None
    if not source.exists():
        raise DatasetError(f"{source}: no such file or folder; check the path")
    if apart and not apart.is_dir():
        raise DatasetError(f"{apart}: is not a folder; give the folder that holds the images")
    source = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    tree = Tree(source, apart and apart.resolve())
    claims = [(rank, name, f, read) for rank, name, claim, read in _READERS if (f := claim(tree))]
    if not claims:
        raise DatasetError(
            f"{source}: found no labels that can be read; give a dataset in the YOLO, COCO, VOC, "
            "LabelMe, CVAT or TensorFlow CSV format, or the folder that holds labels and images"
        )
    _, name, files, read = min(claims, key=lambda claim: (claim[0], -len(claim[2])))
    for _, other, unread, _ in claims:
        if other != name:
            log.info("%s: reading its %s labels, not the %s in %s", source, name, other, unread[0])
    builder = Builder(tree, name)
    read(builder, files)
    return builder.finish()


def as_dataset(
    source: DatasetSource, images: StrPath | None = None, *, needs_images: bool = True
) -> Dataset:
    """`source`, opened if it is a path, for work whose user must hear of its problems."""
    dataset = source if isinstance(source, Dataset) else open_dataset(source, images)
    if needs_images and not dataset.has_images:
        raise DatasetError(
            f"{dataset.source}: none of its images can be found; give their folder with --images"
        )
    if problems := [each for each in dataset.problems if needs_images or not each.in_picture]:
        absent = {} if needs_images else dataset.absent
        lost = {k: n - len(absent.get(k, ())) for k, n in dataset.left_out.items()}
        cost = ", ".join(f"{count} of {split}" for split, count in lost.items() if count)
        log.warning(
            "the dataset has %s%s; `lookonce check` lists them all, such as %s",
            "1 problem" if len(problems) == 1 else f"{len(problems)} problems",
            f", and images are left out ({cost})" if cost else "",
            max(problems, key=lambda problem: problem.error),
        )
    return dataset

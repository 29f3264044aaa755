"""PASCAL VOC: one XML file an image, in `Annotations`, with splits in `ImageSets/Main`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from lookonce.boxes import areas
from lookonce.datasets.dataset import SPLITS, Dataset, Problem, Sample
from lookonce.errors import DatasetError, ImageError
from lookonce.media.images import IMAGE_SUFFIXES, read_header


def read(root: Path) -> Dataset:
    if not (root / "Annotations").is_dir() or not (root / "JPEGImages").is_dir():
        raise DatasetError(f"{root}: has no Annotations and JPEGImages folders; give a VOC dataset")
    images = {
        path.stem: path
        for path in sorted((root / "JPEGImages").iterdir())
        if path.suffix.lower() in IMAGE_SUFFIXES
    }
    lists = {split: root / "ImageSets" / "Main" / f"{split}.txt" for split in SPLITS}
    members = {
        split: path.read_text("utf-8-sig").split() for split, path in lists.items() if path.exists()
    } or {"train": list(images)}
    problems: list[Problem] = []
    seen: dict[str, int] = {}
    splits: dict[str, list[Sample]] = {split: [] for split in members}
    for split, stems in members.items():
        for stem in stems:
            labels = root / "Annotations" / f"{stem}.xml"
            try:
                splits[split].append(_sample(labels, images[stem], seen))
            except (
                OSError,
                KeyError,
                ValueError,
                SyntaxError,
                DefusedXmlException,
                ImageError,
            ) as e:
                problems.append(Problem(labels, None, str(e), error=True))
    classes = tuple(sorted(seen))
    order = np.array([classes.index(name) for name in seen], np.int64)
    splits = {k: [replace(s, class_ids=order[s.class_ids]) for s in v] for k, v in splits.items()}
    return Dataset(root, "voc", classes, splits, problems)


def _sample(labels: Path, image: Path, seen: dict[str, int]) -> Sample:
    header = read_header(image)
    objects = ElementTree.fromstring(labels.read_bytes()).findall("object")
    tags = ("xmin", "ymin", "xmax", "ymax")
    stated = np.array([[float(o.findtext(f"bndbox/{t}", "")) for t in tags] for o in objects])
    stated = stated.reshape(-1, 4)
    # VOC counts pixels from 1 and includes the last, so only the first corner moves.
    boxes = (stated - [1, 1, 0, 0]).clip(0, [header.width, header.height] * 2).astype(np.float32)
    kept = (areas(stated) > 0) & (areas(boxes) > 0)
    ids = [seen.setdefault(o.findtext("name", "").strip(), len(seen)) for o in objects]
    difficult = np.array([o.findtext("difficult", "").strip() == "1" for o in objects], bool)[kept]
    class_ids = np.array(ids, np.int64)[kept]
    crowd = np.zeros_like(difficult)
    return Sample(image, header.width, header.height, boxes[kept], class_ids, difficult, crowd)

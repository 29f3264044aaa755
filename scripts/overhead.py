"""Write a dataset of close views of vehicles from above. With COCO alone, they pass for suitcases.

    python scripts/overhead.py OUT LABELLER DATASET...

Each DATASET has pictures from above, with a box around each vehicle. Unless its one class is `car`,
the model LABELLER says which are trucks and buses. OUT has crops around the larger ones.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import lookonce
from lookonce.boxes import areas, cut_to
from lookonce.class_names import COCO_NAMES
from lookonce.datasets import Dataset, Sample, write_dataset
from lookonce.media.images import read_image

# These may be in view without a label. All other classes are listed, and so are background.
UNLABELLED = {"person", "bicycle", "motorcycle", "traffic light", "stop sign", "bench", "train"}
CLASSES = tuple(name for name in COCO_NAMES if name not in UNLABELLED)
VEHICLES = ("car", "truck", "bus")
CROPS = {"train": 4, "val": 1}  # of a picture, at most
SIDE, MIN_OBJECT, VAL_IMAGES = 320, 48, 10


def classified(sample: Sample, labeller: lookonce.Detector | None) -> Sample:
    found = labeller(sample.path) if labeller else lookonce.Detections.empty(VEHICLES)
    class_ids = np.full(len(sample.boxes), CLASSES.index("car"))
    for row, overlaps in enumerate(lookonce.iou(sample.boxes, found.boxes)):
        if same := found[overlaps > 0.5].labels:
            class_ids[row] = CLASSES.index(same[0])
    return replace(sample, class_ids=class_ids)


def crops(
    sample: Sample, count: int, folder: Path, random: np.random.Generator
) -> Iterator[Sample]:
    sides, extent = np.sqrt(areas(sample.boxes)), np.array([sample.width, sample.height])
    picture = Image.fromarray(read_image(sample.path))
    for row in random.permutation(np.flatnonzero(sides >= MIN_OBJECT))[:count]:
        side = min(sides[row] * random.uniform(2, 4.5), *extent)
        centre = sample.boxes[row].reshape(2, 2).mean(axis=0)
        low = (centre - side * random.uniform(0.2, 0.8, 2)).clip(0, extent - side)
        boxes, kept = cut_to((sample.boxes - np.tile(low, 2)) * SIDE / side, (0, 0, SIDE, SIDE))
        path = folder / f"{sample.path.stem}-{row}.jpg"
        picture.resize((SIDE, SIDE), box=(*low, *(low + side))).save(path, quality=95)
        labels = lookonce.Detections(boxes, np.ones(len(boxes)), sample.class_ids, CLASSES)
        yield Sample.from_detections(path, SIDE, SIDE, labels[kept])


def main(out: str, model: str, *sources: str) -> None:
    labeller = lookonce.load(model, size=384, classes=VEHICLES)
    random, splits = np.random.default_rng(0), {name: [] for name in CROPS}
    with tempfile.TemporaryDirectory() as folder:
        for dataset in map(lookonce.open_dataset, sources):
            judge = None if dataset.classes == ("car",) else labeller
            for name, count in CROPS.items():
                # Roboflow's exports hold flipped copies, whose names differ only after this mark.
                pictures = {
                    each.path.name.partition(".rf.")[0]: each for each in dataset.split(name)
                }
                for sample in list(pictures.values())[: VAL_IMAGES if name == "val" else None]:
                    splits[name] += crops(classified(sample, judge), count, Path(folder), random)
        write_dataset(Dataset.from_samples(CLASSES, **splits), "yolo", out)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])

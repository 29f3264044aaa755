"""Person AP50 and speed of any models on the football set's `val` frames, by their human labels.

python benchmarks/football.py FOOTBALL MODEL... [--tile] [--timed 5]

"Person" is player, goalkeeper and referee together, in the labels and in a model. AP50 is COCO's.
Times are from pixels to boxes on one thread, with the models taking turns on the same frames.
"""

import argparse
import time

import numpy as np

import lookonce
from lookonce.datasets import Sample, evenly_spaced
from lookonce.media.images import read_image

PEOPLE = ("person", "player", "goalkeeper", "referee")


def people(root: str, split: str = "val") -> list[Sample]:
    dataset = lookonce.open_dataset(root)
    wanted = [place for place, name in enumerate(dataset.classes) if name in PEOPLE]
    samples = []
    for each in dataset.split(split):
        boxes = each.boxes[np.isin(each.class_ids, wanted)]
        found = lookonce.Detections(boxes, np.ones(len(boxes)), np.zeros(len(boxes)), ("person",))
        samples.append(Sample.from_detections(each.path, each.width, each.height, found))
    return samples


def person_ap50(detector: lookonce.Detector, samples: list[Sample], metric: str = "coco") -> float:
    dataset = lookonce.Dataset.from_samples(["person"], val=samples)
    rename = {name: "person" for name in PEOPLE if name in detector.classes}
    return 100 * lookonce.evaluate(dataset, detector, rename=rename, metric=metric).map50


def milliseconds(detectors: list[lookonce.Detector], samples: list[Sample]) -> np.ndarray:
    """Each detector's median."""
    times = np.zeros((len(samples), len(detectors)))
    for row, sample in zip(times, samples, strict=True):
        pixels = read_image(sample.path)
        for column, detector in enumerate(detectors):
            began = time.perf_counter()
            detector(pixels)
            row[column] = 1000 * (time.perf_counter() - began)
    return np.median(times, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("football")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--tile", action="store_true")
    parser.add_argument("--timed", type=int, default=5, help="frames to time; 0 for none")
    parser.add_argument("--no-scores", action="store_true")
    asked = parser.parse_args()
    frames = people(asked.football)
    loaded = [lookonce.load(model, tile=asked.tile, threads=1) for model in asked.models]
    if not asked.no_scores:
        for model, detector in zip(asked.models, loaded, strict=True):
            print(f"{model}: person AP50 {person_ap50(detector, frames):.1f}, {len(frames)} frames")
    if asked.timed:
        medians = milliseconds(loaded, evenly_spaced(frames, asked.timed))
        for model, median in zip(asked.models, medians, strict=True):
            print(f"{model}: {median:.0f} ms, {medians[0] / median:.1f} times the first's speed")

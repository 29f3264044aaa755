"""Scoring a model on a split of a dataset."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lookonce.datasets import DatasetSource, Sample, as_dataset
from lookonce.detections import Detections
from lookonce.errors import DatasetError, LookonceError
from lookonce.inference.detector import Detector, load
from lookonce.inference.fitting import fit
from lookonce.inference.model import ModelSource
from lookonce.media.ahead import ahead
from lookonce.media.images import read_image
from lookonce.metrics import voc

# Average precision ranks all detections, so nearly everything is kept.
SCORING_CONFIDENCE = 0.005
SCORING_DETECTIONS = 300

_AVERAGE_PRECISION = {"voc07": voc.Curve.eleven_point_ap, "voc": voc.Curve.area_ap}

Progress = Callable[[int, int], None]
"""Told how many images are done, and how many there are."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1. Classes with no true object in the split are left out."""

    metric: str
    images: int
    map: float
    map50: float
    per_class: dict[str, float]
    truths: dict[str, int]

    def to_json(self) -> dict[str, Any]:
        keys = ("metric", "images", "map", "map50", "per_class")
        return {key: getattr(self, key) for key in keys}


def evaluate(
    dataset: DatasetSource,
    model: Detector | ModelSource = None,
    *,
    split: str | None = None,
    metric: str = "voc",
    progress: Progress | None = None,
) -> Scores:
    """Score `model` on a split: by default `val`, or else `test`, or else `train`."""
    if metric not in _AVERAGE_PRECISION:
        raise LookonceError(f"no metric {metric!r}; choose from: {', '.join(_AVERAGE_PRECISION)}")
    detector = model if isinstance(model, Detector) else load(model)
    dataset = as_dataset(dataset)
    split = split or next((name for name in ("val", "test") if dataset.splits.get(name)), "train")
    samples = dataset.split(split)
    found = predict(detector, samples, dataset.classes, progress)
    return score(samples, found, dataset.classes, metric)


def predict(
    detector: Detector,
    samples: Sequence[Sample],
    classes: tuple[str, ...],
    progress: Progress | None = None,
) -> list[Detections]:
    """Detections down to a low score for each sample, renumbered by name to `classes`."""
    if not set(classes) & set(detector.classes):
        raise DatasetError(
            f"the model knows none of the dataset's classes ({', '.join(classes)}); "
            "give a model that was trained on them"
        )
    if unknown := [name for name in classes if name not in detector.classes]:
        log.warning("the model has no class for these, which score 0: %s", ", ".join(unknown))
    shared = [name for name in detector.classes if name in classes]
    columns = [column for column, name in enumerate(detector.classes) if name in classes]
    renumbered = np.zeros(len(detector.classes), np.int64)
    renumbered[columns] = [classes.index(name) for name in shared]
    narrowed = Detector(detector.model, iou=detector.iou, classes=shared)

    results = []
    inputs = ahead(lambda sample: fit(read_image(sample.path), detector.description), samples)
    for sample, (tensor, placement) in zip(samples, inputs, strict=True):
        boxes, scores = detector.model.run(tensor)
        limit = max(SCORING_DETECTIONS, 2 * len(sample.boxes))
        found = narrowed.select(boxes, scores, placement, SCORING_CONFIDENCE, limit)
        results.append(Detections(found.boxes, found.scores, renumbered[found.class_ids], classes))
        if progress:
            progress(len(results), len(samples))
    return results


def score(
    samples: Sequence[Sample], found: Sequence[Detections], classes: tuple[str, ...], metric: str
) -> Scores:
    """Score detections that number their classes as the samples do."""
    curves = dict(zip(classes, voc.curves(samples, found, len(classes)), strict=True))
    curves = {name: curve for name, curve in curves.items() if curve.truths}
    if not curves:
        raise DatasetError("this split has no true objects to score against; choose another")
    per_class = {name: _AVERAGE_PRECISION[metric](curve) for name, curve in curves.items()}
    mean = float(np.mean(list(per_class.values())))
    truths = {name: curve.truths for name, curve in curves.items()}
    return Scores(metric, len(samples), mean, mean, per_class, truths)

"""Scoring a model, or saved predictions, on a split of a dataset."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.boxes import Floats
from lookonce.datasets import DatasetSource, Sample, StrPath, as_dataset
from lookonce.datasets.dataset import labellers
from lookonce.detections import Detections
from lookonce.errors import DatasetError, LookonceError
from lookonce.inference.detector import Detector, load
from lookonce.inference.postprocess import MAX_CAP
from lookonce.metrics import coco, voc
from lookonce.metrics.naming import lacking_classes, match_classes
from lookonce.metrics.predictions import read_predictions
from lookonce.metrics.splits import scoring_split
from lookonce.progress import Progress
from lookonce.runtime.model import ModelSource

# Average precision ranks all detections, so nearly everything is kept.
SCORING_CONFIDENCE = 0.005
SCORING_DETECTIONS = 300

METRICS = ("coco", "voc07", "voc")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1, with what was scored. Classes with no true object are left out.

    per_class, per_class50: each class's AP by the metric, and at an IoU of 0.5.
    truths: each class's count of objects, less the difficult ones and crowds.
    figures: for `coco`, all twelve. One is None if no object is of its size.
    left_out: how many of the split's images could not be scored.
    lacking: the dataset's classes that the model lacks, or that no saved prediction has.
    labelled_by: if the truth is model-labelled, that model. The scores then measure agreement.
    """

    metric: str
    images: int
    map: float
    map50: float
    per_class: dict[str, float]
    truths: dict[str, int]
    per_class50: dict[str, float]
    figures: dict[str, float | None]
    classes: tuple[str, ...] = field(repr=False)
    samples: Sequence[Sample] = field(repr=False, compare=False)
    found: Sequence[Detections] = field(repr=False, compare=False)
    split: str | None = None
    left_out: int = 0
    lacking: frozenset[str] = frozenset()
    labelled_by: str | None = None

    def to_json(self) -> dict[str, Any]:
        keys = ("metric", "images", "map", "map50", "per_class", "split", "left_out")
        twelve = {"coco": self.figures} if self.figures else {}
        made = {"labels": "model-labelled", "labelled_by": self.labelled_by}
        own = {key: getattr(self, key) for key in keys}
        return own | twelve | (made if self.labelled_by else {})


def evaluate(
    dataset: DatasetSource,
    model: Detector | ModelSource = None,
    *,
    predictions: StrPath | None = None,
    images: StrPath | None = None,
    split: str | None = None,
    metric: str = "coco",
    rename: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> Scores:
    """Score `model`, or a file of `predictions`, on one split.

    That is by default `val`, or else `test`, or else the images that the model's run held out, or
    else `train`. `rename` maps the model's class names to the dataset's, where they differ.
    """
    _check_metric(metric)
    if predictions is not None and model is not None:
        raise LookonceError("give `model=` or `predictions=`, not both")
    dataset = as_dataset(dataset, images, needs_images=predictions is None)
    stated = None
    if predictions is not None:
        split = split or dataset.scoring_split
        samples = dataset.splits.get(split, []) + dataset.absent.get(split, [])
        samples = samples or dataset.split(split)
        found, stated = read_predictions(Path(predictions), dataset, split, samples, rename or {})
        lacking = set(dataset.classes).difference(*(each.labels for each in found))
    else:
        detector = model if isinstance(model, Detector) else load(model)
        dataset, split = scoring_split(dataset, detector.model.path, split)
        samples, damaged = dataset.split(split), set[Sample]()
        found = predict(detector, samples, dataset.classes, progress, rename, damaged.add)
        found = [each for sample, each in zip(samples, found, strict=True) if sample not in damaged]
        samples = [sample for sample in samples if sample not in damaged]
        lacking = set(lacking_classes(detector.classes, dataset.classes, rename or {}))
    total = len(dataset.splits.get(split, ())) + dataset.left_out.get(split, 0)
    scores = score(samples, found, dataset.classes, metric, stated)
    return replace(scores, split=split, left_out=total - len(samples), lacking=frozenset(lacking))


def predict(
    detector: Detector,
    samples: Sequence[Sample],
    classes: tuple[str, ...],
    progress: Progress | None = None,
    rename: Mapping[str, str] | None = None,
    damaged: Callable[[Sample], None] = lambda sample: None,
) -> list[Detections]:
    """What `detector` finds of `classes` in each sample, down to a low score, numbered as they are.

    An image that does not decode is logged and passed to `damaged`, and has no detections.
    """
    caps = [min(max(SCORING_DETECTIONS, 2 * len(sample.boxes)), MAX_CAP) for sample in samples]
    matched = match_classes(detector.classes, classes, rename or {})
    options = replace(
        detector.options,
        classes=classes,
        # Classes that are renamed to one meet in NMS, so that no object is found twice.
        class_map=tuple(-1 if position is None else position for position in matched),
        conf=SCORING_CONFIDENCE,
        class_conf=(),
        max_detections=max(caps, default=1),
    )
    results = replace(detector.pipeline, options=options).stream([each.path for each in samples])
    found = []
    for sample, cap, result in zip(samples, caps, results, strict=True):
        if result.error:
            log.warning("%s", result.error)
            damaged(sample)
        found.append(result.detections[:cap] if len(result.detections) > cap else result.detections)
        if progress:
            progress(len(found) / len(samples), f"{len(found)} of {len(samples)} images")
    return found


def score(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    classes: tuple[str, ...],
    metric: str,
    stated: Sequence[Floats] | None = None,
) -> Scores:
    """Score detections that number their classes as the samples do.

    `stated` is their `coco.rows` before rounding to float32, which can tip an IoU at a threshold.
    """
    _check_metric(metric)
    counts = voc.count_truths(samples, len(classes))
    present = np.flatnonzero(counts).tolist()
    if not present:
        raise DatasetError(
            "this split has no true objects to score against; choose another `split=`"
        )
    figures: dict[str, float | None] = {}
    if metric == "coco":
        stated = stated or [coco.rows(each) for each in found]
        figures, by_iou = coco.score(samples, found, stated, len(classes))
        by_iou = by_iou[:, present]
    else:
        curves = voc.curves(samples, found, len(classes))
        average = voc.Curve.eleven_point_ap if metric == "voc07" else voc.Curve.area_ap
        by_iou = np.array([[average(curves[class_id]) for class_id in present]])

    def named(values: Any) -> dict[str, Any]:
        return dict(zip((classes[class_id] for class_id in present), values.tolist(), strict=True))

    return Scores(
        metric=metric,
        images=len(samples),
        map=float(by_iou.mean()),
        map50=float(by_iou[0].mean()),
        per_class=named(by_iou.mean(axis=0)),
        truths=named(counts[present]),
        per_class50=named(by_iou[0]),
        figures=figures,
        classes=classes,
        samples=samples,
        found=found,
        labelled_by=labellers(samples),
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _check_metric(metric: str) -> None:
    if metric not in METRICS:
        raise LookonceError(f"no metric {metric!r}; choose from: {', '.join(METRICS)}")

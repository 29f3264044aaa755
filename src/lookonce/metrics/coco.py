"""COCO's twelve figures, from faster-coco-eval."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from lookonce.boxes import Floats
from lookonce.datasets import Sample
from lookonce.datasets.formats import coco
from lookonce.detections import Detections

FIGURES = {
    "ap": "AP, IoU 0.50 to 0.95",
    "ap50": "AP, IoU 0.50",
    "ap75": "AP, IoU 0.75",
    "ap_small": "AP, small objects",
    "ap_medium": "AP, medium objects",
    "ap_large": "AP, large objects",
    "ar1": "AR, 1 detection",
    "ar10": "AR, 10 detections",
    "ar100": "AR, 100 detections",
    "ar_small": "AR, small objects",
    "ar_medium": "AR, medium objects",
    "ar_large": "AR, large objects",
}
"""The twelve figures' keys and titles, in the order of pycocotools' `stats`."""

MAX_DETECTIONS = 100
_IN_NO_SIZE = -1.0
"""An area that makes the scorer ignore a true box, and the one detection that matches it."""

log = logging.getLogger(__name__)


def rows(found: Detections) -> Floats:
    """(N, 5) float64: x, y, width, height and score."""
    boxes = found.boxes.astype(np.float64)
    return np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2], found.scores])


def score(
    samples: Sequence[Sample], found: Sequence[Detections], stated: Sequence[Floats], classes: int
) -> tuple[dict[str, float | None], Floats]:
    """The twelve figures, and each class's AP at each of the ten IoU thresholds, as (10, classes).

    `stated` holds the `rows` of each of `found`. A figure is None if no object is of its size.
    """
    from faster_coco_eval import COCO, COCOeval_faster

    truths: list[dict[str, Any]] = []
    detections: list[dict[str, Any]] = []
    # Equal scores are ranked by image id. Annotations count from 1, since the scorer takes a
    # match with annotation 0 for no match.
    order = sorted(range(len(samples)), key=lambda i: coco.id_order(samples[i].image_id))
    for image, index in enumerate(order, 1):
        sample = samples[index]
        columns = coco.rows(sample), sample.class_ids, sample.crowd, sample.difficult
        for (*box, area), class_id, crowd, hard in zip(*(c.tolist() for c in columns), strict=True):
            own = {"area": _IN_NO_SIZE if hard else area, "iscrowd": int(crowd)}
            truths.append(_annotation(len(truths) + 1, image, class_id, box) | own)
        class_ids = found[index].class_ids.tolist()
        for (*box, value), class_id in zip(stated[index].tolist(), class_ids, strict=True):
            own = {"area": box[2] * box[3], "iscrowd": 0, "score": value}
            detections.append(_annotation(len(detections) + 1, image, class_id, box) | own)
    if any(np.bincount(s.class_ids, minlength=1).max() > MAX_DETECTIONS for s in samples):
        log.warning(
            "COCO's metric counts only the best %d detections of a class in an image, and some "
            "images hold more objects than that; the voc metric has no such cap",
            MAX_DETECTIONS,
        )

    def indexed(annotations: list[dict[str, Any]]) -> Any:
        images = [{"id": image} for image in range(1, len(samples) + 1)]
        categories = [{"id": class_id} for class_id in range(1, classes + 1)]
        return COCO({"images": images, "categories": categories, "annotations": annotations})

    scorer = COCOeval_faster(indexed(truths), indexed(detections), "bbox", print_function=_quiet)
    scorer.run()
    stats = (float(value) if value >= 0 else None for value in scorer.stats)
    precision = scorer.eval["precision"]  # (IoU, recall, class, size, most detections)
    return dict(zip(FIGURES, stats, strict=False)), precision[..., 0, -1].mean(axis=1)


def _annotation(number: int, image: int, class_id: int, box: list[float]) -> dict[str, Any]:
    return {"id": number, "image_id": image, "category_id": class_id + 1, "bbox": box}


def _quiet(*_: object) -> None:
    """Takes the place of the scorer's printing."""

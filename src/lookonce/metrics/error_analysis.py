"""Error analysis: the kind of each wrong detection, at one score threshold and an IoU of 0.5.

The kinds are after Hoiem et al., "Diagnosing Error in Object Detectors" (2012).
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from lookonce.boxes import iou
from lookonce.datasets import Sample
from lookonce.detections import Detections
from lookonce.metrics import voc

LOOSE_IOU = 0.1

KINDS = {
    "missed": "an object with no correct, loose or wrong-class detection",
    "background": "a detection where there is no such object",
    "wrong class": "the right place, with another class's name",
    "loose box": f"the right class, with an IoU from {LOOSE_IOU} to {voc.MATCH_IOU}",
    "duplicate": "a second detection of an object that is already found",
}

Confusion = Counter[tuple[int | str, int | str]]


@dataclass(frozen=True)
class ImageErrors:
    """How a detector did on one image.

    found: its detections above the threshold.
    kinds: for each of them, "correct", "ignored" or one of `KINDS`.
    missed: the positions of the missed objects in the sample.
    confusion: counts of (true class, detected class). Each object is in it once, and so is each
        detection that is not ignored. One that has no partner is paired with its kind of error.
    """

    sample: Sample
    found: Detections
    kinds: list[str]
    missed: list[int]
    confusion: Confusion

    @property
    def counts(self) -> Counter[str]:
        wrong = Counter(kind for kind in self.kinds if kind in KINDS)
        return wrong + Counter(missed=len(self.missed))


def analyse_errors(sample: Sample, found: Detections, threshold: float) -> ImageErrors:
    found = found[found.scores > threshold]
    found = found[np.argsort(-found.scores, kind="stable")]
    hits, ignored = voc.match(sample, found)
    overlaps = iou(found.boxes.astype(np.float64), sample.boxes.astype(np.float64))
    same = found.class_ids[:, None] == sample.class_ids
    own, other = overlaps * same, overlaps * (~same & ~sample.crowd)

    detected = {int(own[row].argmax()): int(found.class_ids[row]) for row in np.flatnonzero(hits)}
    touched, kinds = set(detected), []
    confusion: Confusion = Counter()
    for row, class_id in enumerate(found.class_ids.tolist()):
        if hits[row] or ignored[row]:
            kinds.append("correct" if hits[row] else "ignored")
            continue
        if own[row].max(initial=0) >= voc.MATCH_IOU:
            kinds.append("duplicate")
        elif other[row].max(initial=0) >= voc.MATCH_IOU:
            kinds.append("wrong class")
            touched.add(truth := int(other[row].argmax()))
            if sample.required[truth] and truth not in detected:
                detected[truth] = class_id
                continue
        elif own[row].max(initial=0) >= LOOSE_IOU:
            kinds.append("loose box")
            touched.add(int(own[row].argmax()))
        else:
            kinds.append("background")
        confusion[kinds[-1], class_id] += 1
    required = np.flatnonzero(sample.required).tolist()
    for truth in required:
        undetected = "loose box" if truth in touched else "missed"
        confusion[int(sample.class_ids[truth]), detected.get(truth, undetected)] += 1
    return ImageErrors(sample, found, kinds, [t for t in required if t not in touched], confusion)

"""From detections to labels: those that a model is sure of, and those that it doubts."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lookonce.boxes import iou
from lookonce.datasets import Sample
from lookonce.inference.postprocess import PostprocessOptions
from lookonce.inference.records import Result
from lookonce.views.review import Labelled

DOUBT_SHARE = 0.4
"""An object that scores under the threshold, but over this share of it, is doubtful."""

_SAME_OBJECT_IOU = 0.5


def labelled(
    path: Path, result: Result, options: PostprocessOptions, class_ids: list[int]
) -> Labelled:
    """A picture's labels, for a dataset of those of the model's classes. Doubtful ones are crowds.

    Its uncertainty adds up to 1 for each box: most at the threshold, and nothing at either end.
    """
    found = result.detections[np.isin(result.detections.class_ids, class_ids)]
    sure = found[found.scores > options.conf_of(found.class_ids)]
    same = found.class_ids[:, None] == sure.class_ids
    repeats = (same & (iou(found.boxes, sure.boxes) >= _SAME_OBJECT_IOU)).any(axis=1)
    found = found[(found.scores > options.conf_of(found.class_ids)) | ~repeats]
    conf = np.asarray(options.conf_of(found.class_ids))
    doubtful = found.scores <= conf
    reach = np.where(doubtful, (1 - DOUBT_SHARE) * conf, 1 - conf)
    uncertainty = float((1 - abs(found.scores - conf) / reach).sum())
    sample = Sample.from_detections(path, *result.size, found)
    sample = replace(sample, class_ids=np.searchsorted(class_ids, found.class_ids), crowd=doubtful)
    return Labelled(sample, found.scores, uncertainty)

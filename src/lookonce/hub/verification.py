"""Checking a converted model against transformers' own processing, network and boxes."""

from dataclasses import replace
from typing import Any

import numpy as np

from lookonce.inference.preprocess import preprocess, resize_transform
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.runtime.model import SAMPLE_PHOTO, Model

BOX_TOLERANCE, SCORE_TOLERANCE = 0.5, 2e-3
_COMPARED = 20


def agrees(model: Model, network: Any, processor: Any, columns: list[int]) -> bool:
    """Whether transformers' best boxes are `model`'s best, in a wide picture and a tall one.

    Each picture has the input's size already, as no two libraries resize alike. `columns` are
    transformers' numbers for the model's classes.
    """
    photo, description = read_image(SAMPLE_PHOTO), model.description
    for shape in ((4, 3), (9, 16)):
        width, height = resize_transform(*shape, description).input
        pixels = resize(photo, width, height)
        inputs = processor(images=pixels, do_resize=False, do_pad=False, return_tensors="pt")
        (theirs,) = processor.post_process_object_detection(
            network(**inputs), threshold=0, target_sizes=[(height, width)]
        )
        exact = replace(description, size=(width, height), fit="stretch")
        boxes, scores = model.run(preprocess(pixels, exact)[0])
        labels = theirs["labels"].tolist()
        ranked = theirs["scores"].argsort(descending=True).tolist()
        best = [row for row in ranked if labels[row] in columns][:_COMPARED]
        our_best = np.sort(scores, axis=None)[::-1]
        for row, ours in zip(best, our_best, strict=False):
            box, score = theirs["boxes"][row].numpy(), theirs["scores"][row].item()
            near = abs(boxes - box).max(axis=1) <= BOX_TOLERANCE
            alike = abs(scores[:, columns.index(labels[row])] - score) <= SCORE_TOLERANCE
            if not ((near & alike).any() and abs(ours - score) <= SCORE_TOLERANCE):
                return False
    return True

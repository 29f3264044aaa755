"""Whether a horizontal flip would turn one class into another, as it does with arrows."""

import re
from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np

from lookonce.boxes import Floats
from lookonce.datasets import Sample
from lookonce.errors import ImageError
from lookonce.media.images import read_image
from lookonce.media.pixels import Pixels, resize

_TURNS = {"clockwise", "anticlockwise", "counterclockwise", "cw", "ccw"}
_MIRRORED_WORDS = ({"l", "r"}, {"b", "d"}, {"p", "q"}, {"east", "west"})
_MAX_CROPS_A_CLASS, _MIN_CROPS_A_CLASS, _MAX_IMAGES = 24, 6, 300
_CROP_SIDE, _CELLS = 32, 8
_DECODED_SIDE = 256
# Two classes that a flip swaps take each other's crops: 2 in all. Chance gives them 1 at most.
_MIN_SWAPPED, _MAX_CONFUSED = 1.4, 0.6


def has_handed_names(classes: Sequence[str]) -> bool:
    """Whether the names have a left and a right, or a direction of turn."""
    words = {
        w.lower() for name in classes for w in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    }
    swapped = {word.replace("left", "right") for word in words if "left" in word}
    handed = {"left", "right"} | _TURNS | swapped
    return bool(words & handed) or any(pair <= words for pair in _MIRRORED_WORDS)


def has_handed_looks(samples: Sequence[Sample], classes: int) -> bool:
    """Whether two classes that are told apart by their edges look like each other when flipped.

    Each crop is given the class of its nearest neighbour among other images' crops, as it is and
    flipped.
    """
    crops = _crops(samples, classes) if classes > 1 else []
    if not crops:
        return False
    images, class_ids = np.array([crop[:2] for crop in crops]).T
    known = np.stack([_edges(crop[2]) for crop in crops])
    counts = np.bincount(class_ids, minlength=classes)
    enough = np.minimum.outer(counts, counts) >= _MIN_CROPS_A_CLASS

    def confusion(queries: Floats) -> Floats:
        """(C, C): the share of either class's crops that are taken for the other, summed."""
        nearest = np.where(images[:, None] == images, -np.inf, queries @ known.T).argmax(axis=1)
        shares = np.zeros((classes, classes))
        np.add.at(shares, (class_ids, class_ids[nearest]), 1 / counts[class_ids])
        return np.triu(shares + shares.T, 1)

    flipped = np.stack([_edges(cv2.flip(crop[2], 1)) for crop in crops])
    swapped = (confusion(flipped) >= _MIN_SWAPPED) & (confusion(known) <= _MAX_CONFUSED)
    return bool((swapped & enough).any())


def _crops(samples: Sequence[Sample], classes: int) -> list[tuple[int, int, Pixels]]:
    """Some objects of each class, as (image, class id, a small square)."""
    crops: list[tuple[int, int, Pixels]] = []
    room, images = np.full(classes, _MAX_CROPS_A_CLASS), 0
    for index in np.random.default_rng(0).permutation(len(samples)).tolist():
        sample = samples[index]
        class_ids, firsts = np.unique(sample.class_ids[sample.required], return_index=True)
        if images == _MAX_IMAGES or not room[class_ids].any():
            continue
        images += 1
        with suppress(ImageError):  # training names such an image, and leaves it out
            pixels = read_image(sample.path, at_least=_DECODED_SIDE)
            boxes = sample.boxes[sample.required][firsts] * (pixels.shape[1] / sample.width)
            for class_id, (x1, y1, x2, y2) in zip(class_ids, boxes.astype(int), strict=True):
                if room[class_id] and (crop := pixels[y1:y2, x1:x2]).size:
                    room[class_id] -= 1
                    crops.append((index, int(class_id), resize(crop, _CROP_SIDE, _CROP_SIDE)))
    return crops


def _edges(crop: Pixels) -> Floats:
    """A unit vector of where a crop's edges are and how they slope, whatever its colours."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    slopes = cv2.Sobel(grey, cv2.CV_32F, 1, 0) + 1j * cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    doubled = slopes**2 / (np.abs(slopes) + 1)  # so that dark on light is as light on dark
    maps = np.dstack([doubled.real, doubled.imag, np.abs(slopes) - np.abs(slopes).mean()])
    vector = cv2.resize(maps, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).ravel()
    unit: Floats = vector / (np.linalg.norm(vector) + 1e-6)
    return unit

"""The input size, batch and augmentation that suit a dataset and a budget.

They depend on the labels and on the number of cores, never on a timing, so that the same command
makes the same choices twice.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lookonce.boxes import iou
from lookonce.datasets import Sample, evenly_spaced, shapes_of
from lookonce.training.config.recipe import Recipe

DEFAULT_SIZE, MIN_SIZE, MAX_SIZE = 320, 128, 2048
OBJECT_PIXELS = 32
"""The side that the typical object of a small class should have in the input."""
MIN_OBJECT_PIXELS = 15
"""And the least, for the smallest class: about two of the finest cells."""
MIN_EPOCHS = 15
"""The input grows past the usual size only while the budget still covers this many."""
MOSAIC_EPOCHS = 20
MIN_CROP = 192
MIN_CROPS_ACROSS = 2.5
"""Crops are used if the size is at least this many of them."""
_MAX_WHOLE_SIZE = 1280
TWIN_IOU = 0.8
MAX_TWIN_SHARE = 0.25
"""Of a class's objects, that may lie on one of another class before that is taken to be meant."""
_NEGLIGIBLE, _TWIN_IMAGES = 0.002, 5000

_IMAGES_A_CORE_MINUTE = 1200  # roughly, at the usual size
_WANTED_STEPS = 1000


@dataclass(frozen=True)
class Budget:
    """`minutes` on `cores`, or else `epochs`, over `images` training images."""

    images: int
    minutes: float | None
    epochs: int | None
    cores: float

    def epochs_at(self, size: int) -> float:
        """A rough guess at the passes over the data that there is time for."""
        if self.minutes is None:
            return self.epochs or 0
        rate = _IMAGES_A_CORE_MINUTE * self.cores * (DEFAULT_SIZE / size) ** 2
        return self.minutes * rate / self.images


def choose_size(samples: Sequence[Sample], budget: Budget, crops: bool = False) -> int:
    """Large enough for the small classes, as far as the images' own pixels and the time allow.

    If the smallest would still be lost, and the network can learn from `crops`, time is no limit.
    """
    sides = np.sqrt(shapes_of(samples).prod(axis=1))
    class_ids = np.concatenate([sample.class_ids[~sample.crowd] for sample in samples])
    typical = [float(np.median(sides[class_ids == each])) for each in np.unique(class_ids)]
    wanted = max(DEFAULT_SIZE, OBJECT_PIXELS / float(np.quantile(typical, 0.25)))
    native = float(np.median([math.sqrt(sample.width * sample.height) for sample in samples]))
    size = 32 * round(max(MIN_SIZE, min(wanted, native, _MAX_WHOLE_SIZE)) / 32)
    while size > DEFAULT_SIZE and budget.minutes and budget.epochs_at(size) < MIN_EPOCHS:
        size -= 32
    needed = 32 * round(min(MIN_OBJECT_PIXELS / min(typical), native, MAX_SIZE) / 32)
    return needed if crops and needed > size and choose_crop(samples, needed) else size


def choose_crop(samples: Sequence[Sample], size: int) -> int:
    """The side of a crop that holds nearly any object of each class; 0 if that saves little."""
    longest, class_ids = [], []
    for sample in samples:
        boxes = sample.boxes[~sample.crowd] * size / math.sqrt(sample.width * sample.height)
        longest.append((boxes[:, 2:] - boxes[:, :2]).max(axis=1))
        class_ids.append(sample.class_ids[~sample.crowd])
    sides, of_class = np.concatenate(longest), np.concatenate(class_ids)
    large = max(np.quantile(sides[of_class == each], 0.95) for each in np.unique(of_class))
    crop = max(MIN_CROP, 32 * math.ceil(1.5 * large / 32))
    return crop if crop * MIN_CROPS_ACROSS <= size else 0


def choose_recipe(base: Recipe, budget: Budget, size: int, refines: bool, crop: int = 0) -> Recipe:
    """`base`, with a smaller batch for a short run. `refines`: it starts from a whole detector."""
    epochs = budget.epochs_at(size)
    recipe = replace(base, crop=crop)
    inputs, batch = budget.images * recipe.inputs_an_image(size), base.batch
    while batch > 8 and epochs * inputs / batch < _WANTED_STEPS:
        batch //= 2
    recipe = recipe.with_batch(min(batch, inputs))
    if refines:
        recipe = replace(
            recipe,
            # A few hundred steps must carry it to a new domain.
            lr=2.4 * recipe.lr,
            backbone_lr=3 * recipe.backbone_lr,
            warm_up=20,
            growth=base.growth if base.multi_scale else (0.7, 1.0),
            mosaic=0.5 if epochs >= MOSAIC_EPOCHS else 0.0,
        )
    if crop:  # a mosaic of crops has four times the objects of one
        recipe = replace(recipe, growth=(1.0, 1.0), scale_jitter=1.3, mosaic=0.8, close_mosaic=0.0)
    return recipe


def choose_twin_iou(samples: list[Sample]) -> float | None:
    """For `Description.twin_iou`: None if the labels mean to give one object several classes.

    They do if a good share of some class lies on objects of others. Labellers who now and then
    call a car a truck as well do not.
    """
    objects, twins = Counter[int](), Counter[int]()
    for sample in evenly_spaced(samples, _TWIN_IMAGES):
        other_class = sample.class_ids[:, None] != sample.class_ids
        has_twin = (other_class & (iou(sample.boxes, sample.boxes) >= TWIN_IOU)).any(axis=1)
        objects.update(sample.class_ids.tolist())
        twins.update(sample.class_ids[has_twin].tolist())
    meant = sum(count for each, count in twins.items() if count > MAX_TWIN_SHARE * objects[each])
    return TWIN_IOU if meant <= _NEGLIGIBLE * objects.total() else None

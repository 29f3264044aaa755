"""The input size, batch and augmentation that suit a dataset and a budget.

They depend on the labels and on the number of cores, never on a timing, so that the same command
makes the same choices twice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lookonce.boxes import iou
from lookonce.datasets import Sample, shapes_of
from lookonce.training.recipe import Recipe

USUAL_SIZE, LEAST_SIZE, LARGEST_SIZE = 320, 128, 1280
OBJECT_PIXELS = 32
"""The side that the typical object of a small class should have in the input."""
LEAST_EPOCHS = 15
"""The input grows past the usual size only while the budget still covers this many."""
MOSAIC_EPOCHS = 20
TWIN_IOU = 0.8
MOST_TWINS = 0.002
"""The share of objects that may lie on one of another class before that is taken to be meant."""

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
        rate = _IMAGES_A_CORE_MINUTE * self.cores * (USUAL_SIZE / size) ** 2
        return self.minutes * rate / self.images


def choose_size(samples: Sequence[Sample], budget: Budget) -> int:
    """Large enough for the small classes, as far as the images' own pixels and the time allow."""
    sides = np.sqrt(shapes_of(samples).prod(axis=1))
    class_ids = np.concatenate([sample.class_ids[~sample.crowd] for sample in samples])
    typical = [np.median(sides[class_ids == each]) for each in np.unique(class_ids)]
    wanted = max(USUAL_SIZE, OBJECT_PIXELS / float(np.quantile(typical, 0.25)))
    native = float(np.median([math.sqrt(sample.width * sample.height) for sample in samples]))
    size = 32 * round(max(LEAST_SIZE, min(wanted, native, LARGEST_SIZE)) / 32)
    while size > USUAL_SIZE and budget.minutes and budget.epochs_at(size) < LEAST_EPOCHS:
        size -= 32
    return size


def choose_recipe(base: Recipe, budget: Budget, size: int, refines: bool) -> Recipe:
    """`base`, with a smaller batch for a short run. `refines`: it starts from a whole detector."""
    epochs = budget.epochs_at(size)
    batch = base.batch
    while batch > 8 and epochs * budget.images / batch < _WANTED_STEPS:
        batch //= 2
    recipe = replace(
        base, batch=min(batch, budget.images), rate=base.rate * (batch / base.batch) ** 0.5
    )
    if not refines:
        return recipe
    return replace(
        recipe,
        # A few hundred steps must carry it to a new domain.
        rate=2.4 * recipe.rate,
        backbone_rate=3 * recipe.backbone_rate,
        warm_up=20,
        growth=base.growth if base.multi_scale else (0.7, 1.0),
        mosaic=0.5 if epochs >= MOSAIC_EPOCHS else 0.0,
    )


def choose_twin_iou(samples: Sequence[Sample]) -> float | None:
    """For `Description.twin_iou`: None if the labels do give one place several classes."""
    twins = 0
    for sample in samples:
        for class_id in np.unique(sample.class_ids)[1:]:
            own, earlier = sample.class_ids == class_id, sample.class_ids < class_id
            twins += int((iou(sample.boxes[own], sample.boxes[earlier]) >= TWIN_IOU).sum())
    return TWIN_IOU if twins <= MOST_TWINS * sum(len(s.boxes) for s in samples) else None

"""A run's course: how far along it is, and what input size that calls for."""

import math

import numpy as np

from lookonce.training.checkpoint import Position
from lookonce.training.config.settings import Settings
from lookonce.training.data.batches import Plan
from lookonce.training.families import family_of

_MIN_STEPS, _FAIR_STEPS, _MIN_IMAGES = 20, 100, 2000


class Schedule:
    """For a run over `images` training images that needs `closing_seconds` at its end."""

    def __init__(self, settings: Settings, images: int, closing_seconds: float) -> None:
        self.settings = settings
        config, recipe = settings.network, settings.recipe
        multiple = family_of(config.arch).describe(config).multiple
        self.sides = list(recipe.sides(config.size, multiple)) if multiple else [config.size]
        self.epoch_inputs = images * recipe.inputs_an_image(config.size)
        self.steps = settings.epochs and math.ceil(
            settings.epochs * self.epoch_inputs / recipe.batch
        )
        self.deadline = (settings.minutes or 0) * 60 - closing_seconds
        self.closing_seconds = closing_seconds
        self.min_steps = max(_MIN_STEPS, min(images, _MIN_IMAGES) / recipe.batch)
        """With fewer, a run is too short to have learned anything."""
        self.fair_images = max(_FAIR_STEPS * recipe.batch, min(10 * images, 2 * _MIN_IMAGES))
        """What a run needs for a fair model."""

    def advance(self, position: Position, seconds: float) -> None:
        """Count a step that ended `seconds` into the budget."""
        position.step += 1
        if self.steps:
            position.progress = position.step / self.steps
        elif seconds >= self.deadline:
            position.progress = 1.0
        else:  # what is left of the schedule is spread over what is left of the time
            share = (seconds - position.seconds) / (self.deadline - position.seconds)
            position.progress += (1 - position.progress) * share
        position.seconds = seconds

    def plan(self, step: int, position: Position) -> Plan:
        """`step`, which may lie a little past `position`, with its input side and progress."""
        progress = step / self.steps if self.steps else position.progress
        if every := self.settings.recipe.multi_scale:
            random = np.random.default_rng([self.settings.seed, 2, step // every])
            return Plan(step, int(random.choice(self.sides)), progress)
        return Plan(step, self._grown_side(progress), progress)

    def model_size(self, progress: float) -> int:
        """The size to detect at. A network does badly on inputs far larger than it has seen."""
        size = self.settings.network.size
        if self.settings.recipe.multi_scale or self.settings.recipe.crop or self.settings.kept:
            return size
        return size - (self.sides[-1] - self._grown_side(progress))

    def _grown_side(self, progress: float) -> int:
        return self.sides[min(int(progress * len(self.sides)), len(self.sides) - 1)]

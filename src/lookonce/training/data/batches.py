"""Training batches. Each depends only on the seed and its plan, so a run resumes exactly."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from lookonce.boxes import Floats, Indices
from lookonce.datasets import Sample
from lookonce.errors import ImageError
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.augmentation import Example, augment
from lookonce.training.data.features import Features
from lookonce.training.data.splits import Splits
from lookonce.training.data.targets import Ignored, Targets

CACHE_BYTES = 3 * 2**30
"""Decoded images are kept up to this size by each trainer. The rest are read again each time."""
MAX_MISSING_SHARE = 0.1
"""If more of the images than this go missing, so has the dataset, and training on is a waste."""

Batch = tuple[Tensor, Targets]
"""Images as uint8 (B, 3, side, side), and their objects."""

log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """A step, its input's side, and how far the run is by then, from 0 to 1."""

    step: int
    side: int
    progress: float


class Batches(Dataset[Batch]):
    """The batches of one of `world_size` processes, for inputs of up to `largest_side` pixels.

    zoom: an image's side over an input's; over 1, inputs are crops.
    """

    def __init__(
        self,
        splits: Splits,
        recipe: Recipe,
        largest_side: int,
        seed: int,
        rank: int = 0,
        world_size: int = 1,
        features: Features | None = None,
        zoom: float = 1.0,
    ) -> None:
        self.splits, self.recipe, self.seed, self.features = splits, recipe, seed, features
        self.share = range(rank, recipe.batch, world_size)
        self.zoom = zoom
        self.side = round(largest_side * zoom * math.sqrt(recipe.scale_jitter))
        self.room = CACHE_BYTES
        each = chances(splits.train, recipe.balance)
        self._running_chance = None if each is None else each.cumsum()
        self._weights = np.array([s.width * s.height for s in splits.train], float) ** recipe.detail
        self._orders: dict[int, Indices] = {}
        self._cache: dict[int, Example] = {}
        self._missing = 0

    def __getitem__(self, plan: Plan) -> Batch:
        mosaic = self.recipe.mosaic if plan.progress < 1 - self.recipe.close_mosaic else 0
        seen, count = plan.step * self.recipe.batch, len(self.splits.train)
        views = []
        for position in (seen + offset for offset in self.share):
            epoch, place = divmod(position, count)
            random = np.random.default_rng([self.seed, 1, position])
            chosen = [self._order(epoch)[place]]
            if random.random() < mosaic:
                chosen.extend(self._companions(random))
            examples = [self._with_features(int(index)) for index in chosen]
            views.append(augment(examples, plan.side, self.recipe, random, self.zoom))
        return _collate(views, plan.side, seen)

    def _order(self, epoch: int) -> Indices:
        if epoch not in self._orders:
            self._orders = {epoch: shuffled(self._weights, [self.seed, 0, epoch])}
        return self._orders[epoch]

    def _companions(self, random: np.random.Generator) -> Indices:
        """A mosaic's other three images. `random.choice` would add up every chance each time."""
        if (running := self._running_chance) is None:
            return random.integers(len(self.splits.train), size=3)
        drawn: Indices = running.searchsorted(random.random(3) * running[-1], side="right")
        return drawn

    def _with_features(self, index: int) -> Example:
        example = self._cache.get(index) or self._read(index)
        return example._replace(features=self.features[index]) if self.features else example

    def _read(self, index: int) -> Example:
        sample, classes = self.splits.train[index], len(self.splits.classes)
        scale = min(1, self.side / math.sqrt(sample.width * sample.height))
        width, height = (math.ceil(side * scale) for side in (sample.width, sample.height))
        try:
            pixels = resize(read_image(sample.path, at_least=min(width, height)), width, height)
        except ImageError as error:
            self._missing += not sample.path.exists()
            if self._missing > max(1, MAX_MISSING_SHARE * len(self.splits.train)):
                raise
            log.warning("left out of training: %s", error)
            blank = Example(np.zeros((1, 1, 3), np.uint8), sample.boxes[:0], sample.class_ids[:0])
            return self._cache.setdefault(index, blank)
        boxes, crowd = sample.boxes / ((sample.width, sample.height) * 2), sample.crowd
        crowds = zip(boxes[crowd], sample.class_ids[crowd], strict=True)
        ignored = [(box, np.arange(classes) == class_id) for box, class_id in crowds]
        if sample.path in self.splits.unlabelled:
            ignored.append((np.array([0.0, 0, 1, 1]), self.splits.unlabelled[sample.path]))
        example = Example(pixels, boxes[~crowd], sample.class_ids[~crowd], ignored=ignored)
        if pixels.nbytes <= self.room:
            self.room -= pixels.nbytes
            self._cache[index] = example
        return example


def _collate(views: Sequence[Example], side: int, seen: int) -> Batch:
    pixels, boxes, class_ids, grids, regions = zip(*views, strict=True)

    def owners(rows: Sequence[Sequence[object]]) -> Tensor:
        return torch.from_numpy(np.repeat(np.arange(len(rows)), [len(each) for each in rows]))

    features = ignored = None
    if grids[0] is not None:
        features = torch.from_numpy(np.stack(grids)).permute(0, 3, 1, 2)
    if any(regions):
        corners, classes = zip(*(region for each in regions for region in each), strict=True)
        ignored = Ignored(
            torch.from_numpy(np.stack(corners) * side).float(),
            torch.from_numpy(np.stack(classes)),
            owners(regions),
        )
    targets = Targets(
        boxes=torch.from_numpy(np.concatenate(boxes) * side).float(),
        class_ids=torch.from_numpy(np.concatenate(class_ids)),
        images=owners(boxes),
        side=side,
        seen=seen,
        features=features,
        ignored=ignored,
    )
    return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2), targets


def chances(samples: Sequence[Sample], balance: float) -> Floats | None:
    """Each image's chance of filling a mosaic (see `Recipe.balance`), or None if all are alike."""
    if not balance:
        return None
    holding = Counter(each for sample in samples for each in set(sample.class_ids.tolist()))
    commonest = max(holding.values())  # stands in for the class of an image without objects
    rarest = [min((holding[each] for each in s.class_ids), default=commonest) for s in samples]
    weights: Floats = np.array(rarest, float) ** -balance
    weights /= weights.sum()
    return weights


def shuffled(weights: Floats, seed: Sequence[int]) -> Indices:
    """As many indices as `weights`, each within one of as often as its weight calls for."""
    random = np.random.default_rng(seed)
    places = (random.permutation(len(weights)) + random.random()) * weights.mean()
    drawn: Indices = weights.cumsum()[:-1].searchsorted(places, side="right")
    return drawn

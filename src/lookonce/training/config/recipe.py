"""How a network is trained: every number that the trainer and the augmentation use."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from lookonce.errors import TrainingError

_FRACTIONS = ("cool_down", "colour", "grey", "detail", "mosaic", "close_mosaic")
_POSITIVE = ("batch", "lr", "warm_up", "growth", "scale_jitter", "aspect_jitter")
_MAX_FACTOR = 4


@dataclass(frozen=True)
class Recipe:
    """The defaults train a new neck and head on a pretrained backbone.

    batch: images a step, over all processes.
    lr: the peak learning rate.
    backbone_lr: the backbone's share of it.
    weight_decay: for weights that are not biases or normalisation.
    warm_up: steps over which the learning rate rises.
    cool_down: the last fraction of the run, over which it falls to nothing. With 0 it stays flat,
        so that another run can go on from this one.
    frozen_stride: backbone layers whose output is at this stride or finer do not learn.
    growth: the training input's side at the start and the end, as fractions of the model's.
    crop: if set, an input is a crop of this side, from an image at the scale of the model's input.
    multi_scale: if set, the side is instead drawn from that range, anew after this many steps.
    scale_jitter: an image is scaled by up to this factor, either way.
    aspect_jitter: its shape is changed by up to this factor, either way.
    colour: saturation and brightness change by up to this fraction.
    grey: the fraction of inputs that lose their colour, as a camera's do at night.
    sharpen: an image that is drawn at about its own size or larger gets an unsharp mask of up to
        this amount, since a model is given shrunken photos, which are crisper.
    detail: an epoch draws images in proportion to their pixels, to this power.
    hflip, vflip: whether half the images are flipped left to right, and upside down.
    mosaic: the fraction of inputs that are made of four images, until `close_mosaic`.
    balance: a mosaic's other three images are drawn in proportion to the rarity of their rarest
        class, to this power.
    close_mosaic: the last fraction of the run, which has no mosaics.
    teacher: a timm vision transformer, whose features the network learns by distillation.
    """

    batch: int = 32
    lr: float = 5e-3
    backbone_lr: float = 0.02
    weight_decay: float = 0.05
    warm_up: int = 50
    cool_down: float = 0.6
    frozen_stride: int = 8
    growth: tuple[float, float] = (0.5, 0.9)
    crop: int = 0
    multi_scale: int = 0
    scale_jitter: float = 1.5
    aspect_jitter: float = 1.15
    colour: float = 0.35
    grey: float = 0.0
    sharpen: float = 0.0
    detail: float = 0.0
    hflip: bool = True
    vflip: bool = False
    mosaic: float = 0.0
    balance: float = 0.0
    close_mosaic: float = 0.2
    teacher: str = ""

    def lr_at(self, step: int, progress: float) -> float:
        """The share of the peak learning rate, at a `progress` from 0 to 1."""
        cooling = (1 - progress) / self.cool_down + 0.01 if self.cool_down else 1.0
        return min((step + 1) / self.warm_up, 1.0, cooling)

    def sides(self, size: int, multiple: int) -> range:
        """The input sides that training uses for a model of `size`, smallest first."""
        side = self.crop or size
        first, last = (max(2, round(side * share / multiple)) * multiple for share in self.growth)
        return range(first, last + 1, multiple)

    def zoom(self, size: int) -> float:
        """An image's side over an input's, for a model of `size`."""
        return size / self.crop if self.crop else 1.0

    def inputs_an_image(self, size: int) -> int:
        """How many have as many pixels as an image, and so make one pass over it."""
        return round(self.zoom(size) ** 2)

    def with_batch(self, batch: int) -> Self:
        """This recipe at another batch. The learning rate follows its square root."""
        return replace(self, batch=batch, lr=self.lr * math.sqrt(batch / self.batch))

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """This recipe with a user's values for some of its fields."""
        names = [field.name for field in fields(self)]
        for name, value in overrides.items():
            if name not in names:
                raise TrainingError(f"a recipe has no {name!r}; choose from: {', '.join(names)}")
            if not _suits(name, value, getattr(self, name)):
                raise TrainingError(
                    f"the recipe's {name} cannot be {value!r}; it is now {getattr(self, name)!r}"
                )
        values = dict(overrides)
        values["growth"] = tuple(values.get("growth", self.growth))
        batched = self.with_batch(values.get("batch", self.batch))
        return replace(batched, **values)


def _suits(name: str, value: Any, present: Any) -> bool:
    """Whether `value` is of the kind of a field's `present` one, and within its range."""
    if isinstance(present, tuple):
        is_pair = isinstance(value, list | tuple) and len(value) == 2
        return is_pair and all(_suits(name, each, 1.0) for each in value) and value[0] <= value[1]
    if isinstance(present, bool | str):
        return type(value) is type(present)
    if type(value) not in (int, type(present)) or (name in _POSITIVE and not value):
        return False
    most = 1 if name in _FRACTIONS else _MAX_FACTOR if isinstance(present, float) else math.inf
    return bool(0 <= value <= most)

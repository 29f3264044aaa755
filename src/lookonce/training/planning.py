"""From options and data to a run's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from lookonce.datasets import Sample, evenly_spaced, shapes_of
from lookonce.errors import DatasetError, TrainingError
from lookonce.training.config.choices import (
    MAX_SIZE,
    Budget,
    choose_crop,
    choose_recipe,
    choose_size,
)
from lookonce.training.config.network import DEFAULT_BACKBONE, ArchOptions, NetworkConfig
from lookonce.training.config.options import ResultOptions
from lookonce.training.config.recipe import Recipe
from lookonce.training.config.settings import Settings
from lookonce.training.data.handedness import has_handed_looks, has_handed_names
from lookonce.training.data.splits import Splits
from lookonce.training.distributed import Distributed
from lookonce.training.families import family_of
from lookonce.training.keeping import kept_classes
from lookonce.training.pretrained import Pretrained
from lookonce.training.publishing import seconds_to_publish

DEFAULT_MINUTES = 5.0
MAX_OF = {"cells": 64, "boxes_per_cell": 32, "anchors": 32}
MAX_STEP_PIXELS = {"cpu": 2**25, "mps": 2**25, "cuda": 2**27}
"""In one process's share of a batch. Each takes a few hundred bytes."""
MIN_VALIDATED, MAX_VALIDATED = 100, 2000
_CORES_A_GPU = 30
_LAST_STRIDE = 32


def plan(
    options: Mapping[str, Any],
    sources: Sequence[str],
    splits: Splits,
    pretrained: Pretrained | None,
    dist: Distributed,
) -> Settings:
    if not len(shapes_of(splits.train)):
        raise DatasetError(f"{sources[0]}: its training images have no labelled objects")
    epochs = options.get("epochs")
    minutes = None if epochs else options.get("minutes", DEFAULT_MINUTES)
    cores = torch.get_num_threads() if dist.device.type == "cpu" else _CORES_A_GPU
    budget = Budget(len(splits.train), minutes, epochs, dist.world_size * cores)
    kept: tuple[str, ...] = ()
    described = pretrained.description if pretrained else None
    if pretrained and described:
        kept = kept_classes(options["keep"], pretrained.model)
        if options.get("arch", pretrained.config.arch) != pretrained.config.arch:
            raise TrainingError("`keep=` adds to a model of the same family; leave out `arch=`")
    config = _design(options, splits, pretrained, budget)
    refines = pretrained is not None and pretrained.config.arch == config.arch
    recipe = _recipe(options, config, splits, budget, refines, dist)
    if kept:  # the whole backbone, which the kept classes share
        recipe = replace(recipe, frozen_stride=_LAST_STRIDE)
    if "hflip" not in {**options, **options.get("overrides", {})}:
        classes = splits.classes
        handed = has_handed_names(classes) or has_handed_looks(splits.train, len(classes))
        recipe = replace(recipe, hflip=not handed)
    return Settings(
        options={name: options.get(name) for name in ResultOptions.__annotations__},
        datasets=tuple(sources),
        network=config,
        recipe=recipe,
        start=pretrained.name if pretrained else config.backbone or "random weights",
        minutes=minutes,
        epochs=epochs,
        seed=options.get("seed", 0),
        images=splits.digest,
        held_out=splits.held_out,
        kept=kept,
        kept_confidence=described.confidence if described else None,
    )


def _design(
    options: Mapping[str, Any], splits: Splits, pretrained: Pretrained | None, budget: Budget
) -> NetworkConfig:
    earlier = pretrained.config if pretrained else None
    arch = options.get("arch") or (earlier.arch if earlier else "nano")
    family, size = family_of(arch), options.get("size")
    for name in sorted(MAX_OF.keys() & options.keys()):
        if name not in family.options:
            raise TrainingError(f"{arch} does not take `{name}=`; leave it out or change `arch=`")
        if options[name] > MAX_OF[name]:
            raise TrainingError(f"`{name}=` is {options[name]}; give {MAX_OF[name]} or fewer")
    if size and (size % 32 or not 64 <= size <= MAX_SIZE):
        raise TrainingError(f"`size=` is {size}; give a multiple of 32, from 64 to {MAX_SIZE}")
    if "backbone" in options and not family.has_backbone:
        raise TrainingError(f"{arch} has layers of its own; leave out `backbone=`")
    backbone = options.get("backbone") or (earlier and earlier.backbone) or DEFAULT_BACKBONE
    if pretrained and pretrained.description:  # kept classes need the size that they had
        suggested = pretrained.description.size[0]
    else:
        suggested = choose_size(splits.train, budget, family.takes_crops)
    return family.design(
        ArchOptions(
            arch,
            splits.classes,
            backbone if family.has_backbone else "",
            shapes_of(splits.train),
            suggested,
            size,
            **{name: options.get(name) for name in MAX_OF},
            pretrained=earlier if earlier and earlier.arch == arch else None,
        )
    )


def _recipe(
    options: Mapping[str, Any],
    config: NetworkConfig,
    splits: Splits,
    budget: Budget,
    refines: bool,
    dist: Distributed,
) -> Recipe:
    family, name = family_of(config.arch), options.get("recipe")
    if name is None:
        crop = choose_crop(splits.train, config.size) if family.takes_crops else 0
        recipe = choose_recipe(family.recipe, budget, config.size, refines, crop)
    elif name in family.named_recipes:
        recipe = family.named_recipes[name]
    else:
        known = "".join(f", or give {each}" for each in family.named_recipes)
        raise TrainingError(f"{config.arch} has no recipe {name!r}; leave `recipe=` out{known}")
    asked = {key: options[key] for key in ("batch", "hflip", "vflip") if key in options}
    asked |= options.get("overrides", {})
    changed = recipe.overridden(asked)
    if changed.crop and not (family.takes_crops and 64 <= changed.crop <= config.size):
        raise TrainingError(f"a crop needs nano, and a side from 64 to the size, {config.size}")
    side = (changed.crop or config.size) * max(1, changed.growth[1])
    fewest = 2 * dist.world_size  # batch norm needs two images in each process
    most = max(fewest, int(MAX_STEP_PIXELS[dist.device.type] / side**2) * dist.world_size)
    if asked.get("batch", 0) > most:
        raise TrainingError(
            f"`batch=` is {asked['batch']}, too many for memory at a size of {config.size}; "
            f"give {most} or fewer"
        )
    batch = min(max(asked.get("batch", recipe.batch), fewest), most)
    recipe = recipe.overridden(asked | {"batch": batch})
    return replace(recipe, lr=options.get("rate", recipe.lr))


def thin_out(validation: list[Sample], settings: Settings) -> list[Sample]:
    """Evenly spaced validation images: as many as a tenth of the time allows, within limits."""
    count = MAX_VALIDATED
    if settings.minutes:
        each = seconds_to_publish(settings.network.size, validation) / max(1, len(validation))
        count = min(count, max(MIN_VALIDATED, int(settings.minutes * 6 / each)))
    return evenly_spaced(validation, count)

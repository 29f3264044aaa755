"""From a request and a dataset to a run's settings."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from lookonce.datasets import Dataset, Sample, evenly_spaced, shapes_of
from lookonce.errors import DatasetError, TrainingError
from lookonce.runtime.description import MAX_SIZE
from lookonce.training.blueprint import DEFAULT_BACKBONE, Blueprint
from lookonce.training.choices import Budget, choose_recipe, choose_size
from lookonce.training.families import family_of
from lookonce.training.families.family import Brief
from lookonce.training.publishing import seconds_to_publish
from lookonce.training.settings import Request, Settings, flag
from lookonce.training.start import Parent
from lookonce.training.team import Team

DEFAULT_MINUTES = 5.0
MOST_CELLS = 64
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 500
LEAST_VALIDATED, MOST_VALIDATED = 100, 2000
_CORES_A_GPU = 30


def plan(request: Request, dataset: Dataset, parent: Parent | None, team: Team) -> Settings:
    arch, seed = request.arch or (parent.blueprint.arch if parent else "nano"), request.seed or 0
    training, validation = divide(dataset, seed)
    if not len(shapes_of(training)):
        raise DatasetError(f"{dataset.source}: its training images have no labelled objects")
    minutes = None if request.epochs else request.minutes or DEFAULT_MINUTES
    budget = Budget(len(training), minutes, request.epochs, _speed(team))
    blueprint = _design(arch, request, dataset.classes, training, parent, budget)
    refines = parent is not None and parent.blueprint.arch == arch
    family = family_of(arch)
    if request.recipe is None:
        recipe = choose_recipe(family.recipe, budget, blueprint.size, refines)
    elif request.recipe in family.named_recipes:
        recipe = family.named_recipes[request.recipe]
    else:
        known = "".join(f", or give {name}" for name in family.named_recipes)
        raise TrainingError(f"{arch} has no recipe {request.recipe!r}; leave --recipe out{known}")
    recipe = replace(
        recipe,
        # Batch norm needs two images in each process.
        batch=max(request.batch or recipe.batch, 2 * team.size),
        rate=request.rate or recipe.rate,
        mirror=not has_handed_classes(dataset.classes),
    )
    return Settings(
        request=request,
        dataset=str(dataset.source),
        blueprint=blueprint,
        recipe=recipe,
        start=parent.name if parent else blueprint.backbone or "random weights",
        minutes=minutes,
        epochs=request.epochs,
        seed=seed,
        images=digest(training),
        held_out=() if dataset.splits.get("val") else tuple(str(s.path) for s in validation),
    )


def _speed(team: Team) -> float:
    """The computing power at hand, in CPU cores."""
    return team.size * (torch.get_num_threads() if team.device.type == "cpu" else _CORES_A_GPU)


def _design(
    arch: str,
    request: Request,
    classes: tuple[str, ...],
    training: Sequence[Sample],
    parent: Parent | None,
    budget: Budget,
) -> Blueprint:
    family = family_of(arch)
    options = {name: getattr(request, name) for name in ("cells", "boxes_per_cell", "anchors")}
    for name, value in options.items():
        if value and name not in family.options:
            raise TrainingError(f"{arch} does not take {flag(name)}; leave it out or change --arch")
    if request.size and (request.size % 32 or not 64 <= request.size <= MAX_SIZE):
        raise TrainingError(f"--size is {request.size}; give a multiple of 32, 64 to {MAX_SIZE}")
    if (request.cells or 0) > MOST_CELLS:
        raise TrainingError(f"--cells is {request.cells}; give {MOST_CELLS} or fewer")
    backbone = request.backbone or (parent and parent.blueprint.backbone) or DEFAULT_BACKBONE
    if request.backbone and not family.has_backbone:
        raise TrainingError(f"{arch} has layers of its own; leave out --backbone")
    return family.design(
        Brief(
            arch,
            classes,
            backbone if family.has_backbone else "",
            shapes_of(training),
            choose_size(training, budget),
            request.size,
            **options,
        )
    )


def divide(dataset: Dataset, seed: int) -> tuple[list[Sample], list[Sample]]:
    """The training and validation images. Without a `val` split, a seeded one is held out."""
    samples = dataset.split("train")
    if dataset.splits.get("val"):
        return samples, dataset.splits["val"]
    count = min(round(len(samples) * HELD_OUT_SHARE), MOST_HELD_OUT)
    held = set(np.random.default_rng(seed).permutation(len(samples))[:count].tolist())
    return [s for i, s in enumerate(samples) if i not in held], [samples[i] for i in sorted(held)]


def thin_out(validation: list[Sample], settings: Settings) -> list[Sample]:
    """Evenly spaced validation images: as many as a tenth of the time allows, within limits."""
    count = MOST_VALIDATED
    if settings.minutes:
        each = seconds_to_publish(settings.blueprint.size, validation) / max(1, len(validation))
        count = min(count, max(LEAST_VALIDATED, int(settings.minutes * 6 / each)))
    return evenly_spaced(validation, count)


def digest(samples: Sequence[Sample]) -> str:
    names = "\n".join(sample.path.name for sample in samples)
    return hashlib.sha256(names.encode(errors="surrogateescape")).hexdigest()[:16]


def has_handed_classes(classes: Sequence[str]) -> bool:
    """Whether a mirror could turn one class into another: left and right, or letters and digits."""
    words = {
        w.lower() for name in classes for w in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    }
    handed = {"left", "right", "clockwise", "anticlockwise", "counterclockwise", "cw", "ccw"}
    swapped = {word.replace("left", "right") for word in words if "left" in word}
    letters = sum(len(name) == 1 for name in classes) > 1
    return bool(words & (handed | swapped)) or {"l", "r"} <= words or letters

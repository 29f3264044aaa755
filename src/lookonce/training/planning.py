"""From a request and a dataset to a run's settings."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookonce.datasets import Dataset, Sample
from lookonce.errors import DatasetError, TrainingError
from lookonce.inference.detector import MAX_SIZE
from lookonce.training.blueprint import DEFAULT_BACKBONE, Blueprint
from lookonce.training.families import family_of
from lookonce.training.settings import Request, Settings
from lookonce.training.start import Parent

DEFAULT_MINUTES = 5.0
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 500

log = logging.getLogger(__name__)


def plan(request: Request, dataset: Dataset, parent: Parent | None, processes: int) -> Settings:
    arch = request.arch or (parent.blueprint.arch if parent else "nano")
    family, seed = family_of(arch), request.seed or 0
    training, validation = divide(dataset, seed)
    if not any(len(sample.boxes) for sample in training):
        raise DatasetError(f"{dataset.source}: its training images have no labelled objects")
    size = request.size or family.size
    if size % 32 or not 64 <= size <= MAX_SIZE:
        raise TrainingError(f"--size is {size}; give a multiple of 32, from 64 to {MAX_SIZE}")
    backbone = parent.blueprint.backbone if parent else request.backbone or DEFAULT_BACKBONE
    blueprint = Blueprint(arch, dataset.classes, size, backbone)
    recipe = family.recipe
    recipe = replace(
        recipe,
        batch=max(request.batch or recipe.batch, 2 * processes),
        rate=request.rate or recipe.rate,
        mirror=not has_handed_classes(dataset.classes),
    )
    return Settings(
        request=request,
        dataset=str(dataset.source),
        blueprint=blueprint,
        recipe=recipe,
        start=(request.start or "default") if parent else backbone,
        minutes=None if request.epochs else request.minutes or DEFAULT_MINUTES,
        epochs=request.epochs,
        seed=seed,
        images=digest(training),
        held_out=() if dataset.splits.get("val") else tuple(str(s.path) for s in validation),
    )


def divide(dataset: Dataset, seed: int) -> tuple[list[Sample], list[Sample]]:
    """The training and validation images. Without a `val` split, a seeded one is held out."""
    samples = dataset.split("train")
    if dataset.splits.get("val"):
        return samples, dataset.splits["val"]
    count = min(round(len(samples) * HELD_OUT_SHARE), MOST_HELD_OUT)
    held = set(np.random.default_rng(seed).permutation(len(samples))[:count].tolist())
    return [s for i, s in enumerate(samples) if i not in held], [samples[i] for i in sorted(held)]


def digest(samples: Sequence[Sample]) -> str:
    names = "\n".join(sample.path.name for sample in samples)
    return hashlib.sha256(names.encode(errors="surrogateescape")).hexdigest()[:16]


def has_handed_classes(classes: Sequence[str]) -> bool:
    """Whether a mirror could turn one class into another: left and right, or letters and digits."""
    words = {
        w.lower() for name in classes for w in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    }
    handed = {"left", "right", "clockwise", "anticlockwise", "counterclockwise", "cw", "ccw"}
    return bool(words & handed) or {"l", "r"} <= words or sum(len(n) == 1 for n in classes) > 1

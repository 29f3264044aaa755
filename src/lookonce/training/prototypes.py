"""Telling new objects from known ones that look like them, with no picture of the known ones.

A network that has seen only raccoons calls every cat a raccoon. So a model stores a prototype of
each class: the mean of the backbone's features at its objects. When classes are added, stand-ins
for known objects are made by moving the new objects' features to each prototype (Petit and others,
FeTrIL, 2023), and a logistic regression, the gate, learns to tell the two apart.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookonce.boxes import areas
from lookonce.datasets import Sample
from lookonce.errors import ImageError
from lookonce.inference.preprocess import decode_for, preprocess
from lookonce.runtime.description import Description
from lookonce.training.families.backbone import Backbone

_POOLED_CELLS = 5
_STAND_INS = 30  # for each prototype
_LENGTH, _L2_PENALTY = 30.0, 5.0
# The gate is half open at the logit that this share of the new objects fall below, or at the most.
_DOUBTED_SHARE, _MAX_THRESHOLD = 0.05, 2.5
_STEEPNESS = 2.0
_PENALTY_WEIGHT = 2 / 3  # more loses new objects, and less lets known ones through


class Objects(NamedTuple):
    """N objects' (N, channels) embeddings, class ids, and areas as fractions of their images."""

    embeddings: Tensor
    class_ids: Tensor
    areas: Tensor


def embedding(features: Tensor) -> Tensor:
    """The backbone's last (B, channels, rows, columns), as what lies around each cell."""
    pooled = functional.avg_pool2d(features.relu(), _POOLED_CELLS, 1, _POOLED_CELLS // 2)
    return (pooled / (pooled.sum(1, keepdim=True) + 1e-6)).sqrt() * _LENGTH


def gate_penalty(gate: Tensor, features: Tensor) -> Tensor:
    """(B, 1, rows, columns), to take from logits: about 0 where a cell looks like a new object."""
    logits = functional.conv2d(embedding(features), gate[:-1].view(1, -1, 1, 1), gate[-1:])
    return functional.softplus(-logits) * _PENALTY_WEIGHT


@torch.no_grad()
def embed_objects(
    backbone: Backbone, samples: Sequence[Sample], description: Description, images: int
) -> Objects:
    """Those of `images` images a class."""
    seen, device = Counter[int](), backbone.mean.device
    embeddings = [torch.zeros(0, backbone.channels[-1])]
    class_ids, shares = list[int](), list[float]()
    for index in np.random.default_rng(0).permutation(len(samples)).tolist():
        sample = samples[index]
        wanted = ~sample.crowd & np.array([seen[each] < images for each in sample.class_ids], bool)
        if not wanted.any():
            continue
        with suppress(ImageError):  # training names such an image
            tensor, _ = preprocess(decode_for(description, sample.path)[0], description)
            cells = embedding(backbone(torch.from_numpy(tensor).to(device))[-1])[0].cpu()
            centres = sample.boxes[wanted].reshape(-1, 2, 2).mean(axis=1)
            grid = np.array([cells.shape[2], cells.shape[1]])
            x, y = (centres / (sample.width, sample.height) * grid).astype(int).clip(0, grid - 1).T
            embeddings.append(cells[:, y, x].T)
            class_ids += sample.class_ids[wanted].tolist()
            shares += (areas(sample.boxes[wanted]) / (sample.width * sample.height)).tolist()
            seen.update(set(sample.class_ids[wanted].tolist()))
    return Objects(torch.cat(embeddings), torch.tensor(class_ids).long(), torch.tensor(shares))


def prototypes_of(objects: Objects, classes: int) -> Tensor:
    """(classes, channels). A small object counts for little: its embedding is of its background."""
    return _class_means(objects, classes, objects.areas.square())


def _class_means(objects: Objects, classes: int, weights: Tensor | float = 1.0) -> Tensor:
    """A class with no objects has zeros."""
    members = functional.one_hot(objects.class_ids, classes).T * weights
    return functional.normalize(members, p=1, eps=1e-30) @ objects.embeddings


def fit_gate(objects: Objects, prototypes: Tensor) -> Tensor:
    """`Trained.gate` for new objects, against known classes' (C, channels) `prototypes`."""
    embeddings, class_ids, _ = objects
    spread = embeddings - _class_means(objects, int(class_ids.max()) + 1)[class_ids]
    known = prototypes[prototypes.any(1)].repeat(_STAND_INS, 1)
    random = torch.Generator().manual_seed(0)
    known += spread[torch.randint(len(spread), (len(known),), generator=random)]
    inputs = functional.pad(torch.cat([embeddings, known]), (0, 1), value=1.0)
    signs = torch.cat([torch.ones(len(embeddings)), -torch.ones(len(known))])
    gate = torch.zeros(inputs.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([gate], max_iter=60, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        errors = functional.softplus(-signs * (inputs @ gate)).sum()
        total = errors + _L2_PENALTY * gate[:-1].square().sum()
        total.backward()
        return total

    optimiser.step(cost)
    fitted = gate.detach()
    logits = inputs[: len(embeddings)] @ fitted
    doubted = min(logits[class_ids == each].quantile(_DOUBTED_SHARE) for each in class_ids.unique())
    fitted[-1] -= doubted.clamp(max=_MAX_THRESHOLD)
    return fitted * _STEEPNESS

"""A teacher: a large vision transformer, whose features of each training image are worked out once.

A label says one word about an object. Features say what it looks like, and do so for every part of
the picture, so a network that must also predict them cannot get by on memorising the labels.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from lookonce.datasets import Sample, evenly_spaced
from lookonce.errors import ImageError, TrainingError
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.prefetch import prefetch
from lookonce.training.backbone import timm_model
from lookonce.training.precision import has_fast_bfloat16
from lookonce.training.team import Team

SIDE = 224
COMPONENTS = 128
"""Features are cut down to this many principal components."""
_PROBED_IMAGES = 500

log = logging.getLogger(__name__)


class Teacher:
    """The timm model `name`, which sees each image stretched to a square of `SIDE` pixels."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.device = device
        self.kind = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self.body = timm_model(name, "teacher", pretrained=True, img_size=SIDE)
        self.body.eval().to(device, self.kind)
        self.grid: tuple[int, int] = self.body.patch_embed.grid_size
        self.width: int = self.body.embed_dim

    @torch.no_grad()
    def features(self, samples: Sequence[Sample]) -> Iterator[Tensor]:
        """(patches, width) for each image, row by row."""
        mean, deviation = (torch.tensor(self.body.pretrained_cfg[key]) for key in ("mean", "std"))
        for pixels in prefetch(_square, samples):
            image = ((pixels / 255 - mean) / deviation).permute(2, 0, 1)[None]
            tokens = self.body.forward_features(image.to(self.device, self.kind))
            yield tokens[0, self.body.num_prefix_tokens :].float().cpu()


def _square(sample: Sample) -> Tensor:
    with suppress(ImageError):  # training names such an image, and leaves it out
        return torch.tensor(resize(read_image(sample.path, at_least=SIDE), SIDE, SIDE))
    return torch.zeros(SIDE, SIDE, 3)


def study(name: str, samples: list[Sample], team: Team, minutes: float | None) -> Tensor:
    """The teacher's features as int8 (images, rows, columns, `COMPONENTS`), on every process.

    Only a feature's direction is learned, so each image has a scale of its own, which is not kept.
    Refused if it would take over half of the run's `minutes`.
    """
    teacher, probed = Teacher(name, team.device), evenly_spaced(samples, _PROBED_IMAGES)
    began = time.monotonic()
    mean, axes = _principal_axes(teacher, probed, team)
    (needed,) = team.largest((time.monotonic() - began) / 60 * len(samples) / len(probed))
    if minutes and needed > minutes / 2:
        raise TrainingError(
            f"the teacher needs about {needed:.0f} minutes for these images; start a new run "
            "with over twice as many --minutes, or without --recipe"
        )
    if team.leads:
        log.info("%s is looking at each image, for about %.1f minutes", name, needed)
    features = torch.zeros(len(samples), *teacher.grid, COMPONENTS, dtype=torch.int8)
    share = slice(team.rank, None, team.size)
    for row, patches in zip(features[share], teacher.features(samples[share]), strict=True):
        reduced = (patches - mean) @ axes
        row.copy_((reduced * 127 / reduced.abs().max()).round().view(row.shape))
    return team.add_up(features)


def _principal_axes(teacher: Teacher, samples: list[Sample], team: Team) -> tuple[Tensor, Tensor]:
    """The features' mean (width,), and the (width, `COMPONENTS`) along which they vary most."""
    total, products = torch.zeros(teacher.width), torch.zeros(teacher.width, teacher.width)
    for patches in teacher.features(samples[team.rank :: team.size]):
        total += patches.mean(dim=0)
        products += patches.T @ patches / len(patches)
    mean, products = (team.add_up(each) / len(samples) for each in (total, products))
    axes = torch.linalg.eigh(products - mean.outer(mean)).eigenvectors[:, -COMPONENTS:]
    # An axis may come out pointing either way, so all take the leader's.
    return mean, team.add_up(axes.contiguous() * team.leads)

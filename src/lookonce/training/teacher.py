"""A teacher: a large vision transformer, whose features of each training image are worked out once.

A label says one word about an object. Features say what it looks like, and do so for every part of
the picture, so a network that must also predict them cannot get by on memorising the labels.
"""

import logging
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from lookonce.datasets import Sample, evenly_spaced
from lookonce.errors import ImageError, TrainingError
from lookonce.files import replacing
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.prefetch import prefetch
from lookonce.training.checkpoint import RunFolder
from lookonce.training.config.settings import Settings
from lookonce.training.data.features import KEY, Features
from lookonce.training.data.splits import Splits
from lookonce.training.distillation import COMPONENTS
from lookonce.training.distributed import Distributed
from lookonce.training.families.backbone import timm_model
from lookonce.training.precision import has_fast_bfloat16
from lookonce.training.stored import read_facts, write_tensors

SIDE = 196
_PROBED_IMAGES = 250
_IMAGES_AT_ONCE = 4

log = logging.getLogger(__name__)


class Teacher:
    """The timm model `name`, which sees each image stretched to a square of `SIDE` pixels."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.device = device
        self.kind = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self.body = timm_model(name, "teacher", pretrained=True, img_size=SIDE)
        self.body.eval().to(device, self.kind)
        for block in self.body.blocks:  # on a CPU, the fused kernel takes four times as long
            block.attn.fused_attn &= device.type != "cpu"
        self.grid: tuple[int, int] = self.body.patch_embed.grid_size
        self.width: int = self.body.embed_dim

    @torch.no_grad()
    def features(self, samples: Sequence[Sample]) -> Iterator[Tensor]:
        """(patches, width) for each image, row by row."""
        mean, std = (torch.tensor(self.body.pretrained_cfg[key]) for key in ("mean", "std"))

        def batch(first: int) -> Tensor:
            pixels = torch.stack([_square(s) for s in samples[first : first + _IMAGES_AT_ONCE]])
            return ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)

        for images in prefetch(batch, range(0, len(samples), _IMAGES_AT_ONCE)):
            tokens = self.body.forward_features(images.to(self.device, self.kind))
            yield from tokens[:, self.body.num_prefix_tokens :].float().cpu()


def features_for(
    settings: Settings, splits: Splits, folder: RunFolder, dist: Distributed
) -> Features | None:
    """The recipe's teacher's: as this run or the one it starts from stored them, or else anew."""
    if not (name := settings.recipe.teacher):
        return None
    wanted = {"teacher": name, "images": splits.digest}

    def holds_them(path: Path, implied: dict[str, str]) -> bool:
        return path.is_file() and wanted.items() <= (implied | read_facts(path)).items()

    # A file of format 1 does not say whose features it holds, but they are its own run's.
    lacking = not holds_them(folder.features, wanted | {"images": settings.images})
    if dist.all_reduce_max(lacking)[0]:
        if holds_them(earlier := RunFolder(Path(settings.start)).features, {}):
            dist.on_main(lambda: _share(earlier, folder.features))
        else:
            features = study(name, splits.train, dist, settings.minutes)
            dist.on_main(lambda: write_tensors(folder.features, {KEY: features}, wanted))
    return Features(folder.features)


def _share(source: Path, target: Path) -> None:
    with replacing(target) as partial:
        try:
            os.link(source, partial)
        except OSError:  # another disk, or one without hard links
            shutil.copyfile(source, partial)


def _square(sample: Sample) -> Tensor:
    with suppress(ImageError):  # training names such an image, and leaves it out
        return torch.tensor(resize(read_image(sample.path, at_least=SIDE), SIDE, SIDE))
    return torch.zeros(SIDE, SIDE, 3, dtype=torch.uint8)


def study(name: str, samples: list[Sample], dist: Distributed, minutes: float | None) -> Tensor:
    """The teacher's features as int8 (images, rows, columns, `COMPONENTS`), on every process.

    Only a feature's direction is learned, so each image has a scale of its own, which is not kept.
    Refused if it would take over half of the run's `minutes`.
    """
    teacher, probed = Teacher(name, dist.device), evenly_spaced(samples, _PROBED_IMAGES)
    began = time.monotonic()
    mean, axes = _principal_axes(teacher, probed, dist)
    (needed,) = dist.all_reduce_max((time.monotonic() - began) / 60 * len(samples) / len(probed))
    if minutes and needed > minutes / 2:
        raise TrainingError(
            f"the teacher needs about {needed:.0f} minutes for these images; start a new run "
            "with over twice as many `minutes=`, or without `recipe=`"
        )
    if dist.is_main:
        log.info("%s is looking at each image, for about %.1f minutes", name, needed)
    features = torch.zeros(len(samples), *teacher.grid, COMPONENTS, dtype=torch.int8)
    share = slice(dist.rank, None, dist.world_size)
    for row, patches in zip(features[share], teacher.features(samples[share]), strict=True):
        reduced = (patches - mean) @ axes
        row.copy_((reduced * 127 / reduced.abs().max()).round().view(row.shape))
    return dist.all_reduce_sum(features)


def _principal_axes(
    teacher: Teacher, samples: list[Sample], dist: Distributed
) -> tuple[Tensor, Tensor]:
    """The features' mean (width,), and the (width, `COMPONENTS`) along which they vary most."""
    total, products = torch.zeros(teacher.width), torch.zeros(teacher.width, teacher.width)
    for patches in teacher.features(samples[dist.rank :: dist.world_size]):
        total += patches.mean(dim=0)
        products += patches.T @ patches / len(patches)
    mean, products = (dist.all_reduce_sum(each) / len(samples) for each in (total, products))
    axes = torch.linalg.eigh(products - mean.outer(mean)).eigenvectors[:, -COMPONENTS:]
    # An axis may come out pointing either way, so all take the main process's.
    return mean, dist.all_reduce_sum(axes.contiguous() * dist.is_main)

"""Starting or resuming a run."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from lookonce.class_names import match_names
from lookonce.datasets import Dataset
from lookonce.errors import TrainingError
from lookonce.training.checkpoint import Position, RunFolder
from lookonce.training.config.settings import Settings
from lookonce.training.data.loader import default_workers
from lookonce.training.data.splits import Splits, all_classes, divide
from lookonce.training.distributed import Distributed, join
from lookonce.training.families import family_of
from lookonce.training.keeping import without_backbone
from lookonce.training.learner import Learner
from lookonce.training.notices import describe_run, warn_of_data
from lookonce.training.planning import plan, thin_out
from lookonce.training.pretrained import first_network, open_pretrained
from lookonce.training.reporting import Listeners
from lookonce.training.stored import read_settings, write_settings, write_weights
from lookonce.training.teacher import features_for
from lookonce.training.trainer import Trainer

log = logging.getLogger(__name__)


def run(
    datasets: Sequence[Dataset],
    out: Path,
    options: Mapping[str, Any],
    began: float,
    listeners: Listeners,
) -> Path:
    """See `lookonce.train`. A new run is one that resumes from a checkpoint at step 0."""
    folder = RunFolder(out)
    with join(options.get("device"), options.get("threads")) as dist, ExitStack() as held:
        dist.on_main(lambda: _claim(folder, held, datasets, options, dist))
        settings = read_settings(folder.settings)
        settings.refuse_changes(options)
        splits = _splits_of(settings, datasets, out)
        position, ema, state = folder.load()
        if position.finished:
            log.info("%s has already finished", out)
            return folder.model
        splits = replace(splits, val=thin_out(splits.val, settings))
        if dist.is_main:
            log.info("%s", describe_run(settings, splits, str(dist.device)))
        features = features_for(settings, splits, folder, dist)
        torch.manual_seed(settings.seed)  # for the layers that only training has
        network = family_of(settings.network.arch).network(settings.network, False)
        network.load_state_dict(ema)
        learner = Learner(network, settings.network, settings.recipe, dist)
        learner.restore(state)
        trainer = Trainer(settings, learner, splits, folder, position, began, listeners)
        trainer.run(features, options.get("workers", default_workers(dist.device)))
    return folder.model


def _claim(
    folder: RunFolder,
    held: ExitStack,
    datasets: Sequence[Dataset],
    options: Mapping[str, Any],
    dist: Distributed,
) -> None:
    """Lock the folder until `held` closes, and put a new run's first checkpoint in it."""
    if options.get("resume"):
        if not folder.checkpoint.exists():
            raise TrainingError(f"{folder.path}: holds no run to resume; leave out `resume=`")
        held.enter_context(folder.locked())
        return
    folder.refuse_if_used()
    has_backbone = family_of(options.get("arch", "nano")).has_backbone
    needs_model = "keep" in options or (has_backbone and "backbone" not in options)
    start = options.get("start", "default" if needs_model else None)
    pretrained = open_pretrained(start, "keep" in options) if start else None
    splits = divide(datasets, all_classes(datasets), options.get("seed", 0))
    settings = plan(options, [str(each.source) for each in datasets], splits, pretrained, dist)
    warn_of_data(settings, splits, pretrained)
    network = first_network(settings.network, pretrained, settings.seed)
    held.enter_context(folder.locked())
    folder.refuse_if_used()  # another trainer may have been quicker
    write_settings(folder.settings, settings)
    if pretrained and settings.kept:
        write_weights(folder.kept, without_backbone(pretrained.model))
    folder.save(Position(), network.state_dict(), {})


def _splits_of(settings: Settings, datasets: Sequence[Dataset], out: Path) -> Splits:
    """The run's own images, wherever they are now; or what is now where they were."""
    classes = settings.network.classes
    if None not in match_names(all_classes(datasets), classes):
        splits = divide(datasets, classes, settings.seed, settings.held_out)
        if splits.digest == settings.images:
            return splits
        if tuple(str(each.source) for each in datasets) == settings.datasets:
            log.warning("training images have come or gone since %s began; it goes on", out)
            return splits
    raise TrainingError(
        f"{datasets[0].source}: its classes or training images are not those that {out} began "
        "with; give that run as the `start=` of a new one"
    )

"""Starting or resuming a run."""

import logging
from pathlib import Path

import torch
from torch import Tensor

from lookonce.datasets import Dataset, Sample
from lookonce.errors import TrainingError
from lookonce.files import write_whole
from lookonce.training.blueprint import read_tensors, write_tensors
from lookonce.training.families import family_of
from lookonce.training.folder import Position, RunFolder
from lookonce.training.learner import Learner
from lookonce.training.loop import Loop, Report
from lookonce.training.planning import digest, divide, plan, thin_out
from lookonce.training.settings import Request, Settings
from lookonce.training.start import first_network, open_parent
from lookonce.training.teacher import study
from lookonce.training.team import Team, assemble

log = logging.getLogger(__name__)


def run(
    dataset: Dataset,
    out: Path,
    request: Request,
    device: str | None,
    resume: bool,
    began: float,
    report: Report,
) -> Path:
    """See `lookonce.train`. A new run is one that resumes from a checkpoint at step 0."""
    folder = RunFolder(out)
    with assemble(device) as team:
        if not resume:
            team.on_leader(lambda: _begin(dataset, folder, request, team))
        settings = _settings(folder)
        settings.refuse_changes(request)
        training, validation = divide(dataset, settings.seed)
        if dataset.classes != settings.blueprint.classes or digest(training) != settings.images:
            raise TrainingError(
                f"{dataset.source}: its classes or training images are not those that {out} "
                "began with; start a new run with --from that one"
            )
        validation = thin_out(validation, settings)
        position, average, state = folder.load()
        if position.finished:
            log.info("%s has already finished", out)
            return folder.model
        if team.leads:
            log.info("%s", _summary(settings, len(training), len(validation), str(team.device)))
        features = _features(settings, training, folder, team)
        torch.manual_seed(settings.seed)  # for the layers that only training has
        network = family_of(settings.blueprint.arch).network(settings.blueprint, False)
        network.load_state_dict(average)
        learner = Learner(network, settings.blueprint, settings.recipe, team)
        learner.restore(state)
        Loop(
            settings, learner, training, validation, folder, position, began, report, features
        ).run()
    return folder.model


def _begin(dataset: Dataset, folder: RunFolder, request: Request, team: Team) -> None:
    folder.refuse_if_used()
    builds_on_default = not request.backbone and family_of(request.arch or "nano").has_backbone
    source = request.start or ("default" if builds_on_default else None)
    parent = open_parent(source) if source else None
    settings = plan(request, dataset, parent, team)
    network = first_network(settings.blueprint, parent, settings.seed)
    write_whole(folder.settings, settings.to_json())
    folder.save(Position(), network.state_dict(), {})


def _features(
    settings: Settings, training: list[Sample], folder: RunFolder, team: Team
) -> Tensor | None:
    """The teacher's, if there is one. They are kept, so that resuming does not need it again."""
    if not settings.recipe.teacher:
        return None
    if folder.features.exists():
        return read_tensors(folder.features)[0]["features"]
    features = study(settings.recipe.teacher, training, team, settings.minutes)
    team.on_leader(lambda: write_tensors(folder.features, {"features": features}, {}))
    return features


def _settings(folder: RunFolder) -> Settings:
    if not folder.checkpoint.exists():
        raise TrainingError(f"{folder.path}: holds no run to resume; leave out --resume")
    return Settings.read(folder.settings)


def _summary(settings: Settings, training: int, validation: int, device: str) -> str:
    blueprint, recipe = settings.blueprint, settings.recipe
    budget = f"{settings.minutes:g} minutes" if settings.minutes else f"{settings.epochs} epochs"
    return (
        f"{blueprint.arch} from {settings.start}, on {device}, for {budget}: "
        f"{len(blueprint.classes)} classes, {training} images, and {validation} "
        f"{'held out for validation' if settings.held_out else 'of val'}\n"
        f"size {blueprint.size}, batch {recipe.batch}, rate {recipe.rate:g}, "
        f"zoom ×{recipe.zoom:g}, mosaic {recipe.mosaic:.0%}, "
        f"mirroring {'on' if recipe.mirror else 'off, since class names have a left and a right'}"
    )

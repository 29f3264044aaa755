"""The training loop, for every family: steps until the budget is spent, with checkpoints."""

import itertools
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lookonce.datasets import Sample
from lookonce.files import write_whole
from lookonce.prefetch import prefetch
from lookonce.training.batches import Batches
from lookonce.training.choices import choose_twin_iou
from lookonce.training.folder import Position, RunFolder
from lookonce.training.learner import Learner
from lookonce.training.publishing import publish, seconds_to_publish
from lookonce.training.schedule import Schedule
from lookonce.training.settings import Settings
from lookonce.views.curves import training_curves
from lookonce.views.report import write_report

# A checkpoint is written after an epoch, but no sooner and no later than this after the last.
CHECKPOINT_SECONDS = (5, 60)
_USUAL_WEIGHTS = 10**7  # a larger network takes longer to save, so it waits in proportion
VALIDATION_SECONDS = 600

Report = Callable[[float, str], None]
"""Told how far the run is, from 0 to 1, and a line on how it is going."""

log = logging.getLogger(__name__)


@dataclass
class Loop:
    """`began` is when the command started, by `time.monotonic`: a budget covers all of it."""

    settings: Settings
    learner: Learner
    training: Sequence[Sample]
    validation: Sequence[Sample]
    folder: RunFolder
    position: Position
    began: float
    report: Report
    features: Tensor | None = None

    def __post_init__(self) -> None:
        closing = seconds_to_publish(self.settings.blueprint.size, self.validation)
        self.schedule = Schedule(self.settings, len(self.training), closing)
        self.twin_iou = choose_twin_iou(self.training)
        self.began -= self.position.seconds
        self.losses: list[dict[str, float]] = []
        weights = sum(weight.numel() for weight in self.learner.average.parameters())
        self.waits = [seconds * max(1, weights / _USUAL_WEIGHTS) for seconds in CHECKPOINT_SECONDS]

    @property
    def seen(self) -> int:
        return self.position.step * self.settings.recipe.batch

    def run(self) -> None:
        """Train to the end. An interrupt is raised again once the model has been saved."""
        position, team, settings = self.position, self.learner.team, self.settings
        batches = Batches(
            self.training,
            settings.recipe,
            self.schedule.sides[-1],
            settings.seed,
            team.rank,
            team.size,
            self.features,
        )
        plans = (self.schedule.plan(step, position) for step in itertools.count(position.step))
        loaders = 1 if team.device.type == "cpu" else torch.get_num_threads()
        stream = prefetch(lambda plan: batches(*plan), plans, loaders)
        position.seconds = saved = validated = team.largest(time.monotonic() - self.began)[0]
        stopping = 0.0
        with _catching_interrupts() as interrupted:
            while position.progress < 1 and not stopping:
                images, truths = next(stream)
                # Dropout draws from torch's generator, which no checkpoint holds.
                torch.manual_seed(hash((settings.seed, position.step, team.rank)))
                epoch = self.seen // len(self.training)
                self.losses.append(
                    self.learner.step(images, truths, position.step, position.progress)
                )
                now, stopping = team.largest(time.monotonic() - self.began, interrupted.is_set())
                self.schedule.advance(position, now)
                self.report(position.progress, self._status(epoch, truths.side))
                wait = self.waits[self.seen // len(self.training) == epoch]
                if now - saved >= wait and position.progress < 1:
                    validate = now - validated >= VALIDATION_SECONDS
                    self._save(validate)
                    saved, validated = now, now if validate else validated
            team.share_buffers(self.learner.average)
            self._save(validate=True)
        if position.progress < 1:
            log.warning("stopped; %s holds a usable model, and --resume goes on", self.folder.path)
            raise KeyboardInterrupt

    def _status(self, epoch: int, side: int) -> str:
        recent = np.mean([sum(terms.values()) for terms in self.losses[-20:]])
        return f"epoch {epoch + 1}, {side} px, loss {recent:.3f}"

    def _save(self, validate: bool) -> None:
        self.learner.team.on_leader(lambda: self._write(validate))
        self.losses.clear()

    def _write(self, validate: bool) -> None:
        position, learner = self.position, self.learner
        row = {
            "step": position.step,
            "images_seen": self.seen,
            "seconds": round(position.seconds, 1),
        }
        if self.losses:
            means = {name: np.mean([each[name] for each in self.losses]) for name in self.losses[0]}
            position.log.append(row | {"loss": {k: round(float(v), 5) for k, v in means.items()}})
        self.folder.save(position, learner.average.state_dict(), learner.state())
        if validate:
            self._publish(row)
            position.finished = position.progress >= 1
            self.folder.save(position, learner.average.state_dict(), learner.state())

    def _publish(self, row: dict[str, float]) -> None:
        blueprint, history, folder = self.settings.blueprint, self.position.log, self.folder
        size = self.schedule.model_size(self.position.progress)
        notes = {"images_seen": self.seen, "start": Path(self.settings.start).name}
        scored = publish(
            self.learner.average,
            blueprint,
            size,
            self.twin_iou,
            self.validation,
            notes,
            folder.model,
        )
        if scored:
            history.append(row | {"val_map50": round(scored.map50, 5)})
            log.info("%s images seen: AP50 on val is %.1f", f"{self.seen:,}", 100 * scored.map50)
            title = f"{folder.path.resolve().name}: validation"
            write_report(
                folder.report,
                self.validation,
                scored.found,
                blueprint.classes,
                title=title,
                training_log=history,
            )
        write_whole(folder.curves, training_curves(history))


@contextmanager
def _catching_interrupts() -> Iterator[threading.Event]:
    """Let Ctrl-C or SIGTERM ask for a stop between steps, where the state is whole."""
    asked = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {kind: signal.signal(kind, lambda *_: asked.set()) for kind in kinds}
    try:
        yield asked
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)

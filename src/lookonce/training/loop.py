"""The training loop, for every family: steps until the budget is spent, with checkpoints."""

import itertools
import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from lookonce.datasets import Sample
from lookonce.media.ahead import ahead
from lookonce.training.batches import Batches
from lookonce.training.families import family_of
from lookonce.training.folder import Position, RunFolder
from lookonce.training.learner import Learner
from lookonce.training.publishing import publish
from lookonce.training.settings import Settings

# A checkpoint is written after an epoch, but no sooner and no later than this after the last.
CHECKPOINT_SECONDS = (5, 60)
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

    def __post_init__(self) -> None:
        blueprint = self.settings.blueprint
        multiple = family_of(blueprint.arch).describe(blueprint).multiple
        self.sides: Sequence[int] = (
            self.settings.recipe.sides(blueprint.size, multiple) if multiple else [blueprint.size]
        )
        self.began -= self.position.seconds
        self.losses: list[dict[str, float]] = []

    @property
    def seen(self) -> int:
        return self.position.step * self.settings.recipe.batch

    def run(self) -> None:
        """Train to the end. An interrupt is raised again once the model has been saved."""
        position, team, settings = self.position, self.learner.team, self.settings
        batches = Batches(
            self.training, settings.recipe, self.sides[-1], settings.seed, team.rank, team.size
        )
        plans = ((step, *self._plan(step)) for step in itertools.count(position.step))
        loaders = 1 if team.device.type == "cpu" else torch.get_num_threads()
        stream = ahead(lambda plan: batches(*plan), plans, loaders)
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
                self._advance(now)
                self.report(position.progress, self._status(epoch, truths.side))
                wait = CHECKPOINT_SECONDS[self.seen // len(self.training) == epoch]
                if now - saved >= wait and position.progress < 1:
                    validate = now - validated >= VALIDATION_SECONDS
                    self._save(validate)
                    saved, validated = now, now if validate else validated
            team.share_buffers(self.learner.average)
            self._save(validate=True)
        if position.progress < 1:
            log.warning("stopped; %s holds a usable model, and --resume goes on", self.folder.path)
            raise KeyboardInterrupt

    def _progress_at(self, step: int) -> float:
        if self.settings.epochs is None:
            return self.position.progress
        return step / math.ceil(
            self.settings.epochs * len(self.training) / self.settings.recipe.batch
        )

    def _plan(self, step: int) -> tuple[int, float]:
        """The input's side at `step`, and the progress."""
        progress, every = self._progress_at(step), self.settings.recipe.multi_scale
        if every:
            random = np.random.default_rng([self.settings.seed, 2, step // every])
            return int(random.choice(self.sides)), progress
        return self.sides[min(int(progress * len(self.sides)), len(self.sides) - 1)], progress

    def _advance(self, now: float) -> None:
        position = self.position
        position.step += 1
        if self.settings.minutes is None:
            position.progress = self._progress_at(position.step)
        else:
            # What is left of the schedule is spread over what is left of the time.
            left = self.settings.minutes * 60 - self._closing_seconds() - position.seconds
            share = (now - position.seconds) / left if left > now - position.seconds else 1
            position.progress = (
                1 if share == 1 else position.progress + (1 - position.progress) * share
            )
        position.seconds = now

    def _closing_seconds(self) -> float:
        """Roughly what exporting and validating the final model will take."""
        return 4 + 0.03 * len(self.validation)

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
        if not validate:
            return
        notes = {"images_seen": self.seen, "start": self.settings.start}
        map50 = publish(
            learner.average, learner.blueprint, self.validation, notes, self.folder.model
        )
        if map50 is not None:
            position.log.append(row | {"val_map50": round(map50, 5)})
            log.info("%s images seen: AP50 on val is %.1f", f"{self.seen:,}", 100 * map50)
        position.finished = position.progress >= 1
        self.folder.save(position, learner.average.state_dict(), learner.state())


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

"""The training loop, for every family: steps until the budget is spent, with checkpoints."""

import itertools
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from lookonce.errors import TrainingError
from lookonce.files import write_whole
from lookonce.training.checkpoint import Position, RunFolder
from lookonce.training.config.settings import Settings
from lookonce.training.data.batches import Batches
from lookonce.training.data.features import Features
from lookonce.training.data.loader import load
from lookonce.training.data.splits import Splits
from lookonce.training.learner import Learner
from lookonce.training.publishing import Publisher, seconds_to_publish
from lookonce.training.reporting import Listeners, Row, write_tensorboard
from lookonce.training.schedule import Schedule
from lookonce.training.stored import read_weights
from lookonce.views.curves import training_curves
from lookonce.views.report import write_report

# A checkpoint is written after an epoch, but no sooner and no later than this after the last.
CHECKPOINT_SECONDS = (5, 60)
_TYPICAL_WEIGHTS = 10**7  # a larger network takes longer to save, so it waits in proportion
VALIDATION_SECONDS = 600
_MAX_VALIDATION_SHARE = 0.02  # of the time; a large split is validated less often

log = logging.getLogger(__name__)


@dataclass
class Trainer:
    """`began` is when the command started, by `time.monotonic`: a budget covers all of it."""

    settings: Settings
    learner: Learner
    splits: Splits
    folder: RunFolder
    position: Position
    began: float
    listeners: Listeners

    def __post_init__(self) -> None:
        closing = seconds_to_publish(self.settings.network.size, self.splits.val)
        self.schedule = Schedule(self.settings, len(self.splits.train), closing)
        self.validation_wait = max(VALIDATION_SECONDS, closing / _MAX_VALIDATION_SHARE)
        self.began -= self.position.seconds
        self.losses: list[dict[str, float]] = []
        weights = sum(weight.numel() for weight in self.learner.network.parameters())
        self.waits = [
            seconds * max(1, weights / _TYPICAL_WEIGHTS) for seconds in CHECKPOINT_SECONDS
        ]

    @property
    def seen(self) -> int:
        return self.position.step * self.settings.recipe.batch

    @property
    def epoch(self) -> int:
        return self.seen // self.schedule.epoch_inputs

    def run(self, features: Features | None, workers: int) -> None:
        """Train to the end. An interrupt is raised again once the model has been saved."""
        position, dist, settings = self.position, self.learner.dist, self.settings
        batches = Batches(
            self.splits,
            settings.recipe,
            self.schedule.sides[-1],
            settings.seed,
            dist.rank,
            dist.world_size,
            features,
            settings.recipe.zoom(settings.network.size),
        )
        plans = (self.schedule.plan(step, position) for step in itertools.count(position.step))
        stream = load(batches, plans, workers, pin=dist.device.type == "cuda")
        position.seconds = dist.all_reduce_max(time.monotonic() - self.began)[0]
        first_step, started = position.step, position.seconds
        saved = validated = started
        stopping = 0.0
        with _catching_interrupts() as interrupted, closing(stream):
            while position.progress < 1 and not stopping:
                images, targets = next(stream)
                # Dropout draws from torch's generator, which no checkpoint holds.
                torch.manual_seed(hash((settings.seed, position.step, dist.rank)))
                epoch = self.epoch
                self.losses.append(
                    self.learner.step(images, targets, position.step, position.progress)
                )
                elapsed = time.monotonic() - self.began
                now, stopping = dist.all_reduce_max(elapsed, interrupted.is_set())
                self.schedule.advance(position, now)
                self._tell_progress(epoch, targets.side)
                soonest, latest = self.waits
                due = now - saved >= (soonest if self.epoch > epoch else latest)
                if due and position.progress < 1:
                    validate = now - validated >= self.validation_wait
                    self._save(validate)
                    saved, validated = now, now if validate else validated
            dist.share_buffers(self.learner.network)
            if position.progress >= 1:
                self._refuse_if_short(first_step, started)
            self._save(validate=True)
        if position.progress < 1:
            log.warning("stopped; %s holds a usable model, and `resume=` goes on", self.folder.path)
            raise KeyboardInterrupt

    def _refuse_if_short(self, first_step: int, started: float) -> None:
        """A time that ran out before anything was learned gives no model. Epochs were asked for."""
        position, schedule = self.position, self.schedule
        if position.step >= schedule.min_steps:
            return
        images = len(self.splits.train)
        short = f"too short: it saw {self.seen:,} images, and the dataset has {images:,}"
        if not self.settings.minutes:
            enough = math.ceil(schedule.fair_images / schedule.epoch_inputs)
            log.warning("%s; give at least %d epochs for a model to rely on", short, enough)
            return
        # Its checkpoint is worth nothing, and would keep the same command from running again.
        self.learner.dist.on_main(self.folder.discard)
        steps = schedule.fair_images / self.settings.recipe.batch
        pace = (position.seconds - started) / max(1, position.step - first_step)
        minutes = math.ceil((started + steps * pace + schedule.closing_seconds) / 60)
        raise TrainingError(f"{short}; this machine needs `minutes=` of at least {minutes}")

    def _tell_progress(self, epoch: int, side: int) -> None:
        if self.listeners.progress:
            recent = np.mean([sum(terms.values()) for terms in self.losses[-20:]])
            status = f"epoch {epoch + 1}, {side} px, loss {recent:.3f}"
            self.listeners.progress(self.position.progress, status)

    def _save(self, validate: bool) -> None:
        self.learner.dist.on_main(lambda: self._write(validate))
        self.losses.clear()

    def _write(self, validate: bool) -> None:
        position, learner, logged = self.position, self.learner, len(self.position.log)
        row = {
            "step": position.step,
            "images_seen": self.seen,
            "seconds": round(position.seconds, 1),
        }
        if self.losses:
            means = {name: np.mean([each[name] for each in self.losses]) for name in self.losses[0]}
            position.log.append(row | {"loss": {k: round(float(v), 5) for k, v in means.items()}})
        self.folder.save(position, learner.network.state_dict(), learner.state())
        if validate:
            self._publish(row)
            position.finished = position.progress >= 1
            self.folder.save(position, learner.network.state_dict(), learner.state())
        write_tensorboard(self.folder.tensorboard, position.log[logged:])
        if self.listeners.on_metrics:
            for new in position.log[logged:]:
                self.listeners.on_metrics(dict(new))

    def _publish(self, row: Row) -> None:
        config, history, folder = self.settings.network, self.position.log, self.folder
        size = self.schedule.model_size(self.position.progress)
        notes = {"images_seen": self.seen, "start": Path(self.settings.start).name}
        earlier = read_weights(folder.kept) if self.settings.kept else None
        publisher = Publisher(self.settings, self.splits, earlier)
        if scored := publisher.publish(self.learner.network, size, notes, folder.model):
            history.append(row | {"val_map50": round(scored.map50, 5)})
            log.info("%s images seen: AP50 on val is %.1f", f"{self.seen:,}", 100 * scored.map50)
            write_report(
                folder.report,
                self.splits.val,
                scored.found,
                config.classes,
                title=f"{folder.path.resolve().name}: validation",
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

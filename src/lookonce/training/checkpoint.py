"""A run's folder: its settings, checkpoint, log, report and model."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lookonce.errors import LookonceError, TrainingError
from lookonce.files import write_whole
from lookonce.runtime.model import RUN_MODEL_FOLDER
from lookonce.training.stored import read_settings, read_tensors, write_tensors
from lookonce.training.trained import Tensors

CHECKPOINT_FILE = "checkpoint.safetensors"
_EMA = "ema/"
_POSITION_KEYS = ("step", "seconds", "progress", "log", "finished")


@dataclass
class Position:
    """How far a run has come.

    seconds: of its budget, spent.
    progress: through its schedule, from 0 to 1.
    log: one row a checkpoint, with the mean of each loss term since the row before.
    finished: whether the final model has been written.
    """

    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    log: list[dict[str, Any]] = field(default_factory=list)
    finished: bool = False


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "settings.json"
        self.checkpoint = path / CHECKPOINT_FILE
        self.features = path / "teacher.safetensors"
        self.kept = path / "kept.safetensors"
        self.log = path / "metrics.jsonl"
        self.curves = path / "curves.svg"
        self.report = path / "report.html"
        self.tensorboard = path / "tensorboard"
        self.model = path / RUN_MODEL_FOLDER
        self._lock = path / ".lock"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other trainers out. The system lets go of the lock however this process ends."""
        try:
            lock = FileLock(self._lock).acquire(blocking=False)
        except Timeout:
            raise TrainingError(f"{self.path}: another process is training there") from None
        with lock:
            yield

    def refuse_if_used(self) -> None:
        """A run that failed before its first checkpoint has left nothing worth keeping."""
        if self.checkpoint.exists():
            raise TrainingError(
                f"{self.path}: already holds a run; add `resume=` to go on with it, "
                "or give another `out=`"
            )
        leftovers = {self._lock, *self.path.glob(".*.partial*")}
        with suppress(OSError, LookonceError):
            read_settings(self.settings)
            leftovers |= {self.settings, self.kept}
        if self.path.exists() and (not self.path.is_dir() or set(self.path.iterdir()) - leftovers):
            raise TrainingError(f"{self.path}: is not an empty folder; give another `out=`")

    def discard(self) -> None:
        """Leave the folder as one that a new run accepts."""
        for path in (self.checkpoint, self.kept, self.log, self.features, self.curves, self.report):
            path.unlink(missing_ok=True)
        for path in (self.model, self.tensorboard):
            shutil.rmtree(path, ignore_errors=True)

    def save(self, position: Position, ema: Tensors, learner: Tensors) -> None:
        tensors = {_EMA + name: tensor for name, tensor in ema.items()} | learner
        write_tensors(self.checkpoint, tensors, {k: getattr(position, k) for k in _POSITION_KEYS})
        write_whole(self.log, "".join(json.dumps(row) + "\n" for row in position.log))

    def load(self) -> tuple[Position, Tensors, Tensors]:
        """What `save` was last given."""
        tensors, facts = read_tensors(self.checkpoint)
        names = [name for name in tensors if name.startswith(_EMA)]
        ema = {name.removeprefix(_EMA): tensors.pop(name) for name in names}
        return Position(*(facts[key] for key in _POSITION_KEYS)), ema, tensors

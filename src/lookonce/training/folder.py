"""A run's folder: its settings, checkpoint, log, report and model."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lookonce.errors import TrainingError
from lookonce.files import write_whole
from lookonce.runtime.model import RUN_MODEL_FOLDER
from lookonce.training.blueprint import Tensors, read_tensors, write_tensors

_AVERAGE = "average/"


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
        self.checkpoint = path / "checkpoint.safetensors"
        self.features = path / "teacher.safetensors"
        self.log = path / "metrics.jsonl"
        self.curves = path / "curves.svg"
        self.report = path / "report.html"
        self.model = path / RUN_MODEL_FOLDER

    def refuse_if_used(self) -> None:
        if self.checkpoint.exists():
            raise TrainingError(
                f"{self.path}: already holds a run; add --resume to go on with it, "
                "or give another --out"
            )
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise TrainingError(f"{self.path}: is not an empty folder; give another --out")

    def save(self, position: Position, average: Tensors, learner: Tensors) -> None:
        tensors = {_AVERAGE + name: tensor for name, tensor in average.items()} | learner
        write_tensors(self.checkpoint, tensors, asdict(position))
        write_whole(self.log, "".join(json.dumps(row) + "\n" for row in position.log))

    def load(self) -> tuple[Position, Tensors, Tensors]:
        """What `save` was last given."""
        tensors, facts = read_tensors(self.checkpoint)
        names = [name for name in tensors if name.startswith(_AVERAGE)]
        average = {name.removeprefix(_AVERAGE): tensors.pop(name) for name in names}
        return Position(**facts), average, tensors  # type: ignore[arg-type]

"""Telling the caller, and TensorBoard if it is installed, how a run is going."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lookonce.progress import Progress

Row = dict[str, Any]
"""A line of `metrics.jsonl`: `step`, `images_seen`, `seconds`, and `loss` by term or scores."""


@dataclass(frozen=True)
class Listeners:
    progress: Progress | None = None
    on_metrics: Callable[[Row], None] | None = None


def write_tensorboard(folder: Path, rows: list[Row]) -> None:
    """Add `rows` to TensorBoard's logs, against images seen."""
    if not find_spec("tensorboard"):
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder)) as writer:
        for row in rows:
            values = {f"loss/{term}": value for term, value in row.get("loss", {}).items()}
            values |= {k.replace("_", "/", 1): v for k, v in row.items() if k.startswith("val_")}
            for tag, value in values.items():
                writer.add_scalar(tag, value, row["images_seen"])

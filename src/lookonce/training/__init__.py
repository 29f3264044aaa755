"""Training: the only part of lookonce that needs PyTorch, which it imports on first use."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from lookonce.datasets import DatasetSource, as_dataset
from lookonce.errors import needs_extra


def train(
    dataset: DatasetSource,
    out: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    arch: str | None = None,
    start: str | os.PathLike[str] | None = None,
    backbone: str | None = None,
    recipe: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    size: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    seed: int | None = None,
    cells: int | None = None,
    boxes_per_cell: int | None = None,
    anchors: int | None = None,
    device: str | None = None,
    resume: bool = False,
    progress: Callable[[float, str], None] = lambda done, status: None,
) -> Path:
    """Train a detector in the folder `out`, and return the folder of its model.

    The options are those of `lookonce train`, with `start` for `--from`. `progress` is told, after
    each step, how far the run is, from 0 to 1, and a line on how it is going.
    """
    began = time.monotonic()
    with needs_extra("train", "training"):
        from lookonce.training.run import run
        from lookonce.training.settings import Request
    request = Request(
        arch=arch,
        start=None if start is None else os.fspath(start),
        backbone=backbone,
        recipe=recipe,
        minutes=minutes,
        epochs=epochs,
        size=size,
        batch=batch,
        rate=rate,
        seed=seed,
        cells=cells,
        boxes_per_cell=boxes_per_cell,
        anchors=anchors,
    )
    return run(as_dataset(dataset, images), Path(out), request, device, resume, began, progress)

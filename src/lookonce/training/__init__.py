"""Training: the only part of lookonce that needs PyTorch, which it imports on first use."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Unpack

from lookonce.datasets import Dataset, DatasetSource, as_dataset
from lookonce.errors import TrainingError, needs_extra
from lookonce.progress import Progress, notebook_bar
from lookonce.training.config.options import TrainOptions, checked


def train(
    dataset: DatasetSource | Sequence[DatasetSource],
    out: str | os.PathLike[str],
    *,
    images: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    on_metrics: Callable[[dict[str, Any]], None] | None = None,
    **options: Unpack[TrainOptions],
) -> Path:
    """Train a detector on one dataset or several, in the folder `out`; return its model's folder.

        model = lookonce.train("my-data", "my-run", minutes=5)

    The options are those of `lookonce train`, with `start` for `--from` and `overrides` for
    `--set`. `progress` is told, after each step, how far the run is, from 0 to 1, and a line on how
    it is going; a notebook shows a bar by default. `on_metrics` is given each new row of the run's
    `metrics.jsonl`.
    """
    began, given = time.monotonic(), checked(options)
    warnings.filterwarnings("ignore", "IProgress not found")  # of a bar that timm imports, unused
    if "torch" not in sys.modules and "OMP_WAIT_POLICY" not in os.environ:
        # PyTorch's threads spin for milliseconds, which makes a busy machine several times slower.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    with needs_extra("train", "training"):
        from lookonce.training.reporting import Listeners
        from lookonce.training.run import run
    sources = [dataset] if isinstance(dataset, str | os.PathLike | Dataset) else dataset
    if not sources or (images and len(sources) > 1):
        raise TrainingError("give one dataset, or several that need no `images=`")
    datasets = [as_dataset(each, images) for each in sources]
    return run(datasets, Path(out), given, began, Listeners(progress or notebook_bar(), on_metrics))

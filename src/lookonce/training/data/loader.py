"""Making batches ahead of the step that learns from them."""

import os
import signal
import sys
from collections.abc import Generator, Iterator

import cv2
import torch
from torch.utils.data import DataLoader

from lookonce.prefetch import prefetch
from lookonce.runtime.cores import usable_cores
from lookonce.training.data.batches import Batch, Batches, Plan

_MAX_DEFAULT_WORKERS = 16


def default_workers(device: torch.device) -> int:
    """None on a CPU, whose cores the network needs. For a GPU, this process's share of them."""
    if device.type == "cpu":
        return 0
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return min(max(1, usable_cores() // processes - 1), _MAX_DEFAULT_WORKERS)


def load(batches: Batches, plans: Iterator[Plan], workers: int, pin: bool) -> Generator[Batch]:
    """The batch for each of `plans`, in order, from `workers` processes or else from a thread.

    A batch depends on its plan alone, so the number of workers changes no result.
    """
    if not workers:
        yield from prefetch(batches.__getitem__, plans)
        return
    batches.room //= workers
    yield from DataLoader(
        batches,
        batch_size=None,
        sampler=plans,
        num_workers=workers,
        pin_memory=pin,
        worker_init_fn=_start_worker,
        # Any other way of starting a worker runs the user's script again.
        multiprocessing_context="fork" if sys.platform == "linux" else None,
    )


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)  # 1 would wait for ever on threads that the fork left behind
    # Ctrl-C and a service's stop go to every process, and the trainer still needs its workers.
    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, signal.SIG_IGN)

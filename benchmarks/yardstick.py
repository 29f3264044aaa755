"""The rate to match: a one-thread process on each core, with a share of the work each.

    rate = split_rate(detect_each, paths)  # images a second

`work(detector, share)` must be a module's own function, and return how many items it did.
"""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import cv2

import lookonce
from lookonce.runtime.cores import usable_cores
from lookonce.runtime.model import SAMPLE_PHOTO

Work = Callable[[lookonce.Detector, Sequence[Any]], int]


def detect_each(detector: lookonce.Detector, images: Sequence[Any]) -> int:
    for image in images:
        detector(image)
    return len(images)


def split_rate(work: Work, items: Sequence[Any], **options: Any) -> float:
    """Items a second, from when all the processes are ready. `options` are `lookonce.load`'s."""
    count, context = usable_cores(), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        ready = manager.Barrier(count)
        jobs = [pool.submit(_timed, work, items[i::count], ready, options) for i in range(count)]
        done, seconds = zip(*(job.result() for job in jobs), strict=True)
    return sum(done) / max(seconds)


def _timed(work: Work, share: Sequence[Any], ready: Any, options: Any) -> tuple[int, float]:
    cv2.setNumThreads(1)
    detector = lookonce.load(**options, threads=1)
    detector(SAMPLE_PHOTO)
    ready.wait(120)
    began = time.perf_counter()
    return work(detector, share), time.perf_counter() - began

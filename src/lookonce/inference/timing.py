"""Where a detector's time and memory go."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from lookonce.inference.detector import Detector, load
from lookonce.inference.postprocess import postprocess
from lookonce.inference.preprocess import decode_for, preprocess

STAGES = ("decode", "fit", "network", "nms")
_WARM_UP_RUNS = 5


@dataclass(frozen=True)
class Timings:
    """Milliseconds for each of `STAGES`, and for `detect`: the last three, from pixels to boxes."""

    input_size: tuple[int, int]
    median_ms: dict[str, float]
    p95_ms: dict[str, float]


def time_stages(detector: Detector, images: Sequence[bytes], runs: int) -> Timings:
    """Time `runs` detections, taking the encoded `images` in turn."""
    rows = []
    for run in range(_WARM_UP_RUNS + runs):
        marks = [time.perf_counter()]
        pixels, full_size = decode_for(detector.description, images[run % len(images)])
        marks.append(time.perf_counter())
        tensor, transform = preprocess(pixels, detector.description, full_size)
        marks.append(time.perf_counter())
        boxes, scores = detector.model.run(tensor)
        marks.append(time.perf_counter())
        postprocess(boxes, scores, transform, detector.options)
        marks.append(time.perf_counter())
        rows.append([*(end - start for start, end in pairwise(marks)), marks[-1] - marks[1]])
    median, p95 = (
        dict(zip((*STAGES, "detect"), row.round(3).tolist(), strict=True))
        for row in np.percentile(np.array(rows[_WARM_UP_RUNS:]) * 1000, [50, 95], axis=0)
    )
    return Timings(transform.input, median, p95)


def time_start_up(image: bytes, **options: object) -> tuple[float, float | None]:
    """Milliseconds for a new process to give its first boxes, and its peak memory in MB.

    `options` are those of `lookonce.load`.
    """
    command = [sys.executable, "-P", "-m", __name__, json.dumps(options, default=str)]
    began = time.time()
    child = subprocess.run(command, input=image, stdout=subprocess.PIPE, check=True)
    finished, megabytes = json.loads(child.stdout)
    return (finished - began) * 1000, megabytes


def peak_megabytes() -> float | None:
    """The most memory that this process has held, where the system says."""
    if sys.platform == "win32":
        return None
    if sys.platform == "linux":  # there, getrusage also counts the process that started this one
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


if __name__ == "__main__":
    load(**json.loads(sys.argv[1]))(sys.stdin.buffer.read())
    print(json.dumps([time.time(), peak_megabytes()]))

"""The rates of `detect` on a folder, `stream` and `eval`, as shares of `yardstick.py`'s.

    python benchmarks/throughput.py DATASET [--split test] [--small 600] [--large 200] [--rounds 3]

The split's first photos are used as they are, and enlarged to 12 megapixels. Start-up is left out
on both sides. `eval` is timed whole, from reading labels to the mAP, against one-thread processes
that each evaluate a share. `--csv` and `--crops` are given as shares of plain `detect`'s rate.
"""

import argparse
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image
from yardstick import detect_each, split_rate

import lookonce
from lookonce.datasets import Sample

_DISTINCT_LARGE = 20


def copied(samples: Sequence[Sample], folder: Path, count: int) -> list[Sample]:
    folder.mkdir()
    return [
        replace(each, path=Path(shutil.copy(each.path, folder / f"{index:05}.jpg")), image_id=index)
        for index, each in zip(range(count), itertools.cycle(samples))
    ]


def enlarged(sample: Sample, folder: Path) -> Sample:
    zoom = (12e6 / sample.width / sample.height) ** 0.5
    size, path = (
        (round(sample.width * zoom), round(sample.height * zoom)),
        folder / sample.path.name,
    )
    Image.open(sample.path).convert("RGB").resize(size, Image.Resampling.BILINEAR).save(
        path, quality=92
    )
    return replace(
        sample, path=path, width=size[0], height=size[1], boxes=sample.boxes * zoom, stated=None
    )


def evaluate_each(detector: lookonce.Detector, share: Sequence[tuple[Sample, tuple]]) -> int:
    samples, classes = [sample for sample, _ in share], share[0][1]
    return lookonce.evaluate(
        lookonce.Dataset(Path(), "", classes, {"val": samples}), detector
    ).images


def command_rate(folder: Path, model: str, *options: object) -> float:
    """From its first line to its last."""
    command = [sys.executable, "-m", "lookonce", "detect", folder, "--json", "--model", model]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() for _ in process.stdout]
    return (len(times) - 1) / (times[-1] - times[0])


def rate_of(work: Callable[[], object], count: int) -> float:
    began = time.perf_counter()
    work()
    return count / (time.perf_counter() - began)


def measure(samples: list[Sample], classes: tuple[str, ...], model: str, rounds: int) -> None:
    detector, paths = lookonce.load(model), [sample.path for sample in samples]
    labelled, folder = [(sample, classes) for sample in samples], paths[0].parent
    deque(detector.stream(paths[:8]), maxlen=0)
    rows = []
    for _ in range(rounds):
        bare = split_rate(detect_each, paths, model=model)
        stream = rate_of(lambda: deque(detector.stream(folder), maxlen=0), len(paths))
        command = command_rate(folder, model)
        split = split_rate(evaluate_each, labelled, model=model)
        scoring = rate_of(lambda: evaluate_each(detector, labelled), len(paths))
        with tempfile.TemporaryDirectory() as out:
            table = command_rate(folder, model, "--csv", Path(out, "found.csv")) / command
            crops = command_rate(folder, model, "--crops", Path(out, "crops")) / command
        shares = stream / bare, command / bare, scoring / split, scoring / bare
        rows.append((bare, *shares, table, crops))
    text = "yardstick {:.0f} a second; stream {:.2f}, detect {:.2f}, eval {:.2f} ({:.2f} of bare)"
    text += "; of detect, --csv {:.2f}, --crops {:.2f}"
    print(
        f"{samples[0].path.parent.name}: "
        + text.format(*map(statistics.median, zip(*rows, strict=True)))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="default")
    parser.add_argument("--small", type=int, default=600)
    parser.add_argument("--large", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    dataset = lookonce.open_dataset(options.dataset)
    samples = dataset.split(options.split)
    with tempfile.TemporaryDirectory() as scratch:
        large = [enlarged(s, Path(scratch)) for s in samples[: min(options.large, _DISTINCT_LARGE)]]
        for name, photos, count in (
            ("small", samples, options.small),
            ("large", large, options.large),
        ):
            if count:
                photos = copied(photos, Path(scratch, name), count)
                measure(photos, dataset.classes, options.model, options.rounds)


if __name__ == "__main__":
    main()

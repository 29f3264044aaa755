"""Time lookonce beside its peers on the same photos, in alternating rounds, and score them.

    python benchmarks/peers.py COCO VOC yolox_nano.onnx [MODEL...] [--sizes N...] [--plot X.svg]

Both datasets have a test split. The first file is Megvii's YOLOX-Nano at 416, which is also timed
in a lean pipeline of its own, so that nothing in lookonce can slow the yardstick. Every other model
runs in lookonce with its own fitting and thresholds, and is scored where it knows all the classes.
"""

import argparse
import tempfile
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import lookonce
from lookonce.boxes import Floats, to_corners
from lookonce.class_names import COCO_NAMES, match_names
from lookonce.importers.darknet.network import read_network
from lookonce.inference.timing import time_start_up
from lookonce.media.images import read_image
from lookonce.media.pixels import Pixels
from lookonce.runtime.model import FLOAT_DEFAULT
from lookonce.runtime.session import onnxruntime

SIDE = 416
TIMED_PHOTOS, FOLDER_PHOTOS = 50, 300
YARDSTICK = "YOLOX-Nano, own pipeline"
METRICS = {"coco": "COCO test AP", "voc07": "VOC 2007 test mAP"}


class Yolox:
    """The peer, with ONNX Runtime's default settings and the cheapest fitting and decoding."""

    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime().SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime().InferenceSession(path, options, ["CPUExecutionProvider"])
        self.input = self.session.get_inputs()[0].name
        self.cells = np.array(
            [(x, y, s) for s in (8, 16, 32) for y in range(SIDE // s) for x in range(SIDE // s)]
        )

    def fit(self, photo: Pixels) -> Floats:
        scale = SIDE / max(photo.shape[:2])
        small = cv2.resize(photo, None, fx=scale, fy=scale)
        tensor = np.full((1, 3, SIDE, SIDE), 114, np.float32)
        tensor[0, ::-1, : small.shape[0], : small.shape[1]] = cv2.split(small)
        return tensor

    def network(self, tensor: Floats) -> Floats:
        return self.session.run(None, {self.input: tensor})[0][0]

    def detect(self, photo: Pixels) -> Floats:
        raw = self.network(self.fit(photo))
        likely = raw[:, 4] > 0.3
        raw, cells = raw[likely], self.cells[likely]
        scores = raw[:, 4:5] * raw[:, 5:]
        boxes = to_corners(
            np.hstack([raw[:, :2] + cells[:, :2], np.exp(raw[:, 2:4])]) * cells[:, 2:]
        )
        kept = lookonce.nms(boxes, scores.max(axis=1), scores.argmax(axis=1), 0.3, 0.45)
        return boxes[kept] * max(photo.shape[:2]) / SIDE


def milliseconds(job: Callable[[Any], object], items: list[Any]) -> list[float]:
    time.sleep(0.3)  # lets the other session's threads stop spinning
    job(items[0])
    times = []
    for item in items:
        began = time.perf_counter()
        job(item)
        times.append((time.perf_counter() - began) * 1000)
    return times


@dataclass
class Entry:
    """A model, as options of `lookonce.load`; its milliseconds by threads, and scores by metric."""

    name: str
    options: dict[str, Any]
    trained: bool
    medians: dict[int, float] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)


def entry_of(model: str, trained: bool, voc_names: tuple[str, ...], scratch: Path) -> Entry:
    """Darknet's files have no class names: 20 are taken for VOC's, and 80 for COCO's."""
    path, options = Path(model), {"model": model}
    if path.suffix == ".weights":
        is_voc = read_network(path.with_suffix(".cfg")).classes == len(voc_names)
        names = scratch / f"{path.stem}.names"
        names.write_text("\n".join(sorted(voc_names) if is_voc else COCO_NAMES))
        options["names"] = str(names)
    name = {"default": "lookonce", FLOAT_DEFAULT: "lookonce float"}.get(model, path.stem)
    return Entry(name, options, trained)


def time_photos(
    entries: list[Entry], peer: Yolox, photos: list[Pixels], threads: int, rounds: int
) -> None:
    jobs: dict[str, tuple[Callable[[Any], object], list[Any]]] = {
        YARDSTICK: (peer.detect, photos),
        "YOLOX-Nano, network alone": (peer.network, [peer.fit(photo) for photo in photos]),
    }
    jobs |= {
        each.name: (lookonce.load(**each.options, threads=threads), photos) for each in entries
    }
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            times[name] += milliseconds(*job)
    print(f"Decoded photo to boxes, {threads} thread(s): median, 95th percentile, ratio")
    for name, each in times.items():
        median, late = np.percentile(each, [50, 95])
        print(
            f"  {median:6.2f} ms {late:6.2f} ms {median / np.median(times[YARDSTICK]):5.2f}  {name}"
        )
    for entry in entries:
        entry.medians[threads] = float(np.median(times[entry.name]))


def time_folder(entry: Entry, files: list[Path], threads: int) -> float:
    """Images a second, from files to boxes, as `lookonce detect` does it."""
    detector = lookonce.load(**entry.options, threads=threads)
    began = time.perf_counter()
    deque(detector.stream(files), maxlen=0)
    return len(files) / (time.perf_counter() - began)


def score(entry: Entry, datasets: dict[str, lookonce.Dataset]) -> dict[str, float]:
    detector = lookonce.load(**entry.options)
    return {
        metric: 100 * lookonce.evaluate(dataset, detector, split="test", metric=metric).map
        for metric, dataset in datasets.items()
        if None not in match_names(dataset.classes, detector.classes)
    }


def plot(entries: list[Entry], threads: int, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "font.size": 8}
    figure, panels = pyplot.subplots(1, len(METRICS), figsize=(9, 4), layout="constrained")
    for axes, (metric, title) in zip(panels, METRICS.items(), strict=True):
        for entry in entries:
            time_taken = entry.medians[threads]
            if not entry.trained:
                axes.axvline(time_taken, color="grey", linestyle=":")
                label, beside = f"{entry.name} (time only) ", axes.get_xaxis_transform()
                axes.text(time_taken, 0.02, label, rotation=90, ha="right", transform=beside)
            elif metric in entry.scores:
                place = (time_taken, entry.scores[metric])
                axes.plot(*place, "o", color="C1" if entry.name.startswith("lookonce") else "C0")
                above = (0, -12 if "size" in entry.options else 5)
                axes.annotate(entry.name, place, above, textcoords="offset points", ha="center")
        axes.set(xlabel=f"decoded photo to boxes, {threads} threads (ms)", ylabel=title)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.25, 0.1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("voc", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--untrained", nargs="+", default=[], help="models that are only timed")
    parser.add_argument("--sizes", type=int, nargs="+", default=[], help="for the default model")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plot", type=Path, help="also score each model, and plot the result")
    options = parser.parse_args()
    coco, voc = (lookonce.open_dataset(path) for path in (options.coco, options.voc))
    files = [sample.path for sample in voc.split("test")[:FOLDER_PHOTOS]]
    photos = [read_image(path) for path in files[:TIMED_PHOTOS]]

    with tempfile.TemporaryDirectory() as scratch:
        entries = [
            entry_of(model, model not in options.untrained, voc.classes, Path(scratch))
            for model in ("default", str(options.peer), *options.models, *options.untrained)
        ]
        entries += [Entry(f"lookonce, {size}", {"size": size}, True) for size in options.sizes]
        for threads in options.threads:
            time_photos(entries, Yolox(options.peer, threads), photos, threads, options.rounds)
        threads = options.threads[-1]
        print(f"{threads} thread(s): images a second over a folder, start-up, its memory, scores")
        for entry in entries:
            rate = time_folder(entry, files, threads)
            start_up, memory = time_start_up(
                files[0].read_bytes(), **entry.options, threads=threads
            )
            if options.plot and entry.trained:
                entry.scores = score(entry, {"coco": coco, "voc07": voc})
            scored = " ".join(f"{entry.scores.get(metric, np.nan):4.1f}" for metric in METRICS)
            costs = f"{rate:4.0f} /s {start_up:5.0f} ms {memory or 0:4.0f} MB"
            print(f"  {costs} {scored}  {entry.name}")
    if options.plot:
        plot(entries, threads, options.plot)


if __name__ == "__main__":
    main()

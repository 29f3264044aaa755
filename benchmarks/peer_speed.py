"""Time lookonce beside YOLOX-Nano on the same decoded photos, in alternating rounds.

    python benchmarks/peer_speed.py yolox_nano.onnx PHOTOS [--threads 1 2]

The peer's file is Megvii's export: 416×416, BGR from 0 to 255, with boxes not yet decoded.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import lookonce
from lookonce.boxes import Floats, to_corners
from lookonce.inference.runtime import onnxruntime
from lookonce.media.images import read_image
from lookonce.media.pixels import Pixels

SIDE = 416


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files; the first 50 are used")
    parser.add_argument("--models", nargs="+", default=["default"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    photos = [read_image(path) for path in sorted(options.photos.glob("*.jpg"))[:50]]

    for threads in options.threads:
        peer = Yolox(options.peer, threads)
        jobs: dict[str, tuple[Callable[[Any], object], list[Any]]] = {
            "YOLOX-Nano, network alone": (peer.network, [peer.fit(photo) for photo in photos]),
            "YOLOX-Nano, photo to boxes": (peer.detect, photos),
        }
        for model in options.models:
            jobs[f"{model}, photo to boxes"] = (lookonce.load(model, threads=threads), photos)
        times: dict[str, list[float]] = {name: [] for name in jobs}
        for _ in range(options.rounds):
            for name, job in jobs.items():
                times[name] += milliseconds(*job)
        network, whole, *_ = (np.median(each) for each in times.values())
        print(f"{threads} thread(s): median, 95th percentile, share of the peer's network and job")
        for name, each in times.items():
            median, late = np.percentile(each, [50, 95])
            shares = f"{median / network:5.2f} {median / whole:5.2f}"
            print(f"  {median:6.2f} ms {late:6.2f} ms  {shares}  {name}")


if __name__ == "__main__":
    main()

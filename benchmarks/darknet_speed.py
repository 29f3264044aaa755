"""Darknet models in lookonce and in OpenCV 4: the time from an input tensor to all candidates.

    python benchmarks/darknet_speed.py --opencv4 PYTHON A.weights B.weights C.cfg

PYTHON is an interpreter that has `opencv-python-headless<5`. A cfg is given random weights. Both
sides decode boxes and scores, and they take turns, so that a change in the machine's speed falls
on both. OpenCV's [region] also runs NMS, which cannot be turned off; the input is noise, so it has
next to no boxes to compare. The exit status is 1 if lookonce is the slower on any model.
"""

import argparse
import os
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

WARM_UP_RUNS = 3


def timer(run: Callable[[], object], runs: int) -> Callable[[], float]:
    """Warm `run` up, and give a function that measures its median time in milliseconds."""

    def once() -> float:
        began = time.perf_counter()
        run()
        return 1000 * (time.perf_counter() - began)

    for _ in range(WARM_UP_RUNS):
        run()
    return lambda: statistics.median(once() for _ in range(runs))


def be_opencv(cfg: str, weights: str, tensor: str, threads: str, runs: str) -> int:
    """Runs in OpenCV's interpreter: answers each line of input with one measurement."""
    import cv2

    cv2.setNumThreads(int(threads))
    net = cv2.dnn.readNet(weights, cfg, "darknet")
    images, outputs = np.load(tensor), net.getUnconnectedOutLayersNames()

    def run() -> None:
        net.setInput(images)
        net.forward(outputs)

    measure = timer(run, int(runs))
    print(cv2.__version__, flush=True)
    for _ in sys.stdin:
        print(measure(), flush=True)
    return 0


def compare(path: Path, options: argparse.Namespace, scratch: Path) -> float:
    """Print one model's row, and give lookonce's time over OpenCV's."""
    from lookonce.importers.darknet.network import read_network
    from lookonce.importers.opening import open_model

    random = np.random.default_rng(0)
    cfg, weights, names = path.with_suffix(".cfg"), path, scratch / "any.names"
    network = read_network(cfg)
    names.write_text("any\n" * network.classes)
    if path == cfg:
        values = random.uniform(0.001, 0.01, sum(block.floats for block in network.blocks))
        weights = scratch / "random.weights"
        weights.write_bytes(struct.pack("<3iq", 0, 2, 0, 0) + values.astype("<f4").tobytes())
    width, height = (options.size,) * 2 if options.size else network.size
    images = random.random((1, 3, height, width), np.float32)
    np.save(scratch / "images.npy", images)

    model = open_model(weights, options.threads, cfg=cfg, names=names)
    measure = timer(lambda: model.run(images), options.runs)
    arguments = cfg, weights, scratch / "images.npy", options.threads, options.runs
    command = [options.opencv4, __file__, "--be-opencv", *map(str, arguments)]
    ours, theirs = [], []
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as peer:
        assert peer.stdin and peer.stdout
        version = peer.stdout.readline().strip()
        for _ in range(options.rounds):
            ours.append(measure())
            print(file=peer.stdin)
            theirs.append(float(peer.stdout.readline()))
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    print(
        f"{path.stem:30} {width}×{height}  lookonce {statistics.median(ours):7.2f} ms  "
        f"OpenCV {version} {statistics.median(theirs):7.2f} ms  ratio {ratio:.2f}"
    )
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    peer = os.environ.get("LOOKONCE_OPENCV4_PYTHON")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--opencv4", metavar="PYTHON", default=peer, required=not peer)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--runs", type=int, default=10, help="in each round")
    parser.add_argument("--size", type=int, help="the input's side; default: the cfg's")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ratios = [compare(path, options, Path(scratch)) for path in options.models]
    return int(max(ratios) > 1)


if __name__ == "__main__":
    sys.exit(be_opencv(*sys.argv[2:]) if sys.argv[1:2] == ["--be-opencv"] else main())

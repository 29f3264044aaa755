"""How the time and memory of opening and checking a dataset grow with its size.

    python benchmarks/dataset_scale.py                  # 10,000 against 100,000 images
    python benchmarks/dataset_scale.py --images 100     # a quick trial

The images are tiny, so the cost is that of the labels. Each measurement has a process of its own.
"""

import argparse
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from lookonce.datasets import check, convert, open_dataset

FORMATS = ("yolo", "coco", "voc")
BOXES, CLASSES, SIDE = 7, 20, 64
GROWTH = 10


def write_yolo(root: Path, images: int) -> None:
    random = np.random.default_rng(0)
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
    names = [f"class{number}" for number in range(CLASSES)]
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {names}\n")
    for number in range(images):
        name = f"{'train' if number % 10 else 'val'}/{number:07}"
        pixels = random.integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).resize((SIDE, SIDE)).save(root / f"images/{name}.jpg")
        rows = np.hstack(
            [random.uniform(0.3, 0.7, (BOXES, 2)), random.uniform(0.1, 0.5, (BOXES, 2))]
        )
        lines = (f"{random.integers(CLASSES)} {' '.join(map(str, row))}\n" for row in rows.round(6))
        (root / f"labels/{name}.txt").write_text("".join(lines))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(root: Path, images: int) -> list[float]:
    """Seconds to open, seconds to open and check, and the megabytes that both added to the peak."""
    before, began = peak_megabytes(), time.perf_counter()
    dataset = open_dataset(root)
    opened = time.perf_counter()
    findings = check(dataset)
    ended = time.perf_counter()
    if findings.errors or sum(tally.boxes for tally in findings.splits.values()) != images * BOXES:
        raise RuntimeError(f"{root} was misread: {findings.problems[:3]}")
    return [opened - began, ended - began, peak_megabytes() - before]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=10_000, help="the smaller size")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    results: dict[str, list[list[float]]] = {format: [] for format in options.formats}
    sizes = options.images, GROWTH * options.images
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for images in sizes:
            with tempfile.TemporaryDirectory() as folder:
                pool.apply(write_yolo, (Path(folder, "yolo"), images))
                for format, measured in results.items():
                    root = Path(folder, format)
                    if format != "yolo":
                        pool.apply(convert, (Path(folder, "yolo"), format, root))
                    measured.append(pool.apply(measure, (root, images)))
                    if format != "yolo":
                        shutil.rmtree(root)

    print(f"{'format':8}{'images':>10}{'open, s':>12}{'and check, s':>14}{'memory, MB':>12}")
    for format, (small, large) in results.items():
        ratios = [b / a if a else float("nan") for a, b in zip(small, large, strict=True)]
        for label, row in zip((*sizes, "ratio"), (small, large, ratios), strict=True):
            print(f"{format:8}{label:>10}{row[0]:12.2f}{row[1]:14.2f}{row[2]:12.1f}")


if __name__ == "__main__":
    main()

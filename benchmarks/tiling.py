"""What `--tile` gains on small people, loses on large ones, and needs in memory (Linux).

python benchmarks/tiling.py FOOTBALL SEQUENCES [--model MODEL]

SEQUENCES holds MOT16-09 and MOT16-11, of which every 25th frame is scored, by VOC's rules, so that
MOT's static people, reflections and distractors count neither way.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from football import people, person_ap50
from PIL import Image

import lookonce
from lookonce.datasets import Sample
from lookonce.media.images import read_header

PEDESTRIAN, IGNORED = 1, (2, 7, 8, 12)


def street(sequences: Path) -> list[Sample]:
    samples = []
    for name in ("MOT16-09", "MOT16-11"):
        truth = np.loadtxt(sequences / name / "gt" / "gt.txt", delimiter=",")
        truth = truth[np.isin(truth[:, 7], (PEDESTRIAN, *IGNORED))]
        for path in sorted((sequences / name / "img1").glob("*.jpg"))[::25]:
            rows, header = truth[truth[:, 0] == int(path.stem)], read_header(path)
            starts, size = rows[:, 2:4] - 1, (header.width, header.height)
            boxes = np.hstack([starts, starts + rows[:, 4:6]]).clip(0, size * 2).astype(np.float32)
            class_ids, crowd = np.zeros(len(rows), np.int64), np.zeros(len(rows), bool)
            samples.append(Sample(path, *size, boxes, class_ids, rows[:, 7] != PEDESTRIAN, crowd))
    return samples


def write_mosaic(frames: list[Sample], path: Path) -> None:
    mosaic = Image.new("RGB", (10_000, 10_000))
    for place in range(60):
        with Image.open(frames[place % len(frames)].path) as frame:
            mosaic.paste(frame, (place % 6 * 1920, place // 6 * 1080))
    mosaic.save(path, quality=90)


def peak_megabytes(model: str, picture: Path) -> float:
    command = [sys.executable, "-m", "lookonce", "detect", picture, "--tile", "--model", model]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("detect failed")
    return usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("football")
    parser.add_argument("sequences", type=Path)
    parser.add_argument("--model", default="default")
    asked = parser.parse_args()
    football, walkers = people(asked.football), street(asked.sequences)
    with tempfile.TemporaryDirectory() as folder:
        write_mosaic(football, Path(folder, "mosaic.jpg"))
        peak = peak_megabytes(asked.model, Path(folder, "mosaic.jpg"))
    print(f"100 megapixels with --tile: {peak:.0f} MB at most")
    for tile in (False, True):
        detector = lookonce.load(asked.model, tile=tile, threads=1)
        began = time.process_time()
        for sample in football[:10]:
            detector(sample.path)
        each = 100 * (time.process_time() - began)
        small, large = person_ap50(detector, football), person_ap50(detector, walkers, "voc")
        print(
            f"{'--tile' if tile else 'whole '}: person AP50 {small:.1f} on {len(football)} "
            f"football frames, {large:.1f} on {len(walkers)} of the street; "
            f"{each:.0f} ms of CPU a 1080p file"
        )

"""What drawing costs as boxes multiply: 3,000 should take at most ten times as long as 300.

python benchmarks/drawing.py
"""

import statistics
import time

import numpy as np

from lookonce import Detections
from lookonce.views.drawing import draw_in_place

CLASSES = tuple(f"class {index}" for index in range(80))


def seconds(width: int, height: int, count: int) -> float:
    """The median over frames that each have other boxes, from 1% to 20% of the frame's sides."""
    rng, times = np.random.default_rng(0), []
    for _ in range(15):
        sides = np.exp(rng.uniform(np.log(0.01), np.log(0.2), (count, 2)))
        corners = rng.uniform(0, 1 - sides)
        boxes = np.hstack([corners, corners + sides]) * (width, height, width, height)
        found = Detections(boxes, rng.random(count), rng.integers(0, 80, count), CLASSES)
        pixels = np.full((height, width, 3), 128, np.uint8)
        began = time.process_time()
        draw_in_place(pixels, found)
        times.append(time.process_time() - began)
    return statistics.median(times)


if __name__ == "__main__":
    for width, height in [(640, 480), (1920, 1080), (4000, 3000)]:
        few, some, many = (1000 * seconds(width, height, count) for count in (30, 300, 3000))
        print(
            f"{width}x{height}: 30 boxes {few:.1f} ms, 300 {some:.1f} ms, 3,000 {many:.1f} ms, "
            f"{many / some:.1f} times as long"
        )

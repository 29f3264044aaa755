"""Peak memory while generated frames are tracked, counted, and logged as JSON and CSV.

    python benchmarks/track_memory.py [--frames 1000000]

The frames come with their boxes. `video_rate.py --longer` covers decoding and detecting.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import lookonce
from lookonce import Counter, DetectedFrame, Detections, EventLog, Line, Tracker, Zone
from lookonce.inference.timing import peak_megabytes

RATE = 5
# Of each cycle of frames, three cars drive down the picture in the first few.
CYCLE, BUSY = 100, 12
LANES = np.array([[x, 0, x + 60, 40] for x in (100, 300, 500)], float)


def traffic(count: int) -> Iterator[DetectedFrame]:
    pixels, rng = np.zeros((400, 640, 3), np.uint8), np.random.default_rng(0)
    empty = Detections.empty(["car"])
    for index in range(count):
        found, step = empty, index % CYCLE
        if step < BUSY:
            boxes = LANES + np.array([0, 30, 0, 30]) * step + rng.normal(0, 1, LANES.shape)
            found = Detections(boxes, [0.9] * 3, [0] * 3, empty.classes)
        yield DetectedFrame(pixels, index, index / RATE, detections=found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    count = parser.parse_args().frames
    gate, yard = Line.parse("gate=0,200,640,200"), Zone.parse("yard=0,100,640,100,640,300,0,300")
    counter = Counter([gate], [yard])
    frames = lookonce.count_frames(lookonce.track_frames(traffic(count), Tracker()), counter)
    with tempfile.TemporaryDirectory() as folder, EventLog(Path(folder, "events.csv")) as log:
        for done, frame in enumerate(frames, 1):
            log.add(frame)
            json.dumps(frame.to_json())
            if done in (count // 100, count // 10, count // 2, count):
                cars = counter.crossings["gate"]["forward"].get("car", 0)
                print(f"{done:,} frames, {cars:,} crossings: {peak_megabytes():.1f} MB", flush=True)


if __name__ == "__main__":
    main()

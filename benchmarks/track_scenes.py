"""Write generated sequences of crowds and erratic motion, for `track_accuracy.py` to score.

    python benchmarks/track_scenes.py OUT [--seed 0]

People move on a floor, seen in perspective. The nearer hide the farther, whose boxes are then
weaker, worse placed and more often missing.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookonce.boxes import areas, intersections, nms, to_corners

WIDTH, HEIGHT = 1920, 1080


@dataclass(frozen=True)
class Scene:
    """height: of the nearest people, in pixels. speed: in their own heights a second.

    turn_seconds: how long a velocity lasts. pose: the spread of the logarithm of a box's width.
    pan: the camera's speed, in pixels a second.
    """

    people: int
    rate: int
    frames: int
    height: float
    speed: float
    turn_seconds: float
    pose: float
    pan: float = 0.0
    depth: tuple[float, float] = (0.25, 1.0)


SCENES = {
    "crowd": Scene(150, 25, 200, 190, 0.4, 8, 0.06),
    "dance": Scene(10, 20, 800, 520, 0.55, 0.8, 0.3, 30, (0.7, 0.95)),
    "sport": Scene(14, 25, 600, 150, 1.5, 1.2, 0.22, 200, (0.4, 0.9)),
}


def wander(rng: np.random.Generator, scene: Scene, seconds: float, *shape: int) -> np.ndarray:
    """(frames, *shape) noise of unit spread, which changes over about that many seconds."""
    kept = np.exp(-1 / (scene.rate * seconds))
    values = rng.normal(size=(scene.frames, *shape))
    for index in range(1, scene.frames):
        values[index] = kept * values[index - 1] + np.sqrt(1 - kept**2) * values[index]
    return values


def true_boxes(rng: np.random.Generator, scene: Scene) -> np.ndarray:
    """(frames, people, 4) as centre and size."""
    velocities = scene.speed * wander(rng, scene, scene.turn_seconds, scene.people, 2) * (1, 0.3)
    low, high = np.array([(0.05, scene.depth[0]), (0.95, scene.depth[1])]) * (WIDTH, HEIGHT)
    steps = velocities * 0.75 * scene.height / scene.rate
    paths = rng.uniform(0, high - low, (scene.people, 2)) + steps.cumsum(axis=0)
    feet = high - abs(paths % (2 * (high - low)) - (high - low))  # they turn at the floor's edges
    poses = np.exp(scene.pose * wander(rng, scene, 0.4, scene.people, 2) * (1, 0.25))
    heights = scene.height * rng.normal(1, 0.06, scene.people) * (0.4 + 0.6 * feet[..., 1] / HEIGHT)
    sizes = heights[..., None] * (0.38, 1) * poses
    camera = scene.pan * wander(rng, scene, 1, 1, 2).cumsum(axis=0) * (1, 0.2) / scene.rate
    return np.concatenate([feet + camera - sizes * (0, 0.5), sizes], axis=2)


def visibility(corners: np.ndarray) -> np.ndarray:
    covered = intersections(corners, corners) / areas(corners)[:, None]
    return (1 - covered * (corners[:, 3] > corners[:, None, 3])).prod(axis=1)


def write(folder: Path, scene: Scene, rng: np.random.Generator) -> None:
    boxes = true_boxes(rng, scene)
    slow = wander(rng, scene, 0.3, scene.people, 5)
    noise = 0.7 * (slow + rng.normal(size=slow.shape))
    truths, detections = [], []
    for number, (true, errors) in enumerate(zip(boxes, noise, strict=True), 1):
        corners = to_corners(true)
        seen = visibility(corners)
        scores = np.clip(0.93 - 0.85 * (1 - seen) ** 3 + (0.2 - 0.18 * seen) * errors[:, 4], 0, 1)
        found = corners + errors[:, :4] * true[:, [2, 3, 2, 3]] * (0.08 - 0.06 * seen[:, None])
        for index, (x1, y1, x2, y2) in enumerate(corners):
            truths.append((number, index + 1, x1, y1, x2 - x1, y2 - y1, 1, 1, seen[index]))
        for index in nms(found, scores, None, 0.1, 0.7):
            x1, y1, x2, y2 = found[index]
            detections.append((number, -1, x1, y1, x2 - x1, y2 - y1, scores[index]))
    for kind, rows in (("gt", truths), ("det", detections)):
        (folder / kind).mkdir(parents=True)
        np.savetxt(folder / kind / f"{kind}.txt", rows, "%.6g", ",")
    (folder / "seqinfo.ini").write_text(
        f"[Sequence]\nframeRate={scene.rate}\nseqLength={scene.frames}\n"
        f"imWidth={WIDTH}\nimHeight={HEIGHT}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    for name, scene in SCENES.items():
        for number in range(1 if scene.people > 100 else 3):
            write(options.out / name / f"{name}-{number + 1}", scene, rng)


if __name__ == "__main__":
    main()

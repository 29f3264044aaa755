"""Sequences in MOTChallenge's layout: their boxes, and the HOTA and crossings of tracks on them."""

import configparser
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import HOTA

from lookonce import Counter, Detections, Detector, Line

PERSON = ("person",)
# A crossing is found if one of the same line and direction is counted within this many seconds.
CROSSING_SECONDS = 1.0

Crossings = dict[tuple[str, str], list[float]]


@dataclass(frozen=True)
class Sequence:
    folder: Path
    rate: float
    length: int
    size: tuple[int, int]

    @classmethod
    def read(cls, folder: Path) -> Sequence:
        parser = configparser.ConfigParser()
        parser.read(folder / "seqinfo.ini")
        info = parser["Sequence"]
        size = int(info["imWidth"]), int(info["imHeight"])
        return cls(folder, float(info["frameRate"]), int(info["seqLength"]), size)

    @property
    def has_pictures(self) -> bool:
        return (self.folder / "img1").is_dir()

    def detected(self, detector: Detector) -> list[Detections]:
        pictures = sorted((self.folder / "img1").glob("*.jpg"))
        return [result.detections for result in detector.stream(pictures)]

    def stored(self) -> list[Detections]:
        return self._by_frame(self._rows("det"), with_ids=False)

    def ground_truth(self) -> list[Detections]:
        rows = self._rows("gt")
        pedestrians = rows[:, 7] == 1 if self._has_classes() else True
        return self._by_frame(rows[(rows[:, 6] != 0) & pedestrians], with_ids=True)

    def hota(self, tracked: list[Detections]) -> dict:
        """trackeval's result, with MOTChallenge's rules for distractors."""
        name = self.folder.name
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tracker", "data", f"{name}.txt")
            path.parent.mkdir(parents=True)
            path.write_text("".join(map(_lines, range(1, self.length + 1), tracked, strict=True)))
            dataset = MotChallenge2DBox(
                {
                    "GT_FOLDER": str(self.folder.parent),
                    "TRACKERS_FOLDER": folder,
                    "BENCHMARK": "MOT17" if self._has_classes() else "MOT15",
                    "SEQ_INFO": {name: self.length},
                    "SKIP_SPLIT_FOL": True,
                    "PRINT_CONFIG": False,
                }
            )
            raw = dataset.get_raw_seq_data("tracker", name)
        return HOTA().eval_sequence(dataset.get_preprocessed_seq_data(raw, "pedestrian"))

    def crossings(self, tracked: list[Detections]) -> Crossings:
        """When three upright lines, at the quarters of the width, are crossed each way."""
        width, height = self.size
        lines = [Line(str(n), [(n * width / 4, 0), (n * width / 4, height)]) for n in (1, 2, 3)]
        counter, events = Counter(lines, size=self.size, history=False), []
        for index, found in enumerate(tracked):
            events += counter.update(found, time=index / self.rate)
        times = defaultdict(list)
        for event in events + counter.finish():
            times[event.name, event.direction].append(event.time)
        return times

    def _has_classes(self) -> bool:
        """MOT15's ground truth has ten columns, and no classes."""
        with (self.folder / "gt/gt.txt").open() as file:
            return file.readline().count(",") == 8

    def _rows(self, kind: str) -> np.ndarray:
        return np.loadtxt(self.folder / kind / f"{kind}.txt", delimiter=",", ndmin=2)

    def _by_frame(self, rows: np.ndarray, with_ids: bool) -> list[Detections]:
        frames = []
        for number in range(1, self.length + 1):
            own = rows[rows[:, 0] == number]
            boxes = np.hstack([own[:, 2:4], own[:, 2:4] + own[:, 4:6]])
            track_ids = own[:, 1] if with_ids else None
            frames.append(Detections(boxes, own[:, 6], np.zeros(len(own)), PERSON, track_ids))
        return frames


def _lines(number: int, found: Detections) -> str:
    return "".join(
        f"{number},{track_id},{x1},{y1},{x2 - x1},{y2 - y1},1,-1,-1,-1\n"
        for track_id, (x1, y1, x2, y2) in zip(found.track_ids, found.boxes.tolist(), strict=True)
    )


def combined(results: list[dict]) -> dict[str, float]:
    """HOTA and its two halves, in percent, over several sequences."""
    result = HOTA().combine_sequences(dict(enumerate(results)))
    return {key: 100 * result[key].mean() for key in ("HOTA", "DetA", "AssA")}


def compare_crossings(true: Crossings, counted: Crossings) -> np.ndarray:
    """How many crossings are true, how many of those are missed, and how many are added."""
    matched = 0
    for key, times in true.items():
        left = sorted(counted.get(key, ()))
        for time in sorted(times):
            if near := [each for each in left if abs(each - time) <= CROSSING_SECONDS]:
                left.remove(near[0])
                matched += 1
    true_count, count = (sum(map(len, each.values())) for each in (true, counted))
    return np.array([true_count, true_count - matched, count - matched])

"""HOTA, crossings and time of lookonce's tracker, and of the `trackers` package's BoT-SORT.

    python benchmarks/track_accuracy.py FOLDER... [--model M] [--size N] [--each]

A folder holds sequences in MOTChallenge's layout. Those with pictures are tracked on the model's
boxes, with thresholds that follow its own; the rest on `det/det.txt`, with each tracker's defaults.
Install `trackeval` and `trackers` in an environment of their own, since they bring a second OpenCV.
"""

import argparse
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import supervision
from mot import PERSON, Sequence, combined, compare_crossings
from trackers import BoTSORTTracker

import lookonce
from lookonce import Detections, Tracker

Run = tuple[list[Detections], float]
"""Each frame's tracked objects, and the seconds of CPU that the tracker took."""


def run_lookonce(frames: list[Detections], rate: float, conf: float | None) -> Run:
    tracker = Tracker() if conf is None else Tracker(conf)
    began = time.process_time()
    tracked = [tracker.update(found, time=index / rate) for index, found in enumerate(frames)]
    return tracked, time.process_time() - began


def run_botsort(frames: list[Detections], rate: float, conf: float | None) -> Run:
    thresholds = {}
    if conf is not None:  # its defaults would start almost no track
        thresholds = {"high_conf_det_threshold": conf, "track_activation_threshold": conf + 0.1}
    tracker = BoTSORTTracker(frame_rate=rate, enable_cmc=False, **thresholds)
    inputs = [supervision.Detections(each.boxes, confidence=each.scores) for each in frames]
    began = time.process_time()
    outputs = [tracker.update(each) for each in inputs]
    seconds = time.process_time() - began
    tracked = []
    for output in outputs:
        kept = output[output.tracker_id >= 0]
        ones = np.ones(len(kept))
        tracked.append(Detections(kept.xyxy, ones, 0 * ones, PERSON, kept.tracker_id))
    return tracked, seconds


TRACKERS = {"lookonce": run_lookonce, "BoT-SORT": run_botsort}


@dataclass
class Tally:
    hota: list[dict] = field(default_factory=list)
    crossings: np.ndarray = field(default_factory=lambda: np.zeros(3, int))
    seconds: float = 0.0


def compare(folder: Path, detector: lookonce.Detector, each: bool) -> None:
    sequences = [Sequence.read(path.parent) for path in sorted(folder.glob("*/seqinfo.ini"))]
    tallies = {name: Tally() for name in TRACKERS}
    for sequence in sequences:
        if sequence.has_pictures:
            conf = detector.conf
            frames = sequence.detected(detector.with_options(conf=Tracker(conf).low_conf))
        else:
            frames, conf = sequence.stored(), None
        true = sequence.crossings(sequence.ground_truth())
        for name, tally in tallies.items():
            tracked, seconds = TRACKERS[name](frames, sequence.rate, conf)
            tally.hota.append(sequence.hota(tracked))
            tally.crossings += compare_crossings(true, sequence.crossings(tracked))
            tally.seconds += seconds
            if each:
                print(f"{sequence.folder.name}, {name}: {combined(tally.hota[-1:])['HOTA']:.1f}")
    count = sum(sequence.length for sequence in sequences)
    print(f"{folder.name}, {count} frames")
    for name, tally in tallies.items():
        scores = ", ".join(f"{key} {value:.1f}" for key, value in combined(tally.hota).items())
        true, missed, added = tally.crossings
        print(
            f"  {name}: {scores}; of {true} crossings, {missed} missed and {added} added; "
            f"{1000 * tally.seconds / count:.2f} ms a frame, "
            f"{tally.seconds / tallies['BoT-SORT'].seconds:.0%} of BoT-SORT's"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default="default")
    parser.add_argument("--size", type=int)
    parser.add_argument("--each", action="store_true", help="also give each sequence's HOTA")
    options = parser.parse_args()
    detector = lookonce.load(options.model, size=options.size, classes=PERSON)
    for folder in options.folders:
        compare(folder, detector, options.each)


if __name__ == "__main__":
    main()

"""What `train --keep all` costs the old classes and the new, beside a plain fine-tune.

    python benchmarks/keeping.py KEPT_RUN PLAIN_RUN VOC_TEST [--start MODEL]

Both runs are on one dataset, from the model `--start`. `VOC_TEST` has classes of that model.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import lookonce


def main(kept: Path, plain: Path, old_data: Path, start: str) -> None:
    new_data = json.loads((kept / "settings.json").read_text())["dataset"]
    for name, run in (("kept", kept), ("plain", plain)):
        print(f"{name}: AP50 {lookonce.evaluate(new_data, run, metric='voc').map:.1%} on the new")
    for name, model in (("before", start), ("kept", kept)):
        scores = lookonce.evaluate(old_data, model, metric="voc07")
        print(f"{name}: mAP {scores.map:.1%} on the old")

    detector, known = lookonce.load(kept), lookonce.load(start).classes
    pets = [scores.classes.index(name) for name in ("cat", "dog")]
    renamed = total = 0
    results = detector.stream([sample.path for sample in scores.samples])
    for sample, result in zip(scores.samples, results, strict=True):
        found = result.detections[result.detections.class_ids >= len(known)]
        boxes = sample.boxes[np.isin(sample.class_ids, pets)]
        renamed += (lookonce.iou(boxes, found.boxes) >= 0.5).any(axis=1).sum()
        total += len(boxes)
    print(f"{renamed} of {total} cats and dogs get a new class")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("kept", "plain", "old_data"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--start", default="default-float")
    main(**vars(parser.parse_args()))

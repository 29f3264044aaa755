"""How closely lookonce's paths agree, in mAP on PASCAL VOC.

python benchmarks/agreement.py detect VOC   # eval, against this file's scoring of detect --json
python benchmarks/agreement.py export VOC   # an nms export, against its source
python benchmarks/agreement.py jpeg VOC     # enlarged photos decoded small, against whole
"""

import argparse
import io
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image

import lookonce
from lookonce.class_names import VOC_SPELLINGS
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.metrics.evaluation import SCORING_CONFIDENCE
from lookonce.runtime.session import open_session

PHOTO_SIDE = 4000


def voc07_map(voc: Path, found: dict[str, list[dict]]) -> float:
    """The development kit's 11-point mAP, from its XML, with none of lookonce's code."""
    truths, guesses = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for stem, objects in found.items():
        for each in ElementTree.parse(voc / "Annotations" / f"{stem}.xml").findall("object"):
            box = [float(each.findtext(f"bndbox/{k}")) for k in ("xmin", "ymin", "xmax", "ymax")]
            truths[each.findtext("name")][stem].append([*box, each.findtext("difficult") == "1"])
        for each in objects:
            box = np.add(each["box"], [1, 1, 0, 0])  # the kit counts whole pixels from 1
            name = VOC_SPELLINGS.get(each["label"], each["label"])
            guesses[name].append((each["score"], stem, box))
    return 100 * float(np.mean([_ap(guesses[name], truths[name]) for name in truths]))


def _ap(guesses: list, truths: dict[str, list]) -> float:
    tables, taken, hits = {stem: np.array(rows) for stem, rows in truths.items()}, set(), []
    for _, stem, box in sorted(guesses, key=lambda guess: -guess[0]):
        if (rows := tables.get(stem)) is None:
            hits.append(False)
            continue
        sides = np.minimum(rows[:, 2:4], box[2:]) - np.maximum(rows[:, :2], box[:2]) + 1
        shared = sides.clip(0).prod(axis=1)
        both = (rows[:, 2:4] - rows[:, :2] + 1).prod(axis=1) + (box[2:] - box[:2] + 1).prod()
        overlaps = shared / (both - shared)
        best = overlaps.argmax()
        if overlaps[best] < 0.5:
            hits.append(False)
        elif not rows[best, 4]:
            hits.append((stem, best) not in taken)
            taken.add((stem, best))
    right, wanted = np.cumsum(hits), sum((rows[:, 4] == 0).sum() for rows in tables.values())
    precision = right / np.arange(1, len(hits) + 1)
    return np.mean([precision[10 * right >= tenth * wanted].max(initial=0) for tenth in range(11)])


def detect(voc: Path, paths: list[Path], options: argparse.Namespace) -> None:
    def run(*arguments: object) -> str:
        command = [sys.executable, "-m", "lookonce", *arguments, "--json", "--model", options.model]
        command += ["--threads", options.threads] * bool(options.threads)
        return subprocess.check_output(list(map(str, command)), text=True)

    scores = json.loads(run("eval", voc, "--split", options.split, "--metric", "voc07"))
    lines = map(json.loads, run("detect", *paths, "--conf", SCORING_CONFIDENCE).splitlines())
    found = {Path(line["source"]).stem: line["detections"] for line in lines}
    print(f"eval {100 * scores['map']:.2f}; detect --json {voc07_map(voc, found):.2f}")


def export(voc: Path, paths: list[Path], options: argparse.Namespace) -> None:
    detector = lookonce.load(options.model, threads=options.threads)
    faint = detector.with_options(conf=SCORING_CONFIDENCE)
    with tempfile.TemporaryDirectory() as folder:
        lookonce.export(detector.model, file := Path(folder, "a.onnx"), "nms", conf=faint.conf)
        session = open_session(file.read_bytes(), options.threads)
    pairs = {}
    for path in paths:
        (rows,) = session.run(None, {"image": read_image(path)})
        exported = lookonce.Detections(rows[:, :4], rows[:, 4], rows[:, 5], detector.classes)
        pairs[path.stem] = faint.detect(path).detections, exported
    compare(voc, pairs, detector.conf, "source", "export")


def jpeg(voc: Path, paths: list[Path], options: argparse.Namespace) -> None:
    detector = lookonce.load(options.model, threads=options.threads)
    faint, pairs, brighter, gaps = detector.with_options(conf=SCORING_CONFIDENCE), {}, {}, []
    for path in paths:
        pixels = read_image(path)
        zoom = PHOTO_SIDE // max(pixels.shape)
        large = resize(pixels, pixels.shape[1] * zoom, pixels.shape[0] * zoom)
        Image.fromarray(large).save(file := io.BytesIO(), "JPEG", quality=90)
        whole, reduced = read_image(file.getvalue()), file.getvalue()
        gaps.append(255 * abs(faint.prepare(whole)[0] - faint.prepare(reduced)[0]).mean())
        found = (faint.detect(x).detections for x in (whole, reduced, cv2.add(whole, (1, 1, 1))))
        *pairs[path.stem], control = (
            lookonce.Detections(x.boxes / zoom, x.scores, x.class_ids, x.classes) for x in found
        )
        brighter[path.stem] = control.to_json()
    compare(voc, pairs, detector.conf, "whole", "reduced")
    print(f"the inputs differ by {np.mean(gaps):.2f} grey levels on average")
    print(
        f"as a measure of noise, whole and one level brighter: {voc07_map(voc, brighter):.2f} mAP"
    )


def compare(voc: Path, pairs: dict, conf: float, *titles: str) -> None:
    for side, title in enumerate(titles):
        found = {stem: pair[side].to_json() for stem, pair in pairs.items()}
        print(f"{title}: {voc07_map(voc, found):.2f} mAP on {len(found)} images")
    gaps, overlaps = [], []
    for first, second in pairs.values():
        if len(second):
            sure = first[first.scores > conf]
            same = lookonce.iou(sure.boxes, second.boxes)
            same *= sure.class_ids[:, None] == second.class_ids
            gaps += abs(sure.scores - second.scores[same.argmax(axis=1)]).tolist()
            overlaps += same.max(axis=1).tolist()
    print(f"{len(gaps)} objects at the default threshold: the median, 95th and 99th percentiles")
    print("  of the change in score:", np.percentile(gaps, [50, 95, 99]).round(4))
    print("  of the IoU, from the best:", np.percentile(overlaps, [50, 5, 1]).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["detect", "export", "jpeg"])
    parser.add_argument("voc", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--model", default="default")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    stems = (options.voc / "ImageSets/Main" / f"{options.split}.txt").read_text().split()
    paths = [options.voc / "JPEGImages" / f"{stem}.jpg" for stem in stems]
    {"detect": detect, "export": export, "jpeg": jpeg}[options.what](options.voc, paths, options)


if __name__ == "__main__":
    main()

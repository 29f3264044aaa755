"""Small inputs made after public reports of misread labels. Each has a RIGHT.txt."""

import numpy as np
import pytest

from lookonce.datasets import check, open_dataset
from lookonce.errors import DatasetError
from lookonce.media.images import read_image

pytestmark = pytest.mark.real_data

BOX, UPRIGHT = (40, 30, 80, 90), (70, 10, 90, 110)
PLAIN = """createml csv-makesense csv-no-header double-suffix-labels edge-impulse keras-txt
    kitti via identical-image-copies label-studio-json png-big-icc thermal-16bit""".split()  # noqa: SIM905
READ = {
    **{name: ([("r", BOX)], "") for name in PLAIN},
    "alternative-split-lists": ([("r", BOX)] * 3, "not test1.txt, train1.txt"),
    "class-case": ([("cat", (1, 1, 30, 30)), ("Cat", (50, 1, 80, 30))], "only by case"),
    "classes-txt-against-yaml": ([("a", BOX)] * 2, "disagrees with data.yaml"),
    "coco-no-categories": ([("object", BOX)], ""),
    "coco-test-unlabelled": ([("a", (80, 45, 160, 55))], "has no labels"),
    "coco-xyxy": ([("r", (20, 20, 50, 40)), ("r", (60, 30, 90, 70))], "corners"),
    "csv-no-class": ([("object", BOX)], ""),
    "csv-open-images": ([("/m/01", BOX)], ""),
    "cvat-coco-mask": ([("a", (80, 45, 160, 55))], ""),
    "cvat-coco-rotation": ([("r", UPRIGHT)], ""),
    "cvat-ultralytics": ([("a", (80, 30, 120, 70))] * 2, ""),
    "exif-yolo-stored": ([("r", (7.5, 26.7, 37.5, 53.3))], "EXIF"),
    "hf-metadata-jsonl": ([("0", BOX)], ""),
    "hot-pixel-12bit": ([("r", BOX)] * 2, ""),
    "label-studio-exif": ([("red", (30, 40, 120, 200)), ("blue", (150, 320, 270, 380))], ""),
    "label-studio-same-names": ([("r", BOX)] * 2, ""),
    "labelled-but-unlisted": ([("r", BOX)], "not used: 2 here"),
    "labelme-ignore": ([("a", (60, 1, 90, 50))], ""),
    "pose-no-kpt-shape": ([("r", (104, 66, 136, 102))], "kpt_shape"),
    "rolabelimg": ([("r", UPRIGHT)], ""),
    "unpaired-labels-become-background": ([("r", BOX)] * 3, ""),
    "val-folder-not-in-yaml": ([("r", BOX)] * 2, "not named by data.yaml"),
}


@pytest.mark.parametrize("name", READ)
def test_read(data, name):
    dataset, (objects, words) = open_dataset(data / "hard" / name), READ[name]
    findings = check(dataset)
    assert objects == [
        (dataset.classes[class_id], tuple(round(edge, 1) for edge in box))
        for samples in dataset.splits.values()
        for sample in samples
        for class_id, box in zip(sample.class_ids, sample.boxes.tolist(), strict=True)
    ]
    said = " ".join(problem.message for problem in findings.problems)
    assert words in said if words else not said
    assert not findings.crowds and not any(counts.empty for counts in findings.splits.values())


@pytest.mark.parametrize(
    ("name", "cause"),
    [("csv-thousands-points", "1.500"), ("yolo-conf-column", "score"), ("zip/set.zip", "unzip")],
)
def test_refused(data, name, cause):
    with pytest.raises(DatasetError, match=cause):
        open_dataset(data / "hard" / name)


def test_deep_pictures(data):
    clean, hot = (read_image(data / f"hard/hot-pixel-12bit/{n}.png") for n in ("clean", "hot"))
    assert (clean != hot).any(axis=2).sum() == 1 and hot[60, 60, 0] == 249
    thermal = read_image(data / "hard/thermal-16bit/a.png")
    assert thermal[60, 60, 0] - np.median(thermal) > 200

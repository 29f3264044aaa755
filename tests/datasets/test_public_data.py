"""Datasets as their owners published them."""

import numpy as np
import pytest

from labelsets import contents
from lookonce.datasets import convert, open_dataset

pytestmark = pytest.mark.real_data

FORMATS = ("coco_format_v1", "coco_format_v2", "cvat_format", "pascalvoc_format", "yolo_format")


@pytest.mark.parametrize(
    ("path", "images", "format", "sizes", "boxes", "problems"),
    [
        ("bccd/BCCD", None, "voc", {"train": 205, "val": 87, "test": 72}, 4886, 2),
        ("raccoon", None, "voc", {"train": 200}, 217, 0),
        ("raccoon/data/raccoon_labels.csv", "raccoon/images", "csv", {"train": 200}, 217, 0),
        ("traffic_coco", None, "coco", {"train": 91, "val": 6}, 434, 0),
        ("duckietown_darknet/obj.data", None, "yolo", {"train": 256, "val": 63}, 506, 9 + 4),
        ("tiny_coco", None, "coco", {"train": 50, "val": 50}, 470 + 382, 0),
        ("labelme_polygons", None, "labelme", {"train": 18}, 165, 0),
        ("cocoeval_sample", None, "coco", {"val": 100}, 839, 1),
        ("voc07_test_slice", None, "voc", {"test": 248}, 718, 0),
    ],
)
def test_counts(data, path, images, format, sizes, boxes, problems):
    dataset = open_dataset(data / path, images and data / images)
    assert {name: len(samples) for name, samples in dataset.splits.items()} == sizes
    assert sum(len(s.boxes) for samples in dataset.splits.values() for s in samples) == boxes
    assert (dataset.format, len(dataset.problems)) == (format, problems)


def voc100(data, format):
    return open_dataset(
        data / "multiformat_voc100/gts" / format, data / "multiformat_voc100/images"
    )


def assert_agree(first, second, pixels):
    first, second = contents(first), contents(second)
    assert first.keys() == second.keys()
    assert sum(map(len, first.values())) == sum(map(len, second.values())) == 273
    for image, objects in first.items():
        for name, box in objects:
            others = [other for label, other in second[image] if label == name]
            assert abs(np.subtract(others, box)).max(axis=1).min() <= pixels


@pytest.mark.parametrize("format", FORMATS[1:])
def test_five_label_sets_agree(data, format):
    assert_agree(voc100(data, format), voc100(data, FORMATS[0]), 1)


@pytest.mark.parametrize("format", FORMATS)
def test_converting_through_every_format_keeps_every_box(data, tmp_path, format):
    dataset = source = voc100(data, format)
    for step, to in enumerate(("yolo", "voc", "coco", "yolo")):
        convert(dataset, to, tmp_path / str(step))
        dataset = open_dataset(tmp_path / str(step))
    assert_agree(source, dataset, 0.01)

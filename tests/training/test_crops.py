"""Learning from crops, when a dataset's objects are too small for a whole-image input."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import lookonce
from lookonce.datasets import Sample
from lookonce.training.config.choices import Budget, choose_crop, choose_size
from toys import write_voc


def field(random):
    """A large picture with a few discs of 14 pixels."""
    image, objects = Image.new("RGB", (768, 480), (40, 110, 50)), []
    for x, y in random.integers(0, (750, 460), (4, 2)).tolist():
        objects.append(("ball", (x, y, x + 14, y + 14)))
        ImageDraw.Draw(image).ellipse((x, y, x + 13, y + 13), "white")
    return image, objects


@pytest.mark.parametrize(
    ("sides", "size", "crop"),
    [
        ([12, 35], 1440, 192),  # the pictures' own scale
        ([35, 35], 608, 192),  # no more than the objects need
        ([100, 100], 448, 0),  # large enough in an input that the time allows
        ([12, 900], 320, 0),  # no crop would hold the large class
    ],
)
def test_crops_are_chosen_only_where_all_objects_are_small(sides, size, crop):
    boxes = np.array([[0, 0, side, side] for side in sides], np.float32)
    no = np.zeros(2, bool)
    samples = [Sample(Path("a.jpg"), 1920, 1080, boxes, np.arange(2), no, no)]
    budget = Budget(images=200 if size == 448 else 500, minutes=5, epochs=None, cores=2)
    assert choose_size(samples, budget, crops=True) == size
    assert choose_crop(samples, size) == crop


def test_a_model_that_learned_from_crops_needs_no_option(tmp_path):
    random = np.random.default_rng(0)
    scenes = [field(random) for _ in range(16)]
    data = write_voc(tmp_path / "data", {"train": scenes[:12], "val": scenes[12:]})
    detector = lookonce.load(lookonce.train(data, tmp_path / "run", epochs=4))
    assert detector.description.size == (608, 608)
    assert detector.description.notes["images_seen"] == 4 * 12 * 10  # crops of 192
    image, objects = field(random)
    for scale in (1, 2):  # the same view at another resolution
        found = detector(image.resize((768 * scale, 480 * scale)))
        overlaps = lookonce.iou([box for _, box in objects], found.boxes / scale)
        assert len(found) == 4 and overlaps.max(axis=1).min() > 0.5

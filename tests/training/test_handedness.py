import numpy as np
import pytest
from PIL import Image, ImageDraw

import lookonce
from lookonce.training.data.handedness import has_handed_looks, has_handed_names
from toys import write_voc


@pytest.mark.parametrize(
    ("classes", "handed"),
    [
        (("left_arrow", "right_arrow"), True),
        (("TurnLeft", "stop"), True),
        (("LEFT HAND", "foot"), True),
        (("leftarrow", "rightarrow"), True),
        (("hand-l", "hand-r"), True),
        (("arrow_east", "arrow_west"), True),
        (("b", "d"), True),
        (("0", "1"), False),
        (("cleft", "bright spot", "upright"), False),
        (("cat", "dog"), False),
    ],
)
def test_names_that_a_flip_would_confuse(classes, handed):
    assert has_handed_names(classes) == handed


EAST = np.array([(0, 35), (55, 35), (55, 0), (100, 50), (55, 100), (55, 65), (0, 65)]) / 100
WEST, SOUTH, NORTH = EAST * (-1, 1) + (1, 0), EAST[:, ::-1], 1 - EAST[:, ::-1]


def arrow(random, name, outline):
    image = Image.fromarray(random.integers(90, 160, (96, 96, 3), np.uint8))
    size, corner = random.integers(24, 56, 2), random.integers(4, 36, 2)
    points = outline * size + corner + random.normal(0, 1, outline.shape)
    ImageDraw.Draw(image).polygon(points.ravel().tolist(), random.choice(["black", "yellow"]))
    return image, [(name, (*corner, *(corner + size)))]


@pytest.mark.parametrize(
    ("first", "second", "handed"),
    [
        ([EAST], [WEST], True),
        ([NORTH], [SOUTH], False),
        ([EAST], [NORTH], False),
        ([EAST, WEST], [EAST, WEST], False),  # classes that their edges do not tell apart
    ],
)
def test_the_pictures_decide_where_names_do_not(tmp_path, first, second, handed):
    random = np.random.default_rng(0)
    scenes = [
        arrow(random, name, outlines[index % len(outlines)])
        for index in range(20)
        for name, outlines in (("0", first), ("1", second))
    ]
    samples = lookonce.open_dataset(write_voc(tmp_path, {"train": scenes})).split("train")
    assert has_handed_looks(samples, 2) == handed


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["bccd/BCCD", "traffic_coco", "voc07_test_slice"])
def test_everyday_classes_may_be_flipped(data, name):
    dataset = lookonce.open_dataset(data / name)
    assert not has_handed_looks(next(iter(dataset.splits.values())), len(dataset.classes))

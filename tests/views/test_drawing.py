import numpy as np
import pytest

from lookonce import Detections, draw
from lookonce.views.drawing import colour_of


def drawn(width, height, boxes, name="cat"):
    found = Detections(boxes, [0.9] * len(boxes), [0] * len(boxes), (name,))
    return np.asarray(draw(np.full((height, width, 3), 128, np.uint8), found))


def ink(pixels):
    """The rows and columns of dark text."""
    return np.nonzero(pixels.max(axis=2) < 90)


@pytest.mark.parametrize(("width", "height"), [(320, 240), (4000, 3000)])
def test_boxes_and_text_grow_with_the_picture(width, height):
    pixels = drawn(width, height, [(width / 4, height / 4, width / 2, height / 2)])
    assert tuple(pixels[height // 3, width // 4]) == colour_of(0)
    assert tuple(pixels[height // 3, width // 3]) == (128, 128, 128)
    assert np.ptp(ink(pixels)[0]) >= max(7, height / 55)


def test_a_label_at_a_corner_stays_in_the_picture():
    middle, corner = (drawn(400, 300, [box]) for box in [(99, 99, 199, 199), (395, 0, 400, 5)])
    assert len(ink(corner)[0]) == pytest.approx(len(ink(middle)[0]), rel=0.25)


def test_labels_of_boxes_that_nearly_coincide_do_not_cover_each_other():
    one, two = (drawn(400, 300, [(99, 99, 199, 199)] * count) for count in (1, 2))
    assert len(ink(two)[0]) == pytest.approx(2 * len(ink(one)[0]), rel=0.15)


def test_a_tiny_picture_is_enlarged():
    assert drawn(1, 1, [(0, 0, 1, 1)]).shape == (256, 256, 3)


def test_names_that_no_font_has_still_differ():
    first, second = (drawn(400, 300, [(99, 99, 199, 199)], name) for name in ("사과", "고양"))
    assert not np.array_equal(first, second)

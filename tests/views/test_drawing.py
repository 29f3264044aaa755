from itertools import combinations

import cv2
import numpy as np
import pytest

from lookonce import Detections, draw
from lookonce.views.colours import colour_of, text_colour_on
from lookonce.views.drawing import draw_in_place


def grey(width, height):
    return np.full((height, width, 3), 128, np.uint8)


def cats(boxes, name="cat"):
    return Detections(boxes, [0.9] * len(boxes), [0] * len(boxes), (name,))


def drawn(width, height, boxes, name="cat", **options):
    return np.asarray(draw(grey(width, height), cats(boxes, name), **options))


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


@pytest.mark.parametrize(("width", "height"), [(1, 1), (32, 20), (900, 3), (3, 900)])
def test_a_picture_keeps_its_size(width, height):
    assert drawn(width, height, [(0, 0, width, height)]).shape == (height, width, 3)


def test_draw_leaves_the_callers_array_alone():
    pixels = grey(400, 300)
    draw(pixels, cats([(99, 99, 199, 199)]))
    assert (pixels == 128).all()


@pytest.mark.parametrize("seed", range(10))
def test_no_label_covers_a_small_object_or_another_label(seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(-10, (640, 480), (60, 2)).clip(0)
    boxes = np.hstack([corners, corners + rng.integers(4, 50, (60, 2))])
    colours = [(255, 255, blue) for blue in range(60)]
    plain, labelled = grey(640, 480), grey(640, 480)
    draw_in_place(plain, cats(boxes), colours=colours, labels=False)
    draw_in_place(labelled, cats(boxes), colours=colours, texts=["."] * 60, scores=False)
    for x1, y1, x2, y2 in boxes:
        assert np.array_equal(plain[y1:y2, x1:x2], labelled[y1:y2, x1:x2])
    changed, sizes = (plain != labelled).any(axis=2), set()
    for colour in colours:
        rows, columns = np.nonzero(changed & (labelled == colour).all(axis=2))
        sizes |= {(np.ptp(rows), np.ptp(columns))} if len(rows) else set()
    assert 1 <= len(sizes) <= 2  # whole, in the one font size or the other


def test_a_small_object_in_a_corner_has_its_label_beside_it():
    pixels = drawn(400, 300, [(0, 0, 20, 14)])
    assert (pixels[2:12, 2:18] == 128).all()
    assert len(ink(pixels)[0]) > 20


def test_labels_or_scores_can_be_hidden():
    full, names, none = (
        len(ink(drawn(400, 300, [(99, 99, 199, 199)], **options))[0])
        for options in ({}, {"scores": False}, {"labels": False})
    )
    assert full > names > none == 0


def test_the_caller_gives_texts_and_colours():
    box, pixels = [(99, 99, 199, 199)], grey(400, 300)
    draw_in_place(pixels, cats(box), texts=["#7"], colours=[colour_of(0)])
    assert np.array_equal(pixels, drawn(400, 300, box, "#7"))
    draw_in_place(pixels, cats(box), colours=[(1, 2, 3)])
    assert tuple(pixels[150, 99]) == (1, 2, 3)
    with pytest.raises(ValueError, match="as many texts"):
        draw_in_place(pixels, cats(box), texts=[])


def test_a_box_outside_the_picture_draws_nothing():
    assert (drawn(400, 300, [(-90, -90, -20, -20), (500, 10, 1e30, 90)]) == 128).all()


@pytest.mark.parametrize(("count", "least"), [(8, 40), (20, 20), (80, 9)])
def test_class_colours_are_well_apart_in_cielab(count, least):
    rgb = np.array([[colour_of(i) for i in range(count)]], np.float32) / 255
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[0]
    assert min(np.linalg.norm(a - b) for a, b in combinations(lab, 2)) > least
    assert min(np.linalg.norm(lab[n:] - lab[:-n], axis=1).min() for n in range(1, 8)) > 20


def test_text_is_dark_on_light_colours_and_light_on_dark_ones():
    assert text_colour_on((255, 255, 0)) == (0, 0, 0)
    assert text_colour_on((0, 0, 255)) == (255, 255, 255)


def test_names_that_no_font_has_still_differ():
    first, second = (drawn(400, 300, [(99, 99, 199, 199)], name) for name in ("사과", "고양"))
    assert not np.array_equal(first, second)

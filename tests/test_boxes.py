import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import Detections, iou, nms
from lookonce.boxes import cut_to


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ((2, 1, 4, 3), (1, 2, 3, 4), 1 / 7),
        ((0, 0, 4, 4), (1, 1, 3, 3), 1 / 4),
        ((0, 0, 1, 1), (0, 0, 1, 1), 1),
        ((0, 0, 1, 1), (1, 0, 2, 1), 0),  # an edge in common
        ((0, 0, 1, 1), (2, 2, 3, 3), 0),  # apart on both axes: 1 without the clamp
        ((1, 1, 1, 1), (1, 1, 1, 1), 0),  # no area
    ],
)
def test_iou_of_worked_pairs(a, b, expected):
    assert iou([a], [b]) == pytest.approx(expected)


sides = st.tuples(st.integers(0, 11), st.integers(1, 8))
whole_boxes = st.tuples(sides, sides).map(lambda p: (p[0][0], p[1][0], sum(p[0]), sum(p[1])))


@given(whole_boxes, whole_boxes)
def test_iou_counts_pixels(a, b):
    first, second = (
        {(x, y) for x in range(x1, x2) for y in range(y1, y2)} for x1, y1, x2, y2 in (a, b)
    )
    assert iou([a], [b])[0, 0] == pytest.approx(len(first & second) / len(first | second))


def test_iou_shapes_and_small_integer_types():
    assert iou([], [(0, 0, 1, 1)] * 3).shape == (0, 3)
    boxes = np.array([(0, 0, 200, 200), (100, 0, 200, 200)], np.uint8)
    assert iou(boxes, boxes).tolist() == [[1, 0.5], [0.5, 1]]
    with pytest.raises(ValueError, match="N, 4"):
        iou([(0, 0, 1)], [])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nms_compares_as_the_textbook_does(dtype):
    boxes = np.array([(0, 0, 2, 2), (0, 0, 2, 1), (5, 5, 6, 6)], dtype)
    scores = np.array([0.9, 0.8, 0.6], dtype)
    assert nms(boxes, scores).tolist() == [0]  # IoU of exactly 0.5, and a score of exactly 0.6
    assert nms(boxes, scores, iou_threshold=0.51, score_threshold=0.59).tolist() == [0, 1, 2]
    assert nms(boxes, scores, [0, 1, 0]).tolist() == [0, 1]


def test_a_suppressed_box_suppresses_nothing():
    chain = [(0, 0, 10, 10), (3, 0, 13, 10), (6, 0, 16, 10)]
    assert nms(chain, [0.9, 0.8, 0.7]).tolist() == [0, 2]
    assert nms([], []).tolist() == []


@pytest.mark.parametrize("seed", range(4))
def test_nms_equals_the_plain_loop_over_many_blocks(seed):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 60, (600, 2))
    boxes = np.hstack([corners, corners + random.integers(5, 30, (600, 2))])
    scores, classes = random.integers(0, 100, 600) / 100, random.integers(0, 3, 600)
    overlaps, expected = iou(boxes, boxes), []
    left = sorted((i for i in range(600) if scores[i] > 0.1), key=lambda i: -scores[i])
    while left:
        best = left.pop(0)
        expected.append(best)
        left = [i for i in left if classes[i] != classes[best] or overlaps[best, i] < 0.4]
    assert nms(boxes, scores, classes, 0.1, 0.4).tolist() == expected
    assert nms(boxes, scores, classes, 0.1, 0.4, limit=70).tolist() == expected[:70]


def test_detections_are_indexed_like_arrays():
    found = Detections([(0, 0, 1, 1), (1, 1, 3, 3)], [0.9, 0.4], [1, 0], ("cat", "dog"))
    assert (found.boxes.dtype, found.labels) == (np.float32, ["dog", "cat"])
    assert found[found.scores > 0.5].labels == ["dog"]
    assert found[1].boxes.tolist() == [[1, 1, 3, 3]]
    assert [each.labels for each in found] == [["dog"], ["cat"]]
    assert len(found[found.scores > 1]) == len(Detections.empty()) == 0
    with pytest.raises(ValueError, match="as many"):
        Detections([(0, 0, 1, 1)], [], [], ())
    with pytest.raises(ValueError, match="class ids"):
        Detections([(0, 0, 1, 1)], [1], [2], ("cat",))


def test_a_box_stays_in_a_window_that_holds_a_quarter_of_it():
    boxes = np.array([[12.0, 22, 14, 24], [8, 18, 12, 22], [7, 18, 12, 22], [0, 0, 5, 5]])
    visible, kept = cut_to(boxes, (10, 20, 30, 50))
    assert visible[:3].tolist() == [[12, 22, 14, 24], [10, 20, 12, 22], [10, 20, 12, 22]]
    assert kept.tolist() == [True, True, False, False]

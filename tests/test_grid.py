import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import grid

TALL, WIDE = (0.1, 0.3), (0.4, 0.2)
PEDESTRIAN, CAR = (140, 200, 170, 290), (90, 220, 210, 280)
STREET = {"image_size": (300, 300), "cells": 3}


def test_a_pedestrian_and_a_car_in_one_cell_both_survive_with_anchors():
    tensor = grid.encode([PEDESTRIAN, CAR], [0, 1], classes=3, anchors=[TALL, WIDE], **STREET)
    assert tensor.shape == (3, 3, 2, 8)
    assert tensor[2, 1, 0] == pytest.approx([1, 0.55, 0.45, 0.3, 0.1, 1, 0, 0])
    assert tensor[2, 1, 1] == pytest.approx([1, 0.5, 0.5, 0.2, 0.4, 0, 1, 0])
    assert tensor[..., 0].sum() == 2
    found = grid.decode(tensor, image_size=(300, 300), classes=("pedestrian", "car", "motorcycle"))
    assert found.labels == ["pedestrian", "car"]
    assert found.boxes == pytest.approx(np.array([PEDESTRIAN, CAR]))


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_without_anchors_only_the_larger_survives(order):
    boxes = [(PEDESTRIAN, CAR)[i] for i in order]
    tensor = grid.encode(boxes, order, classes=3, **STREET)
    assert grid.decode(tensor, image_size=(300, 300), classes=3).class_ids.tolist() == [1]
    assert grid.assign(boxes, **STREET).lost == 1
    assert grid.assign(boxes, anchors=[TALL, WIDE], **STREET).lost == 0


def test_the_earlier_of_two_equal_objects_keeps_the_slot():
    assert grid.assign([CAR, CAR], **STREET).kept.tolist() == [True, False]


def test_the_7x7x30_layout_has_boxes_first():
    tensor = grid.encode(
        [(64, 0, 128, 56)], [19], image_size=(448, 224), cells=7, classes=20, boxes_per_cell=2
    )
    assert tensor.shape == (7, 7, 30)
    assert tensor[0, 1] == pytest.approx([1, 0.5, 0.875, 0.25, 1 / 7] * 2 + [0] * 19 + [1])
    assert np.count_nonzero(tensor.any(axis=-1)) == 1


def test_a_centre_on_a_grid_line_belongs_to_the_cell_after_it():
    boxes = [(x - 1, 0, x + 1, 2) for x in range(0, 1901, 100)]
    columns = grid.assign(boxes, image_size=(1900, 1900), cells=19).columns
    assert columns.tolist() == [*range(19), 18]


def test_decoding_ignores_what_is_dont_care_and_multiplies_scores():
    tensor = np.full((2, 2, 12), np.nan)
    tensor[..., [0, 5]] = 0
    tensor[1, 0] = [0.5, 0.5, 0.5, 0.2, 0.4, 0.25, 0, 0, 0.1, 0.1, 0.2, 0.8]
    found = grid.decode(tensor, image_size=(100, 200), classes=2)
    assert found.scores == pytest.approx([0.4, 0.2])
    assert found.boxes[0] == pytest.approx([5, 130, 45, 170])


def test_no_objects():
    tensor = grid.encode([], [], classes=3, anchors=[TALL], **STREET)
    assert not tensor.any()
    assert len(grid.decode(tensor, image_size=(300, 300), classes=3)) == 0


@pytest.mark.parametrize(
    ("boxes", "ids", "options", "message"),
    [
        ([CAR], [3], {}, "class id"),
        ([CAR], [-1], {}, "class id"),
        ([(10, 10, 5, 20)], [0], {}, "x1 < x2"),
        ([(400, 10, 500, 20)], [0], {}, "centre in the image"),
        ([CAR], [0], {"anchors": [TALL], "boxes_per_cell": 2}, "not both"),
    ],
)
def test_what_cannot_be_encoded_is_refused(boxes, ids, options, message):
    with pytest.raises(ValueError, match=message):
        grid.encode(boxes, ids, classes=3, **options, **STREET)


def span(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


@given(
    st.lists(st.tuples(span(640), span(360), st.integers(0, 4)), max_size=12),
    st.integers(1, 19),
    st.sampled_from([{"boxes_per_cell": 1}, {"boxes_per_cell": 3}, {"anchors": [TALL, WIDE]}]),
)
def test_encode_then_decode_returns_the_boxes(objects, cells, layout):
    boxes = [(xs[0], ys[0], xs[1], ys[1]) for xs, ys, _ in objects]
    ids = [class_id for *_, class_id in objects]
    place = {"image_size": (640, 360), "cells": cells}
    kept = grid.assign(boxes, anchors=layout.get("anchors"), **place).kept
    tensor = grid.encode(boxes, ids, classes=5, **layout, **place)
    found = grid.decode(tensor, image_size=(640, 360), classes=5)
    assert found.boxes == pytest.approx(found.boxes.round(), abs=1e-3)
    assert sorted(zip(map(tuple, found.boxes.round()), found.class_ids, strict=True)) == sorted(
        (box, class_id) for box, class_id, keep in zip(boxes, ids, kept, strict=True) if keep
    )

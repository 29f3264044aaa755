from dataclasses import replace

import numpy as np
import pytest

from lookonce.boxes import nms
from lookonce.inference.postprocess import PostprocessOptions, postprocess
from lookonce.inference.preprocess import ResizeTransform

WHOLE = ResizeTransform((100, 100), (100, 100), (100, 100))
OPTIONS = PostprocessOptions(("cat", "dog", "cow"), (0, 1, 2), conf=0.1, iou=0.5, twin_iou=0.8)
BOXES = np.array([[0, 0, 40, 40], [0, 0, 40, 41], [50, 50, 90, 90]], np.float32)
SCORES = np.array([[0.9, 0.2, 0], [0.7, 0.8, 0], [0, 0, 0.6]], np.float32)


def kept(**changes):
    found, capped = postprocess(BOXES, SCORES, WHOLE, replace(OPTIONS, **changes))
    return [f"{a} {b:.2f}" for a, b in zip(found.labels, found.scores, strict=True)], capped


def test_a_twin_is_dropped_or_cut_to_a_low_score():
    assert kept(twin_iou=None) == (["cat 0.90", "dog 0.80", "cow 0.60"], False)
    assert kept() == kept(twin_score=0.25, conf=0.25) == (["cat 0.90", "cow 0.60"], False)
    assert kept(twin_score=0.25) == (["cat 0.90", "cow 0.60", "dog 0.25"], False)


def test_the_cap_comes_last():
    assert kept(max_detections=2) == (["cat 0.90", "cow 0.60"], False)
    assert kept(max_detections=1) == (["cat 0.90"], True)


def test_classes_are_left_out_or_merged_before_nms():
    assert kept(class_map=(-1, 1, -1)) == (["dog 0.80"], False)
    merged = kept(classes=("pet",), class_map=(0, 0, -1), twin_iou=None)
    assert merged == (["pet 0.90"], False)


def test_nothing_is_found_in_nothing_or_in_boxes_that_are_no_numbers():
    assert not len(postprocess(BOXES[:0], SCORES[:0], WHOLE, OPTIONS)[0])
    assert not len(postprocess(BOXES * np.nan, SCORES, WHOLE, OPTIONS)[0])


@pytest.mark.parametrize("seed", range(30))
def test_it_is_the_textbooks_steps_on_every_candidate_and_changes_no_input(seed):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 3, (150, 2)) * 20 + random.uniform(0, 9, (150, 2))
    boxes = np.hstack([corners, corners + 30]).astype(np.float32)
    scores = random.random((150, 3), np.float32)
    boxes.flags.writeable = scores.flags.writeable = False
    conf, twin_score, cap = random.choice([0, 0.3]), random.choice([0, 0.5]), random.integers(1, 40)

    each_box, each_score, class_ids = boxes.repeat(3, 0), scores.ravel(), np.tile(range(3), 150)
    rows = nms(each_box, each_score, class_ids, conf, 0.5)
    twins = np.setdiff1d(rows, rows[nms(each_box[rows], each_score[rows], None, 0, 0.8)])
    final = np.where(
        np.isin(rows, twins), np.minimum(each_score[rows], twin_score), each_score[rows]
    )
    order = [i for i in np.argsort(-final, kind="stable") if final[i] > conf]

    options = replace(OPTIONS, conf=conf, twin_score=twin_score, max_detections=cap)
    found, capped = postprocess(boxes, scores, WHOLE, options)
    assert capped == (len(order) > cap)
    assert found.scores.tolist() == final[order[:cap]].tolist()
    assert found.boxes.tolist() == each_box[rows[order[:cap]]].tolist()
    assert found.class_ids.tolist() == class_ids[rows[order[:cap]]].tolist()

from pathlib import Path

import numpy as np
import pytest
import torch

import lookonce
from lookonce.datasets import Sample
from lookonce.errors import LookonceError
from lookonce.training.blueprint import Blueprint
from lookonce.training.choices import Budget, choose_size, choose_twin_iou
from lookonce.training.planning import has_handed_classes
from lookonce.training.start import first_network, open_parent


@pytest.mark.parametrize(
    ("classes", "handed"),
    [
        (("left_arrow", "right_arrow"), True),
        (("TurnLeft", "stop"), True),
        (("LEFT HAND", "foot"), True),
        (("leftarrow", "rightarrow"), True),
        (("hand-l", "hand-r"), True),
        (("b", "d"), True),
        (("cleft", "bright spot", "upright"), False),
        (("cat", "dog"), False),
    ],
)
def test_classes_that_a_mirror_would_confuse(classes, handed):
    assert has_handed_classes(classes) == handed


@pytest.mark.parametrize(
    ("image", "box", "minutes", "size"),
    [
        (1000, 300, 5, 320),
        (1000, 62, 60, 512),  # small objects
        (1000, 62, 5, 384),  # and little time
        (416, 8, 60, 416),  # never more pixels than the images have
        (160, 80, 5, 160),
    ],
)
def test_the_size_follows_the_objects_and_the_budget(image, box, minutes, size):
    flags = np.zeros(1, bool)
    sample = Sample(Path(), image, image, np.array([[0, 0, box, box]]), np.array([0]), flags, flags)
    assert choose_size([sample], Budget(500, minutes, None, 2)) == size


def test_classes_that_the_start_knows_keep_their_rows():
    parent = open_parent("default")
    network = first_network(Blueprint("nano", ("otter", "dog"), 320), parent, seed=0)
    ours, theirs = network.state_dict(), parent.weights
    dog = 4 + parent.blueprint.classes.index("dog")
    for name in ("outputs.0.weight", "outputs.2.bias"):
        assert torch.equal(ours[name][[0, 1, 2, 3, 5]], theirs[name][[0, 1, 2, 3, dog]])
        torch.testing.assert_close(ours[name][4], theirs[name][4:].mean(0))
    assert all(torch.equal(v, theirs[k]) for k, v in ours.items() if not k.startswith("outputs"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 1, "epochs": 1}, "not both"),
        ({"epochs": 0}, "positive"),
        ({"minutes": float("nan")}, "positive"),
        ({"size": 100}, "multiple of 32"),
        ({"cells": 3}, "nano does not take --cells"),
        ({"recipe": "short"}, "no recipe 'short'.*or give long"),
        ({"arch": "yolov9"}, "choose from"),
        ({"backbone": "hf-hub:some/model"}, "timm has no model"),
        ({"device": "cuda:99"}, "--device cpu"),
        ({"resume": True}, "no run to resume"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(
    few_shapes, tmp_path, options, message
):
    with pytest.raises(LookonceError, match=message):
        lookonce.train(few_shapes, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("second", "class_ids", "expected"),
    [((0, 0, 10, 9), [0, 1], None), ((0, 0, 10, 7), [0, 1], 0.8), ((0, 0, 10, 9), [1, 1], 0.8)],
)
def test_labels_that_share_a_place_keep_both_classes(second, class_ids, expected):
    flags, boxes = np.zeros(2, bool), np.array([(0, 0, 10, 10), second], np.float32)
    assert (
        choose_twin_iou([Sample(Path(), 20, 20, boxes, np.array(class_ids), flags, flags)])
        == expected
    )

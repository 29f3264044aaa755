import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import lookonce
from lookonce.datasets import Sample
from lookonce.errors import LookonceError
from lookonce.training.config.choices import Budget, choose_size, choose_twin_iou
from lookonce.training.config.network import NetworkConfig
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.splits import divide
from lookonce.training.distributed import Distributed
from lookonce.training.planning import plan
from lookonce.training.pretrained import first_network, open_pretrained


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
    pretrained = open_pretrained("default")
    network = first_network(NetworkConfig("nano", ("otter", "dog"), 320), pretrained, seed=0)
    ours, theirs = network.state_dict(), pretrained.weights
    dog = 4 + pretrained.config.classes.index("dog")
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
        ({"cells": 3}, "nano does not take `cells=`"),
        ({"recipe": "short"}, "no recipe 'short'.*or give long"),
        ({"arch": "yolov9"}, "choose from"),
        ({"backbone": "hf-hub:some/model"}, "timm has no model"),
        ({"device": "cuda:99"}, "give cpu"),
        ({"size": 4096}, "from 64 to 2048"),
        ({"batch": 100_000}, "too many for memory"),
        ({"seed": 10**22}, "from 0 to"),
        ({"overrides": {"mosiac": 1}}, "has no 'mosiac'; choose from"),
        ({"overrides": {"mosaic": 2}}, "mosaic cannot be 2"),
        ({"overrides": {"growth": [1, 0.5]}}, "growth cannot be"),
        ({"overrides": {"batch": "many"}}, "batch cannot be"),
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


def test_labels_that_share_a_place_now_and_then_still_give_one_label_an_object():
    flags, boxes = (
        np.zeros(2, bool),
        np.array([(0, 0, 9, 9), (0, 0, 9, 9), (10, 10, 19, 19)], float),
    )
    twins, apart = (
        Sample(Path(), 20, 20, boxes[rows], np.array([0, 1]), flags, flags)
        for rows in ([0, 1], [0, 2])
    )
    assert choose_twin_iou([twins] + [apart] * 9) == 0.8


def test_a_class_keeps_its_row_under_its_other_spelling():
    pretrained = open_pretrained("default")
    theirs = next(n for n in ("sofa", "couch") if n in pretrained.config.classes)
    other = {"sofa": "couch", "couch": "sofa"}[theirs]
    network = first_network(replace(pretrained.config, classes=(other,)), pretrained, seed=0)
    row = 4 + pretrained.config.classes.index(theirs)
    assert torch.equal(network.outputs[0].weight[4], pretrained.weights["outputs.0.weight"][row])


def planned(dataset, **options):
    datasets = [lookonce.open_dataset(dataset)]
    splits = divide(datasets, datasets[0].classes, 0)
    return plan(options, ["data"], splits, None, Distributed(torch.device("cpu"))).recipe


@pytest.mark.parametrize("recipe", [{}, {"recipe": "long"}])
def test_the_learning_rate_follows_the_batch_that_is_used(few_shapes, recipe):
    small, large = (planned(few_shapes, batch=batch, **recipe) for batch in (4, 16))
    assert (small.batch, large.batch) == (4, 16) and large.lr == pytest.approx(2 * small.lr)
    assert planned(few_shapes, batch=4, rate=0.123, **recipe).lr == 0.123


def test_options_and_overrides_reach_the_recipe(few_shapes):
    assert planned(few_shapes).hflip and not planned(few_shapes).vflip
    recipe = planned(few_shapes, hflip=False, vflip=True, overrides={"growth": [1, 1], "mosaic": 1})
    assert (recipe.hflip, recipe.vflip, recipe.growth, recipe.mosaic) == (False, True, (1, 1), 1)
    with pytest.raises(TypeError, match="'epoch'"):
        lookonce.train(few_shapes, "unused", epoch=3)


def test_a_flat_schedule_ends_at_its_peak():
    assert Recipe(cool_down=0).lr_at(1000, 0.999) == 1 > Recipe().lr_at(1000, 0.9)


def test_the_command_has_each_option_once_and_speaks_of_flags(cli, few_shapes, tmp_path):
    shown = cli("train", "--help", env=os.environ | {"COLUMNS": "200"}).stdout
    for name in ("--from", "--set", "--no-hflip", "--vflip", "--boxes-per-cell", "--threads"):
        assert shown.count(f"{name} ") == 1
    result = cli("train", few_shapes, "--out", tmp_path, "--from", "a", "--backbone", "b")
    assert (result.returncode, result.stderr) == (2, "error: give --from or --backbone, not both\n")

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from lookonce.datasets import Sample
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.batches import Batches, Plan, chances, shuffled
from lookonce.training.data.splits import Splits


def sample(class_ids, path=Path("unread.png")):
    boxes = np.tile(np.float32([0, 0, 16, 16]), (len(class_ids), 1))
    plain = np.zeros(len(class_ids), bool)
    return Sample(path, 16, 16, boxes, np.array(class_ids, np.int64), plain, plain)


def test_an_image_counts_by_its_rarest_class():
    samples = [sample(each) for each in ([0], [0, 0], [0], [0, 1], [])]  # four of 0, and one of 1
    assert chances(samples, 0.5) == pytest.approx(np.array([1, 1, 1, 2, 1]) / 6)


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (1, (0.1 + 3 * 0.5) / 4)])
def test_balance_fills_mosaics_with_the_rare_class(tmp_path, balance, share):
    Image.new("RGB", (16, 16)).save(path := tmp_path / "a.png")
    samples = [sample([class_id], path) for class_id in [0] * 9 + [1]]
    splits, recipe = Splits("ab", samples, [], {}, ()), Recipe(batch=400, mosaic=1, balance=balance)
    _, targets = Batches(splits, recipe, 32, 0)[Plan(0, 32, 0)]
    assert targets.class_ids.float().mean().item() == pytest.approx(share, abs=0.04)


def test_crowds_and_classes_that_a_dataset_lacks_are_not_background(tmp_path):
    Image.new("RGB", (16, 16)).save(path := tmp_path / "a.png")
    crowded = replace(sample([0, 1], path), crowd=np.array([False, True]))
    splits = Splits("abcd", [crowded], [], {path: np.array([0, 0, 0, 1], bool)}, ())
    _, targets = Batches(splits, Recipe(batch=2), 32, 0)[Plan(0, 32, 0)]
    assert targets.class_ids.tolist() == [0, 0]
    ignored = targets.ignored.at(torch.tensor([[16.0, 16], [40, 16]]), 2)
    assert ignored.tolist() == [[[False, True, False, True], [False] * 4]] * 2


@pytest.mark.parametrize("seed", range(5))
def test_an_epoch_draws_each_image_as_often_as_its_weight_calls_for(seed):
    weights = np.random.default_rng(seed).uniform(0.1, 4, 200)
    counts = np.bincount(shuffled(weights, [seed]), minlength=200)
    assert counts.sum() == 200
    assert np.abs(counts - weights / weights.mean()).max() < 1


def test_with_equal_weights_an_epoch_is_a_plain_permutation():
    assert np.array_equal(shuffled(np.ones(500), [3]), np.random.default_rng([3]).permutation(500))

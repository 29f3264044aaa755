"""Learning a teacher's features. The teacher here is a small transformer with random weights."""

import json
import signal

import numpy as np
import pytest
import timm
import torch
from torch import nn

import lookonce
from lookonce.errors import TrainingError
from lookonce.training import teacher
from lookonce.training.config.recipe import Recipe
from lookonce.training.data.augmentation import FEATURE_STRIDE, Example, augment
from lookonce.training.distillation import WEIGHT, Distillation
from lookonce.training.distributed import Distributed
from lookonce.training.stored import read_weights

QUICK = {"recipe": "taught", "epochs": 4, "size": 64, "batch": 8}
CPU = Distributed(torch.device("cpu"))


@pytest.fixture
def small_teacher(monkeypatch):
    def make(name, role, pretrained, img_size):
        torch.manual_seed(0)
        return timm.create_model(name, img_size=img_size, depth=1, embed_dim=192, patch_size=28)

    monkeypatch.setattr(teacher, "timm_model", make)
    return "vit_small_patch14_reg4_dinov2"


@pytest.mark.parametrize("count", [1, 4])
def test_features_follow_their_pixels(count):
    def ramps(rows, columns):
        y, x = np.meshgrid(*((np.arange(n) + 0.5) / n for n in (rows, columns)), indexing="ij")
        return 255 * np.dstack([x, y, np.ones_like(x)])

    pixels = ramps(300, 400).round().astype(np.uint8)
    scene = Example(pixels, np.empty((0, 4)), np.empty(0, int), ramps(48, 64))
    centres = slice(FEATURE_STRIDE // 2, None, FEATURE_STRIDE)
    for seed in range(30):
        view = augment([scene] * count, 256, Recipe(colour=0), np.random.default_rng(seed))
        shown = view.pixels[centres, centres]
        expected = np.where(shown[..., 2:] == 255, shown, 0)  # the padding has none
        np.testing.assert_allclose(view.features, expected, atol=4)


def test_the_loss_is_a_cosine_distance_that_leaves_out_padding():
    distillation = Distillation([2])
    with torch.no_grad():
        distillation.projections[0].weight.copy_(torch.eye(teacher.COMPONENTS, 2)[..., None, None])
        distillation.projections[0].bias.zero_()
    features = [torch.tensor([3.0, 4.0]).view(1, 2, 1, 1)]
    targets = torch.zeros(1, teacher.COMPONENTS, 2, 2)
    targets[0, 0, 0, 0], targets[0, 1, 0, 1], targets[0, 1, 1, 0] = 1, 1, -1
    assert distillation(features, 7 * targets).item() == pytest.approx(
        WEIGHT * (0.4 + 0.2 + 1.8 + 0) / 4
    )


def test_the_kept_components_are_those_of_an_svd(few_shapes, small_teacher):
    samples = lookonce.open_dataset(few_shapes).split("train")
    kept = teacher.study(small_teacher, samples, CPU, None).flatten(0, 2).float()
    whole = torch.cat([*teacher.Teacher(small_teacher, CPU.device).features(samples)])
    left, values, _ = torch.linalg.svd(whole - whole.mean(0), full_matrices=False)
    directions = [
        nn.functional.normalize(each) for each in (kept, (left * values)[:, : teacher.COMPONENTS])
    ]
    ours, theirs = (each @ each.T for each in directions)
    assert (ours - theirs).abs().mean() < 0.03 < theirs.abs().mean() / 5  # 8 bits cost 0.01


def test_a_taught_run_resumes_exactly_and_without_its_teacher(
    few_shapes, small_teacher, tmp_path, monkeypatch
):
    def stop(done, _):
        return done == 2 / 8 and signal.raise_signal(signal.SIGINT)

    whole = lookonce.train(few_shapes, tmp_path / "whole", **QUICK) / "weights.safetensors"
    with pytest.raises(KeyboardInterrupt):
        lookonce.train(few_shapes, tmp_path / "broken", progress=stop, **QUICK)
    monkeypatch.delattr(teacher, "timm_model")
    resumed = lookonce.train(few_shapes, tmp_path / "broken", resume=True) / "weights.safetensors"
    assert resumed.read_bytes() == whole.read_bytes()
    assert not any("distillation" in name for name in read_weights(whole).weights)
    later = lookonce.train(few_shapes, tmp_path / "later", start=tmp_path / "whole", **QUICK)
    assert (later.parent / "teacher.safetensors").samefile(tmp_path / "whole/teacher.safetensors")
    row = json.loads((tmp_path / "whole/metrics.jsonl").read_text().splitlines()[0])
    assert 0 < row["loss"]["teacher"] < 2 * WEIGHT


def test_a_budget_that_the_teacher_would_use_up_is_refused(few_shapes, small_teacher, tmp_path):
    with pytest.raises(TrainingError, match="twice as many `minutes=`"):
        lookonce.train(few_shapes, tmp_path, recipe="taught", minutes=1e-6)

"""One contract, held by every family."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from lookonce.boxes import iou
from lookonce.importers.opening import from_graph
from lookonce.inference.preprocess import preprocess
from lookonce.metrics.calibration import Calibration
from lookonce.metrics.voc import Curve
from lookonce.runtime.session import open_session
from lookonce.training.config.network import DEFAULT_BACKBONE, ArchOptions
from lookonce.training.data.targets import Ignored, Targets
from lookonce.training.distributed import Distributed
from lookonce.training.export import Decoded, calibrated, to_onnx
from lookonce.training.families import FAMILIES
from lookonce.training.freezing import freeze
from lookonce.training.learner import Learner

SHAPES = np.random.default_rng(0).uniform(0.1, 0.9, (50, 2))
CALIBRATION = Calibration(2.0, (1.0, 0.0, 3.0))
CASES = [
    ("nano", {"size": 128}),
    ("yolov1", {"size": 128, "cells": 3, "boxes_per_cell": 3}),
    ("yolov2", {"size": 128}),
    ("yolov2", {"cells": 19, "anchors": 2}),
    ("yolov1-paper", {"cells": 1}),
    ("yolov2-paper", {"size": 64}),
]


def build(arch, classes=3, **options):
    family = FAMILIES[arch]
    names = tuple(map(str, range(classes)))
    config = family.design(ArchOptions(arch, names, DEFAULT_BACKBONE, SHAPES, 320, **options))
    torch.manual_seed(0)
    return family.network(config, False), config


def test_a_graph_gives_the_scores_that_its_confidence_was_chosen_on():
    logits = torch.linspace(6, -9, 31)
    raw = Curve(logits.sigmoid().numpy(), np.ones(31, bool), 31)
    chosen_on = [curve.scores for curve in CALIBRATION.applied([raw] * 3)]
    given = calibrated(logits[:, None], CALIBRATION).sigmoid()
    np.testing.assert_allclose(given.T, chosen_on, rtol=1e-3)


@pytest.mark.parametrize(("arch", "options"), CASES)
def test_a_family_learns_and_its_export_gives_the_same_boxes(arch, options):
    network, config = build(arch, **options)
    # Without decay, only a gradient can move a weight.
    size, recipe = config.size, replace(FAMILIES[arch].recipe, weight_decay=0)
    learner = Learner(network, config, recipe, Distributed(torch.device("cpu")))
    images = torch.randint(256, (2, 3, size, size), dtype=torch.uint8)
    one = Targets(torch.tensor([[9.0, 9, 40, 50]]), torch.tensor([2]), torch.tensor([1]), size)
    none = Targets(*(tensor[:0] for tensor in one[:3]), size)

    def loss():
        torch.manual_seed(0)  # the same dropout
        total = sum(learner.step(images, one, 0, 0).values())
        if arch != "nano":
            return total
        # nano's terms are weighted by how well its boxes fit, so they rise as it first learns.
        found = FAMILIES[arch].decode(learner.model(images / 255).heads, config)
        return 1 - iou(one.boxes, found.boxes[1].detach()).max()

    before = loss()
    assert min(loss(), loss()) < before
    assert np.isfinite(list(learner.step(images, none, 1, 0).values())).all()

    model = from_graph(to_onnx(network, config, CALIBRATION), arch)
    wide = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)
    tensor, _ = preprocess(wide, model.description)
    with torch.no_grad():
        expected = Decoded(network, config, CALIBRATION)(torch.from_numpy(tensor))
    outputs = dict(zip(expected, model.run(tensor, list(expected)), strict=True))
    for name, output in outputs.items():
        np.testing.assert_allclose(output, expected[name][0], rtol=1e-3, atol=1e-3)
    heads = [(outputs[f"head_{i}"], head) for i, head in enumerate(model.description.heads)]
    count = sum(output.shape[0] * output.shape[1] * head.boxes for output, head in heads)
    assert (outputs["boxes"].shape, outputs["scores"].shape) == ((count, 4), (count, 3))
    # Each image of a batch gets what it would get alone.
    pair = {"images": np.concatenate([tensor * 0, tensor])}
    (scores,) = open_session(model.graph).run(["scores"], pair)
    np.testing.assert_allclose(scores[1], outputs["scores"], atol=1e-4)


@pytest.mark.parametrize(("arch", "options"), CASES[:3])
def test_a_class_that_is_ignored_is_not_taught_as_background(arch, options):
    network, config = build(arch, classes=1, **options)
    heads = [head.detach() * 0 + 0.5 for head in network(torch.rand(2, 3, 128, 128)).heads]
    empty = Targets(torch.empty(0, 4), *[torch.empty(0, dtype=torch.long)] * 2, 128, seen=10**6)
    first = Ignored(torch.tensor([[0.0, 0, 128, 128]]), torch.tensor([[True]]), torch.tensor([0]))
    both, second = (
        sum(FAMILIES[arch].loss(heads, targets, config).values()).item()
        for targets in (empty, empty._replace(ignored=first))
    )
    assert second == pytest.approx(both / 2) and both > 0


def convolutions(*layers, extra):
    """Weights of (kernel, in, out) layers, each with `extra` more numbers a filter."""
    return sum(
        (kernel * kernel * channels + extra) * filters for kernel, channels, filters in layers
    )


V1_PARAMETERS = (
    convolutions(
        *[(7, 3, 64), (3, 64, 192), (1, 192, 128), (3, 128, 256), (1, 256, 256), (3, 256, 512)],
        *[(1, 512, 256), (3, 256, 512)] * 4,
        *[(1, 512, 512), (3, 512, 1024)],
        *[(1, 1024, 512), (3, 512, 1024)] * 2,
        *[(3, 1024, 1024)] * 4,
        extra=1,
    )
    + (7 * 7 * 1024 + 1) * 4096
    + (4096 + 1) * 1470
)
V2_PARAMETERS = convolutions(
    *[(3, 3, 32), (3, 32, 64), (3, 64, 128), (1, 128, 64), (3, 64, 128)],
    *[(3, 128, 256), (1, 256, 128), (3, 128, 256), (3, 256, 512)],
    *[(1, 512, 256), (3, 256, 512)] * 2,
    *[(3, 512, 1024), (1, 1024, 512)] * 2,
    *[(3, 512, 1024), (3, 1024, 1024), (3, 1024, 1024), (3, 3072, 1024)],
    extra=2,
) + convolutions((1, 1024, 125), extra=1)


@pytest.mark.parametrize(
    ("arch", "size", "shape", "parameters"),
    [
        ("yolov1-paper", 448, (7, 7, 30), V1_PARAMETERS),
        ("yolov2-paper", 416, (13, 13, 125), V2_PARAMETERS),
    ],
)
def test_the_paper_networks_have_the_papers_shapes(arch, size, shape, parameters):
    with torch.device("meta"):
        network, config = build(arch, classes=20)
        assert config.size == size
        assert network(torch.zeros(1, 3, size, size)).heads[0].shape[1:] == shape
    assert sum(weight.numel() for weight in network.parameters()) == parameters


def test_yolov1_is_448_in_and_7x7x30_out_and_every_cell_sees_the_whole_image():
    network, config = build("yolov1", classes=20)
    assert config.size == 448
    assert network.eval()(torch.rand(1, 3, 448, 448)).heads[0].shape == (1, 7, 7, 30)
    assert network.connected[-1].out_features == 1470


def test_freezing_changes_no_output_and_leaves_the_late_layers_learning():
    backbone = build("nano")[0].backbone
    images = torch.rand(4, 3, 64, 64)
    backbone(images)  # gives the batch norms statistics of their own
    frozen = copy.deepcopy(backbone)
    freeze(frozen, 8)
    for ours, theirs in zip(frozen(images), backbone.eval()(images), strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    learning = {name for name, weight in frozen.named_parameters() if weight.requires_grad}
    assert "body.blocks.4.0.conv.weight" in learning
    assert not [name for name in learning if "blocks.1" in name or "dw_" in name]
    assert learning <= set(backbone.state_dict())

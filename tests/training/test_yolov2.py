import math

import pytest
import torch

from lookonce import grid
from lookonce.training.config.network import NetworkConfig
from lookonce.training.data.targets import Targets
from lookonce.training.families import yolov2

ANCHORS = ((0.25, 0.5), (0.5, 0.25))
CONFIG = NetworkConfig("yolov2", ("a", "b"), 64, anchors=ANCHORS)
BOX = (4.0, 10.0, 36.0, 22.0)  # in cell [0, 0], with bx 0.625, by 0.5, bh 0.1875 and bw 0.5


def targets(seen):
    return Targets(torch.tensor([BOX]), torch.tensor([1]), torch.tensor([0]), 64, seen)


def test_each_term_has_its_worked_value():
    head = torch.zeros(1, 2, 2, 2, 7)  # every box on its anchor, with a confidence of 0.5
    head[0, 0, 0, 1, 6] = math.log(3)
    head[0, 1, 1, 0, 3] = 2
    # The wide anchor of cell [0, 0] spans x 0 to 32 and y 8 to 24.
    iou = 28 * 12 / (32 * 16 + 32 * 12 - 28 * 12)
    weight = 2 - 0.1875 * 0.5
    terms = yolov2.loss([head.flatten(3)], targets(seen=0), CONFIG)
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(
        {
            "centre": weight * 0.125**2 / 2,
            "size": weight * math.log(12 / 16) ** 2 / 2,
            "object": 5 * (0.5 - iou) ** 2 / 2,
            "no_object": 7 * 0.5**2 / 2,
            "class": -math.log(0.75),
            "prior": 0.01 * 2**2 / 2,
        },
        rel=1e-4,
    )
    assert yolov2.loss([head.flatten(3)], targets(seen=12_800), CONFIG)["prior"] == 0


def test_an_unassigned_box_that_fits_an_object_is_not_called_background():
    head = torch.zeros(1, 2, 2, 2, 7)
    head[0, 0, 0, 0, 1:5] = torch.tensor([0.5, 0, math.log(12 / 32), math.log(2)])
    terms = yolov2.loss([head.flatten(3)], targets(seen=0), CONFIG)
    assert terms["no_object"].item() == pytest.approx(6 * 0.5**2 / 2)


@pytest.mark.parametrize("junk", [-7.0, float("nan")])
def test_dont_care_labels_change_no_loss_and_no_gradient(junk):
    predictions = torch.randn(1, 2, 2, 2, 7, generator=torch.Generator().manual_seed(0))
    labels = grid.encode([BOX], [1], image_size=(64, 64), cells=2, classes=2, anchors=ANCHORS)
    labels = torch.from_numpy(labels)[None]
    dont_care = (labels[..., :1] == 0) & (torch.arange(7) > 0)

    def outcome(labels):
        inputs = predictions.clone().requires_grad_()
        terms = yolov2.region_terms(inputs, labels, torch.tensor(ANCHORS) * 2, targets(20_000))
        terms = torch.stack(list(terms.values()))
        return terms, torch.autograd.grad(terms.sum(), inputs)[0]

    clean = outcome(labels)
    assert all(map(torch.equal, clean, outcome(labels.masked_fill(dont_care, junk)), strict=True))
    assert not clean[1][dont_care].any()


def test_anchors_keep_their_pixels_when_the_input_grows():
    boxes = yolov2.decode([torch.zeros(1, 3, 4, 14)], CONFIG).boxes
    assert boxes[0, -2:].tolist() == [[104, 64, 120, 96], [96, 72, 128, 88]]


def test_the_passthrough_keeps_each_block_in_its_own_cell():
    joined = yolov2.passthrough(torch.arange(16.0).view(1, 1, 4, 4), torch.full((1, 1, 2, 2), -1))
    assert joined[0, :, 1, 0].tolist() == [8, 9, 12, 13, -1]

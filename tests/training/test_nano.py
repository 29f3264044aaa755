import math

import pytest
import torch

from lookonce import iou
from lookonce.training.config.network import NetworkConfig
from lookonce.training.data.targets import Targets
from lookonce.training.families import nano
from lookonce.training.families.assignment import assign
from lookonce.training.families.cells import cell_centres
from lookonce.training.families.nano import STRIDES
from lookonce.training.families.overlap import paired_giou


@pytest.mark.parametrize("seed", range(3))
def test_assignment_equals_a_plain_loop(seed):
    torch.manual_seed(seed)
    centres = torch.cartesian_prod(*[torch.arange(4.0, 64, 8)] * 2)
    boxes = centres.repeat(2, 1, 2) + torch.rand(2, 64, 4) * torch.tensor([-20, -20, 20, 20])
    scores, low = torch.rand(2, 64, 3), torch.rand(7, 2) * 30
    true = torch.cat([low, low + 10 + torch.rand(7, 2) * 24], 1)
    targets = Targets(true, torch.randint(3, (7,)), torch.tensor([0, 0, 0, 0, 1, 1, 1]), 64)

    claims = {}
    for owner, (box, class_id, image) in enumerate(zip(*targets[:3], strict=True)):
        overlaps = iou(box, boxes[image])[0]
        inside = [k for k, c in enumerate(centres) if (box[:2] < c).all() and (c < box[2:]).all()]
        fits = {k: scores[image, k, class_id].item() ** 0.5 * overlaps[k] ** 6 for k in inside}
        for k in sorted(fits, key=fits.get)[-10:]:
            claims.setdefault((int(image), k), []).append((overlaps[k], fits[k], owner))
    won = {cell: max(rivals) for cell, rivals in claims.items()}
    assert any(len(rivals) > 1 for rivals in claims.values())
    expected = {}
    for (_, k), (_, fit, owner) in won.items():
        overlaps, fits, _ = zip(*(w for w in won.values() if w[2] == owner), strict=True)
        expected[owner, k] = fit / max(fits) * max(overlaps)

    assigned = assign(boxes, scores.logit(), centres, torch.full([64], 8), targets)
    owners, cells, quality = (each.tolist() for each in assigned)
    found = dict(zip(zip(owners, cells, strict=True), quality, strict=True))
    assert found == pytest.approx(expected, rel=1e-3)


def strides_given(box):
    """Of the cells that get `box`, when all predict it exactly and the finer levels are surer."""
    levels = [cell_centres(1024 // stride, 1024 // stride, stride, "cpu") for stride in STRIDES]
    strides = torch.cat([torch.full([len(c)], s) for c, s in zip(levels, STRIDES, strict=True)])
    true = torch.tensor([box]).float()
    targets = Targets(true, torch.tensor([0]), torch.tensor([0]), 1024)
    boxes, logits = true.expand(1, len(strides), 4), -strides.view(1, -1, 1) / 8
    return strides[assign(boxes, logits, torch.cat(levels), strides, targets).cells].tolist()


@pytest.mark.parametrize(
    ("width", "height", "stride"),
    [(70, 70, 8), (75, 75, 16), (140, 140, 16), (100, 225, 32), (1000, 1000, 32), (12, 1000, 8)],
)
def test_a_large_object_is_left_to_a_coarse_level(width, height, stride):
    assert min(strides_given((0, 0, width, height))) == stride


def test_no_object_is_left_without_a_cell():
    random = torch.Generator().manual_seed(0)
    for _ in range(100):
        sides = 1000 ** torch.rand(2, generator=random)
        low = (1024 - sides) * torch.rand(2, generator=random)
        assert strides_given([*low, *(low + sides)])


def heads(logit=0.0):
    """For a 32×32 input and one class, with every box one cell wide."""
    vector = torch.tensor([math.log(0.5)] * 4 + [logit])
    return [vector.repeat(1, side, side, 1).requires_grad_() for side in (4, 2, 1)]


def one_object(*box):
    return Targets(torch.tensor([box]).float(), torch.tensor([0]), torch.tensor([0]), 32)


CONFIG = NetworkConfig("nano", ("a",), 32)


def test_the_loss_has_its_worked_value():
    # Only the first cell has its centre in this box, which is 0.75 of that cell's.
    terms = nano.loss(heads(), one_object(0, 0, 6, 8), CONFIG)
    assert terms["box"].item() == pytest.approx(2 * 0.25 * 0.75)
    assert terms["class"].item() == pytest.approx(math.log(2) * (20 * 0.5**2 + 0.25**2))


def test_an_object_smaller_than_a_cell_is_still_learned():
    assert nano.loss(heads(), one_object(0.5, 0.5, 2, 2), CONFIG)["box"] > 0


def test_giou_of_boxes_that_are_apart():
    a, b = torch.tensor([0.0, 0, 1, 1]), torch.tensor([2.0, 0, 3, 1])
    assert paired_giou(a, b).item() == pytest.approx(-1 / 3)

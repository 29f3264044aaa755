import pytest
import torch

from lookonce import grid
from lookonce.training.config.network import NetworkConfig
from lookonce.training.families import yolov1


def worked_example():
    """A 2×2 grid on 100×100 pixels, two boxes a cell, two classes, and one object at [0, 1]."""
    labels = grid.encode(
        [(55, 17, 91, 33)], [1], image_size=(100, 100), cells=2, classes=2, boxes_per_cell=2
    )  # bx 0.46, by 0.5, √bh 0.4, √bw 0.6
    predictions = torch.zeros(1, 2, 2, 12)
    # The first box is 1×1 pixels. The second spans x 62.5 to 87.5 and y 17.5 to 42.5.
    predictions[0, 0, 1] = torch.tensor(
        [0.3, 0.46, 0.5, 0.1, 0.1, 0.8, 0.5, 0.6, 0.5, 0.5, 0.1, 0.7]
    )
    predictions[0, 1, 0, 0] = 0.2
    return predictions.requires_grad_(), torch.from_numpy(labels)[None]


def test_each_term_has_its_worked_value():
    overlap = 25 * 15.5
    iou = overlap / (25 * 25 + 36 * 16 - overlap)
    terms = {k: v.item() for k, v in yolov1.five_terms(*worked_example(), 2).items()}
    assert terms == pytest.approx(
        {
            "centre": 5 * (0.04**2 + 0.1**2),
            "size": 5 * (0.1**2 + 0.1**2),
            "object": (0.8 - iou) ** 2,
            "no_object": 0.5 * (0.3**2 + 0.2**2),
            "class": 0.1**2 + 0.3**2,
        },
        rel=1e-4,
    )


def test_the_nearest_box_is_responsible_when_none_touches():
    predictions, labels = worked_example()
    with torch.no_grad():
        predictions[0, 0, 1, :10] = torch.tensor([0, 9, 9, 0.1, 0.1, 0, 3.46, 0.5, 0.4, 0.6])
    assert yolov1.five_terms(predictions, labels, 2)["centre"].item() == pytest.approx(5 * 3**2)


@pytest.mark.parametrize("junk", [-7.0, 0.5, float("nan")])
def test_dont_care_numbers_change_no_loss_and_no_gradient(junk):
    def outcome(predictions, labels):
        terms = torch.stack(list(yolov1.five_terms(predictions, labels, 2).values()))
        return terms, torch.autograd.grad(terms.sum(), predictions)[0]

    predictions, labels = worked_example()
    clean = outcome(predictions, labels)
    dont_care = (labels[..., :1] == 0) & (torch.arange(12) != 0) & (torch.arange(12) != 5)
    dirty = outcome(predictions.masked_fill(dont_care, junk), labels.masked_fill(dont_care, junk))
    assert all(map(torch.equal, clean, dirty, strict=True))
    assert not clean[1][dont_care].any()


def test_decoding_gives_pixels_and_confidence_times_class():
    config = NetworkConfig("yolov1", ("a", "b"), 100, cells=2, boxes_per_cell=2)
    decoded = yolov1.decode([worked_example()[0].detach()], config)
    assert decoded.boxes[0, 3].tolist() == pytest.approx([62.5, 17.5, 87.5, 42.5])
    assert decoded.logits.sigmoid()[0, 3].tolist() == pytest.approx([0.08, 0.56])

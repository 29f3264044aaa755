"""The embedded model's weights are those of its graph."""

from dataclasses import replace

import numpy as np

import lookonce
from lookonce.importers import opening
from lookonce.runtime.model import SAMPLE_PHOTO
from lookonce.training.export import to_onnx
from lookonce.training.pretrained import first_network, open_pretrained


def test_training_starts_from_the_same_network():
    pretrained, exact = open_pretrained("default"), lookonce.load("default-float")
    network = first_network(pretrained.config, pretrained, 0)
    graph = to_onnx(network, pretrained.config, pretrained.model.calibration)
    images, _ = exact.prepare(SAMPLE_PHOTO)
    scores = opening.from_graph(graph, "rebuilt").run(images)[1]
    np.testing.assert_allclose(scores, exact.model.run(images)[1], atol=0.01)


def test_a_model_with_no_residual_blocks_loses_nothing_by_gaining_them():
    pretrained = open_pretrained("default")
    shallow = replace(pretrained.config, depth=0)
    network = first_network(shallow, pretrained, 0)
    deepened = first_network(
        pretrained.config, replace(pretrained, config=shallow, weights=network.state_dict()), 0
    )
    images, _ = lookonce.load().prepare(SAMPLE_PHOTO)
    before = opening.from_graph(to_onnx(network, shallow), "shallow").run(images)
    after = opening.from_graph(to_onnx(deepened, pretrained.config), "deepened").run(images)
    np.testing.assert_allclose(after[1], before[1], atol=1e-5)

import json

import numpy as np
import pytest
from PIL import Image

from lookonce import LookonceError
from lookonce.anchors import fit_anchors
from toys import write_voc


def test_clusters_are_found_by_ratio_and_not_by_distance():
    # Under Euclidean distance the two small shapes would be one cluster, and the large one two.
    centres = np.array([(0.01, 0.02), (0.04, 0.02), (0.7, 0.8)])
    shapes = np.repeat(centres, 200, axis=0) * np.random.default_rng(0).uniform(
        0.85, 1.15, (600, 2)
    )
    anchors = fit_anchors(shapes, 3)
    assert anchors.shapes == pytest.approx(centres, rel=0.03)
    assert 0.85 < anchors.mean_iou < 0.9


def test_more_anchors_than_shapes_are_refused():
    with pytest.raises(LookonceError, match="3 anchors"):
        fit_anchors([(0.1, 0.1), (0.1, 0.1), (0.2, 0.2)], 3)


def test_the_command_prints_fractions_of_the_image(cli, tmp_path):
    objects = [("a", (0, 0, 20, 50)), ("a", (10, 10, 110, 30))]
    write_voc(tmp_path, {"train": [(Image.new("RGB", (200, 100)), objects)]})
    printed = json.loads(cli("anchors", tmp_path, "-k", 2, "--json").stdout)
    assert printed["mean_iou"] == pytest.approx(1)
    assert sorted(printed["anchors"]) == [[0.1, 0.5], [0.5, 0.2]]

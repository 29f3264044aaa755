import numpy as np
import pytest

import lookonce
from toys import COLOURS, free_model, tile_graph, tile_picture


@pytest.mark.parametrize("seed", range(10))
def test_each_class_has_the_objects_that_it_would_have_at_its_own_threshold(seed):
    random = np.random.default_rng(seed)
    detector = lookonce.Detector(free_model(twin_iou=0.7, twin_score=0.2 * (seed % 2)))
    image = random.integers(0, 256, (6, 6, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    own = dict(zip(COLOURS[:2], random.uniform(0.1, 0.95, 2).tolist(), strict=True))
    found = detector(image, conf=own).to_json()
    for name in COLOURS:
        alone = detector(image, conf=own.get(name))
        assert [each for each in found if each["label"] == name] == alone[
            alone.labels == name
        ].to_json()
    capped = detector.with_options(conf=own, max_detections=2).detect(image)
    assert (capped.detections.to_json(), capped.capped) == (found[:2], len(found) > 2)


def test_a_mapping_changes_its_classes_and_a_number_changes_all(tile_model):
    image = tile_picture({(0, 0): 0, (2, 2): 1})
    detector = lookonce.load(tile_model, conf={"RED": 1})
    assert (detector(image).labels, detector.conf) == (["green"], 0.6)
    assert detector(image, conf={"green": 1}).labels == []
    assert detector(image, conf=0.5).labels == ["red", "green"]
    for conf, cause in (({"pink": 0.5}, "no class 'pink'"), ({"red": 50}, "`conf=` is 50")):
        with pytest.raises(lookonce.LookonceError, match=cause):
            detector(image, conf=conf)


@pytest.mark.parametrize(
    ("asked", "labels"),
    [("Cat", ["Cat"]), ("cat", ["cat"]), ("CAT", ["cat", "Cat"]), ("TV", ["tvmonitor"])],
)
def test_letter_case_counts_only_where_the_model_needs_it(tmp_path, asked, labels):
    (tmp_path / "model.onnx").write_bytes(tile_graph(("cat", "Cat", "tvmonitor")))
    image = tile_picture({(0, 0): 0, (1, 1): 1, (2, 2): 2})
    assert lookonce.load(tmp_path, classes=[asked])(image).labels == labels

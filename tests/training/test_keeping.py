"""`keep=`: new classes beside a model's own."""

import signal

import numpy as np
import pytest
import torch

import lookonce
from lookonce.errors import TrainingError
from lookonce.runtime.model import SAMPLE_PHOTO
from lookonce.training.prototypes import Objects, fit_gate, prototypes_of
from toys import SHAPES, shape_scene, write_voc

QUICK = {"epochs": 1, "size": 64}


@pytest.fixture(scope="module")
def added(shapes, tmp_path_factory):
    """The embedded model, with shapes."""
    return lookonce.train(shapes, tmp_path_factory.mktemp("added"), keep="all", epochs=5, size=128)


def assert_same(found, expected):
    assert len(expected) and found.labels == expected.labels
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)


def renamed(root, name):
    scenes = [shape_scene(np.random.default_rng(seed)) for seed in range(20)]
    scenes = [(image, [(name, box) for _, box in objects]) for image, objects in scenes]
    return write_voc(root, {"train": scenes[:16], "val": scenes[16:]})


def test_the_old_classes_keep_their_ids_boxes_and_scores(added):
    before = lookonce.load("default-float", size=128, conf=0.3)
    after = lookonce.load(added, conf=0.3)
    assert after.classes == before.classes + SHAPES
    assert after.description.confidence == before.description.confidence
    assert_same(after.with_options(classes=before.classes)(SAMPLE_PHOTO), before(SAMPLE_PHOTO))


def test_the_new_classes_are_learned(added, shapes):
    assert lookonce.evaluate(shapes, added, split="test", metric="voc").map > 0.8


def test_classes_are_added_again_to_some_and_after_an_interrupt(added, tmp_path):
    data, run = renamed(tmp_path / "data", "blob"), tmp_path / "run"
    options = QUICK | {"epochs": 2, "start": added, "keep": "disc, person"}
    with pytest.raises(KeyboardInterrupt):
        lookonce.train(data, run, progress=lambda *_: signal.raise_signal(signal.SIGINT), **options)
    again = lookonce.load(lookonce.train(data, run, resume=True, **options), size=128)
    assert again.classes == ("person", "disc", "blob")
    scenes = (shape_scene(np.random.default_rng(seed)) for seed in range(99, 199))
    picture = next(image for image, objects in scenes if objects[0][0] == "disc")
    for name, image in (("person", SAMPLE_PHOTO), ("disc", picture)):
        expected = lookonce.load(added, classes=[name], conf=0.3)(image)
        assert_same(again.with_options(classes=[name], conf=0.3)(image), expected)


def test_such_a_model_exports_quantises_and_is_explained(added, shapes, cli, tmp_path):
    for layout in ("raw", "nms"):
        lookonce.export(added, tmp_path / f"{layout}.onnx", layout=layout)
    assert lookonce.quantise(added, shapes).after > 0.8
    result = cli("explain", SAMPLE_PHOTO, "--model", added, "--out", tmp_path / "page.html")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": "person,yeti"}, "'yeti', which the model does not know"),
        ({"keep": []}, "is empty"),
        ({"keep": "all", "arch": "yolov2"}, "same family"),
        ({"keep": "all", "backbone": "resnet18"}, "not both"),
    ],
)
def test_what_cannot_be_kept_is_refused(few_shapes, tmp_path, options, cause):
    with pytest.raises(TrainingError, match=cause):
        lookonce.train(few_shapes, tmp_path, **QUICK | options)


def test_the_gate_lets_new_objects_through_and_stops_known_ones():
    random = torch.Generator().manual_seed(0)
    centres = torch.randn(5, 64, generator=random)

    def objects(class_ids):
        embeddings = centres[class_ids] + torch.randn(len(class_ids), 64, generator=random)
        return Objects(embeddings, class_ids, torch.ones(len(class_ids)))

    known, new = torch.arange(3).repeat(30), torch.tensor([3] * 100 + [4] * 10)
    gate = fit_gate(objects(new), prototypes_of(objects(known), 4))
    logits = [objects(each).embeddings @ gate[:-1] + gate[-1] for each in (known, new)]
    assert (logits[0] > 0).float().mean() < 0.05 and (logits[1] > 0).float().mean() > 0.9


def test_a_prototype_leans_to_the_large_objects_of_its_class():
    embeddings = torch.tensor([[10.0, 0], [0, 10], [3, 4]])
    objects = Objects(embeddings, torch.tensor([0, 0, 2]), torch.tensor([0.6, 0.2, 1e-7]))
    np.testing.assert_allclose(prototypes_of(objects, 3), [[9, 1], [0, 0], [3, 4]], atol=1e-5)

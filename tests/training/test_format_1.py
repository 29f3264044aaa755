"""Models and a run that the first release stored, which every later one opens.

They are small networks that it trained on `few_shapes`; `boxes.json` is what they found.
"""

import json
import tarfile
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import lookonce
from lookonce.errors import LookonceError
from lookonce.importers.opening import from_graph
from lookonce.training.checkpoint import RunFolder
from lookonce.training.config.recipe import Recipe
from lookonce.training.export import to_onnx
from lookonce.training.pretrained import first_network, open_pretrained
from lookonce.training.stored import read_settings, write_settings
from toys import shape_scene

ARCHIVE = Path(__file__).parents[1] / "fixtures/format1/trained.tar.xz"
PHOTO = shape_scene(np.random.default_rng(5))[0]


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return tmp_path / "stored"


@pytest.mark.parametrize("arch", ["nano", "yolov1", "yolov2"])
def test_a_model_gives_the_same_boxes_from_its_graph_and_from_its_weights(stored, arch):
    expected = json.loads((stored / "boxes.json").read_text())[arch]
    detector, pretrained = lookonce.load(stored / arch, conf=0.02), open_pretrained(stored / arch)
    network = first_network(pretrained.config, pretrained, 0)
    graph = to_onnx(network, pretrained.config, description=detector.description)
    for found in (detector(PHOTO), lookonce.Detector(from_graph(graph, arch), conf=0.02)(PHOTO)):
        assert found.labels == [each["label"] for each in expected]
        np.testing.assert_allclose(found.scores, [each["score"] for each in expected], atol=2e-4)
        np.testing.assert_allclose(found.boxes, [each["box"] for each in expected], atol=0.02)


@pytest.mark.parametrize("start", ["nano", "yolov1", "yolov2", "run"])
def test_training_starts_from_each(stored, few_shapes, tmp_path, start):
    model = lookonce.train(few_shapes, tmp_path / "new", start=stored / start, epochs=1, size=64)
    before, after = (open_pretrained(each).weights for each in (stored / start, model))
    assert torch.equal(*(each["backbone.body.conv_stem.weight"] for each in (before, after)))


def test_an_interrupted_run_resumes_with_all_its_state(stored, few_shapes):
    run = RunFolder(stored / "run")
    position, _, before = run.load()
    model = lookonce.train(few_shapes, run.path, resume=True, recipe="taught", epochs=4)
    assert (position.step, lookonce.load(model).description.notes["images_seen"]) == (4, 64)
    after = run.load()[2]
    assert {k: t.shape for k, t in after.items()} == {k: t.shape for k, t in before.items()}
    assert {after[name].item() for name in after if name.endswith("/step")} == {8}


def test_every_setting_of_a_recipe_is_stored(stored):
    path = stored / "run/settings.json"
    changed = Recipe(**dict.fromkeys(asdict(Recipe()), 0.123))
    write_settings(path, replace(read_settings(path), recipe=changed))
    assert read_settings(path).recipe == changed


def test_settings_keep_their_keys_and_a_later_format_is_named(stored):
    path = stored / "run/settings.json"
    before, settings = json.loads(path.read_text()), read_settings(path)
    assert (settings.recipe.lr, settings.recipe.scale_jitter) == (0.004, 1.6)
    write_settings(path, settings)
    after = json.loads(path.read_text())
    assert read_settings(path) == settings and before.keys() <= after.keys()
    assert before["recipe"].items() <= after["recipe"].items()
    path.write_text(json.dumps(after | {"format_version": 99}))
    with pytest.raises(LookonceError, match=r"format 99.*upgrade"):
        read_settings(path)

"""Pulling tiny networks with random weights, from local folders."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import lookonce
from lookonce.class_names import COCO_NAMES
from lookonce.errors import LookonceError
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.runtime.model import SAMPLE_PHOTO

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

NAMES = ("cat", "dog", "person")
SMALL = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "num_queries": 20}
SMALL |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "id2label": dict(enumerate(NAMES))}
RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4}
HYBRID = {"encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
HYBRID |= {"encoder_in_channels": [16, 24, 32], **SMALL}


def tiny(kind):
    if kind == "detr":
        backbone = transformers.ResNetConfig(**RESNET, out_indices=[4])
        config = transformers.DetrConfig(backbone_config=backbone, **SMALL)
        size = {"shortest_edge": 128, "longest_edge": 256}
        return config, transformers.DetrImageProcessor(size=size)
    backbone = transformers.RTDetrResNetConfig(**RESNET, out_indices=[2, 3, 4])
    if kind == "d_fine":
        backbone = transformers.HGNetV2Config(
            stem_channels=[3, 8, 8],
            stage_in_channels=[8, 8, 16, 24],
            stage_mid_channels=[8] * 4,
            stage_out_channels=[8, 16, 24, 32],
            stage_num_blocks=[1] * 4,
            stage_numb_of_layers=[1] * 4,
            hidden_sizes=[8, 16, 24, 32],
            out_indices=[2, 3, 4],
        )
    config = transformers.AutoConfig.for_model(kind, backbone_config=backbone, **HYBRID)
    return config, transformers.RTDetrImageProcessor(size={"height": 128, "width": 128})


def photo(width=128, height=128):
    return resize(read_image(SAMPLE_PHOTO), width, height)


def save(kind, folder):
    torch.manual_seed(0)
    config, processor = tiny(kind)
    network = transformers.AutoModelForObjectDetection.from_config(config)
    # As initialised, its features fade to nothing, and it gives the same for every picture.
    for name, weight in network.state_dict().items():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
        elif name.endswith((".weight", ".running_var")):
            torch.nn.init.ones_(weight)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: mit\n---\n# A model\n")
    return network.eval(), processor


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detr")
    save("detr", folder)
    return folder


@pytest.fixture(scope="module")
def pulled(saved, tmp_path_factory):
    return lookonce.pull(saved, tmp_path_factory.mktemp("pulled"))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("kind", ["detr", "rt_detr", "rt_detr_v2", "d_fine"])
def test_a_pulled_model_finds_what_transformers_finds(kind, tmp_path):
    network, processor = save(kind, tmp_path / "source")
    detector = lookonce.load(lookonce.pull(tmp_path / "source", tmp_path / "out"), conf=0)
    picture = photo()[:, ::-1].copy()
    with torch.no_grad():
        outputs = network(**processor(images=picture, return_tensors="pt"))
    (theirs,) = processor.post_process_object_detection(outputs, 0, [(128, 128)])
    best, found = theirs["scores"].argmax(), detector(picture)
    assert detector.classes == NAMES
    assert found.class_ids[0] == theirs["labels"][best]
    assert found.scores[0] == pytest.approx(theirs["scores"][best].item(), abs=1e-3)
    np.testing.assert_allclose(found.boxes[0], theirs["boxes"][best].clip(0, 128), atol=0.1)
    assert not np.allclose(detector(photo()).scores[0], found.scores[0], atol=1e-5)


def test_the_licence_is_recorded(pulled):
    assert lookonce.load(pulled).description.notes["licence"] == "mit"
    assert "Licence: mit" in (pulled / "README.md").read_text()


def test_it_detects_exports_and_explains_without_torch(pulled, tmp_path):
    script = f"""
import sys, lookonce
sys.modules["torch"] = sys.modules["transformers"] = None
model, photo, out = {str(pulled)!r}, {str(SAMPLE_PHOTO)!r}, {str(tmp_path)!r}
for layout in ("native", "raw", "nms"):
    lookonce.export(model, f"{{out}}/{{layout}}.onnx", layout)
assert len(lookonce.load(out + "/nms.onnx", conf=0)(photo))
assert "<html" in lookonce.explain(photo, model)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_training_from_it_is_refused(pulled):
    from lookonce.runtime.model import WEIGHTS_FILE, locate

    with pytest.raises(LookonceError, match="lookonce label"):
        locate(pulled, WEIGHTS_FILE)


def test_cocos_unused_ids_are_no_classes():
    from lookonce.hub.conversion import _classes

    labels = dict(
        enumerate(["N/A", *COCO_NAMES[:11], "street sign", *COCO_NAMES[11:], *"abcdefghi"])
    )
    classes = _classes(labels)
    assert tuple(classes.values()) == COCO_NAMES
    assert (classes[1], classes[13]) == ("person", "stop sign")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "yolos", "architectures": ["YolosForObjectDetection"]}, "is a YolosFor"),
        ({"architectures": ["DetrForSegmentation"]}, "is a DetrForSegmentation"),
        ({"backbone": "hf-hub:someone/else"}, "another repository"),
        ({"decoder_layers": 3}, "its weights lack"),
        ({"d_model": "wide"}, "cannot be converted"),
    ],
)
def test_what_cannot_be_pulled_is_refused_by_name(folder, tmp_path, changes, message):
    edit_config(folder, **changes)
    with pytest.raises(LookonceError, match=message):
        lookonce.pull(folder, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_pickle_is_not_opened(folder, tmp_path):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(LookonceError, match=r"has no model\.safetensors"):
        lookonce.pull(folder, tmp_path / "out")


def test_the_repositorys_code_is_not_run(folder, pulled, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(folder, auto_map={"AutoConfig": "own.C", "AutoModelForObjectDetection": "own.M"})
    again = shutil.copytree(pulled, tmp_path / "out")  # an earlier pull may be replaced
    assert lookonce.load(lookonce.pull(folder, again)).description.notes["source"] == "copy"
    assert not (tmp_path / "ran").exists()


def test_a_conversion_that_differs_is_not_written(saved, tmp_path, monkeypatch):
    from lookonce.hub.conversion import Decoded

    forward = Decoded.forward
    monkeypatch.setattr(Decoded, "forward", lambda self, images: forward(self, images.flip(1)))
    with pytest.raises(LookonceError, match="differs from transformers"):
        lookonce.pull(saved, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["model.onnx", "README.md", "weights.safetensors"])
def test_no_file_of_the_users_is_replaced(saved, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(LookonceError, match=r"not written by lookonce|already in use"):
        lookonce.pull(saved, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_repository_is_read_at_one_commit_and_its_weights_last(folder, monkeypatch):
    from lookonce.hub import repository

    asked = []

    def download(name, file, revision):
        asked.append((file, revision))
        return folder / file

    monkeypatch.setattr(repository, "hf_hub_download", download)
    assert repository.fetch("someone/detector", "v1").revision == folder.name
    assert (asked[0], asked[-1]) == (("config.json", "v1"), ("model.safetensors", folder.name))
    edit_config(folder, architectures=["YolosForObjectDetection"])
    asked.clear()
    with pytest.raises(LookonceError, match="YolosForObjectDetection"):
        repository.fetch("someone/detector", None)
    assert asked == [("config.json", None)]

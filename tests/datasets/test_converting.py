import errno
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO

from labelsets import (
    CAT,
    CAT_ROW,
    DOG,
    DOG_ROW,
    IMAGE,
    SIZE,
    coco_json,
    contents,
    found_of,
    lay_out,
)
from lookonce.datasets import (
    WRITABLE_FORMATS,
    Dataset,
    Sample,
    convert,
    open_dataset,
    write_dataset,
)
from lookonce.errors import DatasetError, LookonceError
from toys import voc_xml

each_target = pytest.mark.parametrize("to", WRITABLE_FORMATS)


def pets(root, content=None):
    return lay_out(root, {"a.png": IMAGE, "labels.json": content or coco_json({"a.png": [CAT]})})


@each_target
def test_random_boxes_and_odd_names_survive(tmp_path, to):
    random = np.random.default_rng(0)
    classes = {"<script>&": 1, "=1+1": 4, "no": 5, "고양이: 1": 90}
    files = {}
    for split in ("train", "val", "test"):
        images = {}
        for name in ("a/1.png", "b/1.png", "b/1.jpg", "사진 [1].PNG", "classes.png"):
            corners = np.sort(random.uniform(0, SIZE, (random.integers(5), 2, 2)), axis=1)
            boxes = [*corners.reshape(-1, 4).tolist(), [199.5, 0, 200, 0.4]]
            images[name] = [(str(random.choice(list(classes))), box) for box in boxes]
        files |= {f"{split}/{name}": IMAGE for name in images}
        files[f"{split}/labels.json"] = coco_json(images, classes)
    source = open_dataset(lay_out(tmp_path / "source", files))
    convert(source, to, tmp_path / "out")
    copy = open_dataset(shutil.move(tmp_path / "out", tmp_path / "moved"))
    assert (copy.format, copy.problems, list(copy.splits)) == (to, [], list(source.splits))
    for split, samples in source.splits.items():
        twins = {sample.path.read_bytes(): sample for sample in copy.splits[split]}
        assert len(twins) == len(samples) == 5
        for old in samples:
            new = twins[old.path.read_bytes()]
            assert np.allclose(new.boxes, old.boxes, atol=1.7 if to == "voc" else 2e-3)
            names = [source.classes[class_id] for class_id in old.class_ids]
            assert [copy.classes[class_id] for class_id in new.class_ids] == names


def test_what_is_written_is_each_formats_own(tmp_path):
    source = pets(tmp_path / "source", coco_json({"a.png": [CAT, DOG]}))
    for to in ("yolo", "voc", "coco"):
        convert(source, to, tmp_path / to)
    rows = np.loadtxt(tmp_path / "yolo/labels/train/a.txt")
    assert np.allclose(rows, np.loadtxt([CAT_ROW, DOG_ROW]))
    config = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())
    assert config == {"train": "images/train", "nc": 2, "names": ["cat", "dog"]}
    xml = "".join((tmp_path / "voc/Annotations/a.xml").read_text().split())
    assert "<xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>50</ymax>" in xml
    assert COCO(tmp_path / "coco/annotations/instances_train.json").anns[1]["bbox"] == [
        20,
        10,
        40,
        40,
    ]


@pytest.mark.parametrize("title", ["pets", "cat"])
def test_cocos_own_ids_are_written_back(tmp_path, title):
    content = coco_json({"a.png": [CAT, DOG]}, {"cat": 4, "dog": 90})
    for category in content["categories"]:
        category["supercategory"] = title
    content["categories"].insert(0, {"id": 0, "name": title, "supercategory": "none"})
    convert(pets(tmp_path / "source", content), "coco", tmp_path / "out")
    written = json.loads((tmp_path / "out/annotations/instances_train.json").read_text())
    assert written["categories"] == content["categories"]
    assert [annotation["category_id"] for annotation in written["annotations"]] == [4, 90]
    assert open_dataset(tmp_path / "out").classes == ("cat", "dog")


def test_losses_are_told(tmp_path):
    content = coco_json({"a.png": [CAT]})
    content["annotations"][0]["iscrowd"] = 1
    source = pets(tmp_path / "source", content)
    assert "crowd boxes that become ordinary objects: 1" in str(
        convert(source, "yolo", tmp_path / "a")
    )
    losses = str(convert(source, "voc", tmp_path / "b"))
    assert "marked difficult instead: 1" in losses and "no box, lost: 1" in losses
    assert "no `difficult` flag" in str(convert(tmp_path / "b", "coco", tmp_path / "c"))


def test_nothing_is_overwritten_or_left_half_done(tmp_path):
    source = pets(tmp_path / "source")
    for out, cause in (
        (source, "in use"),
        (source / "a.png", "in use"),
        (source / "new", "inside"),
    ):
        with pytest.raises(DatasetError, match=cause):
            convert(source, "yolo", out)
    with pytest.raises(DatasetError, match="XML cannot hold"):
        convert(replace(open_dataset(source), classes=("a\1", "b")), "voc", tmp_path / "out")
    dataset = open_dataset(source)
    (source / "a.png").unlink()
    with pytest.raises(LookonceError, match=r"a\.png: No such file"):
        convert(dataset, "voc", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_the_command_says_when_images_were_left_out(tmp_path, cli):
    files = {"a.png": IMAGE, "a.xml": voc_xml([CAT]), "b.png": b"", "b.xml": voc_xml([DOG])}
    (tmp_path / "out").mkdir()
    result = cli(
        "convert", lay_out(tmp_path / "in", files), "--to", "yolo", "--out", tmp_path / "out"
    )
    assert result.returncode == 1 and "b.png" in result.stderr
    assert contents(open_dataset(tmp_path / "out")) == {"a.png": [CAT]}


@each_target
def test_a_dataset_made_in_memory(tmp_path, to):
    lay_out(tmp_path, {"a.png": IMAGE, "b.png": IMAGE})
    found = {"a.png": found_of([(DOG[1], 0.9, 1), (CAT[1], 0.8, 0)]), "b.png": found_of([])}
    samples = [Sample.from_detections(tmp_path / name, *SIZE, each) for name, each in found.items()]
    write_dataset(Dataset.from_samples(["cat", "dog"], val=samples), to, tmp_path / "out")
    assert contents(open_dataset(tmp_path / "out"), "val") == {"a.png": [DOG, CAT], "b.png": []}


def test_what_the_labelling_tools_need_is_written(tmp_path):
    source = pets(tmp_path / "source")
    for to in ("labelme", "cvat", "label-studio"):
        convert(source, to, tmp_path / to)
    labelme = json.loads((tmp_path / "labelme/train/a.json").read_text())
    assert (labelme["imagePath"], labelme["imageData"], labelme["imageWidth"]) == (
        "a.png",
        None,
        200,
    )
    assert labelme["shapes"][0]["points"] == [[20, 10], [60, 50]]
    image = ElementTree.parse(tmp_path / "cvat/annotations.xml").find("image")
    assert (image.get("id"), image.get("name"), image[0].get("occluded")) == ("0", "a.png", "0")
    assert [float(image[0].get(key)) for key in ("xtl", "ytl", "xbr", "ybr")] == [20, 10, 60, 50]
    [task] = json.loads((tmp_path / "label-studio/tasks.json").read_text())
    [result] = task["annotations"][0]["result"]
    assert task["data"]["image"] == "/data/local-files/?d=images/train/a.png"
    assert [result["value"][key] for key in ("x", "y", "width", "height")] == [10, 10, 20, 40]
    control = ElementTree.parse(tmp_path / "label-studio/label_config.xml").find("RectangleLabels")
    assert (control.get("name"), control.get("toName")) == (result["from_name"], result["to_name"])
    assert [label.get("value") for label in control] == ["cat", "dog"]


@pytest.mark.parametrize("out", ["mount", "mount/new/deep"])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), SystemExit(143)])
def test_a_full_disk_or_a_signal_leaves_nothing(tmp_path, monkeypatch, out, failure):
    def copy_half(source, target):
        assert target.is_relative_to(tmp_path / "mount")
        target.write_bytes(b"half")
        raise failure

    source = pets(tmp_path / "source")
    (tmp_path / "mount/lost+found").mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(shutil, "copyfile", copy_half)
    with pytest.raises((DatasetError, SystemExit)) as caught:
        convert(source, "yolo", tmp_path / out)
    assert str(caught.value) in ("143", f"{tmp_path / out}: No space left; nothing was written")
    assert set(tmp_path.rglob("*")) == before

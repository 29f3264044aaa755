"""What holds for every format."""

import ast
import json
import logging
import os
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageOps

from labelsets import CAT, CAT_ROW, DOG, DOG_ROW, IMAGE, SIZE, contents, labels_in, lay_out
from lookonce import datasets
from lookonce.datasets import as_dataset, check, open_dataset
from lookonce.errors import DatasetError

SIZED = ["voc", "coco", "labelme", "cvat", "csv"]
UNSIZED = ["kitti", "keras", "createml", "edge-impulse", "huggingface", "via"]
each_format = pytest.mark.parametrize("format", [*SIZED, *UNSIZED, "label-studio"])
each_sized_format = pytest.mark.parametrize("format", SIZED)


def one_image(root, format, objects, name="a.png", size=SIZE):
    return open_dataset(lay_out(root, {name: IMAGE, **labels_in(format, name, objects, size)}))


@each_format
@pytest.mark.parametrize("name", ["a.png", "사진 [1] 5%.v2.JPG"])
def test_each_format_gives_the_same_dataset(tmp_path, format, name):
    dataset = one_image(tmp_path / "données", format, [DOG, CAT], name)
    assert (dataset.format, dataset.classes, dataset.problems) == (format, ("cat", "dog"), [])
    assert list(dataset.splits) == ["train"]
    assert contents(dataset) == {name: [DOG, CAT]}
    [sample] = dataset.split("train")
    assert (sample.width, sample.height, sample.boxes.dtype) == (*SIZE, np.float32)


@each_format
def test_labels_apart_from_their_images(tmp_path, monkeypatch, format):
    lay_out(tmp_path / "mine", labels_in(format, "a.png", [CAT]))
    lay_out(tmp_path, {"elsewhere/deep/a.png": IMAGE})
    monkeypatch.chdir(tmp_path)
    assert contents(as_dataset("mine", "elsewhere")) == {"a.png": [CAT]}
    with pytest.raises(DatasetError, match="`images=`"):
        as_dataset("mine")
    assert format in UNSIZED or check("mine").splits["train"].boxes == 1


@each_format
def test_faulty_boxes_are_fixed_and_counted(tmp_path, format):
    boxes = [(150, 50, 204, 90), (300, 10, 320, 20), (60, 50, 20, 10), DOG[1], DOG[1]]
    dataset = one_image(tmp_path, format, [("dog", box) for box in boxes])
    kept = [box for _, box in contents(dataset)["a.png"]]
    assert np.allclose(kept, [(150, 50, 200, 90), CAT[1], DOG[1], DOG[1]], atol=1)
    faults = ["4 px out of bounds", "outside the image", "swapped", "repeats"]
    if format == "labelme":  # whose rectangles are saved as they were dragged
        faults.remove("swapped")
    assert all(f in p.message for f, p in zip(faults, dataset.problems, strict=True))
    assert not any(problem.error for problem in dataset.problems)


@each_sized_format
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("stated", ["stored", "upright"])
def test_boxes_turn_with_the_image(tmp_path, format, orientation, stated):
    image, exif = Image.new("L", SIZE), Image.Exif()
    image.paste(255, CAT[1])
    exif[0x0112] = orientation
    image.save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as saved:
        upright = ImageOps.exif_transpose(saved).getbbox()
    box, size = (CAT[1], SIZE) if stated == "stored" else (upright, SIZE[::-1])
    dataset = open_dataset(lay_out(tmp_path, labels_in(format, "a.png", [("cat", box)], size)))
    assert contents(dataset) == {"a.png": [("cat", upright)]}
    assert ["rotated" in p.message for p in dataset.problems] == [True] * (stated == "stored")


@each_sized_format
def test_the_images_own_size_counts(tmp_path, format):
    dataset = one_image(tmp_path, format, [CAT], size=(640, 480))
    assert contents(dataset) == {"a.png": [CAT]}
    assert "640×480, but it is 200×100" in dataset.problems[0].message


@each_sized_format
def test_labels_of_a_larger_original_are_refused(tmp_path, format):
    with pytest.raises(DatasetError, match="do not fit"):
        one_image(tmp_path, format, [("cat", (100, 100, 380, 190))], size=(400, 200))


@pytest.mark.parametrize("format", ["coco", "labelme", "cvat", "csv"])
def test_fractions_are_not_taken_for_pixels(tmp_path, format):
    with pytest.raises(DatasetError, match="fractions"):
        one_image(tmp_path, format, [("cat", (0.1, 0.1, 0.5, 0.5))])


@pytest.mark.parametrize("root", ["annotation", "annotations"])
@pytest.mark.parametrize("entity", ['"ha"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_refused(tmp_path, root, entity):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    bomb = f"<!DOCTYPE {root} [<!ENTITY e0 {entity}>{levels}]><{root}>&e10;</{root}>"
    name = "a.xml" if root == "annotation" else "annotations.xml"
    with pytest.raises(DatasetError, match=f"{name}:1: declares XML entities"):
        open_dataset(lay_out(tmp_path, {"a.png": IMAGE, name: bomb}))


def test_images_alone_are_never_all_background(tmp_path):
    lay_out(tmp_path, {"a.png": IMAGE, "via_export.json": {"a.png123": {"regions": []}}})
    with pytest.raises(DatasetError, match="found no labels"):
        open_dataset(tmp_path)


def test_an_image_labelled_in_another_format_is_not_background(tmp_path):
    files = {f"{stem}.png": IMAGE for stem in "abc"} | {"a.txt": CAT_ROW, "b.txt": CAT_ROW}
    dataset = open_dataset(lay_out(tmp_path, files | labels_in("voc", "c.png", [DOG])))
    assert list(contents(dataset)) == ["a.png", "b.png"]
    assert [(p.file.name, p.error) for p in dataset.problems] == [("c.xml", True)]


def test_an_edit_of_the_same_size_and_time_is_seen(tmp_path):
    lay_out(tmp_path, {"a.png": IMAGE, "a.txt": CAT_ROW, "classes.txt": "cat\ndog"})
    assert contents(open_dataset(tmp_path)) == {"a.png": [CAT]}
    before = (tmp_path / "a.txt").stat()
    (tmp_path / "a.txt").write_text("1" + CAT_ROW[1:])
    os.utime(tmp_path / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert contents(open_dataset(tmp_path)) == {"a.png": [("dog", CAT[1])]}


def test_those_who_use_a_dataset_hear_of_its_problems_once(tmp_path, caplog):
    files = {"a.png": IMAGE, "a.txt": CAT_ROW, "b.png": b"", "b.txt": DOG_ROW, "c.png": IMAGE}
    dataset = open_dataset(lay_out(tmp_path, files))
    with caplog.at_level(logging.WARNING, "lookonce"):
        caplog.clear()
        assert as_dataset(dataset) is dataset
    unlabelled, message = caplog.messages
    assert "c.png: has no label file" in unlabelled
    for part in ("2 problems", "1 of train", "lookonce check", "b.png: the file is empty"):
        assert part in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("set.zip", b"PK", "unzip"),
        ("set.tar.gz", b"", "unzip"),
        ("train.tfrecord", b"", "TFRecord"),
        ("labels.xlsx", b"PK", "save it as CSV"),
        ("a.txt", "gsd:0.1\n10 10 50 10 50 40 10 40 plane 0\n", "DOTA"),
        ("a.txt", "684,8,273,116,1,4,0,0\n", "VisDrone"),
        ("a.txt", "Traffic light 1.5 2.0 30.25 40.0\n", "OIDv4"),
        ("gt.txt", "1,1,912,484,97,109,0,7,1\n", "MOTChallenge"),
        ("a.png.json", {"objects": [{"classTitle": "cat"}]}, "Supervisely"),
        ("det.json", [{"name": "a.png", "labels": [{"box2d": {}}]}], "BDD100K"),
        ("found.json", [{"image_id": 1, "category_id": 1, "score": 1}], "COCO's results"),
        ("export.csv", 'image,label\na.png,"[{""rectanglelabels"": []}]"', "Label Studio's CSV"),
        ("labels.csv", "TRAIN,gs://b/a.png,cat,0.1,0.1,,,0.3,0.3,,", "Vertex"),
        ("mine.json", {"boxes": []}, "mine.json is in no known format"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, cause):
    lay_out(tmp_path, {"a.png": IMAGE, name: content})
    for given in (tmp_path, tmp_path / name):
        with pytest.raises(DatasetError, match=cause):
            open_dataset(given)


def test_a_few_stray_files_do_not_hide_a_format(tmp_path):
    files = {f"{stem}.png": IMAGE for stem in "abcd"} | {"d.txt": CAT_ROW}
    dataset = open_dataset(lay_out(tmp_path, files | labels_in("createml", "a.png", [DOG])))
    assert contents(dataset) == {"a.png": [DOG]}


def test_no_advice_is_to_delete_anything():
    for file in Path(datasets.__file__).parent.rglob("*.py"):
        constants = [
            n.value for n in ast.walk(ast.parse(file.read_bytes())) if type(n) is ast.Constant
        ]
        assert not [text for text in constants if re.search(r"\b(remove|delete) ", str(text))]


def spoilt(content, random):
    """`content` with one value, at any depth, replaced by one of another type."""
    if isinstance(content, str) and len(content) > 30:
        place = random.randrange(len(content))
        return content[:place] + random.choice(["", ",", " ", "\n", "x"]) + content[place + 2 :]
    if isinstance(content, dict | list | tuple) and content and random.random() < 0.85:
        copy = dict(content) if isinstance(content, dict) else list(content)
        key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
        copy[key] = spoilt(copy[key], random)
        return copy
    return random.choice([None, [], {}, "", "x", -1, 1e300, [[]], [1], {"a": 1}, True])


@each_format
def test_a_spoilt_file_gives_a_dataset_or_a_message(tmp_path, format):
    random = Random(0)
    lay_out(tmp_path, {"a.png": IMAGE, **labels_in(format, "a.png", [CAT, DOG])})
    name, content = next(iter(labels_in(format, "a.png", [CAT, DOG]).items()))
    for _ in range(150):
        changed = spoilt(content, random)
        lay_out(tmp_path, {name: changed if isinstance(changed, str) else json.dumps(changed)})
        try:
            samples = open_dataset(tmp_path).splits["train"]
        except DatasetError as error:
            assert str(tmp_path) in str(error)
        else:
            assert all(((s.boxes >= 0) & (s.boxes <= SIZE * 2)).all() for s in samples)


def test_missing_paths_and_splits_are_named(tmp_path):
    with pytest.raises(DatasetError, match="nowhere: no such"):
        open_dataset(tmp_path / "nowhere")
    with pytest.raises(DatasetError, match="nowhere: is not a folder"):
        open_dataset(tmp_path, tmp_path / "nowhere")
    with pytest.raises(DatasetError, match="no 'val' split; it has: train"):
        one_image(tmp_path, "voc", [CAT]).split("val")

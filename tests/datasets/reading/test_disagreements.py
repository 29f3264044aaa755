"""Sources that disagree or are left out are named by `check`, and to whoever trains."""

import pytest

from labelsets import (
    CAT,
    CAT_ROW,
    DOG,
    IMAGE,
    contents,
    labels_in,
    lay_out,
    turned_image,
)
from lookonce.datasets import as_dataset, check, open_dataset
from lookonce.errors import DatasetError


def yolo(*stems):
    return {f"{s}.png": IMAGE for s in stems} | {f"{s}.txt": CAT_ROW for s in stems}


def corners(format, *areas):
    """Labels whose x, y, width and height are really x1, y1, x2 and y2."""
    [(name, labels)] = labels_in(format, "a.png", [("dog", (100, 20, 280, 110))]).items()
    for area in areas:
        labels["annotations"][0]["area"] = area
    return {"a.png": IMAGE, name: labels}


YAML = {"data.yaml": "train: train\nnames: [cat, dog]"}
FOLDS = {"train.txt": "a.png", "val.txt": "b.png", "train2.txt": "b.png", "val2.txt": "a.png"}
VOC = (
    {"a.png": IMAGE, "b.png": IMAGE}
    | labels_in("voc", "a.png", [CAT])
    | labels_in("voc", "b.png", [CAT])
)
CASES = [
    (yolo("train/a") | YAML | {"train/classes.txt": "dog\ncat"}, "disagrees with data.yaml"),
    (yolo("train/a") | YAML | {"obj.names": "cat\ncow"}, "class 1 is 'cow' here"),
    (yolo("train/a", "val/b") | YAML, "labelled but not named by data.yaml"),
    (yolo("a", "b") | {"train.txt": "a.png"}, "1 here, such as b.png"),
    (yolo("a", "b") | FOLDS, "not train2.txt, val2.txt"),
    (VOC | {f"ImageSets/Main/{k}": v for k, v in FOLDS.items()}, "not train2.txt, val2.txt"),
    (yolo("a") | {"classes.txt": "Cat\ncat"}, "'Cat' and 'cat' differ only by case"),
    (yolo("a") | {"classes.txt": "hot dog\nhot_dog"}, "differ only by case or separator"),
    (corners("coco", 80 * 70), "are corners"),
    (corners("coco"), "look like corners"),
    (corners("huggingface"), "look like corners"),
    ({"a.jpg": turned_image(6), "a.txt": CAT_ROW}, "EXIF"),
    ({"a.jpg": turned_image(3)} | labels_in("voc", "a.jpg", [CAT]), "EXIF"),
    ({"a.jpg": turned_image(8)} | labels_in("via", "a.jpg", [CAT]), "EXIF"),
    (
        {"a.jpg": turned_image(6)} | labels_in("coco", "a.jpg", [("cat", (9, 9, 90, 190))]),
        "fit only the upright",
    ),
    *(
        ({"a.png": IMAGE, "b.png": IMAGE} | labels_in(format, "a.png", [CAT]), "such as b.png")
        for format in ("coco", "cvat", "csv", "createml")
    ),
]


@pytest.mark.parametrize(("files", "words"), CASES)
def test_said_by_check_and_on_opening(tmp_path, caplog, files, words):
    problems = check(lay_out(tmp_path, files)).problems
    assert sum(words in problem.message for problem in problems) == 1
    as_dataset(tmp_path)
    assert words in caplog.text


def test_areas_prove_corners(tmp_path):
    assert contents(open_dataset(lay_out(tmp_path, corners("coco", 80 * 70)))) == {"a.png": [DOG]}


def test_a_shorter_list_of_the_same_names_agrees(tmp_path):
    files = yolo("train/a") | YAML | {"train/classes.txt": "cat"}
    assert open_dataset(lay_out(tmp_path, files)).problems == []


def test_alternative_lists_are_never_merged(tmp_path):
    dataset = open_dataset(lay_out(tmp_path / "plain", yolo("a", "b") | FOLDS))
    assert (list(contents(dataset)), list(contents(dataset, "val"))) == (["a.png"], ["b.png"])
    numbered = {name.replace(".", "1."): text for name, text in FOLDS.items()}
    with pytest.raises(DatasetError, match="overlap"):
        open_dataset(lay_out(tmp_path / "numbered", yolo("a", "b") | numbered))

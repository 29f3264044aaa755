"""Labels are paired or their images left out; they never turn into background."""

import pytest

from labelsets import CAT, CAT_ROW, IMAGE, contents, labels_in, lay_out
from lookonce.datasets import open_dataset
from lookonce.errors import DatasetError

NAMES = {"classes.txt": "cat\ndog"}


@pytest.mark.parametrize("format", ["yolo", "voc", "labelme", "kitti"])
@pytest.mark.parametrize("stem", ["my cat.png", "0a1b2c3d-my_cat", "0a1b2c3d__my%20cat", "MY CAT"])
def test_other_names_for_a_label_file(tmp_path, format, stem):
    labels = {"a.txt": CAT_ROW} if format == "yolo" else labels_in(format, "old.png", [CAT])
    [(name, content)] = labels.items()
    files = {"images/my cat.png": IMAGE, f"labels/{stem}.{name.split('.')[-1]}": content}
    dataset = open_dataset(lay_out(tmp_path, files | NAMES))
    assert (contents(dataset), dataset.problems) == ({"my cat.png": [CAT]}, [])


def test_a_suffix_in_the_labels_name_tells_images_apart(tmp_path):
    files = {"1.png": IMAGE, "1.jpg": IMAGE, "1.png.txt": CAT_ROW, "1.jpg.txt": ""}
    assert contents(open_dataset(lay_out(tmp_path, files | NAMES))) == {"1.png": [CAT], "1.jpg": []}


@pytest.mark.parametrize("stray", ["train/b_labels.txt", "train/b.txt.txt", "val/b.txt"])
@pytest.mark.parametrize("row", [CAT_ROW, "cat,20,10,60,50"])
def test_an_unpaired_label_never_leaves_a_background_image(tmp_path, stray, row):
    files = dict.fromkeys(["train/a.png", "train/b.png", "val/c.png"], IMAGE)
    files |= dict.fromkeys(["train/a.txt", "val/c.txt"], CAT_ROW) | {stray: row}
    dataset = open_dataset(lay_out(tmp_path, files | NAMES))
    assert (contents(dataset), dataset.left_out) == ({"a.png": [CAT]}, {"train": 1})


@pytest.mark.parametrize(
    ("folder", "kept"),
    [(name, True) for name in ("bg", "Negatives", "background_images2", "hard-negative")]
    + [
        (name, False)
        for name in ("bgr", "negev", "empty_shelves", "gram_negative", "no_bg", "bg猫")
    ],
)
def test_which_folders_are_background(tmp_path, folder, kept):
    files = {"pets/a.png": IMAGE, "pets/a.txt": CAT_ROW, f"{folder}/b.png": IMAGE}
    assert ("b.png" in contents(open_dataset(lay_out(tmp_path, files)))) == kept


def test_candidates_that_are_copies_are_one_image(tmp_path):
    image = lay_out(tmp_path, {"one/a.png": IMAGE}).joinpath("one/a.png").read_bytes()
    dataset = open_dataset(
        lay_out(tmp_path, {"two/a.png": image, **labels_in("coco", "a.png", [CAT])})
    )
    assert (contents(dataset), dataset.problems) == ({"a.png": [CAT]}, [])
    with pytest.raises(DatasetError, match="could be"):
        open_dataset(lay_out(tmp_path, {"two/a.png": IMAGE}))

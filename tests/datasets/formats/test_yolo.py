import logging

import numpy as np
import pytest

from labelsets import CAT, CAT_ROW, DOG, DOG_ROW, IMAGE, contents, lay_out
from lookonce.datasets import open_dataset
from lookonce.errors import DatasetError

NAMES = "names: [cat, dog]\n"
BOTH = CAT_ROW + DOG_ROW


def splits(images="{}/images", labels="{}/labels", val="valid"):
    """Two splits whose images have one name."""
    files = {}
    for folder, row in (("train", CAT_ROW), (val, DOG_ROW)):
        files |= {f"{images.format(folder)}/1.jpg": IMAGE, f"{labels.format(folder)}/1.txt": row}
    return files


def assert_splits(dataset):
    assert (contents(dataset), contents(dataset, "val")) == ({"1.jpg": [CAT]}, {"1.jpg": [DOG]})
    assert not any(problem.error for problem in dataset.problems)


def with_rows(root, rows, config=NAMES):
    files = {"a.png": IMAGE, "a.txt": rows, "b.png": IMAGE, "b.txt": CAT_ROW}
    return open_dataset(lay_out(root, files | {"data.yaml": f"train: .\n{config}"}))


@pytest.mark.parametrize(
    "config",
    [
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images",
        "train: train/images\nval: ./valid/images/\ntest:",
        "path: ../datasets/pets\ntrain: train/images\nval: [valid/images]",
        "train: /content/pets-3/train/images\nvalid: /content/pets-3/valid/images",
        "train: C:\\Users\\me\\train\\images\nval: C:\\Users\\me\\valid\\images",
        "train: train\nval: valid",
    ],
)
@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_paths_are_found_from_the_files_own_place(tmp_path, config, given):
    root = lay_out(tmp_path / "pets", splits() | {"data.yaml": f"{config}\n{NAMES}"})
    assert_splits(open_dataset(root / given))


def test_the_choice_is_printed_and_two_matches_are_an_error(tmp_path, caplog):
    root = lay_out(tmp_path / "pets", splits() | {"data.yaml": f"train: ../train/images\n{NAMES}"})
    with caplog.at_level(logging.INFO, "lookonce"):
        open_dataset(root)
    assert f"../train/images is not there; using {root / 'train/images'}" in caplog.text
    lay_out(tmp_path, splits())
    with pytest.raises(DatasetError, match=r"could be .* or "):
        open_dataset(root)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/{}", "labels/{}"),
        ("{}", "{}"),
        ("photos/{}", "boxes/{}"),
        ("{}/JPEGImages", "{}/Labels"),
    ],
)
def test_a_folder_needs_no_config(tmp_path, images, labels):
    files = splits(images, labels) | {"classes.txt": "cat\r\ndog\r\n\r\n", "README.txt": "Pets"}
    assert_splits(open_dataset(lay_out(tmp_path, files)))


def test_a_config_may_point_elsewhere_or_through_links(tmp_path):
    lay_out(tmp_path / "store", splits("images/{}", "labels/{}"))
    config = f"train: images/train\nval: images/valid\n{NAMES}"
    lay_out(tmp_path, {"far/pets.yaml": f"path: ../store\n{config}", "near/data.yaml": config})
    assert_splits(open_dataset(tmp_path / "far/pets.yaml"))
    for name in ("images", "labels"):
        (tmp_path / "near" / name).symlink_to(tmp_path / "store" / name)
    assert_splits(open_dataset(tmp_path / "near"))


def test_a_config_with_its_images_apart(tmp_path):
    config = {"set/data.yaml": f"train: images/train\nval: images/valid\n{NAMES}"}
    lay_out(tmp_path, splits("photos/{}", "set/labels/{}") | config)
    assert_splits(open_dataset(tmp_path / "set", tmp_path / "photos"))


def test_darknet_lists_from_another_machine(tmp_path):
    files = splits("obj/{}", "obj/{}") | {
        "obj.data": "classes= 2\ntrain = data/a.txt \nvalid=data/b.txt\nnames = cfg/obj.names",
        "obj.names": "cat\n\ndog\n\n",
        "a.txt": "/home/me/darknet/obj/train/1.jpg\r\n",
        "b.txt": "D:\\obj\\valid\\1.jpg\n",
    }
    assert_splits(open_dataset(lay_out(tmp_path, files) / "obj.data"))


def test_a_listed_image_that_is_missing_or_unclear_is_not_guessed(tmp_path):
    files = {f"{name}.png": IMAGE for name in ("a/1", "a/2", "b/2", "b/3")}
    files |= {name.replace(".png", ".txt"): CAT_ROW for name in files}
    listed = {"list.txt": "x/2.png\nb/1.png\n./b/3.png", "data.yaml": f"train: list.txt\n{NAMES}"}
    dataset = open_dataset(lay_out(tmp_path, files | listed))
    assert (list(contents(dataset)), dataset.left_out) == (["3.png"], {"train": 2})
    messages = {problem.line: problem.message for problem in dataset.problems}
    assert "could be" in messages[1] and "missing" in messages[2]


def test_splits_that_number_classes_differently(tmp_path):
    names = {"train/_darknet.labels": "cat\ndog", "valid/_darknet.labels": "cow\nant\ndog"}
    files = splits("{}", "{}") | names | {"valid/1.txt": "2" + DOG_ROW[1:]}
    assert_splits(open_dataset(lay_out(tmp_path, files)))


def test_a_test_folder_that_the_config_omits(tmp_path):
    files = splits(val="test") | {"data.yaml": f"train: train/images\n{NAMES}"}
    assert contents(open_dataset(lay_out(tmp_path, files)), "test") == {"1.jpg": [DOG]}


@pytest.mark.parametrize(
    "rows",
    [
        BOTH.replace("\n", "\r\n"),
        BOTH.replace("\n", "\r"),
        "\ufeff" + BOTH,
        BOTH.replace(" ", "\t"),
        f"\n  {CAT_ROW} \n\n{DOG_ROW}\n",
        "0.0" + BOTH[1:],
        BOTH.strip(),
        BOTH.replace(".", ","),
        "0 2e-1 .3 0.2 0.4 # a cat\n" + DOG_ROW,
        "0 0.1 0.3 0.2 0.1 0.3 0.3 0.2 0.5\n" + DOG_ROW,
        CAT_ROW + "1 0.5 0.2 0.9 0.2 0.7 0.9",
    ],
)
def test_rows_as_people_save_them(tmp_path, rows):
    dataset = with_rows(tmp_path, rows)
    assert (contents(dataset)["a.png"], dataset.problems) == ([CAT, DOG], [])


def test_keypoints_are_not_a_polygon(tmp_path):
    dataset = with_rows(tmp_path, "0 0.2 0.3 0.2 0.4 .1 .1 2 .9 .9 2", NAMES + "kpt_shape: [2, 3]")
    assert contents(dataset)["a.png"] == [CAT]


def test_a_bad_box_costs_only_itself(tmp_path):
    dataset = with_rows(tmp_path, "0 0.902 0.5 0.2 0.2\n0 0.5 0.5 0 0.2\n" + DOG_ROW)
    assert contents(dataset)["a.png"] == [("cat", (160.4, 40, 200, 60)), DOG]
    assert [(problem.line, problem.error) for problem in dataset.problems] == [
        (1, False),
        (2, False),
    ]


@pytest.mark.parametrize(
    ("rows", "line", "cause"),
    [
        (CAT_ROW + "1 140 55 80 70", 2, "pixels"),
        (CAT_ROW + "\n2 0.5 0.5 0.1 0.1", 3, "class 2 is not among the 2 names"),
        ("-1 0.5 0.5 0.1 0.1", 1, "class -1"),
        ("0.5 0.5 0.5 0.1 0.1", 1, "class 0.5"),
        ("cat 0.5 0.5 0.1 0.1", 1, "the class is 'cat'"),
        ("0 0.5 nan 0.1 0.1", 1, "'nan'"),
        ("0 0.5 0.5 0.1 0.1 0.93", 1, "6 values"),
        ("0,0.5,0.5,0.1,0.1", 1, "spaces"),
        (BOTH.encode("utf-16"), 1, "UTF-16"),
        (BOTH.encode("utf-16-le"), 1, "UTF-16"),
    ],
)
def test_an_unreadable_row_costs_its_image_and_names_the_line(tmp_path, rows, line, cause):
    dataset = with_rows(tmp_path, rows)
    [problem] = dataset.problems
    assert (problem.file.name, problem.line, problem.error) == ("a.txt", line, True)
    assert cause in problem.message
    assert (list(contents(dataset)), dataset.left_out) == (["b.png"], {"train": 1})


@pytest.mark.parametrize(
    ("config", "classes"),
    [
        ("names:\n  1: dog\n  0: cat", ("cat", "dog")),
        ("names: [no, 010]", ("no", "010")),
        ("nc: 2", ("0", "1")),
        ("names: ['<script>', '=1+1']", ("<script>", "=1+1")),
    ],
)
def test_names_stay_as_written(tmp_path, config, classes):
    assert with_rows(tmp_path, BOTH, config).classes == classes


def test_unnamed_classes_go_by_number(tmp_path):
    dataset = open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "a.txt": "1" + DOG_ROW}))
    assert dataset.classes == tuple(map(str, range(12)))
    assert dataset.splits["train"][0].class_ids.tolist() == [11]


def test_images_with_no_objects_are_kept(tmp_path):
    files = {f"images/{n}.png": IMAGE for n in range(9)} | {"backgrounds/sky.png": IMAGE}
    dataset = open_dataset(lay_out(tmp_path, files | {"labels/0.txt": CAT_ROW, "labels/1.txt": ""}))
    assert sorted(len(sample.boxes) for sample in dataset.splits["train"]) == [0] * 9 + [1]
    assert len(dataset.problems) == 8 and not dataset.left_out


def test_a_split_whose_labels_were_not_read_is_refused(tmp_path):
    files = splits() | {"data.yaml": f"train: train/images\nval: valid/images\n{NAMES}"}
    files["valid/labels/1.xml"] = files.pop("valid/labels/1.txt")
    with pytest.raises(DatasetError, match="valid/images: no image here has a YOLO label"):
        open_dataset(lay_out(tmp_path, files))


def test_a_folder_whose_labels_were_not_read_is_left_out(tmp_path):
    dataset = open_dataset(lay_out(tmp_path, splits() | {"train/images/more/1.jpg": IMAGE}))
    assert (len(dataset.splits["train"]), dataset.left_out) == (1, {"train": 1})


def test_labels_with_no_image_or_with_two(tmp_path):
    files = dict.fromkeys(["1.png", "1.jpg", "3.png"], IMAGE)
    dataset = open_dataset(lay_out(tmp_path, files | {f"{n}.txt": CAT_ROW for n in (1, 2, 3)}))
    assert list(contents(dataset)) == ["3.png"]
    assert {(p.file.name, p.error) for p in dataset.problems} == {("1.txt", True), ("2.txt", True)}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("train: .\nnames: [cat\nnc: 1", "data.yaml:3: is not YAML"),
        ("train: .", "has no `names`"),
        ("train: .\nnames: empty.names", "empty.names: is empty"),
        ("- cat", "give a dataset's data.yaml"),
        ("train: .\nnames: [[cat]]", "must be a list of names"),
        (f"train: nowhere\n{NAMES}", "no images at nowhere"),
    ],
)
def test_a_bad_config_is_named(tmp_path, config, cause):
    with pytest.raises(DatasetError, match=cause):
        open_dataset(lay_out(tmp_path, {"data.yaml": config, "empty.names": ""}) / "data.yaml")


@pytest.mark.parametrize("points", [".1 .1 2 .9 .9 2", "0 0 0 .2 .3 1 .25 .4 1", ".2 .3 1 " * 4])
def test_visibility_flags_show_keypoints(tmp_path, points):
    assert contents(with_rows(tmp_path, f"0 0.2 0.3 0.2 0.4 {points}"))["a.png"] == [CAT]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0 .75 .7 .2 .3 .7 .6 .8 .8 0 0", "kpt_shape"),
        ("0 .75 .7 .2 .3 .7 .6 .93 .8 .8 .12", "kpt_shape"),
        ("0 .5 .5 .5 .6 .4 .4 .6 .4 .5 .7\n" * 10, "kpt_shape"),
        ("0 .75 .7 .2 .3 .91 1", "track id"),
        ("0 .75 .7 .2 .3 .91 2\n1 .2 .2 .1 .1 .5 17", "track id"),
        ("0 .1 .1 .5 .1 .5 .5 .1 .5 .91 2", "track id"),
        ("0 .1 .1 .5 .1 .5 .5 .1 .5 .91", "score"),
    ],
)
def test_keypoints_scores_and_track_ids_are_never_polygons(tmp_path, rows, cause):
    dataset = with_rows(tmp_path, rows)
    assert list(contents(dataset)) == ["b.png"]
    assert dataset.problems[0].error and cause in dataset.problems[0].message


def test_a_polygon_that_looks_like_keypoints_can_be_declared(tmp_path):
    dataset = with_rows(tmp_path, "0 .75 .7 .2 .3 .7 .6", NAMES + "task: segment")
    assert contents(dataset)["a.png"] == [("cat", (40, 30, 150, 70))]


@pytest.mark.parametrize("corners", [(4, 5), (12, 13), (5, 40)])
def test_small_central_polygons_are_not_taken_for_keypoints(tmp_path, corners):
    random, rows = np.random.default_rng(0), []
    count = 30 if corners != (12, 13) else 5
    for _ in range(count):
        angles = np.linspace(0, 2 * np.pi, random.integers(*corners), endpoint=False)
        points = random.uniform(0.45, 0.55, 2) + 0.05 * np.c_[np.cos(angles), np.sin(angles)]
        rows.append(" ".join(map(str, [0, *points.ravel()])))
    assert len(contents(with_rows(tmp_path, "\n".join(rows)))["a.png"]) == count


@pytest.mark.parametrize(
    "keys", ["Train: train/images\nValidation: valid/images", "default: default.txt"]
)
def test_cvats_subsets_as_keys(tmp_path, keys):
    assert_splits(open_dataset(lay_out(tmp_path, splits() | {"data.yaml": f"{keys}\n{NAMES}"})))


def test_a_split_given_as_images(tmp_path):
    config = f"train: [train/images/1.jpg]\nval: valid/images\n{NAMES}"
    assert_splits(open_dataset(lay_out(tmp_path, splits() | {"data.yaml": config})))

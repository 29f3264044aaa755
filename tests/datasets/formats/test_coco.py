import json

import pytest

from labelsets import CAT, DOG, IMAGE, coco_json, contents, lay_out
from lookonce.datasets import check, open_dataset
from lookonce.errors import DatasetError


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("{}/_annotations.coco.json", "{}"),
        ("{}.json", "images/{}"),
    ],
)
def test_splits_are_matched_by_class_name(tmp_path, labels, images):
    files = {f"{images.format(split)}/1.jpg": IMAGE for split in ("train", "val")}
    files[labels.format("train")] = coco_json({"1.jpg": [CAT]}, {"cow": 90, "cat": 1, "dog": 4})
    files[labels.format("val")] = coco_json({"1.jpg": [DOG]}, {"dog": 0, "cat": 1})
    files["annotations/captions_val2017.json"] = {"images": [{}], "annotations": [{}]}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert (dataset.classes, dataset.problems) == (("cat", "dog", "cow"), [])
    assert (contents(dataset), contents(dataset, "val")) == ({"1.jpg": [CAT]}, {"1.jpg": [DOG]})
    alone = open_dataset(tmp_path / labels.format("val"))
    assert [sample.path for sample in alone.split("val")] == [dataset.splits["val"][0].path]


def test_a_missing_image_does_not_take_another_splits_namesake(tmp_path):
    files = {"train/1.jpg": IMAGE, "val/2.jpg": IMAGE, "train.json": coco_json({"1.jpg": [CAT]})}
    files["val.json"] = coco_json({"1.jpg": [DOG], "2.jpg": [DOG]})
    dataset = open_dataset(lay_out(tmp_path, files))
    assert (list(contents(dataset, "val")), dataset.left_out) == (["2.jpg"], {"val": 1})


def test_a_file_of_all_labels_beside_those_of_the_splits(tmp_path):
    files = {f"images/{n}.jpg": IMAGE for n in (1, 2)}
    files |= {"all.json": coco_json({"1.jpg": [CAT], "2.jpg": [DOG]})}
    dataset = open_dataset(lay_out(tmp_path, files | {"val.json": coco_json({"2.jpg": [DOG]})}))
    assert (contents(dataset), contents(dataset, "val")) == ({"1.jpg": [CAT]}, {"2.jpg": [DOG]})
    with pytest.raises(DatasetError, match="both label"):
        open_dataset(lay_out(tmp_path, {"all_v2.json": files["all.json"]}))


def test_crowds_polygons_and_ids_as_text(tmp_path):
    content = coco_json({"a.png": [CAT, DOG]})
    content["annotations"][0] |= {"iscrowd": 1, "image_id": "1", "category_id": 1.0}
    content["annotations"][1] |= {"bbox": [], "segmentation": [[100, 20, 180, 20, 140, 90]]}
    dataset = open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "labels.json": content}))
    assert contents(dataset) == {"a.png": [CAT, DOG]}
    assert dataset.splits["train"][0].crowd.tolist() == [True, False]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"category_id": 7}, "annotation 0 of a.png has category 7"),
        ({"bbox": [1, 2, 3]}, 'no "bbox"'),
        ({"bbox": [1, 2, 3, None]}, "give a number"),
        ({"image_id": 9}, "image 9, which is not listed"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, change, cause):
    content = coco_json({"a.png": [CAT], "b.png": [DOG]})
    content["annotations"][0] |= change
    files = {"a.png": IMAGE, "b.png": IMAGE, "labels.json": content}
    [problem] = open_dataset(lay_out(tmp_path, files)).problems
    assert problem.error and cause in problem.message


def test_a_file_that_is_cut_short_is_not_passed_over(tmp_path):
    whole = coco_json({"a.png": [CAT]})
    files = {"a.png": IMAGE, "train.json": whole, "val.json": json.dumps(whole, indent=1)[:60]}
    with pytest.raises(DatasetError, match=r"val.json:\d+: is not JSON"):
        open_dataset(lay_out(tmp_path, files))


def test_a_split_whose_file_is_lost_is_reported(tmp_path):
    files = {"train/a.png": IMAGE, "train/labels.json": coco_json({"a.png": [CAT]})}
    dataset = open_dataset(
        lay_out(tmp_path, files | {"valid/b.png": IMAGE, "valid/labels.json": ""})
    )
    assert [problem.file for problem in dataset.problems] == [tmp_path / "valid"]


def with_change(root, change, **whole):
    content = coco_json({"a.png": [CAT]}) | whole
    content["annotations"][0] |= change
    return open_dataset(lay_out(root, {"a.png": IMAGE, "labels.json": content}))


@pytest.mark.parametrize(
    "change",
    [
        {"score": 0.5, "track_id": 3, "keypoints": [1, 1, 2], "angle": 0},
        {"bbox": [15, 10, 50, 40], "attributes": {"rotation": 270.0}, "box": (20, 5, 60, 55)},
        {"bbox": [40, 30, 28, 28, 45], "segmentation": [[40, 10, 60, 30, 40, 50, 20, 30]]},
    ],
)
def test_extras_give_the_box_alone_or_its_upright_extent(tmp_path, change):
    assert contents(with_change(tmp_path, change)) == {
        "a.png": [("cat", change.get("box", CAT[1]))]
    }


@pytest.mark.parametrize("change", [{"bbox": [40, 30, 28, 28, 45]}, {"angle": 0.5}])
def test_an_angle_of_no_known_unit_is_named(tmp_path, change):
    with pytest.raises(DatasetError, match="angle"):
        with_change(tmp_path, change)


@pytest.mark.parametrize(("attributes", "crowds"), [({"occluded": False}, 0), ({}, 1)])
def test_cvats_masks_are_no_crowds(tmp_path, attributes, crowds):
    mask = {"iscrowd": 1, "segmentation": {"counts": [1]}, "attributes": attributes}
    assert check(with_change(tmp_path, mask)).crowds == crowds


@pytest.mark.parametrize(("category", "name"), [(None, "object"), (3, "3")])
def test_with_no_categories(tmp_path, category, name):
    assert with_change(tmp_path, {"category_id": category}, categories=[]).classes == (name,)


def test_a_test_file_with_no_annotations_is_not_background(tmp_path):
    files = {"train/a.png": IMAGE, "test/b.png": IMAGE, "train.json": coco_json({"a.png": [CAT]})}
    files["test.json"] = {"images": [{"id": 1, "file_name": "b.png"}]}
    dataset = open_dataset(lay_out(tmp_path, files))
    assert list(dataset.splits) == ["train"]
    assert "test.json: has no labels" in str(dataset.problems[0])

import pytest

from labelsets import (
    CAT,
    IMAGE,
    contents,
    labels_in,
    lay_out,
    studio_task,
    turned_image,
)
from lookonce.datasets import open_dataset

BOX = {"x": 10, "y": 10, "width": 20, "height": 40}
A_CAT = BOX | {"rectanglelabels": ["cat"]}


def opened(root, tasks, images=("a.png",)):
    return open_dataset(lay_out(root, dict.fromkeys(images, IMAGE) | {"export.json": tasks}))


@pytest.mark.parametrize(
    ("values", "box"),
    [
        # 40×20 px at (60, 10), turned a quarter clockwise about that corner.
        ([A_CAT | {"x": 30, "height": 20, "rotation": 90}], (40, 10, 60, 50)),
        ([{"points": [[10, 10], [30, 10], [20, 50]], "polygonlabels": ["cat"]}], CAT[1]),
        (
            [
                {
                    "x": 20,
                    "y": 30,
                    "radiusX": 5,
                    "radiusY": 20,
                    "rotation": 90,
                    "ellipselabels": ["cat"],
                }
            ],
            (20, 20, 60, 40),
        ),
        (
            [
                BOX | {"id": "r"},
                BOX | {"id": "r", "labels": ["cat"]},
                BOX | {"id": "r", "text": ["x"]},
            ],
            CAT[1],
        ),
        (
            [
                {"choices": ["day"]},
                A_CAT,
                {"x": 1, "y": 1, "width": 0.3, "keypointlabels": ["ear"]},
            ],
            CAT[1],
        ),
    ],
)
def test_regions(tmp_path, values, box):
    assert contents(opened(tmp_path, [studio_task("a.png", *values)])) == {"a.png": [("cat", box)]}


def test_json_min(tmp_path):
    tasks = [
        {"photo": "a.png", "label": [A_CAT], "annotation_id": 1},
        {"photo": "b.png", "annotation_id": 2},
    ]
    assert contents(opened(tmp_path, tasks, ["a.png", "b.png"])) == {"a.png": [CAT], "b.png": []}


def test_only_finished_tasks_are_used(tmp_path):
    tasks = [studio_task(f"{stem}.png", A_CAT) for stem in "abc"] + [studio_task("d.png")]
    tasks[0]["annotations"].insert(0, {"result": [], "updated_at": "2024"})
    tasks[0]["annotations"][1]["updated_at"] = "2025"
    tasks[1]["annotations"][0]["was_cancelled"] = True
    tasks[2]["predictions"] = tasks[2].pop("annotations")
    tasks.append(studio_task("e.png", {"rle": [0, 1], "brushlabels": ["cat"]}))
    dataset = opened(tmp_path, tasks, [f"{stem}.png" for stem in "abcde"])
    assert contents(dataset) == {"a.png": [CAT], "d.png": []}
    for part in ("the latest is read", "2 of its 5 tasks", "is a mask"):
        assert part in str(dataset.problems)


@pytest.mark.parametrize(
    "stated",
    [
        "/data/upload/3/0a1b2c3d-my_cat_1.png",
        "/data/local-files/?d=pets/d1/my%20cat%20(1).png",
        "https://example.invalid/d1/my%20cat%20%281%29.png?Expires=1/2",
        "s3://bucket/d1/my cat (1).png",
    ],
)
def test_addresses(tmp_path, stated):
    images = ["d1/my cat (1).png", "d2/other.png" if "upload" in stated else "d2/my cat (1).png"]
    [sample] = opened(tmp_path, [studio_task(stated, A_CAT)], images).split("train")
    assert sample.path == tmp_path / images[0]


@pytest.mark.parametrize("format", ["coco", "voc"])
def test_its_other_exports_are_upright_whatever_size_they_state(tmp_path, format):
    [(name, labels)] = labels_in(format, "a.jpg", [CAT]).items()
    if format == "coco":
        labels["info"] = {"contributor": "Label Studio"}
    else:
        labels = labels.replace("<size>", "<owner><name>Label Studio</name></owner><size>")
    dataset = open_dataset(lay_out(tmp_path, {"a.jpg": turned_image(6), name: labels}))
    assert (contents(dataset), dataset.problems) == ({"a.jpg": [CAT]}, [])

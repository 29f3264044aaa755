from labelsets import CAT, DOG, IMAGE, contents, labels_in, lay_out
from lookonce.datasets import open_dataset


def test_labelme_shapes_give_their_extent(tmp_path):
    shapes = [
        {"label": "cat", "points": [[40, 30], [52, 46]], "shape_type": "circle"},
        {"label": "dog", "points": [[100, 20], [120, 20], [110, 50]], "group_id": 0},
        {"label": "dog", "points": [[160, 90], [180, 90], [170, 50]], "group_id": 0},
        {"label": "cat", "points": [[60, 10], [20, 50]], "shape_type": "rectangle", "group_id": 0},
        {"label": "nose", "points": [[5, 5]], "shape_type": "point"},
    ]
    content = {"shapes": shapes, "imagePath": "..\\old\\a.jpg"}
    dataset = open_dataset(lay_out(tmp_path, {"a.png": IMAGE, "a.json": content, "new.png": IMAGE}))
    assert contents(dataset) == {"a.png": [CAT, DOG, CAT]}
    assert "shape 5 (point)" in dataset.problems[0].message
    assert "new.png: has no label file, so it is not used" in str(dataset.problems[-1])


def test_reserved_names_are_no_classes(tmp_path):
    objects = [("__ignore__", DOG[1]), CAT, ("_background_", DOG[1])]
    for format in ("labelme", "voc"):
        files = {"a.png": IMAGE, **labels_in(format, "a.png", objects)}
        dataset = open_dataset(lay_out(tmp_path / format, files))
        assert (dataset.classes, contents(dataset)) == (("cat",), {"a.png": [CAT]})

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lookonce
from lookonce.datasets import Dataset, Sample
from lookonce.training.data.splits import all_classes, divide, hold_out
from toys import shape_scene, write_voc


def samples(folder, *class_ids):
    def sample(index, ids):
        boxes, plain = np.tile(np.float32([0, 0, 8, 8]), (len(ids), 1)), np.zeros(len(ids), bool)
        return Sample(Path(folder, f"{index}.png"), 9, 9, boxes, np.array(ids, int), plain, plain)

    return [sample(index, ids) for index, ids in enumerate(class_ids)]


@pytest.mark.parametrize("seed", range(10))
def test_each_class_that_can_spare_an_image_is_held_out(seed):
    held = hold_out(samples("a", *[[]] * 45, [0], [0], [1], [1, 1], [2]), seed)
    assert len(held) == 5
    assert sorted(i for each in held for i in set(each.class_ids)) == [0, 1]


def test_datasets_are_matched_by_name_and_do_not_deny_each_others_classes():
    first = Dataset(Path("a"), "", ("couch", "cup"), {"train": samples("a", [0, 1]), "val": []})
    splits = {"train": samples("b", [0], [1]), "val": samples("c", [1])}
    second = Dataset(Path("b"), "", ("otter", "sofa"), splits)
    merged = divide([first, second], classes := all_classes([first, second]), 0)
    assert classes == ("couch", "cup", "otter")
    assert [each.class_ids.tolist() for each in merged.train + merged.val] == [
        [0, 1],
        [2],
        [0],
        [0],
    ]
    unlabelled = [merged.unlabelled[each.path].tolist() for each in merged.train]
    assert unlabelled == [[False, False, True], [False, True, False], [False, True, False]]


def test_a_run_keeps_its_held_out_images_when_the_dataset_moves():
    here, there = (Dataset(Path(), "", ("a",), {"train": samples(f, *[[0]] * 30)}) for f in "xy")
    first = divide([here], ("a",), seed=1)
    again = divide([there], ("a",), seed=2, held_out=first.held_out)
    assert [s.path.name for s in again.val] == [s.path.name for s in first.val]
    assert again.digest == first.digest and len(first.val) == 3


def test_a_class_that_one_dataset_leaves_unlabelled_is_still_learned(tmp_path):
    random = np.random.default_rng(0)

    def labelled(name, count):
        scenes = [shape_scene(random) for _ in range(count)]
        return [(image, [o for o in objects if o[0] in name]) for image, objects in scenes]

    discs = write_voc(tmp_path / "a", {"train": labelled(["disc"], 40)})
    rest = write_voc(tmp_path / "b", {"train": labelled(["square", "triangle"], 120)})
    test = write_voc(tmp_path / "c", {"val": labelled(["disc", "square", "triangle"], 30)})
    model = lookonce.train([discs, rest], tmp_path / "run", epochs=8, size=96)
    assert lookonce.evaluate(test, model, metric="voc").per_class["disc"] > 0.8


def test_what_would_mislead_is_said_before_training(tmp_path, caplog):
    random, blank = np.random.default_rng(0), Image.new("RGB", (64, 64))
    disc, other = ((shape_scene(random)[0], [("disc", (0, 0, 30, 30))]) for _ in range(2))
    scenes = {"train": [disc, other], "val": [disc, (blank, [("otter", (0, 0, 30, 30))])]}
    said = []
    with caplog.at_level("INFO"):
        root = write_voc(tmp_path / "data", scenes)
        tell = lambda *_: said.append(caplog.text)  # noqa: E731
        lookonce.train(root, tmp_path / "run", epochs=1, size=64, progress=tell)
    for words in ("no boxes of otter", "in both splits", "drops these", "bicycle"):
        assert words in said[0]

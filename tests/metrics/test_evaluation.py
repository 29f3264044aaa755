import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from labelsets import CAT, DOG, IMAGE, coco_json, lay_out
from lookonce import Detector, LookonceError, evaluate, load, open_dataset, quantise
from lookonce.metrics.evaluation import predict
from toys import free_model, tile_graph, tile_picture, voc_xml, write_voc

FIRST, SECOND = (0, 0, 32, 24), (32, 24, 64, 48)


def scene(lit, objects):
    return Image.fromarray(tile_picture(lit)), objects


def two_tiles(root, first="red", second="blue", more=()):
    scenes = [scene({(0, 0): 0, (1, 1): 2}, [(first, FIRST), (second, SECOND)]), *more]
    return write_voc(root, {"val": scenes})


def result(image, category, box=CAT[1]):
    x1, y1, x2, y2 = box
    return {
        "image_id": image,
        "category_id": category,
        "bbox": [x1, y1, x2 - x1, y2 - y1],
        "score": 1,
    }


def pets(root, results, stems=("a", "b")):
    files = {f"{stem}.png": IMAGE for stem in stems} | {"results.json": results}
    files |= {f"{stem}.xml": voc_xml([each]) for stem, each in zip(stems, (CAT, DOG), strict=True)}
    return lay_out(root, files), root / "results.json"


@pytest.mark.parametrize("metric", ["coco", "voc", "voc07"])
def test_classes_are_matched_by_name(tmp_path, tile_model, metric):
    scores = evaluate(two_tiles(tmp_path), tile_model, metric=metric)
    assert scores.per_class == pytest.approx({"blue": 1, "red": 1})
    assert (scores.split, scores.images, scores.left_out) == ("val", 1, 0)


def test_unknown_names_are_reported_and_can_be_renamed(tmp_path, tile_model, caplog):
    dataset = two_tiles(tmp_path, second="navy")
    assert evaluate(dataset, tile_model).per_class == pytest.approx({"navy": 0, "red": 1})
    assert "score 0: navy" in caplog.text
    assert evaluate(dataset, tile_model, rename={"blue": "navy"}).map == pytest.approx(1)
    for rename, cause in (({"bleu": "navy"}, "'bleu'"), ({"blue": "nvy"}, "'nvy'")):
        with pytest.raises(LookonceError, match=cause):
            evaluate(dataset, tile_model, rename=rename)


def test_vocs_spellings_match_and_other_classes_take_no_object_away(tmp_path):
    model = free_model(twin_iou=0.8)
    model = model.described(replace(model.description, classes=("kite", "couch", "cat")))
    yellow = np.zeros((96, 96, 3), np.uint8)
    yellow[32:48, 32:48] = (255, 204, 0)
    root = write_voc(tmp_path, {"val": [(Image.fromarray(yellow), [("sofa", (16, 16, 64, 64))])]})
    assert evaluate(root, Detector(model)).per_class == pytest.approx({"sofa": 1})


@pytest.mark.parametrize("given", ["run", "run/model", "run/model/model.onnx"])
@pytest.mark.parametrize("moved", [False, True])
def test_with_no_val_a_run_is_scored_on_what_it_held_out(tmp_path, given, moved):
    learnt, unseen = scene({(0, 0): 0}, [("red", FIRST)]), scene({}, [("red", FIRST)])
    root = write_voc(tmp_path / "set", {"train": [learnt, unseen, learnt]})
    (tmp_path / "run/model").mkdir(parents=True)
    (tmp_path / "run/model/model.onnx").write_bytes(tile_graph())
    held_out = [str(root / "JPEGImages/train1.png")]
    (tmp_path / "run/settings.json").write_text(json.dumps({"held_out": held_out}))
    root = root.rename(tmp_path / "elsewhere") if moved else root
    scores = evaluate(root, tmp_path / given)
    assert (scores.split, scores.images, scores.left_out, scores.map) == ("held-out", 1, 0, 0)
    assert evaluate(root, tmp_path / given, split="train").images == 3
    with pytest.raises(LookonceError, match=r"only 0\.0, too little"):
        quantise(tmp_path / given, root)


def test_a_model_that_knows_no_class_is_refused(tmp_path, tile_model):
    with pytest.raises(LookonceError, match="knows none"):
        evaluate(two_tiles(tmp_path, "cat", "dog"), tile_model)


def test_classes_renamed_to_one(tmp_path, tile_model):
    dataset = open_dataset(two_tiles(tmp_path, "lit", "lit"))
    rename = {"red": "lit", "blue": "lit"}
    [found] = predict(load(tile_model), dataset.split("val"), dataset.classes, rename=rename)
    assert sorted(map(tuple, found.boxes.tolist())) == [FIRST, SECOND]


def test_false_positives_in_empty_images_count(tmp_path, tile_model):
    dataset = write_voc(
        tmp_path, {"val": [scene({(0, 0): 0}, []), scene({(0, 0): 0}, [("red", FIRST)])]}
    )
    assert evaluate(dataset, tile_model, metric="voc").map == 0.5


@pytest.mark.parametrize(
    ("stems", "ids"),
    [("ab", ["a", "b"]), ("ab", ["a.png", "b.png"]), ("ab", [1, 2]), (["007", "042"], [7, 42])],
)
def test_results_for_a_dataset_with_no_ids(tmp_path, stems, ids):
    root, file = pets(tmp_path, [result(ids[0], 1), result(ids[1], 2, DOG[1])], stems)
    assert evaluate(root, predictions=file).map == pytest.approx(1)


def test_a_whole_coco_file_is_matched_by_names(tmp_path):
    content = coco_json(
        {"x/b.png": [DOG], "x/a.png": [("kitten", CAT[1])]}, {"dog": 0, "kitten": 7}
    )
    for annotation in content["annotations"]:
        annotation["score"] = 0.5
    root, file = pets(tmp_path / "set", [])
    file = lay_out(tmp_path, {"found.json": content}) / "found.json"
    assert evaluate(root, predictions=file, rename={"kitten": "cat"}).map == pytest.approx(1)


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ([result(3, 1)], "image 3 is not one of those in train"),
        ([result(1, 0)], "category ids 0"),
        ([result(1, 1) | {"score": None}], 'no "score"'),
        ([result(1, 1) | {"bbox": [1, 2]}], 'no "bbox"'),
        ("[{", "is not JSON"),
    ],
)
def test_results_that_do_not_fit_are_refused(tmp_path, results, cause):
    root, file = pets(tmp_path, results)
    with pytest.raises(LookonceError, match=f"results.json.*{cause}"):
        evaluate(root, predictions=file)


def test_a_val_split_that_is_lost_does_not_fall_back_to_train(tmp_path, tile_model):
    root = write_voc(tmp_path, {split: [scene({}, [("red", FIRST)])] for split in ("train", "val")})
    (root / "JPEGImages/val0.png").unlink()
    with pytest.raises(LookonceError, match="no image of its 'val' split"):
        evaluate(root, tile_model)


def test_the_command_tells_of_images_that_it_could_not_score(tmp_path, tile_model, cli):
    root = two_tiles(tmp_path / "set", second="navy", more=[scene({}, [("red", FIRST)])] * 2)
    (root / "JPEGImages/val1.png").write_bytes(b"")
    path = root / "JPEGImages/val2.png"
    path.write_bytes(path.read_bytes()[:100])
    options = "--rename", "blue=navy", "--json", "--report", tmp_path / "report.html"
    run = cli("eval", root, "--model", tile_model, *options)
    scores = json.loads(run.stdout)
    assert (run.returncode, scores["metric"], scores["images"], scores["left_out"]) == (
        1,
        "coco",
        1,
        2,
    )
    assert scores["map"] == pytest.approx(1) and len(scores["coco"]) == 12
    assert all(text in run.stderr for text in ("val1.png", "val2.png", "only 1 of 3"))
    assert "left out by errors: 2" in (tmp_path / "report.html").read_text()


def test_the_command_prints_twelve_figures_and_spares_its_inputs(tmp_path, cli):
    root, file = pets(tmp_path, [result("a", 1)])
    run = cli("eval", root, "--predictions", file)
    assert run.returncode == 0 and run.stdout.count("AP, ") + run.stdout.count("AR, ") == 12
    assert "mAP 50.0" in run.stdout
    assert cli("eval", root, "--predictions", file, "--report", file).returncode == 2
    assert json.loads(file.read_text()) == [result("a", 1)]

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from labelsets import CAT, DOG, IMAGE, coco_json, found_of, lay_out, sample_of
from lookonce import evaluate
from lookonce.metrics.evaluation import score


def assert_as_pycocotools(truths, results):
    truth = COCO(truths)
    oracle = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    scores = evaluate(truths, predictions=results)
    figures = [-1 if value is None else value for value in scores.to_json()["coco"].values()]
    assert figures == pytest.approx(oracle.stats.tolist(), abs=1e-9)
    assert [scores.map, scores.map50] == pytest.approx(oracle.stats[:2].tolist(), abs=1e-9)
    by_class = oracle.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    names = [truth.cats[key]["name"] for key in sorted(truth.cats)]
    assert scores.per_class == pytest.approx(
        {name: ap for name, ap in zip(names, by_class, strict=True) if ap >= 0}
    )


@pytest.mark.real_data
def test_the_coco_apis_own_sample(data):
    assert_as_pycocotools(*sorted((data / "cocoeval_sample").glob("*.json")))


@pytest.mark.parametrize("seed", range(15))
def test_random_cases(tmp_path, seed):
    """With ties, crowds, empty images, boxes past the edge, and IoUs that sit on thresholds."""
    random = np.random.default_rng(seed)
    images = random.permutation(500)[:12].tolist()
    truths, results = [], []
    for image in images:
        for _ in range(random.integers(6)):
            box = [*random.uniform(-3, 90, 2).round(1), *random.choice([8.2, 32, 50.6, 96, 120], 2)]
            common = {"image_id": image, "category_id": int(random.choice([1, 4, 90]))}
            area, crowd = box[2] * box[3] * random.choice([0.6, 1]), int(random.random() < 0.15)
            truths.append(
                common | {"id": len(truths) + 1, "bbox": box, "area": area, "iscrowd": crowd}
            )
            for _ in range(random.choice([0, 1, 2, 3, 120], p=[0.2, 0.4, 0.2, 0.18, 0.02])):
                narrower = [*box[:2], box[2] * random.integers(8, 21) / 20, box[3]]
                value = random.integers(1, 6) / 6 + random.choice([0, 1e-12])
                other = {"image_id": int(random.choice(images))} if random.random() < 0.2 else {}
                results.append(common | other | {"bbox": narrower, "score": value})
    content = coco_json({f"{n}.png": [] for n in images}, {"a": 90, "b": 1, "c": 4, "d": 7})
    for image, key in zip(content["images"], images, strict=True):
        image["id"] = key
    random.shuffle(results)
    files = {"truths.json": content | {"annotations": truths}, "results.json": results}
    lay_out(tmp_path, files | {f"{n}.png": IMAGE for n in images[: 4 * (seed % 4)]})
    assert_as_pycocotools(tmp_path / "truths.json", tmp_path / "results.json")


@pytest.mark.parametrize("seed", range(15))
def test_objects_that_overlap_and_compete_for_detections(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("lookonce.metrics.coco._PAIRS_AT_ONCE", 100)
    random = np.random.default_rng(seed)

    def boxed():
        box = [*random.choice([0, 4, 8], 2).tolist(), *random.choice([28, 32, 36], 2).tolist()]
        return {"image_id": int(random.integers(1, 4)), "category_id": 1, "bbox": box}

    truths = [boxed() | {"id": n + 1, "iscrowd": int(random.random() < 0.1)} for n in range(25)]
    truths = [each | {"area": each["bbox"][2] * each["bbox"][3]} for each in truths]
    results = [boxed() | {"score": random.integers(1, 9) / 9} for _ in range(45)]
    content = coco_json({f"{n}.png": [] for n in range(3)}, {"a": 1}) | {"annotations": truths}
    lay_out(tmp_path, {"truths.json": content, "results.json": results})
    assert_as_pycocotools(tmp_path / "truths.json", tmp_path / "results.json")


@pytest.mark.parametrize("metric", ["coco", "voc", "voc07"])
@pytest.mark.parametrize("expected", [0, 1])
def test_no_detections_score_0_and_annotation_0_can_score_1(tmp_path, metric, expected):
    results = [{"image_id": 1, "category_id": 1, "bbox": [20, 10, 40, 40], "score": 0.9}] * expected
    lay_out(tmp_path, {"truths.json": coco_json({"a.png": [CAT]}), "results.json": results})
    scores = evaluate(tmp_path, predictions=tmp_path / "results.json", metric=metric)
    assert scores.per_class == {"cat": pytest.approx(expected)}
    json.dumps(scores.to_json(), allow_nan=False)


@pytest.mark.parametrize("detected", [[], [(DOG[1], 0.9, 0)]])
def test_a_difficult_object_is_neither_missed_nor_false(detected):
    sample = sample_of([CAT[1], DOG[1]], difficult=[1])
    scores = score([sample], [found_of([*detected, (CAT[1], 0.5, 0)])], ("cat", "dog"), "coco")
    assert (scores.map, scores.truths) == (pytest.approx(1), {"cat": 1})


def test_the_cap_of_100_is_told(caplog):
    boxes = [(x, 0, x + 1, 1) for x in range(150)]
    scores = score([sample_of(boxes)], [found_of([(b, 0.5, 0) for b in boxes])], ("cat",), "coco")
    assert scores.figures["ar100"] == pytest.approx(2 / 3)
    assert "only the best 100" in caplog.text

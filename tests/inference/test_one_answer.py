"""`detect`, a call, `stream`, `eval` and the server give the same objects."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import lookonce
from lookonce.cli import app
from lookonce.metrics.evaluation import predict
from serving import client_of, running
from toys import COLOURS, free_model, write_voc


@pytest.mark.parametrize("rule", [{}, {"twin_iou": 0.8}, {"twin_iou": 0.8, "twin_score": 0.25}])
def test_over_class_filters_caps_and_thresholds(tmp_path, rule):
    (model := tmp_path / "model.onnx").write_bytes(free_model(**rule).graph)
    blocks = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
    scenes = [
        (Image.fromarray(each).resize((210, 150)), [("red", (0, 0, 9, 9))]) for each in blocks
    ]
    samples = lookonce.open_dataset(write_voc(tmp_path / "set", {"val": scenes})).split("val")
    paths, base, answers = [each.path for each in samples], lookonce.load(model, threads=2), set()

    def brief(objects):
        return [(each["label"], each["score"], *each["box"]) for each in objects]

    choices = [COLOURS, ("blue",), ("green", "blue")], [2, 1000], [0.005, 0.2, 0.6]
    with running(base) as address, client_of(address) as client:
        for classes, cap, conf in itertools.product(*choices):
            detector = base.with_options(classes=classes, max_detections=cap, conf=conf)
            expected = [brief(detector(path).to_json()) for path in paths]
            answers.add(str(expected))
            assert [brief(r.detections.to_json()) for r in detector.stream(paths)] == expected

            given = {"classes": ",".join(classes), "max_detections": cap, "conf": conf}
            flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
            arguments = ["detect", *map(str, paths), f"--model={model}", "--json", *flags]
            lines = CliRunner().invoke(app, arguments).stdout.splitlines()
            assert [brief(json.loads(line)["detections"]) for line in lines] == expected

            replies = [
                client.post("/v1/detect", params=given, content=p.read_bytes()) for p in paths
            ]
            assert [brief(reply.json()["detections"]) for reply in replies] == expected

            scored = predict(base, samples, classes)
            assert [brief(f[f.scores > conf][:cap].to_json()) for f in scored] == expected
    assert len(answers) >= 6

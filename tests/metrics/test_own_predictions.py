"""`eval --predictions` on what `detect --json` prints."""

import json

import numpy as np
import pytest
from PIL import Image

import lookonce
from toys import COLOURS, free_model, write_voc


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """A dataset that a model gets partly right, its lines for all splits, and its mAP on val."""
    random, detector = np.random.default_rng(0), lookonce.Detector(free_model(), conf=0.005)

    def scene():
        pixels = random.integers(0, 256, (6, 6, 3), np.uint8).repeat(16, 0).repeat(16, 1)
        found = detector(pixels)[1:12:2]
        return Image.fromarray(pixels), list(
            zip(found.labels, found.boxes.astype(int), strict=True)
        )

    splits = {"train": [scene()], "val": [scene() for _ in range(3)]}
    root = write_voc(tmp_path_factory.mktemp("set"), splits)
    lines = [result.to_json() for result in detector.stream(root)]
    return root, lines, lookonce.evaluate(root, detector).map


def score(root, lines, folder, encoding="utf-8", **options):
    text = lines if isinstance(lines, str) else "".join(f"{json.dumps(x)}\n" for x in lines)
    (folder / "found.json").write_text(text, encoding)
    return lookonce.evaluate(root, predictions=folder / "found.json", **options).map


def test_the_score_is_the_models(scored, tmp_path):
    root, lines, expected = scored
    moved = [x | {"source": "C:\\data\\" + x["source"].rpartition("/")[2]} for x in lines]
    assert 0.05 < expected < 0.95
    for form, encoding in (
        (lines, "utf-8"),
        (moved, "utf-16"),
        (json.dumps(lines, indent=1), "utf-8"),
    ):
        assert score(root, form, tmp_path, encoding) == pytest.approx(expected, abs=1e-3)
    other = json.dumps(lines).replace(COLOURS[0], "rouge")
    assert score(root, other, tmp_path) < expected
    assert score(root, other, tmp_path, rename={"rouge": "red"}) == pytest.approx(
        expected, abs=1e-3
    )


def test_what_lowers_the_score_is_said(scored, tmp_path, caplog):
    root, lines, expected = scored
    sure = [x | {"detections": x["detections"][:5]} for x in lines[:-1]]
    assert score(root, sure, tmp_path) < expected
    assert "lacks 1 of the 3 images" in caplog.text and "threshold of 0.005" in caplog.text
    assert score(root, [x | {"detections": []} for x in lines], tmp_path) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"source": "other.png"}, "names none"),
        ({"source": "val0.png"}, "cannot tell which"),
        ({"frame": 0}, "video"),
        ({"width": 48}, "is not 96×96"),
        ({"detections": [{"label": "red", "score": 1, "box": [1, 2]}]}, "four numbers"),
        ({"detections": [{"label": "red", "box": [1, 2, 3, 4]}]}, "give a number"),
        ({"detections": None}, "no list"),
    ],
)
def test_lines_that_do_not_fit_are_refused(scored, tmp_path, change, cause):
    with pytest.raises(lookonce.LookonceError, match=cause):
        score(scored[0], [line | change for line in scored[1]], tmp_path)

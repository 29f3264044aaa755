"""What `detect` and `track` write besides drawn copies, and the options that shape it."""

import csv
import json
import os

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from clips import played, write_clip
from lookonce.cli import app
from lookonce.errors import LookonceError
from toys import tile_graph, tile_picture
from traffic import GATE, road, write_road

TWO = tile_picture({(0, 0): 0, (2, 3): 2}, 512, 384)


@pytest.fixture
def run(tile_model, tmp_path, monkeypatch):
    """Runs a command in this process, in a folder with photos/a.png. Gives its stdout."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.fromarray(TWO).save("photos/a.png")

    def run(line, model=tile_model):
        arguments = [*line.split(), "--model", str(model), "--threads", "1"]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def below(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_the_csv_has_the_jsons_objects_and_no_formula(run, tmp_path):
    Image.fromarray(TWO).save("=1+1,é.png")
    Image.fromarray(tile_picture({})).save("photos/empty.png")
    write_clip(tmp_path / "clip.mp4", 3)
    for _ in range(2):
        lines = run("detect =1+1,é.png photos clip.mp4 --json --csv found.csv").splitlines()
        rows = rows_of(tmp_path / "found.csv")
        expected = [each for line in lines for each in json.loads(line)["detections"]]
        assert len(rows) == len(expected) == 7
    for row, each in zip(rows, expected, strict=True):
        numbers = [float(row[key]) for key in ("class_id", "score", "x1", "y1", "x2", "y2")]
        assert (row["label"], *numbers) == (
            each["label"],
            each["class_id"],
            each["score"],
            *each["box"],
        )
    assert (rows[0]["source"], rows[0]["frame"]) == ("'=1+1,é.png", "")
    assert [rows[-1][key] for key in ("source", "frame", "time")] == ["clip.mp4", "2", "0.2"]


def test_a_users_csv_is_spared(run, tmp_path):
    (tmp_path / "mine.csv").write_text("source,label\n")
    with pytest.raises(LookonceError, match="not written by lookonce"):
        run("detect photos --csv mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "source,label\n"


def test_crops_go_by_class_and_a_rerun_neither_reads_them_nor_replaces_others(run, tmp_path):
    Image.fromarray(TWO).save("photos/a.jpg")
    (tmp_path / "photos/crops/blue").mkdir(parents=True)
    (mine := tmp_path / "photos/crops/blue/a-2_2.jpg").write_text("mine")
    for _ in range(2):
        assert len(run("detect photos --crops photos/crops --out drawn").splitlines()) == 2
        names = below(tmp_path / "photos/crops")
        assert len(names) == 5 and {"red/a-2_1.jpg", "blue/a-2_2-2.jpg"} < set(names)
    crop = np.asarray(Image.open("photos/crops/red/a-2_1.jpg"), int)
    assert crop.shape == (96, 128, 3) and abs(crop - (255, 0, 0)).max() < 4
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "folder"), [("../up", "_._up"), ("..", "__"), ("NUL", "_NUL"), ("é" * 300, "é" * 100)]
)
def test_any_class_name_is_one_folder(run, tmp_path, name, folder):
    (tmp_path / "odd.onnx").write_bytes(tile_graph((name, "green", "blue")))
    run("detect photos --crops crops", "odd.onnx")
    assert set(below(tmp_path / "crops")) == {f"{folder}/a_1.jpg", "blue/a_2.jpg"}


def test_a_videos_crops_have_their_frame_and_track(run, tmp_path):
    model, _ = write_road(tmp_path)
    run("detect road.mp4 --every 2 --classes blue --crops found", model)
    assert below(tmp_path / "found") == ["blue/road_000000_1.jpg", "blue/road_000020_1.jpg"]
    run("track road.mp4 --crops tracked", model)
    ids = {(name.split("/")[0], name[-5]) for name in below(tmp_path / "tracked")}
    assert ids == {("red", "1"), ("blue", "2")}


def test_out_may_name_one_file(run, tmp_path):
    write_clip(tmp_path / "clip.mp4", 3)
    for _ in range(2):
        run("detect photos/a.png --out new/result.jpg")
        run("detect clip.mp4 --out new/result.mp4")
    assert below(tmp_path / "new") == ["result.jpg", "result.mp4"]
    assert Image.open("new/result.jpg").format == "JPEG"
    (tmp_path / "folder.jpg").mkdir()
    run("detect photos --out folder.jpg")
    assert below(tmp_path / "folder.jpg") == ["a.png"]
    for options, cause in {
        "photos clip.mp4 --out b.jpg": "is one file",
        "photos --out b.webp": "ending in .jpg",
        "clip.mp4 --out b.jpg": "ending in .mp4",
        "new/result.jpg --out new/result.jpg": "being read",
        "new/result.jpg --out photos/a.png": "not written by lookonce",
        "photos --blur": "--out",
        "photos --blur --out b --crops c": "one at a time",
        "photos --conf red": "NAME=SCORE",
        "photos --conf pink=0.5": "no class 'pink'",
    }.items():
        with pytest.raises(LookonceError, match=cause):
            run(f"detect {options}")


def test_labels_and_scores_can_be_hidden(run):
    changed = []
    for option in ("", "--hide-scores", "--hide-labels"):
        run(f"detect photos/a.png --out b.png {option}")
        changed.append(np.count_nonzero(np.asarray(Image.open("b.png")) != TWO))
    assert changed[0] > changed[1] > changed[2] > 0


def test_classes_and_thresholds_may_be_repeated(run, tmp_path):
    assert "1 red (1.00), 1 blue" in run("detect photos --classes RED --classes Blue,green")
    for conf in ("1,blue=0.5", "Blue=0.5 --conf 1", "red=1"):
        assert run(f"detect photos --conf {conf}").endswith(": 1 blue (1.00)\n")
    model, _ = write_road(tmp_path)
    last = json.loads(run("track road.mp4 --json --conf 0.99,blue=0.5", model).splitlines()[-1])
    assert [each["label"] for each in last["detections"]] == ["blue"]


def test_blur_hides_a_faint_object_that_is_not_reported(run):
    pixels = TWO.copy()
    pixels[:96, :128, 0] = np.random.default_rng(0).integers(0, 256, (96, 128))  # it scores 0.5
    Image.fromarray(pixels).save("faint.png")
    assert "nothing found" in run("detect faint.png --classes red --blur --out b.png")
    blurred = np.asarray(Image.open("b.png"), int)
    assert abs(np.diff(blurred[:96, :128], axis=1)).max() < 8
    assert (blurred[110:] == pixels[110:]).all() and (blurred[:, 140:] == pixels[:, 140:]).all()


@pytest.mark.parametrize("command", ["detect", f"track --hide-labels --line {GATE}"])
def test_blur_leaves_no_gap_in_a_video(run, tmp_path, command):
    def paint(index):
        """Red has stripes, and in four frames is too dull to be found."""
        pixels = road(index)
        square = pixels[16 + 3 * index : 56 + 3 * index, 44:84]
        square[:, :, 0] = 100 if 24 <= index < 28 else 255
        square[:, 1:-1:4] = 0
        return pixels

    model, _ = write_road(tmp_path)
    write_clip(tmp_path / "road.mp4", 40, paint=paint)
    lines = run(f"{command} road.mp4 --classes red --blur --out b.mp4 --json", model).splitlines()
    assert [bool(json.loads(lines[index])["detections"]) for index in (23, 27)] == [True, False]

    def stripes(path):
        frames = played(tmp_path / path)[0][22:30]
        lows = [pixels[48 + 3 * i : 53 + 3 * i, 50:78] for i, (_, pixels) in enumerate(frames, 22)]
        return [np.median(abs(np.diff(low.sum(axis=2, dtype=int))).max(axis=1)) for low in lows]

    assert max(stripes("b.mp4")) < min(stripes("road.mp4")) / 3


def test_help_and_completion(cli):
    for command in ("detect", "serve"):
        assert "--model" in (shown := cli(command, "-h").stdout) and "<bool>" not in shown
    asked = {"_LOOKONCE_COMPLETE": "complete_bash", "COMP_CWORD": "2"}
    completed = cli(env=os.environ | asked | {"COMP_WORDS": "lookonce detect --cr"})
    assert completed.stdout.split() == ["--crops"]

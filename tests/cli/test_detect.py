import json

import numpy as np
import pytest
from PIL import Image

import lookonce
from toys import tile_graph, tile_picture


def save(path, channel=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(tile_picture({(1, 2): channel}, 512, 384)).save(path)
    return path


def test_the_summary_and_the_json(cli, tile_model, tmp_path):
    path = save(tmp_path / "données" / "사진 [1] 5%.PNG")
    result = cli("detect", path, "--model", tile_model)
    assert (result.returncode, result.stdout) == (0, f"{path}: 1 red (1.00)\n")
    assert json.loads(cli("detect", tmp_path, "--model", tile_model, "--json").stdout) == {
        "source": str(path),
        "width": 512,
        "height": 384,
        "detections": [{"label": "red", "class_id": 0, "score": 1, "box": [256, 96, 384, 192]}],
    }


def test_inputs_with_one_name_all_keep_their_output(cli, tile_model, tmp_path):
    names = ["a/1.jpg", "b/1.jpg", "a/1.png", "a/1.bmp", "c/1.JPG"]
    paths = [save(tmp_path / name, index % 3) for index, name in enumerate(names)]
    assert cli("detect", *paths, "--model", tile_model, "--out", tmp_path / "out").returncode == 0
    written = ["1.jpg", "1-2.jpg", "1.png", "1.bmp.jpg", "1-3.JPG"]
    channels = [
        np.argmax(Image.open(tmp_path / "out" / name).getpixel((320, 150))) for name in written
    ]
    assert channels == [0, 1, 2, 0, 1]


def test_no_output_overwrites_an_input(cli, tile_model, tmp_path):
    paths = [save(tmp_path / "photos" / name) for name in ("1.jpg", "1-2.jpg", "other.jpg")]
    before = [path.read_bytes() for path in paths]
    (tmp_path / "link").symlink_to(tmp_path / "photos")
    result = cli("detect", *paths[:2], "--model", tile_model, "--out", tmp_path / "link")
    assert result.returncode == 0
    assert [path.read_bytes() for path in paths] == before
    assert len(list((tmp_path / "photos").iterdir())) == 5


def test_bad_files_are_named_and_the_rest_are_done(cli, tile_model, tmp_path):
    whole = save(tmp_path / "c.jpg").read_bytes()
    (tmp_path / "a.jpg").touch()
    (tmp_path / "b.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "._c.jpg").write_bytes(b"a Mac's resource fork")
    result = cli("detect", tmp_path, tmp_path / "absent.jpg", "--model", tile_model)
    assert result.returncode == 1
    assert result.stdout.startswith(str(tmp_path / "c.jpg"))
    for line, name in zip(
        result.stderr.splitlines(), ["a.jpg", "b.jpg", "absent.jpg"], strict=True
    ):
        assert name in line


def test_a_command_that_cannot_run_exits_with_2(cli, tmp_path):
    result = cli("detect", save(tmp_path / "a.jpg"), "--model", tmp_path / "absent.onnx")
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)


def test_the_version(cli):
    assert cli("--version").stdout == f"lookonce {lookonce.__version__}\n"


def test_names_stay_text(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(tile_graph(("[/bold]:cat:\x1b[2J", "b", "c")))
    result = cli("detect", save(tmp_path / "a.png"), "--model", tmp_path)
    assert r"1 [/bold]:cat:\x1b[2J (1.00)" in result.stdout


def test_bench_times_every_stage(cli, tile_model):
    printed = json.loads(cli("bench", "--model", tile_model, "--runs", 3, "--json").stdout)
    assert list(printed["median_ms"]) == ["decode", "fit", "network", "nms", "detect"]
    assert (
        min(*printed["median_ms"].values(), printed["start_up_ms"], printed["peak_memory_mb"]) > 0
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(
    ("source", "out", "original"),
    [
        ("trip{}", ".", "trip-2"),
        ("new", "originals", "originals/trip"),
        ("new", "new/best", "new/best/trip"),
    ],
)
def test_a_run_replaces_its_own_copies_and_nothing_else(
    cli, tile_model, tmp_path, source, out, original, suffix
):
    paths = [save(tmp_path / f"{name}{suffix}") for name in ("trip", "new/trip", original)]
    before = [path.read_bytes() for path in paths]
    for _ in range(2):
        arguments = source.format(suffix), "--model", tile_model, "--out", out
        assert cli("detect", *arguments, cwd=tmp_path).returncode == 0
        assert [path.read_bytes() for path in paths] == before
        assert len(list(tmp_path.rglob(f"*{suffix}"))) == 4

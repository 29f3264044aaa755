"""No command replaces a file that lookonce did not write, or leaves half of one."""

import io
import os
import random
import signal
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from clips import write_clip
from lookonce.cli import app
from lookonce.errors import LookonceError
from lookonce.files import SIGNATURE, is_own
from toys import tile_graph, tile_picture, write_voc

FOLDERS = [".", "in", "in/best", "out"]
NAMES = ["a.jpg", "a-2.jpg", "A.JPG", "a.png", "a.bmp", "a.bmp.jpg", "a.mp4", "a-2.mp4"]
NAMES += ["a.onnx", "a.html"]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """A user's own file of each kind."""
    clip = write_clip(tmp_path_factory.mktemp("clip") / "a.mp4", 2).read_bytes()
    contents = {".mp4": clip, ".onnx": tile_graph(), ".html": b"<!doctype html>\n<p>Mine"}
    for suffix, kind in ((".jpg", "JPEG"), (".png", "PNG"), (".bmp", "BMP")):
        Image.fromarray(tile_picture({(1, 2): 0})).save(file := io.BytesIO(), kind)
        contents[suffix] = file.getvalue()
    return contents


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    scene = Image.fromarray(tile_picture({(0, 0): 0})), [("red", (0, 0, 32, 24))]
    return write_voc(tmp_path_factory.mktemp("set"), {"val": [scene]})


def files_in(root):
    paths = [path for path in root.rglob("*") if path.is_symlink() or path.is_file()]
    return {path: path.readlink() if path.is_symlink() else path.read_bytes() for path in paths}


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert isinstance(result.exception, LookonceError | SystemExit | None), result.exception
    return result.exit_code


@pytest.mark.parametrize("seed", range(12))
def test_commands_over_random_trees(tmp_path, monkeypatch, originals, dataset, tile_model, seed):
    chance = random.Random(seed)
    monkeypatch.chdir(tmp_path)
    for folder in FOLDERS:
        (tmp_path / folder).mkdir(exist_ok=True)
        for path in (tmp_path / folder / name for name in chance.sample(NAMES, 5)):
            if os.path.lexists(path):  # where case does not count
                continue
            if chance.random() < 0.2:  # to a file, to nothing, or to itself
                path.symlink_to(tmp_path / chance.choice(FOLDERS) / path.name)
            else:
                path.write_bytes(originals[path.suffix.lower()])
    before, model = files_in(tmp_path), ["--model", tile_model, "--threads", 1]
    photo = dataset / "JPEGImages/val0.png"
    for _ in range(2):
        source, out = chance.choice([*FOLDERS, *before]), chance.choice(FOLDERS)
        for command in (
            ["detect", source, *model, "--out", out],
            ["export", tile_model, "--out", f"{out}/a.onnx"],
            ["eval", dataset, *model, "--metric", "voc", "--report", f"{out}/a.html"],
            ["explain", photo, *model, "--out", f"{chance.choice(FOLDERS)}/a.html"],
        ):
            first = run(*command), files_in(tmp_path).keys()
            assert (run(*command), files_in(tmp_path).keys()) == first, command
            assert files_in(tmp_path).items() >= before.items(), command
    written = files_in(tmp_path).keys() - before.keys()
    assert written and all(map(is_own, written))


def test_a_link_to_itself_is_refused_in_one_line(cli, tile_model, dataset, tmp_path):
    (loop := tmp_path / "a.jpg").symlink_to(loop)
    for source, out, status in ((loop, tmp_path / "out", 1), (dataset, loop, 2)):
        result = cli("detect", source, "--model", tile_model, "--out", out)
        assert (result.returncode, result.stderr.count("\n")) == (status, 1)


@pytest.mark.parametrize("index_first", [False, True])
def test_a_video_is_known_by_its_index_and_not_by_its_frames(tmp_path, index_first):
    def video(comment, frames):
        boxes = [
            (b"mdat", bytes(50_000) + frames + bytes(50_000)),
            (b"moov", bytes(50_000) + comment),
        ]
        boxes = [(b"ftyp", b"isom"), *(boxes[::-1] if index_first else boxes)]
        content = b"".join((8 + len(data)).to_bytes(4) + kind + data for kind, data in boxes)
        (tmp_path / "a.mp4").write_bytes(content)
        return tmp_path / "a.mp4"

    assert is_own(video(SIGNATURE, b"")) and not is_own(video(b"", SIGNATURE))


@pytest.mark.skipif(sys.platform == "win32", reason="there, SIGTERM cannot be handled")
def test_sigterm_leaves_no_partial_file(tile_model, tmp_path):
    script = """
import os, signal, time
from lookonce.cli import main
os.fsync = lambda file: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(60))
main()
"""
    command = [sys.executable, "-c", script, "export", tile_model, "--out", tmp_path / "a.onnx"]
    assert subprocess.run(command).returncode == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_what_a_code_page_lacks_is_escaped(cli, tile_model, tmp_path):
    Image.fromarray(tile_picture({})).save(tmp_path / "사진×.png")
    environment = os.environ | {"PYTHONIOENCODING": "cp1251"}
    result = cli("detect", tmp_path, "--model", tile_model, env=environment)
    assert (result.returncode, r"\uc0ac\uc9c4\xd7.png" in result.stdout) == (0, True)

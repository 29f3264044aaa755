import json
import resource
import signal
import subprocess
import sys

import pytest
from PIL import Image

from cameras import http_camera
from clips import played, scene, write_clip


def test_a_folder_of_photos_and_videos(cli, tile_model, tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_clip(folder / "a.mkv", 2)
    Image.fromarray(scene(5)).save(folder / "b.png")
    (folder / "c.mp4").write_bytes(b"broken")
    before = write_clip(folder / "d.MP4", 3).read_bytes()
    result = cli("detect", folder, "--model", tile_model, "--json", "--out", folder)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["source"][-5:], line.get("frame"), line.get("time")) for line in lines] == [
        ("a.mkv", 0, 0), ("a.mkv", 1, 0.1), ("b.png", None, None),
        ("d.MP4", 0, 0), ("d.MP4", 1, 0.1), ("d.MP4", 2, 0.2),
    ]  # fmt: skip
    assert result.returncode == 1 and "c.mp4: not a whole video" in result.stderr
    assert [len(played(folder / name)[0]) for name in ("a.mkv.mp4", "d-2.MP4")] == [2, 3]
    assert (folder / "d.MP4").read_bytes() == before


def test_text_has_a_line_for_each_change(cli, tile_model, tmp_path):
    write_clip(tmp_path / "a.mp4", 9, paint=lambda index: scene(0) * (index // 3 == 1))
    result = cli("detect", "a.mp4", "--model", tile_model, cwd=tmp_path)
    assert result.returncode == 0
    assert [line.partition(" (")[0] for line in result.stdout.splitlines()] == [
        "a.mp4 at 0.00 s: nothing found",
        "a.mp4 at 0.30 s: 1 red",
        "a.mp4 at 0.60 s: nothing found",
    ]


def test_a_missing_extra_says_what_to_install(tile_model, tmp_path):
    Image.fromarray(scene(0)).save(tmp_path / "b.png")
    write_clip(tmp_path / "a.mp4")
    script = "import sys; sys.modules['av'] = None; from lookonce.cli import main; main()"
    command = [sys.executable, "-c", script, "detect", tmp_path, "--model", tile_model]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "b.png: 1 red" in result.stdout
    assert "a.mp4: reading video needs av" in result.stderr and "[video]" in result.stderr


def test_a_full_disk_keeps_the_earlier_copy(cli, tile_model, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", 30, sound=("aac", 8000, 0, 3))
    cli("detect", clip, "--model", tile_model, "--out", out := tmp_path / "out")
    earlier = (out / "a.mp4").read_bytes()
    result = cli(
        *("detect", clip, "--model", tile_model, "--out", out),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert result.returncode == 2 and ".mp4: not written" in result.stderr
    assert [path.read_bytes() for path in out.iterdir()] == [earlier]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_recording_plays_and_holds_no_password(tile_model, tmp_path, ending):
    with http_camera("mjpeg") as camera:
        arguments = ["detect", camera.url, "--model", tile_model, "--json", "--out", tmp_path]
        with subprocess.Popen(
            [sys.executable, "-m", "lookonce", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            lines = [process.stdout.readline() for _ in range(60 if ending == 9 else 5)]
            process.send_signal(ending)
            printed = b"".join(lines) + process.stdout.read()
    (out,) = tmp_path.iterdir()
    assert len(played(out)[0]) >= 5
    assert process.returncode == (-9 if ending == 9 else 130) and b"Traceback" not in printed
    assert b"s3cret" not in printed + out.name.encode() + out.read_bytes()


def test_a_run_replaces_its_own_video_and_no_other(cli, tile_model, tmp_path):
    (out := tmp_path / "out").mkdir()
    clip, before = write_clip(tmp_path / "a.mp4", 2), write_clip(out / "a.mp4", 3).read_bytes()
    for _ in range(2):
        assert cli("detect", clip, "--model", tile_model, "--out", out).returncode == 0
        assert sorted(path.name for path in out.iterdir()) == ["a-2.mp4", "a.mp4"]
        assert (out / "a.mp4").read_bytes() == before


def test_tags_that_are_not_utf8_do_no_harm(cli, tile_model, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", 2)
    assert b"VideoHandler" in clip.read_bytes()
    clip.write_bytes(clip.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(cli("detect", clip, "--model", tile_model, "--json").stdout.splitlines()) == 2

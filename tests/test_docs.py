import doctest
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from clips import write_clip
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.runtime.model import DEFAULT_MODEL, SAMPLE_PHOTO

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *ROOT.glob("docs/*.md"),
    ROOT / "src/lookonce/models/default/README.md",
]


def test_the_textbook_examples_run():
    result = doctest.testfile(
        str(ROOT / "docs/textbook.md"), module_relative=False, encoding="utf-8"
    )
    assert result.attempted > 20
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_tutorial_leads_from_a_video_to_an_exported_model(cli, tmp_path, monkeypatch, capsys):
    photo = resize(read_image(SAMPLE_PHOTO), 128, 128)
    write_clip(tmp_path / "my-video.mp4", 12, 1, paint=lambda i: np.roll(photo, 2 * i, axis=1))
    shutil.copy(SAMPLE_PHOTO, tmp_path / "photo.jpg")
    shutil.copytree(DEFAULT_MODEL, tmp_path / "detr")  # stands in for the download
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/tutorial.md").read_text("utf-8").replace("--minutes 5", "--epochs 2")
    commands = [shlex.split(line) for line in re.findall(r"^lookonce (.*)", page, re.MULTILINE)]
    steps = ["pull", "label", "check", "train", "eval", "detect", "export"]
    assert [command[0] for command in commands] == steps
    for command in commands[1:]:
        result = cli(*command)
        assert result.returncode == 0, result.stderr
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert "('person',)" in capsys.readouterr().out
    assert all(map(Path.exists, map(Path, ["scores.html", "drawn/my-video.mp4", "my-model.onnx"])))
    assert "model-labelled" in Path("my-run/report.html").read_text("utf-8")

import doctest
import re
import shlex
from pathlib import Path

import pytest

from toys import write_shapes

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


def test_the_tutorial_leads_from_a_folder_to_an_exported_model(cli, tmp_path, monkeypatch, capsys):
    write_shapes(tmp_path / "my-data", train=16, val=4, test=4)
    (tmp_path / "my-data/JPEGImages/test0.png").rename(tmp_path / "photo.jpg")
    (tmp_path / "my-data/JPEGImages/test0.png").write_bytes((tmp_path / "photo.jpg").read_bytes())
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/tutorial.md").read_text("utf-8").replace("--minutes 5", "--epochs 2")
    commands = [shlex.split(line) for line in re.findall(r"^lookonce (.*)", page, re.MULTILINE)]
    assert [command[0] for command in commands] == ["check", "train", "eval", "detect", "export"]
    for command in commands:
        result = cli(*command)
        assert result.returncode == 0, result.stderr
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert "('disc', 'square', 'triangle')" in capsys.readouterr().out
    assert all(map(Path.exists, map(Path, ["test.html", "drawn/photo.jpg", "my-model.onnx"])))

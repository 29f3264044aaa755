import json
import shutil

from PIL import Image

from labelsets import CAT_ROW, DOG_ROW, IMAGE, lay_out
from lookonce.datasets import check


def pets(root):
    files = dict.fromkeys(("train/a.png", "train/b.png", "val/c.jpg"), IMAGE)
    files |= {"train/a.txt": CAT_ROW + DOG_ROW, "train/b.txt": "", "val/c.txt": DOG_ROW}
    return lay_out(root, files | {"classes.txt": "[red]cat\ndog\ncow"})


def test_counts_and_sizes(tmp_path):
    findings = check(pets(tmp_path)).to_json()
    assert findings["splits"]["train"] == {
        "images": 2,
        "empty": 1,
        "boxes": 2,
        "per_class": {"[red]cat": 1, "dog": 1, "cow": 0},
    }
    assert findings["sizes"] == {"[red]cat": [40] * 3, "dog": [74.8] * 3}
    assert findings["by_size"] == {"small": 0, "medium": 3, "large": 0}
    assert findings["problems"] == []


def test_the_same_picture_in_two_splits_under_another_name_and_format(tmp_path):
    with Image.open(pets(tmp_path) / "train/a.png") as image:
        image.save(tmp_path / "val/copy.bmp")
    shutil.copy(tmp_path / "train/a.txt", tmp_path / "val/copy.txt")
    [problem] = check(tmp_path).problems
    assert problem.file.name == "copy.bmp" and "a.png" in problem.message and not problem.error


def test_a_jpeg_without_its_last_bytes_is_fine_and_nothing_is_written(tmp_path):
    path = pets(tmp_path) / "val/c.jpg"
    path.write_bytes(path.read_bytes()[:-2])
    before = {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")}
    assert check(tmp_path).problems == []
    assert {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")} == before


def test_the_command(tmp_path, cli):
    result = cli("check", pets(tmp_path))
    assert result.returncode == 0 and "[red]cat" in result.stdout
    path = tmp_path / "val/c.jpg"
    path.write_bytes(path.read_bytes()[:-200])
    (tmp_path / "train/b.txt").write_text("\n0 0.5 0.5 0 0")
    result = cli("check", tmp_path, "--json")
    findings = json.loads(result.stdout)
    assert (result.returncode, findings["format"]) == (1, "yolo")
    assert findings["splits"]["val"]["images"] == 0
    places = [(problem["file"], problem["line"]) for problem in findings["problems"]]
    assert places == [(str(path), None), (str(tmp_path / "train/b.txt"), 2)]

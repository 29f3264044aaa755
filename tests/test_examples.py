"""The examples in the README, the recipes, the reference and the notebook run as written."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import typer
import yaml
from typer.testing import CliRunner

import lookonce
from clips import write_clip
from lookonce.cli import app
from lookonce.media.images import read_image
from toys import write_shapes

ROOT = Path(__file__).parents[1]
PHOTO = read_image(lookonce.SAMPLE_PHOTO)[:374]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder has the files that the pages name. Each shows a person."""
    monkeypatch.chdir(tmp_path)
    for name in ("street.jpg", "holiday/beach.jpg", "holiday/day 2/beach.jpg", "photos/a.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(lookonce.SAMPLE_PHOTO, name)
    write_clip(tmp_path / "clip.mp4", 4, paint=lambda index: np.roll(PHOTO, index, axis=1))


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run(command):
    program, *arguments = shlex.split(command, comments=True)
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert (program, result.exit_code) == ("lookonce", 0), result.output
    return result.stdout


def code_in(table):
    """The code in the second column of a table's rows."""
    cells = [row.split(" | ")[1] for row in table.splitlines() if row.startswith("| `")]
    return [code for cell in cells for code in re.findall(r"`(.*?)`", cell)]


RECIPES = dict(part.split("\n", 1) for part in page("docs/recipes.md").split("\n## ")[1:])
# The files that each one writes, and what it prints.
OUTCOMES = {
    "Sort photos by what is in them": (["sorted/person/holiday/day 2/beach.jpg"], ""),
    "Crop": (["crops/person/beach_1.jpg", "crops/person/day 2_beach_1.jpg", "object-0.png"], ""),
    "Blur people": (["blurred/beach.jpg", "blurred/clip.mp4", "blurred.jpg"], ""),
    "Count": ([], r"'person': \d.*gate forward: 0"),
    "Make a spreadsheet": (["found.csv"], r"person +[01]\.\d"),
    "Use many processes": ([], r"\[\['person'"),
    "Detect in OpenCV's frames": (["drawn.jpg"], ""),
    "Draw with supervision": (["corners.jpg"], ""),
}


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_is_short_and_does_its_job(title):
    printed = ""
    for program in blocks(RECIPES[title], "python"):
        assert len(list(filter(None, program.splitlines()))) <= 5
        Path("recipe.py").write_text(program)
        printed += subprocess.check_output([sys.executable, "recipe.py"], text=True)
    for command in blocks(RECIPES[title], "sh"):
        assert command.count("\n") == 1
        printed += run(command)
    files, pattern = OUTCOMES[title]
    assert all(map(os.path.isfile, files)) and re.search(pattern, printed, re.DOTALL)


@pytest.mark.parametrize("name", ["README.md", "docs/api.md", "docs/detecting.md"])
def test_a_pages_python_finds_the_person(name, capsys):
    exec("\n".join(blocks(page(name), "python")), {})
    assert "'person'" in capsys.readouterr().out


def test_the_readmes_first_screen_detects_and_tracks():
    screen = page("README.md").partition("\n## ")[0]
    commands = re.findall(r"^lookonce (?:detect|track) .*", screen, re.MULTILINE)
    assert len(commands) == 2 and all("person" in run(command) for command in commands)
    assert "\nlookonce train " in screen and screen.count("\n") <= 30


def test_the_reference_has_every_public_name_with_arguments_that_exist():
    text = page("docs/api.md")
    names = {name for name in dir(lookonce) if not name.startswith("_")}
    assert {name for name in names if not re.search(rf"`{name}[`(]", text)} == set()
    detector = lookonce.load(threads=1)
    result = detector.detect("street.jpg")
    known = {name: getattr(lookonce, name) for name in names}
    known |= {"detector": detector, "result": result, "found": result.detections}
    for name, arguments in re.findall(r"`([\w.]+)(?:\(([\w, ]+)\)|\(\))?`", text):
        if name.partition(".")[0] in known:
            value = eval(name, known)
            if arguments:
                assert set(arguments.split(", ")) <= set(inspect.signature(value).parameters), name


def test_the_calls_in_the_table_from_ultralytics_run():
    write_shapes(Path("my-data"), train=8, val=2)
    _, python, commands, _ = page("docs/ultralytics.md").split("\n## ")
    names = {"lookonce": lookonce, "frame": PHOTO[..., ::-1]}
    for code in code_in(python):
        exec(code if " = " in code else f"_ = {code}", names)
        if inspect.isgenerator(results := names.pop("_", None)):
            assert "person" in list(results)[-1].detections.labels
    for command in code_in(commands):
        run(command)
    written = "drawn.jpg my-model.onnx drawn/beach.jpg found.csv tracked.mp4 boxes.onnx"
    assert all(map(os.path.isfile, written.split()))
    assert lookonce.load("my-model.onnx").description.calibrated  # which `--blur` goes by


def test_the_options_in_the_table_from_ultralytics_exist():
    tables = page("docs/ultralytics.md").split("| Of `lookonce ")[1:]
    commands = typer.main.get_command(app).commands
    for table in tables:
        options = commands[table.partition("`")[0]].params
        flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
        assert len(code_in(table)) > 10 and set(code_in(table)) <= flags


def test_the_configurations_for_other_programs_name_the_servers_route_and_port():
    own, asking, assistant = map(yaml.safe_load, blocks(page("docs/deployment.md"), "yaml"))
    assert f"--layout raw --size {own['model']['width']}\n" in page("docs/deployment.md")
    (camera,) = assistant["image_processing"]
    assert camera["port"] == inspect.signature(lookonce.serve).parameters["port"].default
    route = f":{camera['port']}/v1/vision/detection"
    assert asking["detectors"]["lookonce"]["api_url"].endswith(route)


def test_the_notebook_runs_and_shows_pictures_tables_and_a_bar(tmp_path, monkeypatch):
    for name in ("TMPDIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=900)
    nbformat.write(notebook, tmp_path / "run.ipynb")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    pages = [each.data["text/html"] for each in outputs if "text/html" in each.get("data", ())]
    detected, table, bar, trained = pages
    assert "<img" in detected and "<td>person</td>" in detected and "<td>person</td>" in table
    assert 'value="1.000"' in bar and "<td>disc</td>" in trained
    assert [each.text for each in outputs if each.output_type == "stream"] == []
    assert sum("image/png" in each.get("data", ()) for each in outputs) == 2

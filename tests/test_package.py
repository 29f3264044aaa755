"""What a user of the core gets: a small wheel, and detection with no torch and no network."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import lookonce
from lookonce.class_names import COCO_NAMES
from lookonce.cli.bench import SAMPLE_PHOTO

CORE_ONLY = """
import sys
for extra in ("torch", "timm", "safetensors", "av", "fastapi", "uvicorn", "pi_heif"):
    sys.modules[extra] = None
def no_sockets(event, _):
    assert not event.startswith("socket."), event
sys.addaudithook(no_sockets)
from lookonce.cli import main
main()
"""


def core(*arguments):
    command = [sys.executable, "-c", CORE_ONLY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_core_detects_with_no_extra_and_no_socket():
    result = core("detect", SAMPLE_PHOTO)
    assert result.returncode == 0, result.stderr
    assert ": 1 person (" in result.stdout


def test_a_missing_extra_says_what_to_install(tmp_path):
    result = core("train", tmp_path, "--out", tmp_path / "run")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "[train]" in result.stderr
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    result = core("detect", tmp_path / "a.heic")
    assert (result.returncode, "[heic]" in result.stderr) == (1, True)


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    script = """
import os, sys, lookonce
del os.environ["ORT_DISABLE_TELEMETRY"]
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
import lookonce.cli
lookonce.load()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1"]


def test_the_wheel_holds_the_model_and_is_under_15_mb(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert sum(entry.file_size for entry in wheel.infolist()) < 15e6
        names = {Path(name).name for name in wheel.namelist()}
    assert {"model.onnx", "float.onnx", "weights.safetensors", "README.md"} <= names
    assert {"py.typed", "LICENSE"} <= names


@pytest.mark.real_data
def test_the_embedded_model_keeps_its_score(data):
    assert lookonce.evaluate(data / "voc07_test_slice", metric="voc07").map > 0.67


def test_the_embedded_model_has_cocos_classes_and_takes_vocs_spellings():
    assert lookonce.load().classes == COCO_NAMES
    sofas = lookonce.load(classes=["sofa"], conf=0)(SAMPLE_PHOTO)
    assert set(zip(sofas.labels, sofas.class_ids.tolist(), strict=True)) == {("couch", 57)}


TAKEN_FOR_A_CAT = pytest.mark.xfail(reason="the model calls the dog a cat", strict=True)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("photo", "labels"),
    [
        pytest.param("dog", ["bicycle", "car", "dog"], marks=TAKEN_FOR_A_CAT),
        ("eagle", ["bird"]),
        ("person", ["dog", "horse", "person"]),
    ],
)
def test_the_obvious_objects_are_found_once_each(data, photo, labels):
    assert sorted(lookonce.load()(data / f"darknet/photos/{photo}.jpg").labels) == labels


@pytest.mark.real_data
def test_a_herd_of_horses_is_only_horses(data):
    assert set(lookonce.load()(data / "darknet/photos/horses.jpg").labels) == {"horse"}

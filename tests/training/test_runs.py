"""Runs that are stopped, killed, starved of disk, or given odd data."""

import errno
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import lookonce
from lookonce.errors import TrainingError
from lookonce.training import batches, loop
from lookonce.training.families import FAMILIES
from lookonce.training.folder import RunFolder
from toys import shape_scene, write_shapes, write_voc

QUICK = {"epochs": 4, "size": 64, "batch": 8, "seed": 3}  # two steps an epoch


def weights(run):
    return (run / "model" / "weights.safetensors").read_bytes()


def at_step(step, action):
    """A progress callback that does `action` after one of the eight steps."""
    return lambda done, _: action() if done == step / 8 else None


@pytest.fixture(scope="module")
def unbroken(few_shapes, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    lookonce.train(few_shapes, run, **QUICK)
    return run


@pytest.fixture
def checkpoint_each_epoch(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", (0, 1e9))


def test_a_killed_run_resumes_to_the_same_weights(few_shapes, unbroken, tmp_path):
    script = f"""
import os, signal, lookonce
from lookonce.training import loop
loop.CHECKPOINT_SECONDS = (0, 1e9)
kill = lambda done, _: done == 5 / 8 and os.kill(os.getpid(), signal.SIGKILL)
lookonce.train({str(few_shapes)!r}, {str(tmp_path)!r}, progress=kill, **{QUICK})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert RunFolder(tmp_path).load()[0].step == 4
    lookonce.train(few_shapes, tmp_path, resume=True)
    assert weights(tmp_path) == weights(unbroken)


@pytest.mark.parametrize("arch", ["yolov1", "yolov2"])
def test_an_interrupt_leaves_a_model_and_a_run_that_resumes(few_shapes, tmp_path, arch):
    stop = at_step(2, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        lookonce.train(few_shapes, tmp_path / "a", arch=arch, progress=stop, **QUICK)
    assert lookonce.load(tmp_path / "a").description.notes["images_seen"] == 24
    with pytest.raises(TrainingError, match="did not begin with --epochs 9"):
        lookonce.train(few_shapes, tmp_path / "a", resume=True, epochs=9)
    lookonce.train(few_shapes, tmp_path / "a", arch=arch, resume=True, **QUICK)
    lookonce.train(few_shapes, tmp_path / "b", arch=arch, **QUICK)
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_images_that_do_not_fit_in_memory_stream(few_shapes, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "CACHE_BYTES", 0)
    lookonce.train(few_shapes, tmp_path, **QUICK)
    assert weights(tmp_path) == weights(unbroken)


def test_a_finished_run_is_never_overwritten(few_shapes, shapes, unbroken):
    before = {path: path.read_bytes() for path in unbroken.rglob("*") if path.is_file()}
    assert {"settings.json", "metrics.jsonl", "curves.svg", "report.html"} < {
        p.name for p in before
    }
    with pytest.raises(TrainingError, match="already holds a run"):
        lookonce.train(few_shapes, unbroken, **QUICK)
    with pytest.raises(TrainingError, match="not an empty folder"):
        lookonce.train(few_shapes, unbroken / "model", **QUICK)
    with pytest.raises(TrainingError, match="not those that"):
        lookonce.train(shapes, unbroken, resume=True)
    assert lookonce.train(few_shapes, unbroken, resume=True) == unbroken / "model"
    assert before == {path: path.read_bytes() for path in before}


def test_a_loss_that_turns_nan_stops_the_run(
    few_shapes, tmp_path, monkeypatch, checkpoint_each_epoch
):
    family = FAMILIES["nano"]

    def loss(heads, truths, blueprint):
        terms = family.loss(heads, truths, blueprint)
        return terms | {"box": terms["box"] * torch.nan} if truths.seen == 24 else terms

    monkeypatch.setitem(FAMILIES, "nano", replace(family, loss=loss))
    with pytest.raises(TrainingError, match="box loss is not a finite number at step 4"):
        lookonce.train(few_shapes, tmp_path, **QUICK)
    position, average, state = RunFolder(tmp_path).load()
    assert position.step == 2
    assert all(tensor.isfinite().all() for tensor in (average | state).values())


def test_a_full_disk_leaves_the_earlier_checkpoint_whole(
    few_shapes, unbroken, tmp_path, monkeypatch, checkpoint_each_epoch
):
    write = Path.write_bytes

    def write_half(path, content):
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"space.*checkpoint"):
        fill = at_step(3, lambda: patch.setattr(Path, "write_bytes", write_half))
        lookonce.train(few_shapes, tmp_path, progress=fill, **QUICK)
    assert not list(tmp_path.glob(".*"))
    lookonce.train(few_shapes, tmp_path, resume=True)
    assert weights(tmp_path) == weights(unbroken)


def test_mostly_empty_images_and_no_validation_split(tmp_path):
    random = np.random.default_rng(0)
    scenes = [shape_scene(random) for _ in range(2)] + [(Image.new("RGB", (64, 48)), [])] * 18
    root = write_voc(tmp_path / "data", {"train": scenes})
    before = sorted(root.rglob("*"))
    lookonce.train(root, tmp_path / "run", epochs=1, size=64, batch=2)
    assert len(json.loads((tmp_path / "run/settings.json").read_text())["held_out"]) == 2
    row = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert np.isfinite(list(row["loss"].values())).all()
    assert sorted(root.rglob("*")) == before


def test_a_budget_in_minutes_is_spent_and_not_passed(few_shapes, tmp_path, monkeypatch):
    class Clock:  # each step takes two seconds
        now = loop.time.monotonic()
        began = now

        def monotonic(self):
            return self.now

    def tick(*_):
        clock.now += 2

    monkeypatch.setattr(loop, "time", clock := Clock())
    lookonce.train(few_shapes, tmp_path, minutes=0.5, size=64, batch=2, progress=tick)
    assert 24 <= clock.now - clock.began <= 30


def test_a_cut_off_image_is_named_and_costs_no_run(tmp_path, caplog):
    root = write_shapes(tmp_path / "data", train=8, val=3)
    for name in ("train0.png", "val0.png"):
        path = root / "JPEGImages" / name
        path.write_bytes(path.read_bytes()[:2000])
    model = lookonce.train(root, tmp_path / "run", epochs=2, size=64)
    assert lookonce.load(model).description.notes["images_seen"] == 16
    assert caplog.text.count("train0.png") == caplog.text.count("val0.png") == 1


def test_a_run_stopped_early_detects_at_a_size_that_it_has_seen(few_shapes, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        stop = at_step(1, lambda: signal.raise_signal(signal.SIGINT))
        lookonce.train(few_shapes, tmp_path, progress=stop, **QUICK | {"size": 320})
    assert lookonce.load(tmp_path).description.size == (256, 256)  # the second of four sizes

"""Runs that are stopped, killed, starved of disk, or given odd data."""

import errno
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lookonce
from lookonce.errors import ImageError, TrainingError
from lookonce.training import trainer
from lookonce.training.checkpoint import RunFolder
from lookonce.training.data import batches
from lookonce.training.families import FAMILIES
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
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", (0, 1e9))


def test_a_killed_run_resumes_to_the_same_weights(few_shapes, unbroken, tmp_path):
    script = f"""
import os, signal, lookonce
from lookonce.training import trainer
trainer.CHECKPOINT_SECONDS = (0, 1e9)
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
    with pytest.raises(TrainingError, match="did not begin with `epochs=` 9"):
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

    def loss(heads, targets, config):
        terms = family.loss(heads, targets, config)
        return terms | {"box": terms["box"] * torch.nan} if targets.seen == 24 else terms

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
    assert not list(tmp_path.glob(".*partial*"))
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
    class Clock:  # each step takes a second
        now = trainer.time.monotonic()
        began = now

        def monotonic(self):
            return self.now

    def tick(*_):
        clock.now += 1

    monkeypatch.setattr(trainer, "time", clock := Clock())
    lookonce.train(few_shapes, tmp_path, minutes=0.5, size=64, batch=2, progress=tick)
    assert 23 <= clock.now - clock.began <= 30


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


def interrupted(dataset, out, step=2, **options):
    with pytest.raises(KeyboardInterrupt):
        stop = at_step(step, lambda: signal.raise_signal(signal.SIGINT))
        lookonce.train(dataset, out, progress=stop, **QUICK | options)


def test_worker_processes_change_no_result_even_across_a_resume(few_shapes, unbroken, tmp_path):
    def stop_as_a_service_is_stopped():
        for worker in multiprocessing.active_children():
            subprocess.run([sys.executable, "-c", f"import os; os.kill({worker.pid}, 15)"])
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt):
        stop = at_step(2, stop_as_a_service_is_stopped)
        lookonce.train(few_shapes, tmp_path, progress=stop, workers=2, **QUICK)
    lookonce.train(few_shapes, tmp_path, resume=True, workers=1)
    assert weights(tmp_path) == weights(unbroken)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems cannot fork workers")
def test_a_script_with_workers_needs_no_main_guard(few_shapes, tmp_path):
    script, run = tmp_path / "script.py", tmp_path / "run"
    call = f"lookonce.train({str(few_shapes)!r}, {str(run)!r}, workers=1, **{QUICK!r})"
    script.write_text(f"import lookonce\nprint('began', flush=True)\n{call}\n")
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "began\n"), result.stderr


def test_a_deleted_image_stops_no_run_and_no_resume(few_shapes, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(batches, "CACHE_BYTES", 0)
    root = shutil.copytree(few_shapes, tmp_path / "data")
    dataset = lookonce.open_dataset(root)
    (root / "JPEGImages/train3.png").unlink()
    interrupted(dataset, tmp_path / "run", step=4)
    assert "left out of training" in caplog.text
    model = lookonce.train(root, tmp_path / "run", resume=True)
    assert "images have come or gone" in caplog.text
    assert lookonce.load(model).description.notes["images_seen"] == 64


def test_a_checkpoint_is_a_start_even_where_no_model_was_written(few_shapes, tmp_path):
    root = shutil.copytree(few_shapes, tmp_path / "data")
    dataset = lookonce.open_dataset(root)
    shutil.rmtree(root / "JPEGImages")
    with pytest.raises(ImageError):
        lookonce.train(dataset, tmp_path / "a", **QUICK)
    assert not (tmp_path / "a/model").exists()
    for index, start in enumerate([tmp_path / "a", tmp_path / "a/checkpoint.safetensors"]):
        model = lookonce.train(few_shapes, tmp_path / f"b{index}", start=start, epochs=1, size=64)
        assert lookonce.load(model).description.notes["start"] == start.name


def test_a_full_disk_at_the_first_checkpoint_strands_nothing(few_shapes, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(RunFolder, "save", full)
        lookonce.train(few_shapes, tmp_path, **QUICK)
    with pytest.raises(TrainingError, match="leave out `resume=`"):
        lookonce.train(few_shapes, tmp_path, resume=True)
    assert lookonce.train(few_shapes, tmp_path, epochs=1, size=64).is_dir()


def test_a_second_trainer_is_kept_out(few_shapes, tmp_path):
    refusals = []

    def intrude():
        with pytest.raises(TrainingError, match="another process is training") as refusal:
            lookonce.train(few_shapes, tmp_path, resume=True)
        refusals.append(refusal)

    lookonce.train(few_shapes, tmp_path, progress=at_step(1, intrude), **QUICK)
    assert len(refusals) == 1


def test_loaded_tensors_do_not_hold_their_file_open(unbroken, tmp_path):
    run = RunFolder(shutil.copytree(unbroken, tmp_path / "run"))
    ema = run.load()[1]
    before = {name: tensor.clone() for name, tensor in ema.items()}
    with run.checkpoint.open("r+b") as file:
        file.write(bytes(run.checkpoint.stat().st_size))
    assert all(torch.equal(ema[name], tensor) for name, tensor in before.items())


def test_too_short_a_time_gives_no_model_but_says_what_would_do(few_shapes, tmp_path, caplog):
    with pytest.raises(TrainingError, match=r"too short: it saw 8 images.*at least \d+"):
        lookonce.train(few_shapes, tmp_path, minutes=0.01, size=64, batch=8)
    assert not (tmp_path / "model").exists()
    lookonce.train(few_shapes, tmp_path, epochs=1, size=64, batch=8)  # the folder is free again
    assert "too short" in caplog.text and "at least 50 epochs" in caplog.text


def test_numbers_reach_a_callback_and_tensorboard(few_shapes, tmp_path):
    rows, threads = [], torch.get_num_threads()
    during = at_step(1, lambda: rows.append(torch.get_num_threads()))
    lookonce.train(
        few_shapes, tmp_path, on_metrics=rows.append, progress=during, threads=1, **QUICK
    )
    assert (rows.pop(0), torch.get_num_threads()) == (1, threads)
    assert rows == [*map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())]
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    (score,) = events.Scalars("val/map50")
    assert (score.step, score.value) == (64, pytest.approx(rows[-1]["val_map50"]))

"""Real runs on generated pictures: train, export, detect and score."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

import lookonce
from lookonce.inference.preprocess import preprocess
from toys import shape_scene, write_voc

RUN = {"epochs": 8, "size": 128}


@pytest.fixture(scope="module")
def one_process(cli, shapes, tmp_path_factory):
    """A run of the command itself, and its mAP on images that it never saw."""
    run = tmp_path_factory.mktemp("run")
    result = cli("train", shapes, "--out", run, *(f"--{k}={v}" for k, v in RUN.items()))
    assert (result.returncode, result.stdout) == (0, f"{run / 'model'}\n"), result.stderr
    scored = cli("eval", shapes, "--split", "test", "--model", run, "--metric", "voc07", "--json")
    return run, json.loads(scored.stdout)["map"]


def test_nano_learns_shapes(one_process):
    run, score = one_process
    assert score > 0.9
    image, objects = shape_scene(np.random.default_rng(99))
    found = lookonce.load(run)(image)
    assert sorted(found.labels) == sorted(name for name, _ in objects)
    assert lookonce.iou([box for _, box in objects], found.boxes).max(axis=1).min() > 0.6


def test_two_processes_agree_and_learn_as_well_as_one(shapes, one_process, tmp_path):
    (tmp_path / "rank.py").write_text(f"""
import hashlib, os, pathlib, lookonce
from lookonce.training.trainer import Trainer
run = Trainer.run
def run_and_tell(loop, *given):
    run(loop, *given)
    tensors = [*loop.learner.network.state_dict().values(), *loop.learner.model.parameters()]
    digest = hashlib.sha256(b"".join(t.detach().numpy().tobytes() for t in tensors)).hexdigest()
    pathlib.Path("digest" + os.environ["RANK"]).write_text(digest)
Trainer.run = run_and_tell
lookonce.train({str(shapes)!r}, "run", device="cpu", **{RUN})
""")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    command = [sys.executable, "-m", "torch.distributed.run", *options, "rank.py"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | loopback, check=True, timeout=900)
    assert (tmp_path / "digest0").read_text() == (tmp_path / "digest1").read_text()
    score = lookonce.evaluate(shapes, tmp_path / "run", split="test", metric="voc07").map
    assert score > one_process[1] - 0.05


def test_yolov1_learns_shapes(shapes, tmp_path):
    model = lookonce.train(shapes, tmp_path, arch="yolov1", cells=4, epochs=12, size=128)
    assert lookonce.evaluate(shapes, model, split="test", metric="voc").map > 0.7


def street(random, names):
    """A wide car and a tall pedestrian, or one of them, centred at one random place."""
    image = Image.new("RGB", (96, 96), (60, 60, 60))
    (x, y), objects = random.integers(28, 68, 2).tolist(), []
    for name in names:
        long, short = random.integers(20, 27), random.integers(7, 11)
        across, down = (long, short) if name == "car" else (short, long)
        objects.append((name, (x - across, y - down, x + across, y + down)))
        colour = {"car": "blue", "pedestrian": "yellow", "motorcycle": "red"}[name]
        ImageDraw.Draw(image).rectangle(objects[-1][1], colour)
    return image, objects


def test_a_3x3x2x8_network_finds_a_pedestrian_and_a_car_in_one_cell(tmp_path):
    random = np.random.default_rng(0)
    casts = [("car", "pedestrian")] * 2 + [("car",), ("pedestrian",), ("motorcycle",)]
    scenes = [street(random, casts[index % 5]) for index in range(180)]
    data = write_voc(tmp_path / "data", {"train": scenes[:160], "val": scenes[160:]})
    options = {"arch": "yolov2", "cells": 3, "anchors": 2, "size": 96, "epochs": 12}
    detector = lookonce.load(lookonce.train(data, tmp_path / "run", **options))

    image, objects = street(random, casts[0])
    (head,) = detector.model.run(preprocess(np.asarray(image), detector.description)[0], ["head_0"])
    assert head.shape == (3, 3, 2 * 8)
    found = detector(image)
    assert sorted(found.labels) == ["car", "pedestrian"]
    for name, box in objects:
        assert lookonce.iou(box, found.boxes[found.labels.index(name)]) > 0.5

"""The steps of the embedded model's recipe that are in `scripts/`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import lookonce
from lookonce.media.images import read_image
from lookonce.training.pretrained import open_pretrained
from toys import write_voc


def run(script, *arguments):
    path = Path(__file__).parents[2] / "scripts" / script
    subprocess.run([sys.executable, path, *arguments], check=True)


def test_an_overhead_crop_has_a_box_around_what_shows_of_its_car(tmp_path):
    picture = Image.new("RGB", (600, 400))
    picture.paste("white", car := (200, 150, 300, 210))
    scenes = [(picture, [("car", car)])] * 4
    cars = write_voc(tmp_path / "cars", {"train": scenes, "val": scenes})
    run("overhead.py", tmp_path / "crops", "default", cars)
    crops = lookonce.open_dataset(tmp_path / "crops")
    assert "suitcase" in crops.classes and "person" not in crops.classes
    assert len(crops.split("train")) == 4
    for sample in crops.split("train"):
        rows, columns = np.nonzero(read_image(sample.path)[..., 0] > 127)
        extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert sample.boxes.tolist() == [pytest.approx(extent, abs=2)]
        assert crops.classes[sample.class_ids[0]] == "car"


def test_a_snapshot_holds_the_weights_that_a_run_has_reached(few_shapes, tmp_path):
    folder, file = tmp_path / "run", tmp_path / "snapshot.safetensors"
    lookonce.train(few_shapes, folder, epochs=1, size=64)
    run("snapshot.py", folder, file)
    latest, stored = open_pretrained(str(folder)), open_pretrained(str(file))
    assert stored.config == latest.config
    torch.testing.assert_close(
        stored.weights, latest.weights, rtol=1e-3, atol=1e-6, check_dtype=False
    )

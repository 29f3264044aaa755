"""OpenCV 4 as the oracle. It cannot share an environment with OpenCV 5, so it has its own."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from darknet_toys import REGION, YOLO, random_images, resized, write_model
from lookonce.boxes import to_centres
from lookonce.importers.opening import open_model

PYTHON = os.environ.get("LOOKONCE_OPENCV4_PYTHON")
pytestmark = pytest.mark.skipif(
    not PYTHON, reason="set LOOKONCE_OPENCV4_PYTHON to a Python that has OpenCV 4"
)

ORACLE = """
import sys, cv2, numpy
net = cv2.dnn.readNetFromDarknet("opencv.cfg", sys.argv[1])
net.setInput(numpy.load("images.npy"))
heads = sorted(net.getUnconnectedOutLayersNames(), key=net.getLayerId)
numpy.save("rows.npy", numpy.concatenate(net.forward(heads)))
"""


def opencv_rows(weights, images, folder):
    """Each candidate's centre and size as fractions, its objectness, and its scores."""
    text = re.sub(r"(?m)^thresh *=.*", "", weights.with_suffix(".cfg").read_text(errors="replace"))
    text = re.sub(r"\[(region|yolo)\]", r"\g<0>\nthresh=0", text)
    (folder / "opencv.cfg").write_text(text)
    np.save(folder / "images.npy", images)
    subprocess.run([os.path.abspath(PYTHON), "-c", ORACLE, weights], cwd=folder, check=True)  # noqa: PTH100
    return np.load(folder / "rows.npy")


def check(weights, width, height, folder):
    model = open_model(weights, threads=1)

    def rows(images):
        boxes, objectness, scores = model.run(images, ["boxes", "objectness", "scores"])
        fractions = to_centres(boxes.astype(np.float64)) / (width, height, width, height)
        return np.column_stack([fractions, objectness, scores])

    images = random_images(width, height)
    ours, theirs = rows(images), opencv_rows(weights, images, folder)
    if "[region]" in (folder / "opencv.cfg").read_text():
        # There OpenCV always runs NMS, which sets the scores that it drops to 0.
        assert (theirs[:, 5:] > 0).mean() > 0.2
        theirs[:, 5:] = np.where(theirs[:, 5:] > 0, theirs[:, 5:], ours[:, 5:])
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    # Agreement means little unless the image gets through to the output.
    assert np.abs(ours - rows(random_images(width, height, seed=2)))[:, 4].max() > 0.01
    shutil.rmtree(folder)  # up to 260 MB


@pytest.mark.parametrize("text", [YOLO, REGION], ids=["yolo", "region"])
@pytest.mark.parametrize("size", [(64, 48), (40, 88)], ids=["own size", "other size"])
def test_every_section(text, size, tmp_path):
    check(write_model(tmp_path, text), *size, tmp_path)


def test_a_size_that_the_strides_do_not_divide(tmp_path):
    check(write_model(tmp_path, resized(YOLO, 61, 45)), 61, 45, tmp_path)


@pytest.mark.parametrize("channels", [4, 12])
def test_a_shortcut_between_unequal_channels(channels, tmp_path):
    text = YOLO.replace("filters=8\ngroups=8", f"filters={channels}")
    check(write_model(tmp_path, text), 64, 48, tmp_path)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "gain"),
    [
        ("yolov2-voc", 1.9),
        ("yolov2-tiny-voc", 1.5),
        ("yolov3", 0.9),
        ("yolov3-tiny", 1.5),
        ("yolov4", 1.4),
        ("yolov4-tiny", 1.5),
        ("yolov7-tiny", 1.7),
    ],
)
def test_published_cfgs_with_random_weights(name, gain, data, tmp_path):
    text = resized((data / "darknet/cfg" / f"{name}.cfg").read_text(), 96, 64)
    check(write_model(tmp_path, text, gain), 96, 64, tmp_path)


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name", ["MobileNetV2-YOLOv3-Nano-voc", "yolo-fastest-1.1", "tiny-yolov2-trial3"]
)
def test_trained_weights(name, data, tmp_path):
    check(data / "darknet/trained" / f"{name}.weights", 224, 224, tmp_path)

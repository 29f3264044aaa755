import json
import pickle
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import lookonce
from lookonce.cli import app
from lookonce.inference.postprocess import PostprocessOptions
from lookonce.inference.tiling import TILE_SIDE, detect_tiled, plan
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.runtime.description import Description, Head
from lookonce.runtime.model import SAMPLE_PHOTO

DESCRIPTIONS = [
    Description("grid", ("white",), (320, 320), "area", 32, fill=0, heads=(Head(8, 1, ()),)),
    Description("queries", ("white",), (800, 800), "area", 32, fill=0),
    Description("fixed", ("white",), (416, 416), "letterbox", fill=0),
    Description("stretched", ("white",), (640, 480), "stretch", fill=0),
]
OPTIONS = PostprocessOptions(("white",), (0,), conf=0.5, iou=0.95)


def blobs(tensor):
    """A network that boxes every white patch over 12 pixels long, even one that is cut."""
    stats = cv2.connectedComponentsWithStats((tensor[0, 0] > 0.5).astype(np.uint8))[2][1:]
    stats = stats[stats[:, 2:4].max(axis=1) > 12]
    boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
    return boxes, np.full((len(boxes), 1), 0.9, np.float32)


def scene(random, width, height):
    pixels, boxes = np.zeros((height, width, 3), np.uint8), []
    for side in np.geomspace(min(width, height) * 0.7, 16, 60).astype(int):
        w, h = random.permutation([side, int(side * random.uniform(0.6, 1))])
        x, y = random.integers(0, width - w), random.integers(0, height - h)
        if not pixels[max(0, y - 50) : y + h + 50, max(0, x - 50) : x + w + 50].any():
            pixels[y : y + h, x : x + w] = 255
            boxes.append([x, y, x + w, y + h])
    return pixels, boxes


@pytest.mark.parametrize("description", DESCRIPTIONS, ids=lambda each: each.family)
@pytest.mark.parametrize("size", [(3000, 2000), (1080, 1920), (4000, 500)])
def test_every_object_of_every_size_is_found_once_and_whole(description, size):
    pixels, truth = scene(np.random.default_rng(size[0]), *size)
    found, capped = detect_tiled(SimpleNamespace(run=blobs), description, pixels, OPTIONS)
    assert (len(found), capped) == (len(truth), False)
    assert lookonce.iou(truth, found.boxes).max(axis=1).min() > 0.8


@pytest.mark.parametrize("description", DESCRIPTIONS, ids=lambda each: each.family)
def test_inputs_are_bounded_and_suit_the_model(description):
    for size in [*np.random.default_rng(0).integers(1, 12_000, (20, 2)).tolist(), [60_000, 1]]:
        for each in plan(*size, description)[1:]:
            sides = each.transform.input
            if description.multiple:
                assert max(sides) <= TILE_SIDE and not any(side % 32 for side in sides)
            else:
                assert sides == description.size


def test_the_cap_holds_for_the_whole_picture():
    pixels, _ = scene(np.random.default_rng(0), 3000, 2000)
    options = PostprocessOptions(("white",), (0,), conf=0.5, iou=0.5, max_detections=12)
    found, capped = detect_tiled(SimpleNamespace(run=blobs), DESCRIPTIONS[0], pixels, options)
    assert (len(found), capped) == (12, True)


def test_a_small_picture_gives_what_it_gives_untiled():
    small = resize(read_image(SAMPLE_PHOTO), 352, 288)
    assert lookonce.load(tile=True)(small).to_json() == lookonce.load()(small).to_json()


def test_a_photo_that_is_lost_in_a_big_picture_is_found(tmp_path):
    small = resize(read_image(SAMPLE_PHOTO), 240, 180)
    big = np.full((1400, 2000, 3), 114, np.uint8)
    big[700:880, 900:1140] = small
    Image.fromarray(big).save(path := tmp_path / "big.bmp")
    best = lookonce.load(size=224)(small)[0]
    tiled = pickle.loads(pickle.dumps(lookonce.load(tile=True, threads=1)))
    good, bad = tiled.stream([path, b"no picture"], pixels=True)
    same = good.detections[good.detections.labels == best.labels[0]]
    assert lookonce.iou(best.boxes + np.array([900, 700] * 2), same.boxes).max() > 0.6
    assert good.pixels.shape == big.shape and bad.error
    printed = CliRunner().invoke(app, ["detect", str(path), "--tile", "--json", "--threads", "1"])
    assert json.loads(printed.stdout) == good.to_json()

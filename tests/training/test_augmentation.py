import numpy as np
import pytest
import torch

from lookonce.training.config.recipe import Recipe
from lookonce.training.data.augmentation import Example, augment
from lookonce.training.optim import orthogonalise


def scene(channel):
    pixels = np.zeros((120, 200, 3), np.uint8)
    pixels[30:90, 20:100, channel] = 255
    return Example(pixels, np.array([[0.1, 0.25, 0.5, 0.75]]), np.array([channel]))


@pytest.mark.parametrize("zoom", [1, 1.5])
@pytest.mark.parametrize("mosaic", [False, True])
def test_boxes_follow_their_pixels(mosaic, zoom):
    blank = Example(np.zeros((50, 9, 3), np.uint8), np.empty((0, 4)), np.empty(0, int))
    scenes = [scene(0), scene(1), scene(2), blank] if mosaic else [scene(0)]
    checked = 0
    for seed in range(40):
        view = augment(scenes, 96, Recipe(vflip=True), np.random.default_rng(seed), zoom)
        for box, channel in zip(view.boxes * 96, view.class_ids, strict=True):
            lit = view.pixels[..., channel].astype(int) - view.pixels[..., channel - 1] > 60
            rows, columns = np.nonzero(lit)
            extent = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            assert box == pytest.approx(extent, abs=1.01)
            checked += 1
    assert checked > 30


def test_crops_show_a_rare_class_as_often_as_a_common_one():
    corners = np.array([[x / 10, 0.1] for x in range(1, 10)] + [[0.5, 0.9]])
    boxes = np.hstack([corners, corners + 0.01])
    field = Example(np.zeros((900, 900, 3), np.uint8), boxes, np.array([0] * 9 + [1]))
    views = [augment([field], 64, Recipe(), np.random.default_rng(n), 14) for n in range(200)]
    assert 50 < sum(1 in view.class_ids for view in views) < 85  # by chance, it would be 1


@pytest.mark.parametrize(("hflip", "sides"), [(True, {True, False}), (False, {True})])
def test_flipping_can_be_off(hflip, sides):
    recipe = Recipe(hflip=hflip, scale_jitter=1)
    views = [augment([scene(0)], 96, recipe, np.random.default_rng(seed)) for seed in range(20)]
    assert {bool(view.boxes[0, [0, 2]].mean() < 0.5) for view in views} == sides


def test_muon_evens_out_the_singular_values():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.logspace(
        0, 1.5, 12
    )
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    gains = left.T @ orthogonalise(matrix) @ right.T
    assert 0.6 < gains.diag().min() <= gains.diag().max() < 1.25
    assert (gains - gains.diag().diag()).abs().max() < 0.02  # bfloat16 has 8 bits


def test_an_ignored_region_follows_its_pixels_however_little_of_it_shows():
    lit = scene(0)
    crowd = Example(lit.pixels, np.empty((0, 4)), np.empty(0, int), None, [(lit.boxes[0], "mask")])
    blank = crowd._replace(pixels=lit.pixels * 0, ignored=[])
    for seed in range(30):
        random = np.random.default_rng(seed)
        view = augment([crowd, blank, blank, blank], 96, Recipe(vflip=True), random)
        ((box, classes),) = view.ignored
        shown = view.pixels[..., 0].astype(int) - view.pixels[..., 2] > 60
        width, height = (box[2:] - box[:2]) * 96
        assert classes == "mask" and not len(view.boxes)
        assert abs(shown.sum() - width * height) <= 2 * (width + height)
        x1, y1, x2, y2 = (box * 96).round().astype(int)
        assert shown[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all() or min(width, height) < 3


def test_grey_inputs_have_no_colour():
    pixels = augment([scene(0)], 96, Recipe(grey=1), np.random.default_rng(0)).pixels
    assert (pixels == pixels[..., :1]).all() and pixels.std() > 10


@pytest.mark.parametrize(
    ("side", "zoom", "is_sharpened"), [(128, 1, True), (32, 1, False), (32, 3, True)]
)
def test_only_an_image_that_is_not_shrunk_is_sharpened(side, zoom, is_sharpened):
    noise = np.random.default_rng(0).integers(96, 160, (64, 64, 3), np.uint8)
    example = Example(noise, np.empty((0, 4)), np.empty(0, int))
    recipes = [Recipe(colour=0, scale_jitter=1, hflip=False, sharpen=each) for each in (0, 4)]
    views = [augment([example], side, each, np.random.default_rng(1), zoom) for each in recipes]
    plain, sharpened = (np.abs(np.diff(view.pixels.astype(int), axis=1)).mean() for view in views)
    assert sharpened > 1.2 * plain if is_sharpened else sharpened == plain

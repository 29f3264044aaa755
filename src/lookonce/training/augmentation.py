"""Random views of labelled images, for training."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices, areas
from lookonce.media.pixels import Pixels, resize
from lookonce.training.recipe import Recipe

FEATURE_STRIDE = 16
_GREY = 114
# A box is dropped when less than this share of it is in view, or it is thinner than this.
_LEAST_VISIBLE = 0.25
_LEAST_PIXELS = 1.0
_TILE_ZOOM = 0.8  # a mosaic's images are drawn smaller, so that more of their objects stay whole


class Scene(NamedTuple):
    """An image, and its objects as (N, 4) corners in fractions of it.

    features: a teacher's, as (rows, columns, components) on a grid that covers the image.
    """

    pixels: Pixels
    boxes: Floats
    class_ids: Indices
    features: NDArray[Any] | None = None


def augment(
    scenes: Sequence[Scene], side: int, recipe: Recipe, random: np.random.Generator
) -> Scene:
    """A square view of one scene, or a mosaic of four."""
    if len(scenes) == 1:
        windows = [(0, 0, side, side)]
    else:
        x, y = (int(side * share) for share in random.uniform(0.3, 0.7, 2))
        windows = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
    canvas = np.full((side, side, 3), _GREY, np.uint8)
    grid = None
    if (features := scenes[0].features) is not None:
        grid = np.zeros((side // FEATURE_STRIDE,) * 2 + features.shape[2:], np.float32)
    pasted = [
        _paste(scene, canvas, grid, window, recipe, random)
        for scene, window in zip(scenes, windows, strict=True)
    ]
    boxes, class_ids = (np.concatenate(column) for column in zip(*pasted, strict=True))
    return Scene(_recolour(canvas, recipe.colour, random), boxes / side, class_ids, grid)


def _paste(
    scene: Scene,
    canvas: Pixels,
    grid: Floats | None,
    window: tuple[int, int, int, int],
    recipe: Recipe,
    random: np.random.Generator,
) -> tuple[Floats, Indices]:
    """Draw the scene at a random size and place in a window; its boxes in canvas pixels."""
    pixels, boxes, class_ids, features = scene
    zoom, squash = (limit ** random.uniform(-1, 1) for limit in (recipe.zoom, recipe.squash))
    # Anything from its own shape to a square, since a model may be given either.
    aspect = min(max(pixels.shape[1] / pixels.shape[0], 1 / 4), 4) ** random.uniform() * squash
    side = len(canvas) * zoom * (1 if window == (0, 0, *canvas.shape[:2]) else _TILE_ZOOM)
    size = np.array([side * math.sqrt(aspect), side / math.sqrt(aspect)]).round().astype(int)
    pixels = resize(pixels, *size.tolist())
    if recipe.mirror and random.random() < 0.5:
        pixels = cv2.flip(pixels, 1)
        features = None if features is None else features[:, ::-1]
        boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)

    low, high = np.array(window[:2]), np.array(window[2:])
    slack = (high - low - size) * random.uniform(size=2)
    corner = (low + slack + (high - low) * random.uniform(-0.05, 0.05, 2)).round().astype(int)
    (left, top), (right, bottom) = np.maximum(low, corner), np.minimum(high, corner + size)
    x, y = corner
    canvas[top:bottom, left:right] = pixels[top - y : bottom - y, left - x : right - x]
    if grid is not None and features is not None:
        rows, down = _sampling(top, bottom, y, size[1], features.shape[0])
        columns, across = _sampling(left, right, x, size[0], features.shape[1])
        grid[rows, columns] = across @ np.tensordot(down, features, 1)

    whole = boxes * np.tile(size, 2) + np.tile(corner, 2)
    visible = whole.clip(np.tile(low, 2), np.tile(high, 2))
    kept = areas(visible) >= _LEAST_VISIBLE * areas(whole)
    kept &= (visible[:, 2:] - visible[:, :2]).min(axis=1) >= _LEAST_PIXELS
    return visible[kept], class_ids[kept]


def _sampling(start: int, stop: int, origin: int, length: int, count: int) -> tuple[slice, Floats]:
    """Along one axis: the grid's cells that are centred from `start` to `stop`, and their weights.

    The weights, (cells, `count`), interpolate features that span `length` pixels from `origin`.
    """
    first, end = (math.ceil(edge / FEATURE_STRIDE - 0.5) for edge in (start, stop))
    centres = (np.arange(first, end) + 0.5) * FEATURE_STRIDE
    places = ((centres - origin) / length * count - 0.5).clip(0, count - 1)
    weights = 1 - np.abs(places[:, None] - np.arange(count))
    return slice(first, end), weights.clip(0).astype(np.float32)


def _recolour(pixels: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    """Change saturation, brightness and, a little, white balance. Hues stay: they may be labels."""
    saturation, brightness = 1 + strength * random.uniform(-1, 1, 2)
    balance = 1 + strength / 7 * random.uniform(-1, 1, (3, 1))
    mixer = (np.eye(3) * saturation + (1 - saturation) / 3) * brightness * balance
    return cv2.transform(pixels, mixer)

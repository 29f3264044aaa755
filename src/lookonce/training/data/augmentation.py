"""Random views of labelled images, for training."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices, areas
from lookonce.media.pixels import Pixels, resize
from lookonce.training.config.recipe import Recipe

FEATURE_STRIDE = 16
_GREY = 114
# A box is dropped when less than this share of it is in view, or it is thinner than this.
_MIN_VISIBLE = 0.25
_MIN_PIXELS = 1.0
_TILE_SCALE = 0.8  # a mosaic's images are drawn smaller, so that more of their objects stay whole

Region = tuple[Floats, NDArray[np.bool_]]
"""A box, and which of the classes are not background in it."""


class Example(NamedTuple):
    """An image, and its objects as (N, 4) corners in fractions of it.

    features: a teacher's, as (rows, columns, components) on a grid that covers the image.
    ignored: its regions without labels, also in fractions.
    """

    pixels: Pixels
    boxes: Floats
    class_ids: Indices
    features: NDArray[Any] | None = None
    ignored: Sequence[Region] = ()


def augment(
    examples: Sequence[Example], side: int, recipe: Recipe, random: np.random.Generator
) -> Example:
    """A square view of one example, or a mosaic of four."""
    if len(examples) == 1:
        windows = [(0, 0, side, side)]
    else:
        x, y = (int(side * share) for share in random.uniform(0.3, 0.7, 2))
        windows = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
    canvas = np.full((side, side, 3), _GREY, np.uint8)
    grid = None
    if (features := examples[0].features) is not None:
        grid = np.zeros((side // FEATURE_STRIDE,) * 2 + features.shape[2:], np.float32)
    pasted = [
        _paste(example, canvas, grid, window, recipe, random)
        for example, window in zip(examples, windows, strict=True)
    ]
    boxes, class_ids, regions = zip(*pasted, strict=True)
    return Example(
        _recolour(canvas, recipe, random),
        np.concatenate(boxes) / side,
        np.concatenate(class_ids),
        grid,
        [(box / side, classes) for each in regions for box, classes in each],
    )


def _paste(
    example: Example,
    canvas: Pixels,
    grid: Floats | None,
    window: tuple[int, int, int, int],
    recipe: Recipe,
    random: np.random.Generator,
) -> tuple[Floats, Indices, list[Region]]:
    """Draw the example at a random size and place in a window; its boxes in canvas pixels."""
    pixels, boxes, class_ids, features, ignored = example
    boxes = np.vstack([boxes, *(box for box, _ in ignored)])
    limits = recipe.scale_jitter, recipe.aspect_jitter
    scale, stretch = (limit ** random.uniform(-1, 1) for limit in limits)
    # Anything from its own shape to a square, since a model may be given either.
    aspect = min(max(pixels.shape[1] / pixels.shape[0], 1 / 4), 4) ** random.uniform() * stretch
    side = len(canvas) * scale * (1 if window == (0, 0, *canvas.shape[:2]) else _TILE_SCALE)
    size = np.array([side * math.sqrt(aspect), side / math.sqrt(aspect)]).round().astype(int)
    pixels = resize(pixels, *size.tolist())
    for axis, allowed in enumerate((recipe.hflip, recipe.vflip)):
        if allowed and random.random() < 0.5:
            pixels = cv2.flip(pixels, 1 - axis)
            features = None if features is None else np.flip(features, 1 - axis)
            boxes[:, [axis, axis + 2]] = 1 - boxes[:, [axis + 2, axis]]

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

    whole = (boxes.reshape(-1, 2, 2) * size + corner).reshape(-1, 4)
    visible = whole.reshape(-1, 2, 2).clip(low, high).reshape(-1, 4)
    kept = areas(visible) >= _MIN_VISIBLE * areas(whole)
    kept &= (visible[:, 2:] - visible[:, :2]).min(axis=1) >= _MIN_PIXELS
    objects = np.flatnonzero(kept[: len(class_ids)])
    regions = zip(visible[len(class_ids) :], (classes for _, classes in ignored), strict=True)
    return visible[objects], class_ids[objects], list(regions)


def _sampling(start: int, stop: int, origin: int, length: int, count: int) -> tuple[slice, Floats]:
    """Along one axis: the grid's cells that are centred from `start` to `stop`, and their weights.

    The weights, (cells, `count`), interpolate features that span `length` pixels from `origin`.
    """
    first, end = (math.ceil(edge / FEATURE_STRIDE - 0.5) for edge in (start, stop))
    centres = (np.arange(first, end) + 0.5) * FEATURE_STRIDE
    places = ((centres - origin) / length * count - 0.5).clip(0, count - 1)
    weights = 1 - np.abs(places[:, None] - np.arange(count))
    return slice(first, end), weights.clip(0).astype(np.float32)


def _recolour(pixels: Pixels, recipe: Recipe, random: np.random.Generator) -> Pixels:
    """Change saturation, brightness and, a little, white balance. Hues stay: they may be labels."""
    saturation, brightness = 1 + recipe.colour * random.uniform(-1, 1, 2)
    balance = 1 + recipe.colour / 7 * random.uniform(-1, 1, (3, 1))
    if random.random() < recipe.grey:
        saturation, balance = 0, np.ones((3, 1))
    mixer = (np.eye(3) * saturation + (1 - saturation) / 3) * brightness * balance
    return cv2.transform(pixels, mixer)

"""Random views of labelled images, for training."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices, cut_to
from lookonce.inference.preprocess import MAX_ASPECT_RATIO
from lookonce.media.pixels import Pixels, resize
from lookonce.training.config.recipe import Recipe

FEATURE_STRIDE = 16
_GREY = 114
_MIN_PIXELS = 1.0  # a thinner box is dropped
_TILE_SCALE = 0.8  # a mosaic's images are drawn smaller, so that more of their objects stay whole
_CRISP_SHARE = 0.7  # of its own pixels, under which a shrunken image needs no sharpening
_AIMED_CROPS = 0.65  # the rest fall anywhere, so that all kinds of background are seen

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
    examples: Sequence[Example],
    side: int,
    recipe: Recipe,
    random: np.random.Generator,
    zoom: float = 1.0,
) -> Example:
    """A square view of one example, or a mosaic of four. With a `zoom` over 1, they are crops."""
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
        _paste(example, canvas, grid, window, recipe, random, zoom)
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
    zoom: float,
) -> tuple[Floats, Indices, list[Region]]:
    """Draw the example at a random size and place in a window; its boxes in canvas pixels."""
    pixels, boxes, class_ids, features, ignored = example
    boxes = np.vstack([boxes, *(box for box, _ in ignored)])
    limits = recipe.scale_jitter, recipe.aspect_jitter
    scale, stretch = (limit ** random.uniform(-1, 1) for limit in limits)
    aspect, side = pixels.shape[1] / pixels.shape[0], len(canvas) * scale * zoom
    aspect = min(max(aspect, 1 / MAX_ASPECT_RATIO), MAX_ASPECT_RATIO)
    if zoom == 1:
        aspect **= random.uniform()  # its own shape to a square, as a model may be given either
        side *= 1 if window == (0, 0, *canvas.shape[:2]) else _TILE_SCALE
    root = math.sqrt(aspect * stretch)
    size = np.array([side * root, side / root]).round().astype(int)
    flips = [allowed and random.random() < 0.5 for allowed in (recipe.hflip, recipe.vflip)]
    for axis in np.flatnonzero(flips).tolist():
        features = None if features is None else np.flip(features, 1 - axis)
        boxes[:, [axis, axis + 2]] = 1 - boxes[:, [axis + 2, axis]]

    low, high = np.array(window[:2]), np.array(window[2:])
    slack = (high - low - size) * random.uniform(size=2)
    if zoom > 1 and len(class_ids) and random.random() < _AIMED_CROPS:
        aim = _any_centre(boxes, class_ids, random) * size
        slack = ((high - low) * random.uniform(0.15, 0.85, 2) - aim).clip(high - low - size, 0)
    corner = (low + slack + (high - low) * random.uniform(-0.05, 0.05, 2)).round().astype(int)
    (left, top), (right, bottom) = np.maximum(low, corner), np.minimum(high, corner + size)
    x, y = corner
    shown = canvas[top:bottom, left:right]
    is_soft = size.prod() > _CRISP_SHARE * math.prod(pixels.shape[:2])
    if zoom > 1:
        _draw_crop(pixels, shown, size, np.array([left - x, top - y]), flips)
    else:
        pixels = resize(pixels, *size.tolist())
        for axis in np.flatnonzero(flips).tolist():
            pixels = cv2.flip(pixels, 1 - axis)
        shown[:] = pixels[top - y : bottom - y, left - x : right - x]
    if recipe.sharpen and is_soft and shown.size:
        shown[:] = _sharpened(shown, random.uniform(0, recipe.sharpen))
    if grid is not None and features is not None:
        rows, down = _sampling(top, bottom, y, size[1], features.shape[0])
        columns, across = _sampling(left, right, x, size[0], features.shape[1])
        grid[rows, columns] = across @ np.tensordot(down, features, 1)

    visible, kept = cut_to((boxes.reshape(-1, 2, 2) * size + corner).reshape(-1, 4), window)
    kept &= (visible[:, 2:] - visible[:, :2]).min(axis=1) >= _MIN_PIXELS
    objects = np.flatnonzero(kept[: len(class_ids)])
    regions = zip(visible[len(class_ids) :], (classes for _, classes in ignored), strict=True)
    return visible[objects], class_ids[objects], list(regions)


def _sharpened(pixels: Pixels, amount: float) -> Pixels:
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (3, 3), 0), -amount, 0)


def _any_centre(boxes: Floats, class_ids: Indices, random: np.random.Generator) -> Floats:
    """That of an object, drawn so that each class is as likely, however few objects it has."""
    chosen = random.choice(np.flatnonzero(class_ids == random.choice(np.unique(class_ids))))
    centre: Floats = (boxes[chosen, :2] + boxes[chosen, 2:]) / 2
    return centre


def _draw_crop(
    pixels: Pixels, shown: Pixels, size: Indices, start: Indices, flips: Sequence[bool]
) -> None:
    """Fill `shown` from `start` of the image, as if all of it were flipped and made this `size`."""
    extent = np.array(pixels.shape[1::-1])
    step, offset = extent / size, (start + 0.5) * extent / size - 0.5
    step, offset = np.where(flips, -step, step), np.where(flips, extent - 1 - offset, offset)
    shown[:] = cv2.warpAffine(
        pixels,
        np.column_stack([np.diag(step), offset]),
        shown.shape[1::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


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
        saturation, balance = np.float64(0), np.ones((3, 1))
    mixer = (np.eye(3) * saturation + (1 - saturation) / 3) * brightness * balance
    return cv2.transform(pixels, mixer)

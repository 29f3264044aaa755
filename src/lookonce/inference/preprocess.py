"""Bringing an image to a network's input, and boxes back to the image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lookonce.boxes import Floats
from lookonce.media.images import ImageSource, read_with_size
from lookonce.media.pixels import Pixels, resize
from lookonce.runtime.description import Description

# An "area" input is no more oblong than this, so that a strip keeps some rows.
MAX_ASPECT_RATIO = 4.0


@dataclass(frozen=True)
class ResizeTransform:
    """Where an image lies in the input. Sizes are (width, height); `offset` is (left, top).

    zoom: if set, boxes are scaled back by this on both axes, and not by `resized` over `image`.
    """

    image: tuple[int, int]
    input: tuple[int, int]
    resized: tuple[int, int]
    offset: tuple[int, int] = (0, 0)
    zoom: float | None = None

    def to_image(self, boxes: Floats, clip: bool = True) -> Floats:
        """(N, 4) boxes in input pixels -> in image pixels, by default clipped to the image."""
        size = np.array(self.image * 2, np.float32)
        resized = [side * self.zoom for side in self.image] if self.zoom else self.resized
        scale = size / np.array([*resized] * 2, np.float32)
        moved: Floats = np.multiply(boxes - np.array(self.offset * 2, np.float32), scale)
        return np.clip(moved, 0, size) if clip else moved


def resize_transform(width: int, height: int, description: Description) -> ResizeTransform:
    """Decide where an image goes, by the model's resize mode, `fit`.

    stretch: fill the input, whatever the image's shape.
    area: fill an input of about the image's shape and no more than the model's number of pixels.
    letterbox, corner: keep the shape, and pad on all sides, or to the right and below.
    yolox: as corner, but with the sides rounded down, and boxes scaled back as if they were not.
    snug: a letterbox with no more padding than brings each side to a multiple.
    """
    size, multiple = description.size, description.multiple or 32
    if description.fit == "area":
        size = _same_shape(width / height, size, multiple)
    if description.fit in ("stretch", "area"):
        return ResizeTransform((width, height), size, size)
    scale = min(size[0] / width, size[1] / height)
    if description.fit == "yolox":
        resized = max(1, int(width * scale)), max(1, int(height * scale))
        return ResizeTransform((width, height), size, resized, zoom=scale)
    resized = max(1, round(width * scale)), max(1, round(height * scale))
    if description.fit == "snug":
        size = resized[0] + -resized[0] % multiple, resized[1] + -resized[1] % multiple
    centred = (size[0] - resized[0]) // 2, (size[1] - resized[1]) // 2
    offset = (0, 0) if description.fit == "corner" else centred
    return ResizeTransform((width, height), size, resized, offset)


def _same_shape(aspect: float, size: tuple[int, int], multiple: int) -> tuple[int, int]:
    cells = size[0] * size[1] / multiple**2
    oblong = min(max(aspect, 1 / aspect), MAX_ASPECT_RATIO)
    short = max(1, round(math.sqrt(cells / oblong)))
    long = max(1, int(cells / short))
    columns, rows = (long, short) if aspect >= 1 else (short, long)
    return columns * multiple, rows * multiple


def decode_for(
    description: Description, image: ImageSource, name: str | None = None
) -> tuple[Pixels, tuple[int, int]]:
    """An image's pixels and its full (width, height), for `preprocess`.

    A JPEG of several megapixels is decoded at a half, a quarter or an eighth of its size, which
    stands in for the first halvings of `resize`.
    """
    return read_with_size(image, name, min_decoded_side(description))


def min_decoded_side(description: Description) -> int | None:
    """The `at_least` that `decode_for` reads images with."""
    return None if description.foreign else 2 * max(description.size)


def preprocess(
    pixels: Pixels, description: Description, full_size: tuple[int, int] | None = None
) -> tuple[Floats, ResizeTransform]:
    """An RGB image as the (1, 3, H, W) input of a network, and where it lies in that input.

    If `pixels` are a reduced copy, `full_size` is the (width, height) that boxes are wanted in.
    """
    full_size = full_size or (pixels.shape[1], pixels.shape[0])
    transform = resize_transform(*full_size, description)
    if description.foreign:
        pixels = cv2.resize(pixels, transform.resized)
    else:
        pixels = resize(pixels, *transform.resized)
    return to_input(pixels, transform.input, transform.offset, description.fill), transform


def to_input(pixels: Pixels, size: tuple[int, int], offset: tuple[int, int], fill: int) -> Floats:
    """`pixels` at `offset` in a (1, 3, H, W) input of that `size`, padded with a grey level."""
    (width, height), (left, top) = size, offset
    if pixels.shape[:2] != (height, width):
        right, bottom = width - left - pixels.shape[1], height - top - pixels.shape[0]
        grey = (fill,) * 3
        pixels = cv2.copyMakeBorder(
            pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=grey
        )
    tensor = np.empty((1, 3, height, width), np.float32)
    for plane, channel in zip(tensor[0], cv2.split(pixels), strict=True):
        np.multiply(channel, np.float32(1 / 255), out=plane)
    return tensor

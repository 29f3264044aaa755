"""Operations on arrays of pixels: depth, channels, orientation and size."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.errors import ImageError

Pixels = NDArray[Any]
"""(H, W, 3) uint8, RGB."""

_MIN_CONTRAST = 0.25


def stop_opencv_threads() -> None:
    """For a process whose pictures have a thread each, where OpenCV's own would only spin."""
    cv2.setNumThreads(1)


def to_eight_bits(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale deep samples linearly, between the levels of `_black_and_white`. Alpha is 16-bit."""
    if samples.ndim == 3 and samples.shape[2] == 4:
        return np.dstack([to_eight_bits(samples[..., :3]), (samples[..., 3] >> 8).astype(np.uint8)])
    if not 0 <= float(samples.min()) <= float(samples.max()) < np.inf:
        raise ImageError("its samples are negative or not finite; save it with 8 or 16 bits")
    scaled = samples.astype(np.float32, order="C")
    black, white = _black_and_white(scaled, samples.dtype.kind == "f")
    scaled -= black
    scaled *= 255 / (white - black)
    eight: NDArray[np.uint8] = np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    return eight


def _black_and_white(samples: NDArray[np.float32], may_be_fractions: bool) -> tuple[float, float]:
    """0 and the top of the fewest bits (8, 10, 12, ...) that hold the picture's range; or that
    range itself, where it would get few grey levels, as a thermal camera's would.

    The range is that of the 3×3 medians, which a hot pixel or a dead row does not move.
    """
    medians = cv2.medianBlur(samples, 3)
    darkest, brightest = float(medians.min()), float(medians.max())
    bits = max(8, int(brightest).bit_length())
    white = 1 if may_be_fractions and brightest <= 1 else 2 ** (bits + bits % 2) - 1
    if 0 < brightest - darkest < _MIN_CONTRAST * white:
        return darkest, brightest
    return 0, white


def to_rgb(pixels: NDArray[np.uint8]) -> Pixels:
    """Grey, RGB or RGBA as contiguous RGB. Transparency is flattened on white."""
    pixels = np.ascontiguousarray(pixels)
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    if pixels.shape[2] == 4:
        alpha = cv2.cvtColor(pixels[..., 3], cv2.COLOR_GRAY2RGB)
        return 255 - cv2.multiply(255 - pixels[..., :3], alpha, scale=1 / 255)
    return pixels


def turn_upright(pixels: Pixels, orientation: int) -> Pixels:
    """Undo an EXIF orientation, from 1 (upright already) to 8."""
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def cut_out(pixels: Pixels, boxes: NDArray[Any]) -> list[Pixels]:
    """A view of the pixels that each of (N, 4) boxes touches, and of at least one."""
    size = np.array(pixels.shape[1::-1])
    starts = np.floor(boxes[:, :2]).clip(0, size - 1)
    ends = np.ceil(boxes[:, 2:]).clip(starts + 1, size)
    return [pixels[y1:y2, x1:x2] for x1, y1, x2, y2 in np.hstack([starts, ends]).astype(int)]


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Bilinear resizing. A large image is halved first, so that fine detail does not alias."""
    while pixels.shape[1] > 2 * width and pixels.shape[0] > 2 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(pixels, (width, height))

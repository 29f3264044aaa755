"""A colour for each class or track, the same in drawn files and in every page."""

from collections import deque
from functools import cache

import numpy as np

from lookonce.boxes import Floats

Colour = tuple[int, int, int]
"""Red, green and blue, from 0 to 255."""

PALETTE_SIZE = 128
_NEIGHBOURS = 16
"""Classes this close in a list tend to share a picture, so their colours are kept further apart."""
BLACK, WHITE = (0, 0, 0), (255, 255, 255)

# Björn Ottosson, "A perceptual color space for image processing" (2020).
_LINEAR_TO_CONES = (
    (0.4122214708, 0.5363325363, 0.0514459929),
    (0.2119034982, 0.6806995451, 0.1073969566),
    (0.0883024619, 0.2817188376, 0.6299787005),
)
_CONES_TO_OKLAB = (
    (0.2104542553, 0.7936177850, -0.0040720468),
    (1.9779984951, -2.4285922050, 0.4505937099),
    (0.0259040371, 0.7827717662, -0.8086757660),
)


def colour_of(index: int) -> Colour:
    """The colour of a class id or a track id. Colours repeat after `PALETTE_SIZE`."""
    return _palette()[index % PALETTE_SIZE]


@cache
def text_colour_on(colour: Colour) -> Colour:
    """Black or white, by the relative luminance of `colour`. Mid-tones read better with white."""
    luminance = _linear(np.array(colour)) @ (0.2126, 0.7152, 0.0722)
    return BLACK if luminance > 0.25 else WHITE


def css_colours(count: int) -> list[tuple[str, str]]:
    """For each of the first `count` classes, its colour and that of text on it, as `#rrggbb`."""
    colours = [colour_of(index) for index in range(count)]
    return [(f"#{bytes(each).hex()}", f"#{bytes(text_colour_on(each)).hex()}") for each in colours]


@cache
def _palette() -> list[Colour]:
    """Each colour is the farthest in Oklab from those before it (after Glasbey et al., 2007)."""
    rgb = np.indices((16, 16, 16), float).reshape(3, -1).T * 17
    lab = np.cbrt(_linear(rgb) @ np.transpose(_LINEAR_TO_CONES)) @ np.transpose(_CONES_TO_OKLAB)
    # Dark and grey lines are lost in a photo.
    vivid = (lab[:, 0] > 0.54) & (np.hypot(lab[:, 1], lab[:, 2]) > 0.08)
    # In thin lines, hue tells colours apart better than lightness does.
    rgb, lab = rgb[vivid], lab[vivid] * (0.6, 1, 1)
    chosen = [np.abs(rgb - (0, 255, 0)).sum(axis=1).argmin()]
    to_any = np.full(len(rgb), np.inf)
    to_recent: deque[Floats] = deque(maxlen=_NEIGHBOURS)
    while len(chosen) < PALETTE_SIZE:
        to_recent.append(np.linalg.norm(lab - lab[chosen[-1]], axis=1))
        to_any = np.minimum(to_any, to_recent[-1])
        chosen.append(np.minimum(to_any, 0.4 * np.min(to_recent, axis=0)).argmax())
    return [(red, green, blue) for red, green, blue in rgb[chosen].astype(int).tolist()]


def _linear(srgb: Floats) -> Floats:
    fraction = srgb / 255
    return np.where(fraction > 0.04045, ((fraction + 0.055) / 1.055) ** 2.4, fraction / 12.92)

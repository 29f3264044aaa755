"""The upright box, as corners, around each shape that labelling tools draw."""

import math
from collections.abc import Sequence

Box = tuple[float, float, float, float]


def extent(coordinates: Sequence[float]) -> Box:
    """The box around points given as x, y, x, y, ..."""
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def from_centre(x: float, y: float, width: float, height: float, radians: float = 0) -> Box:
    """The box around a rectangle that is rotated about its centre."""
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return x - across, y - down, x + across, y + down


def rotated(box: Box, degrees: float) -> Box:
    """The box around `box` once it is rotated about its centre."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    return from_centre((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))


def around_ellipse(x: float, y: float, rx: float, ry: float, radians: float = 0) -> Box:
    cos, sin = math.cos(radians), math.sin(radians)
    return from_centre(x, y, 2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos))

"""Where an object is, for counting: its box's centre, even if the frame cuts the box off."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lookonce.tracking.regions import Point

Box = Sequence[float]

# The dead band on each side of a line, and outside a zone, as a share of a box's shorter side.
_MARGIN = 0.25
# A box that ends within this share of its own extent from the frame's edge is cut off by it.
_TOUCHING = 0.05


class Sighting(NamedTuple):
    """Where an object's centre was, when, and by how many pixels jitter may have moved it."""

    time: float
    centre: Point
    margin: float


Step = tuple[Sighting, Sighting]


def sighting_of(box: Box, time: float) -> Sighting:
    x1, y1, x2, y2 = box
    return Sighting(time, ((x1 + x2) / 2, (y1 + y2) / 2), _MARGIN * min(x2 - x1, y2 - y1))


class WholeBox:
    """Follows the centre of a whole object, which may be outside the frame.

    A detector loses an object before the centre of its visible part reaches the frame's edge, so
    a line near an edge would never be crossed. A box that an edge cuts is therefore extended to
    the size that it last had in full view.
    """

    def __init__(self, box: Box, time: float, frame: tuple[int, int] | None) -> None:
        self._frame = frame or (math.inf, math.inf)
        self._size = [0.0, 0.0]  # 0 until it has been seen whole along that axis
        self._first = box
        self._origin = self._last = sighting_of(box, time)

    def move(self, box: Box, time: float) -> tuple[Step | None, Step]:
        """Its step in from the edge, if this box first shows its size; and its step to this box."""
        origin, last = self._origin, self._last
        newly_known = False
        for axis in (0, 1):
            if not any(self._cuts(box, axis)):
                newly_known |= not self._size[axis]
                self._size[axis] = box[axis + 2] - box[axis]
        self._last = self._whole(box, time)
        if not newly_known:
            return None, (last, self._last)
        self._origin = self._whole(self._first, origin.time)
        return (self._origin, origin), (last, self._last)

    def _cuts(self, box: Box, axis: int) -> tuple[bool, bool]:
        low, high = box[axis], box[axis + 2]
        slack = _TOUCHING * (high - low)
        return low <= slack, high >= self._frame[axis] - slack

    def _whole(self, box: Box, time: float) -> Sighting:
        whole = list(box)
        for axis, size in enumerate(self._size):
            cut_low, cut_high = self._cuts(box, axis)
            if cut_low and not cut_high:
                whole[axis] = min(box[axis], box[axis + 2] - size)
            elif cut_high and not cut_low:
                whole[axis + 2] = max(box[axis + 2], box[axis] + size)
        return sighting_of(whole, time)

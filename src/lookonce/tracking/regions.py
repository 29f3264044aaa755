"""Named lines and zones, in pixels of the frame, and their geometry."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import ClassVar, Self

from lookonce.errors import LookonceError

Point = tuple[float, float]


@dataclass(frozen=True, init=False)
class Region:
    """What lines and zones share: a name, points, and the text form `NAME=X1,Y1,X2,Y2...`."""

    name: str
    points: tuple[Point, ...]

    kind: ClassVar[str]
    form: ClassVar[str]

    def __init__(self, name: str, points: Iterable[Iterable[float]]) -> None:
        object.__setattr__(self, "name", name)
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise self._error("needs a name of printable characters")
        try:
            pairs = tuple((float(x), float(y)) for x, y in points)
        except TypeError, ValueError:
            raise self._error("needs its points as (x, y) pairs of numbers") from None
        if not all(math.isfinite(x) and math.isfinite(y) for x, y in pairs):
            raise self._error("has a coordinate that is not a finite number")
        object.__setattr__(self, "points", pairs)
        self._check_shape()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `NAME=X1,Y1,X2,Y2...`, which `str` gives back."""
        name, _, coordinates = text.rpartition("=")
        try:
            numbers = [float(number) for number in coordinates.split(",")]
        except ValueError:
            numbers = []
        if not name.strip() or not numbers or len(numbers) % 2:
            raise LookonceError(f"{cls.kind} {text!r} is malformed; give {cls.form}, in pixels")
        return cls(name.strip(), zip(numbers[::2], numbers[1::2], strict=True))

    def __str__(self) -> str:
        return f"{self.name}=" + ",".join(f"{value:.10g}" for xy in self.points for value in xy)

    def check_inside(self, size: tuple[int, int]) -> None:
        """Refuse a region that does not fit a frame of this (width, height)."""
        width, height = size
        for x, y in self.points:
            if not (0 <= x <= width and 0 <= y <= height):
                raise self._error(f"has the point {x:g},{y:g} outside the {width}×{height} frame")
        if max(max(point) for point in self.points) <= 1:
            raise self._error(f"lies within one pixel; give pixels of the {width}×{height} frame")

    def _check_shape(self) -> None:
        raise NotImplementedError

    def _error(self, problem: str) -> LookonceError:
        return LookonceError(f"{self.kind} {self.name!r} {problem}")


class Line(Region):
    """A segment to count crossings of.

    `forward` is from the left to the right of someone who walks along it on the screen from its
    first point to its second: for a line drawn left to right, down the picture.

    >>> Line("gate", [(0, 216), (768, 216)]) == Line.parse("gate=0,216,768,216")
    True
    """

    kind = "line"
    form = "NAME=X1,Y1,X2,Y2"

    def _check_shape(self) -> None:
        if len(self.points) != 2 or self.points[0] == self.points[1]:
            raise self._error(f"needs two different points: {self.form}")

    def offset(self, point: Point) -> float:
        """Pixels from the line, extended for ever: positive on the side that `forward` leads to."""
        start, end = self.points
        return _turn(start, end, point) / math.dist(start, end)

    def crossing(self, before: Point, after: Point) -> float | None:
        """How far along a step, from 0 to 1, it crosses the segment; None if it does not."""
        start, end = self.points
        return _crossing(start, end, before, after)


class Zone(Region):
    """A polygon to time visits to. It may be concave, and drawn in either direction.

    >>> Zone.parse("door=0,0,100,0,100,50,0,50").contains((20, 20))
    True
    """

    kind = "zone"
    form = "NAME=X1,Y1,X2,Y2,X3,Y3..."

    def _check_shape(self) -> None:
        if not any(_turn(*edge, self.points[0]) for edge in self._edges):
            raise self._error(f"needs three or more points that enclose an area: {self.form}")
        for (a, b), (c, d) in combinations(self._edges, 2):
            if _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0:
                raise self._error("has sides that cross; give its corners in order around it")

    @cached_property
    def _edges(self) -> list[tuple[Point, Point]]:
        pairs = zip(self.points, self.points[1:] + self.points[:1], strict=True)
        return [(start, end) for start, end in pairs if start != end]

    def contains(self, point: Point) -> bool:
        """Whether a point is inside, by the even-odd rule."""
        x, y = point
        inside = False
        for (x1, y1), (x2, y2) in self._edges:
            if (y1 > y) != (y2 > y) and x < x1 + (y - y1) * (x2 - x1) / (y2 - y1):
                inside = not inside
        return inside

    def distance(self, point: Point) -> float:
        """Pixels from a point to the outline."""
        return min(_distance(start, end, point) for start, end in self._edges)

    def crossings(self, before: Point, after: Point) -> list[float]:
        """How far along a step, from 0 to 1, it crosses the outline each time, in order."""
        found = (_crossing(start, end, before, after) for start, end in self._edges)
        return sorted(fraction for fraction in found if fraction is not None)


def _turn(start: Point, end: Point, point: Point) -> float:
    """The cross product: positive if `point` is to the right of start -> end, with y downwards."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def _crossing(start: Point, end: Point, before: Point, after: Point) -> float | None:
    was, now = _turn(start, end, before), _turn(start, end, after)
    if (was > 0) == (now > 0) or _turn(before, after, start) * _turn(before, after, end) > 0:
        return None
    return was / (was - now)


def _distance(start: Point, end: Point, point: Point) -> float:
    dx, dy = end[0] - start[0], end[1] - start[1]
    along = ((point[0] - start[0]) * dx + (point[1] - start[1]) * dy) / (dx * dx + dy * dy)
    along = min(max(along, 0), 1)
    return math.dist(point, (start[0] + along * dx, start[1] + along * dy))

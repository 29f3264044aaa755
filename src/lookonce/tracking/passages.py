"""One object's progress over one line or through one zone, step by step.

Boxes jitter, so both have hysteresis: the object's centre must get a margin past a line to have
crossed it, and a margin outside a zone to have left it. Times are those at which the centre met
the line or the outline, interpolated between frames.
"""

from typing import Literal

from lookonce.tracking.regions import Line, Zone
from lookonce.tracking.sightings import Sighting

Direction = Literal["forward", "backward"]


def _time_at(fraction: float, before: Sighting, after: Sighting) -> float:
    return before.time + fraction * (after.time - before.time)


class LinePassage:
    """Gives (direction, time) for each crossing."""

    def __init__(self, line: Line, first: Sighting) -> None:
        self.line = line
        self._net = 0  # forward less backward crossings since it was last clear of the line
        self._time = first.time
        self._was_clear = self._is_clear(first)

    def step(self, before: Sighting, after: Sighting) -> tuple[Direction, float] | None:
        self.note(before, after)
        if not self._is_clear(after):
            return None
        self._was_clear = True
        return self.settle()

    def note(self, before: Sighting, after: Sighting) -> None:
        """Allow for a step, which need not be the latest, without settling anything."""
        fraction = self.line.crossing(before.centre, after.centre)
        if fraction is not None:
            self._net += 1 if self.line.offset(after.centre) > 0 else -1
            self._time = _time_at(fraction, before, after)

    def settle(self) -> tuple[Direction, float] | None:
        """The crossing under way, if any. One that never left the line has crossed nothing."""
        net, self._net = self._net, 0
        if not net or not self._was_clear:
            return None
        return "forward" if net > 0 else "backward", self._time

    def _is_clear(self, sighting: Sighting) -> bool:
        return abs(self.line.offset(sighting.centre)) > sighting.margin


class ZonePassage:
    """Gives (start, None) when a visit starts, and (start, end) when it ends."""

    def __init__(self, zone: Zone) -> None:
        self.zone = zone
        self.start: float | None = None  # of the visit under way
        self.last_inside = 0.0

    def step(self, before: Sighting, after: Sighting) -> list[tuple[float, float | None]]:
        inside = self.zone.contains(after.centre)
        fractions = self.zone.crossings(before.centre, after.centre)
        changes: list[tuple[float, float | None]] = []
        if inside or fractions:
            self.last_inside = after.time if inside else _time_at(fractions[-1], before, after)
            if self.start is None:
                self.start = _time_at(fractions[0] if fractions else 0, before, after)
                changes.append((self.start, None))
        if self.start is not None and not inside and self._is_clear(after):
            changes += self.settle()
        return changes

    def settle(self) -> list[tuple[float, float | None]]:
        """End the visit under way, if any."""
        start, self.start = self.start, None
        return [] if start is None else [(start, self.last_inside)]

    def _is_clear(self, sighting: Sighting) -> bool:
        return self.zone.distance(sighting.centre) > sighting.margin

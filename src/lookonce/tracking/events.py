"""What a counter reports."""

from dataclasses import dataclass
from typing import Any, Literal

from lookonce.tracking.passages import Direction


@dataclass(frozen=True)
class Event:
    """An object crossed a line, or entered or left a zone.

    name: the line's or the zone's.
    time: when it happened, in seconds: a little before the frame that shows it for sure.
    direction: of a "cross".
    duration: of the visit that an "exit" ends, in seconds.
    """

    type: Literal["cross", "enter", "exit"]
    name: str
    track_id: int
    label: str
    time: float
    direction: Direction | None = None
    duration: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Plain values, without the fields that this type of event lacks."""
        return {
            key: rounded(value) if isinstance(value, float) else value
            for key, value in vars(self).items()
            if value is not None
        }


@dataclass(frozen=True)
class VisitTotals:
    """A zone's visits so far: how many, their total length and the longest, in seconds."""

    count: int = 0
    seconds: float = 0.0
    longest: float = 0.0

    def plus(self, seconds: float) -> VisitTotals:
        return VisitTotals(self.count + 1, self.seconds + seconds, max(self.longest, seconds))


def rounded(seconds: float) -> float:
    return round(seconds, 6)

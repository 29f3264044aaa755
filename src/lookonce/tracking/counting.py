"""Counting tracked objects: crossings of lines, and visits to zones."""

import collections
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_args

from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.tracking.events import Event, VisitTotals, rounded
from lookonce.tracking.history import History
from lookonce.tracking.passages import Direction, LinePassage, ZonePassage
from lookonce.tracking.regions import Line, Region, Zone
from lookonce.tracking.sightings import Box, Sighting, WholeBox, sighting_of
from lookonce.tracking.tracker import MAX_AGE, check_max_age, check_time

# An object that has not been seen for longer than this many seconds occupies no zone.
_OCCUPANCY_SECONDS = 1.0


@dataclass
class _Track:
    """An object that may still come back. Its crossings follow its label until it has gone."""

    track_id: int
    label: str
    start: float
    last: Sighting
    whole: WholeBox
    lines: list[LinePassage]
    zones: list[ZonePassage]
    crossings: collections.Counter[tuple[str, Direction]] = field(
        default_factory=collections.Counter
    )

    def record(self, start: float, end: float) -> dict[str, Any]:
        times = {"start": rounded(start), "end": rounded(end)}
        return {"track_id": self.track_id, "label": self.label, **times}


class Counter:
    """Counts one camera's tracked objects. One thread updates it, and any may read it.

        counter = Counter([Line.parse("gate=0,216,768,216")], size=(768, 432))
        events = counter.update(tracker.update(found, time=time), time=time)  # for each frame
        events = counter.finish()
        counter.crossings  # {"gate": {"forward": {"car": 2}, "backward": {"car": 2}}}

    size: the frame's (width, height). Lines and zones must fit it, and lines allow for the
        part of an object that its edges cut off.
    max_age: seconds unseen after which an object has gone; the same as the tracker's.
    history: whether to keep every track and visit for `summary`, in a temporary file.
    """

    def __init__(
        self,
        lines: Iterable[Line] = (),
        zones: Iterable[Zone] = (),
        *,
        size: tuple[int, int] | None = None,
        max_age: float = MAX_AGE,
        history: bool = True,
    ) -> None:
        self.lines, self.zones = tuple(lines), tuple(zones)
        _check_regions(self.lines, Line, size)
        _check_regions(self.zones, Zone, size)
        self.size, self.max_age = size, check_max_age(max_age)
        self._time: float | None = None
        self._lock = threading.RLock()
        self._tracks: dict[int, _Track] = {}
        # The rest is of what has finished.
        self._objects = collections.Counter[str]()
        self._crossings = collections.Counter[tuple[str, Direction, str]]()
        self._visits = {zone.name: VisitTotals() for zone in self.zones}
        self._history = History() if history else None

    def update(self, tracked: Detections, time: float) -> list[Event]:
        """Take a frame's tracked objects, even if there are none, and give what has happened."""
        if tracked.track_ids is None and len(tracked):
            raise LookonceError("these detections have no track_ids; give a Tracker's results")
        track_ids = [] if tracked.track_ids is None else tracked.track_ids.tolist()
        if len(set(track_ids)) < len(track_ids):
            raise LookonceError("two detections share a track id; give only confirmed tracks")
        events = []
        with self._lock:
            self._time = time = check_time(time, self._time)
            for track_id, label, box in zip(
                track_ids, tracked.labels, tracked.boxes.tolist(), strict=True
            ):
                events += self._move(track_id, label, box, time)
            for track in list(self._tracks.values()):
                if time - track.last.time > self.max_age:
                    events += self._retire(track)
        return sorted(events, key=lambda event: event.time)

    def finish(self) -> list[Event]:
        """End every track and visit, as at the end of a video, and give the last events."""
        with self._lock:
            events = [each for track in list(self._tracks.values()) for each in self._retire(track)]
        return sorted(events, key=lambda event: event.time)

    @property
    def objects(self) -> dict[str, int]:
        """{label: how many different objects have been seen}."""
        with self._lock:
            live = collections.Counter(track.label for track in self._tracks.values())
            return dict((self._objects + live).most_common())

    @property
    def crossings(self) -> dict[str, dict[str, dict[str, int]]]:
        """{line: {"forward": {label: count}, "backward": {label: count}}}."""
        with self._lock:
            totals = self._crossings.copy()
            for track in self._tracks.values():
                totals.update(_labelled_crossings(track))
        counts: dict[str, dict[str, dict[str, int]]] = {
            line.name: {direction: {} for direction in get_args(Direction)} for line in self.lines
        }
        for (name, direction, label), count in totals.most_common():
            counts[name][direction][label] = count
        return counts

    @property
    def occupancy(self) -> dict[str, dict[str, int]]:
        """{zone: {label: how many are in it now}}."""
        counts = {zone.name: collections.Counter[str]() for zone in self.zones}
        with self._lock:
            for name, track, _, _ in self._open_visits():
                if self._time is not None and self._time - track.last.time <= _OCCUPANCY_SECONDS:
                    counts[name][track.label] += 1
        return {name: dict(labels) for name, labels in counts.items()}

    @property
    def visits(self) -> dict[str, VisitTotals]:
        """{zone: the count, total seconds and longest of its visits}, those under way included."""
        with self._lock:
            totals = dict(self._visits)
            for name, _, start, end in self._open_visits():
                totals[name] = totals[name].plus(end - start)
        return totals

    def summary(self) -> dict[str, Any]:
        """Every track, count and visit so far, as `lookonce track --summary` writes them."""
        if self._history is None:
            raise LookonceError("this Counter keeps no summary; set its `history=` to True")
        with self._lock:
            records = self._history.read()
            records += [each.record(each.start, each.last.time) for each in self._tracks.values()]
            records += [
                {"zone": name, **track.record(start, end)}
                for name, track, start, end in self._open_visits()
            ]
            lines = self.crossings
        tracks: list[dict[str, Any]] = []
        zones: dict[str, Any] = {zone.name: {"visits": []} for zone in self.zones}
        for record in sorted(records, key=lambda record: (record["start"], record["track_id"])):
            (zones[record.pop("zone")]["visits"] if "zone" in record else tracks).append(record)
        # A visit may have ended before the vote on its object's label did.
        labels = {track["track_id"]: track["label"] for track in tracks}
        for zone in zones.values():
            for visit in zone["visits"]:
                visit["label"] = labels[visit["track_id"]]
        return {"tracks": tracks, "lines": lines, "zones": zones}

    def _open_visits(self) -> list[tuple[str, _Track, float, float]]:
        return [
            (passage.zone.name, track, passage.start, passage.last_inside)
            for track in self._tracks.values()
            for passage in track.zones
            if passage.start is not None
        ]

    def _move(self, track_id: int, label: str, box: Box, time: float) -> list[Event]:
        now = sighting_of(box, time)
        track = self._tracks.get(track_id)
        if track is None:
            lines = [LinePassage(line, now) for line in self.lines]
            zones = [ZonePassage(zone) for zone in self.zones]
            track = _Track(track_id, label, time, now, WholeBox(box, time, self.size), lines, zones)
            self._tracks[track_id] = track
        before, track.last, track.label = track.last, now, label
        events = []
        if track.lines:
            entry, step = track.whole.move(box, time)
            for line in track.lines:
                if entry:
                    line.note(*entry)
                if crossing := line.step(*step):
                    events.append(self._cross(track, line.line.name, *crossing))
        for zone in track.zones:
            events += [self._visit(track, zone.zone.name, *each) for each in zone.step(before, now)]
        return events

    def _retire(self, track: _Track) -> list[Event]:
        events = []
        for line in track.lines:
            if crossing := line.settle():
                events.append(self._cross(track, line.line.name, *crossing))
        for zone in track.zones:
            events += [self._visit(track, zone.zone.name, *each) for each in zone.settle()]
        del self._tracks[track.track_id]
        self._objects[track.label] += 1
        self._crossings.update(_labelled_crossings(track))
        if self._history is not None:
            self._history.append(track.record(track.start, track.last.time))
        return events

    def _cross(self, track: _Track, name: str, direction: Direction, time: float) -> Event:
        track.crossings[name, direction] += 1
        return Event("cross", name, track.track_id, track.label, time, direction)

    def _visit(self, track: _Track, name: str, start: float, end: float | None) -> Event:
        if end is None:
            return Event("enter", name, track.track_id, track.label, start)
        self._visits[name] = self._visits[name].plus(end - start)
        if self._history is not None:
            self._history.append({"zone": name, **track.record(start, end)})
        return Event("exit", name, track.track_id, track.label, end, duration=end - start)


def _labelled_crossings(track: _Track) -> dict[tuple[str, Direction, str], int]:
    return {(*key, track.label): count for key, count in track.crossings.items()}


def _check_regions(
    regions: tuple[Region, ...], kind: type[Region], size: tuple[int, int] | None
) -> None:
    names = set()
    for region in regions:
        if not isinstance(region, kind):
            raise LookonceError(
                f"`{kind.kind}s=` must hold {kind.__name__} objects, not {region!r}"
            )
        if region.name in names:
            raise LookonceError(f"two {kind.kind}s are named {region.name!r}; rename one")
        names.add(region.name)
        if size is not None:
            region.check_inside(size)

"""A counter's results: in words, as rows of a CSV file, and as a JSON summary."""

import collections
import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from lookonce.files import SIGNATURE, write_output
from lookonce.inference.tracks import CountedFrame
from lookonce.media.spreadsheet import Row, Spreadsheet
from lookonce.tracking import Counter, Event
from lookonce.video.frames import local_time

_LIVE_VOTE_SECONDS, _RECORDED_VOTE_SECONDS = 3.0, 60.0
_COLUMNS = (
    *("source", "time", "clock", "hour"),
    *("type", "name", "direction", "label", "track_id", "duration"),
)


def describe_counts(counter: Counter, *, now: bool = False) -> list[tuple[str, str]]:
    """A heading and a line for the objects, each line and each zone; with who is in it `now`."""
    rows = [("seen", _by_label(counter.objects) or "nothing")]
    for name, directions in counter.crossings.items():
        rows += [(f"{name} {way}", _by_label(labels) or "0") for way, labels in directions.items()]
    occupancy = counter.occupancy
    for name, visits in counter.visits.items():
        text = f"{visits.count} visit{'s' * (visits.count != 1)}"
        if visits.count:
            text += f", mean {visits.seconds / visits.count:.1f} s, longest {visits.longest:.1f} s"
        if now:
            rows.append((f"{name} now", _by_label(occupancy[name]) or "0"))
        rows.append((name, text))
    return rows


def describe_labels(labels: Iterable[str]) -> str:
    """Such as "2 car, 1 person"."""
    return _by_label(dict(collections.Counter(labels).most_common())) or "nothing"


def _by_label(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.items())


def describe_event(event: Event) -> str:
    """Such as "car #3 crossed gate forward"."""
    what = {
        "cross": f"crossed {event.name} {event.direction}",
        "enter": f"entered {event.name}",
        "exit": f"left {event.name} after {event.duration or 0:.1f} s",
    }
    return f"{event.label} #{event.track_id} {what[event.type]}"


class EventLog:
    """A CSV file with a row for each event, as `lookonce track --csv` writes it.

        with EventLog("events.csv") as log:
            for frame in track_video(source, detector, counter):
                log.add(frame)

    An object's label is a vote that goes on after its event, so a row waits for a minute of a
    recording, or a few seconds of a live source. An earlier file's rows from live sources are kept,
    since they could not be made again. Threads may share a log, each with its own sources.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._sheet = Spreadsheet(path, _COLUMNS, keep=lambda row: row.get("clock"))
        self._waiting: dict[str, _Waiting] = collections.defaultdict(_Waiting)

    def add(self, frame: CountedFrame) -> None:
        waiting, found = self._waiting[frame.source], frame.detections
        for event in frame.events:
            waiting.rows.append((frame.time, event.track_id, _row(frame, event)))
            waiting.labels[event.track_id] = event.label
        if waiting.rows and found.track_ids is not None:
            seen = zip(found.track_ids.tolist(), found.labels, strict=True)
            waiting.labels.update(each for each in seen if each[0] in waiting.labels)
        wait = _LIVE_VOTE_SECONDS if frame.live else _RECORDED_VOTE_SECONDS
        self._sheet.add(waiting.take(frame.time - wait), last=False)

    def flush(self, source: str) -> None:
        """Write the rows that wait, once `source` has ended."""
        if source in self._waiting:
            self._sheet.add(self._waiting.pop(source).take(math.inf))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for source in list(self._waiting):
            self.flush(source)


@dataclass
class _Waiting:
    """A source's unwritten rows, each after its frame's time and track id; and the ids' labels."""

    rows: collections.deque[tuple[float, int, Row]] = field(default_factory=collections.deque)
    labels: dict[int, str] = field(default_factory=dict)

    def take(self, until: float) -> list[Row]:
        taken: list[Row] = []
        while self.rows and self.rows[0][0] <= until:
            _, track_id, row = self.rows.popleft()
            taken.append({**row, "label": self.labels[track_id]})
        if taken:
            self.labels = {track_id: self.labels[track_id] for _, track_id, _ in self.rows}
        return taken


def _row(frame: CountedFrame, event: Event) -> Row:
    row = {"source": frame.source, **event.to_json()}
    if frame.clock is not None:
        clock = local_time(frame.clock - (frame.time - event.time))
        row |= {"clock": clock.isoformat(timespec="seconds"), "hour": f"{clock:%Y-%m-%d %H}:00"}
    return row


def write_summary(counters: Mapping[str, Counter], path: str | os.PathLike[str]) -> None:
    """Write the summary of each source's counter, as `lookonce track --summary` does."""
    summaries = {source: counter.summary() for source, counter in counters.items()}
    summary = next(iter(summaries.values())) if len(summaries) == 1 else _joined(summaries)
    write_output(Path(path), json.dumps(summary | {"comment": SIGNATURE.decode()}, indent=1) + "\n")


def _joined(summaries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """One summary of the same shape for all sources, which also holds each of theirs."""
    tracks, lines, zones = [], dict[str, Any](), dict[str, Any]()
    for source, summary in summaries.items():
        tracks += [{"source": source, **track} for track in summary["tracks"]]
        for name, directions in summary["lines"].items():
            for way, labels in directions.items():
                lines.setdefault(name, {}).setdefault(way, collections.Counter()).update(labels)
        for name, zone in summary["zones"].items():
            visits = zones.setdefault(name, {"visits": []})["visits"]
            visits += [{"source": source, **visit} for visit in zone["visits"]]
    return {"tracks": tracks, "lines": lines, "zones": zones, "sources": summaries}

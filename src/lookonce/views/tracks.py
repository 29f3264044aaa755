"""Tracked objects on a frame: their ids and trails, the lines and zones, and the counts."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lookonce.inference.video import DetectedFrame
from lookonce.media.pixels import Pixels
from lookonce.tracking import Counter, Line, Zone
from lookonce.views.colours import BLACK, WHITE, Colour, colour_of
from lookonce.views.counts import describe_counts
from lookonce.views.drawing import draw_in_place, line_width, text_size
from lookonce.views.lettering import label_height, render_label

TRAIL_SECONDS = 2.0

_LINE_COLOUR, _ZONE_COLOUR, _PANEL_COLOUR = (255, 214, 0), (0, 229, 255), (28, 28, 28)


class TrackDrawing:
    """Draws one source's tracked frames, which it must be given in order to keep their trails.

        draw = TrackDrawing(counter)
        pixels = draw(frame)

    With a `counter`, its lines, zones and counts so far are drawn too. `labels=False` leaves out
    the objects' labels.
    """

    def __init__(self, counter: Counter | None = None, *, labels: bool = True) -> None:
        self._counter, self._labels = counter, labels
        self._trails: dict[int, deque[tuple[float, float, float]]] = {}

    def __call__(self, frame: DetectedFrame) -> Pixels:
        pixels, found = frame.pixels.copy(), frame.detections
        track_ids = [] if found.track_ids is None else found.track_ids.tolist()
        self._extend_trails(frame, track_ids)
        if self._counter:
            for zone in self._counter.zones:
                _draw_zone(pixels, zone)
            for line in self._counter.lines:
                _draw_line(pixels, line)
        colours = [colour_of(track_id) for track_id in track_ids]
        for track_id, colour in zip(track_ids, colours, strict=True):
            trail = _whole(np.array(self._trails[track_id])[:, 1:])
            cv2.polylines(pixels, [trail], False, colour, line_width(pixels))
        texts = [f"{label} #{i}" for label, i in zip(found.labels, track_ids, strict=True)]
        draw_in_place(
            pixels, found, texts=texts, colours=colours, labels=self._labels, scores=False
        )
        if self._counter:
            _draw_counts(pixels, self._counter)
        return pixels

    def _extend_trails(self, frame: DetectedFrame, track_ids: list[int]) -> None:
        """Add each box's centre, which is the point that is counted, and forget the old ones."""
        for track_id, (x1, y1, x2, y2) in zip(track_ids, frame.detections.boxes, strict=True):
            point = frame.time, (x1 + x2) / 2, (y1 + y2) / 2
            self._trails.setdefault(track_id, deque()).append(point)
        for track_id, trail in list(self._trails.items()):
            while trail and trail[0][0] < frame.time - TRAIL_SECONDS:
                trail.popleft()
            if not trail:
                del self._trails[track_id]


def _draw_zone(pixels: Pixels, zone: Zone) -> None:
    _stroke(pixels, [*zone.points, zone.points[0]], _ZONE_COLOUR)
    x, y = max(zone.points, key=lambda point: (point[1], -point[0]))  # the counts are at the top
    _paste(pixels, render_label(zone.name, text_size(pixels), _ZONE_COLOUR), x, y)


def _draw_line(pixels: Pixels, line: Line) -> None:
    """The line, its name, and an arrow that points `forward`."""
    start, end = np.array(line.points)
    size = text_size(pixels)
    along = (end - start) / np.linalg.norm(end - start) * size
    forward, middle = np.array([-along[1], along[0]]), (start + end) / 2
    tip = middle + 1.5 * forward
    head = [tip - (forward + along) / 2, tip, tip - (forward - along) / 2]
    _stroke(pixels, [start, end, middle, tip, *head], _LINE_COLOUR)
    _paste(pixels, render_label(line.name, size, _LINE_COLOUR), *start)


def _draw_counts(pixels: Pixels, counter: Counter) -> None:
    size = text_size(pixels)
    rows = describe_counts(counter, now=True)[: len(pixels) // label_height(size)]
    for row, (heading, text) in enumerate(rows):
        parts = render_label(heading, size, _PANEL_COLOUR), render_label(text, size, WHITE)
        _paste(pixels, np.hstack(parts), 0, row * label_height(size))


def _stroke(pixels: Pixels, points: ArrayLike, colour: Colour) -> None:
    """A line with a dark edge, to be seen on any ground."""
    width = line_width(pixels)
    cv2.polylines(pixels, [_whole(points)], False, BLACK, width + 2)
    cv2.polylines(pixels, [_whole(points)], False, colour, width)


def _paste(pixels: Pixels, label: Pixels, x: float, y: float) -> None:
    """Put `label` with its top left at (x, y), or as near as it fits."""
    label = label[: pixels.shape[0], : pixels.shape[1]]
    height, width = label.shape[:2]
    left, top = min(round(x), pixels.shape[1] - width), min(round(y), pixels.shape[0] - height)
    pixels[top : top + height, left : left + width] = label


def _whole(points: ArrayLike) -> Pixels:
    return np.asarray(points).round().astype(np.int32)

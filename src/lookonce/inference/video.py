"""Detecting in each frame of a video file, a stream or a webcam."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

from lookonce.detections import Detections
from lookonce.inference.detector import Detector
from lookonce.inference.records import record
from lookonce.media.pixels import Pixels
from lookonce.video.frames import RECONNECT_SECONDS, Frame, local_time
from lookonce.video.reader import VideoReader, VideoSource, as_reader


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectedFrame(Frame):
    """A frame, and what was found in it."""

    detections: Detections

    def to_json(self) -> dict[str, Any]:
        """Plain values, as `lookonce detect --json` prints them."""
        when: dict[str, object] = {"frame": self.index, "time": round(self.time, 6)}
        if self.clock is not None:
            when["clock"] = local_time(self.clock).isoformat(timespec="milliseconds")
        return record(self.source, self.size, self.detections, **when)


def detect_frames(frames: Iterable[Frame], detector: Detector) -> Generator[DetectedFrame]:
    """The stage that finds objects: each frame with its detections, in order, on all cores."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        return
    live, name, frames = first.live, first.source, chain([first], frames)
    del first  # or its pixels would be held to the end
    if live:  # working ahead would only make its results older
        for frame in frames:
            yield _with(frame, detector(frame.pixels, name=name))
        return
    waiting: deque[Frame] = deque()

    def pictures() -> Iterator[Pixels]:
        for frame in frames:
            waiting.append(frame)
            yield frame.pixels

    with closing(detector.stream(pictures(), name=name)) as results:
        for result in results:
            if result.error:
                raise result.error
            yield _with(waiting.popleft(), result.detections)


def _with(frame: Frame, found: Detections) -> DetectedFrame:
    own = {field.name: getattr(frame, field.name) for field in fields(Frame)}
    return DetectedFrame(**own, detections=found)


def detect_video(
    source: VideoSource | VideoReader,
    detector: Detector,
    *,
    every: float | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> Generator[DetectedFrame]:
    """The frames of a file, an RTSP or HTTP address or a webcam's number, with their detections.

        for frame in detect_video("clip.mp4", detector):
            print(frame.time, frame.detections.labels)

    `VideoReader` says which frames are given, and what `every` and `reconnect` do.
    """
    with as_reader(source, every, reconnect) as video:
        yield from detect_frames(video, detector)

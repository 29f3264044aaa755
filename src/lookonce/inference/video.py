"""Detecting in each frame of a video file, a stream or a webcam."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from lookonce.detections import Detections
from lookonce.inference.detector import Detector
from lookonce.inference.records import record
from lookonce.prefetch import prefetch
from lookonce.video.frames import RECONNECT_SECONDS, Frame, OnSound
from lookonce.video.reader import Video, VideoSource

# A small network keeps two cores busier on a frame each than on one frame together.
_FRAMES_AT_ONCE = 2


@dataclass(frozen=True, eq=False)
class DetectedFrame(Frame):
    """A frame, what was found in it, and its source's name, which holds no password."""

    detections: Detections
    source: str

    def to_json(self) -> dict[str, Any]:
        """Plain values, as `lookonce detect --json` prints them."""
        when = {"frame": self.index, "time": round(self.time, 6)}
        height, width = self.pixels.shape[:2]
        return record(self.source, (width, height), self.detections, **when)


def detect_video(
    source: VideoSource, detector: Detector, *, reconnect: float = RECONNECT_SECONDS
) -> Generator[DetectedFrame, None, None]:
    """The frames of a file, an RTSP or HTTP address or a webcam's number, with their detections.

    A recording gives every frame; if it is damaged, a `VideoError` follows those that decode.
    A live source gives its newest frame each time, and has `reconnect` seconds to come back when
    it drops.
    """
    yield from detect_frames(Video(source, reconnect), detector)


def detect_frames(
    video: Video, detector: Detector, on_sound: OnSound | None = None
) -> Generator[DetectedFrame, None, None]:
    name = video.decoder.name

    def detect(frame: Frame) -> DetectedFrame:
        found = detector(frame.pixels, name=f"{name}, frame {frame.index}")
        return DetectedFrame(**vars(frame), detections=found, source=name)

    with closing(video.frames(on_sound)) as frames:
        # Working ahead on a live source would only make its results older.
        yield from (
            map(detect, frames) if video.decoder.live else prefetch(detect, frames, _FRAMES_AT_ONCE)
        )

"""A copy of a video with its detections drawn on it."""

import os
from collections.abc import Callable, Generator, Iterable

from lookonce.inference.detector import Detector
from lookonce.inference.video import DetectedFrame, detect_frames
from lookonce.media.pixels import Pixels
from lookonce.video.frames import RECONNECT_SECONDS, Frame
from lookonce.video.reader import VideoReader, VideoSource, as_reader
from lookonce.video.writer import VideoWriter
from lookonce.views.drawing import draw_in_place

Draw = Callable[[DetectedFrame], Pixels]
"""Gives a frame's picture. It is called on each frame in order, and leaves its pixels alone."""


def draw_frame(frame: DetectedFrame) -> Pixels:
    """A copy of a frame's pixels with its boxes drawn."""
    pixels = frame.pixels.copy()
    draw_in_place(pixels, frame.detections)
    return pixels


def write_frames[AnyFrame: Frame](
    frames: Iterable[AnyFrame], writer: VideoWriter, draw: Callable[[AnyFrame], Pixels]
) -> Generator[AnyFrame]:
    """The stage that writes: `frames` as they are, each once `draw(frame)` is with `writer`."""
    for frame in frames:
        writer.write(draw(frame), frame.time, frame.duration)
        yield frame


def annotate_video(
    source: VideoSource | VideoReader,
    detector: Detector,
    out: str | os.PathLike[str],
    *,
    every: float | None = None,
    reconnect: float = RECONNECT_SECONDS,
) -> Generator[DetectedFrame]:
    """`detect_video`, which also writes the frames that it gives to the MP4 `out`, with sound.

    However the loop ends, the frames so far are playable; `VideoWriter` says where they are.
    """
    with as_reader(source, every, reconnect) as video, VideoWriter(out, like=video) as writer:
        yield from write_frames(detect_frames(video, detector), writer, draw_frame)

"""A copy of a video with its detections drawn on it."""

import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookonce.errors import LookonceError
from lookonce.files import may_replace
from lookonce.inference.detector import Detector
from lookonce.inference.video import DetectedFrame, detect_frames
from lookonce.video.frames import RECONNECT_SECONDS
from lookonce.video.reader import Video, VideoSource
from lookonce.views.drawing import draw

_FRAMES_WAITING = 3


def annotate_video(
    source: VideoSource,
    detector: Detector,
    out: str | os.PathLike[str],
    *,
    reconnect: float = RECONNECT_SECONDS,
) -> Generator[DetectedFrame, None, None]:
    """`detect_video`, which also writes the frames that it gives to the MP4 `out`, with sound.

    However the loop ends, by Ctrl-C or a damaged source too, the frames so far are playable.
    """
    video, out = Video(source, reconnect), Path(out)
    if isinstance(video.source, Path) and out.exists() and out.samefile(video.source):
        raise LookonceError(f"{out}: is the video that is being read; choose another name")
    if not may_replace(out):
        raise LookonceError(f"{out}: was not written by lookonce; choose another name")
    from lookonce.video.encoding import Encoder  # by now PyAV is known to be installed

    encoder = Encoder(out, video.decoder)

    def write(frame: DetectedFrame) -> None:
        encoder.add_picture(frame, np.asarray(draw(frame.pixels, frame.detections)))

    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as writer:
        try:
            with closing(detect_frames(video, detector, encoder.add_sound)) as frames:
                for frame in frames:
                    # A copy, as the caller is free to paint on the frame.
                    waiting.append(writer.submit(write, replace(frame, pixels=frame.pixels.copy())))
                    yield frame
                    if len(waiting) > _FRAMES_WAITING:
                        waiting.popleft().result()
        finally:
            # On the writer's thread, where a second Ctrl-C cannot break it off.
            for step in (*waiting, writer.submit(encoder.close)):
                step.result()

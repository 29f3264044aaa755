"""What a video is made of, once it is decoded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from lookonce.errors import LookonceError
from lookonce.media.pixels import Pixels

SAMPLE_RATE = 48_000
RECONNECT_SECONDS = 30.0

OnSound = Callable[[float, NDArray[np.float32]], None]
"""Is given a time in seconds, and the (2, N) stereo samples at `SAMPLE_RATE` that start then."""


class VideoError(LookonceError):
    """A video, a stream or a webcam that cannot be read."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One upright picture of a video. Make your own as `Frame(pixels, index, time)`.

    pixels: (H, W, 3) uint8 RGB.
    index: its place among the decoded frames, from 0. Skipped frames count too.
    time, duration: when it is shown and for how long, in seconds; the latter is 0 if unknown.
    progress: how much of the video has passed, from 0 to 1, or None if its length is unknown.
    source: its source's name, which holds no secret.
    clock: when a live source sent it, in seconds since 1970; None in a recording.
    """

    pixels: Pixels = field(repr=False)
    index: int
    time: float
    duration: float = 0.0
    progress: float | None = None
    source: str = "video"
    clock: float | None = None

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def live(self) -> bool:
        return self.clock is not None


def local_time(clock: float) -> datetime:
    """A frame's `clock` in this machine's time zone."""
    return datetime.fromtimestamp(clock).astimezone()

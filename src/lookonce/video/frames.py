"""What a video is made of, once it is decoded."""

from collections.abc import Callable
from dataclasses import dataclass, field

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
    """One upright picture of a video.

    index: its place among the decoded frames, from 0. A live source's skipped frames count too.
    time, duration: when it is shown and for how long, in seconds.
    progress: how much of the video has passed, from 0 to 1, or None if its length is unknown.
    pixels: (H, W, 3) uint8 RGB.
    """

    index: int
    time: float
    duration: float
    progress: float | None
    pixels: Pixels = field(repr=False)

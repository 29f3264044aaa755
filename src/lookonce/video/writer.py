"""An MP4 file from any frames."""

import logging
import math
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Self

from lookonce.errors import LookonceError, needs_extra
from lookonce.files import check_replaceable, may_replace
from lookonce.media.images import ImageSource, read_image
from lookonce.video.reader import VideoReader

_DEFAULT_RATE = 25
_MAX_RATE = 10_000
_MAX_WAITING = 3

log = logging.getLogger(__name__)


class VideoWriter:
    """Writes an MP4 that browsers play, at the size of its first picture.

        with VideoWriter("out.mp4", rate=30) as writer:
            for pixels in pictures:
                writer.write(pixels)

    like: a reader whose rate, pixel shape and sound the file takes. Give it before reading.

    If the block ends with an exception, the frames so far are still playable; but they take the
    place of no earlier file, and go beside it as `out.unfinished.mp4`. `path` says where they are.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        rate: float | Fraction | None = None,
        *,
        like: VideoReader | None = None,
    ) -> None:
        self._wanted = Path(path)
        self._like = like.decoder if like else None
        _check_path(self._wanted, like)
        if rate is not None and not 1 / _MAX_RATE <= rate <= _MAX_RATE:
            raise LookonceError(
                f"`rate=` is {rate}; give above 0 and up to {_MAX_RATE} frames a second"
            )
        rate = rate or (self._like.rate if self._like else _DEFAULT_RATE)
        self._rate = Fraction(rate).limit_denominator(_MAX_RATE)
        with needs_extra("video", "writing video"):
            from lookonce.video.encoding import Encoder

        live, sound = (self._like.live, self._like.has_sound) if self._like else (False, False)
        self.path = _beside(self._wanted) if self._wanted.exists() and not live else self._wanted
        self._encoder = Encoder(self.path, self._rate, live=live, sound=sound)
        if like:
            like.on_sound = self._encoder.add_sound
        # Encoding overlaps the caller's work, and Ctrl-C cannot break off a frame there.
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()
        self._last: float | None = None
        self._next = 0.0
        self._closed = False

    def write(
        self, image: ImageSource, time: float | None = None, duration: float | None = None
    ) -> None:
        """Add an RGB array, or any other image, at `time` seconds or else after the last."""
        time, duration = self._next if time is None else time, duration or float(1 / self._rate)
        earliest = 0 if self._last is None else self._last + 0.5 / _MAX_RATE
        if not (earliest <= time < math.inf and 0 < duration < math.inf):
            raise LookonceError(
                f"`time=` is {time} and `duration=` is {duration}; times must rise, from 0 or "
                "more, and durations must be positive"
            )
        if self._closed:
            raise LookonceError(f"{self.path}: is closed")
        pixels = read_image(image)
        if self._last is None:
            aspect = self._like.pixel_aspect if self._like else Fraction(1)
            self._encoder.start(pixels.shape[1], pixels.shape[0], aspect)
        self._last, self._next = time, time + duration
        picture = self._encoder.convert(pixels, time, duration)
        self._waiting.append(self._thread.submit(self._encoder.add_picture, picture))
        if len(self._waiting) > _MAX_WAITING:
            self._waiting.popleft().result()

    def close(self, *, finished: bool = True) -> None:
        """Complete the file. With no frames, there is none."""
        if self._closed:
            return
        self._closed = True
        self._thread.shutdown()
        self._encoder.close()
        for step in self._waiting:
            step.result()
        if self._last is None:
            return
        if finished and self.path != self._wanted and may_replace(self._wanted):
            self.path = self.path.replace(self._wanted)
        log.info("wrote %s", self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.close(finished=failure is None)


def _check_path(path: Path, like: VideoReader | None) -> None:
    if like and isinstance(like.source, Path) and path.exists() and path.samefile(like.source):
        raise LookonceError(f"{path}: is the video that is being read; choose another name")
    check_replaceable(path)


def _beside(path: Path) -> Path:
    """Where a rerun's frames go until it is known to have finished."""
    names = (f"{path.stem}.unfinished{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(each for each in map(path.with_stem, names) if not os.path.lexists(each))

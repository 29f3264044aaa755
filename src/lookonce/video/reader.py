"""The frames of a video file, a stream or a webcam."""

import math
import os
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lookonce.errors import LookonceError, needs_extra
from lookonce.media.addresses import Address, address_of, webcam
from lookonce.video.frames import RECONNECT_SECONDS, Frame, OnSound, VideoError

if TYPE_CHECKING:
    from lookonce.video.decoding import Decoder, Picture

VideoSource = str | os.PathLike[str] | int | Address

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".dav", ".y4m"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)

_TIME_SLACK = 1e-3  # some formats keep times in whole milliseconds


class VideoReader:
    """The frames of a path, an RTSP or HTTP address or a webcam's number, to be read once.

        with VideoReader("clip.mp4", every=0.5) as video:
            for frame in video:
                print(frame.time, frame.pixels.shape)

    A recording gives every frame; if it is damaged, a `VideoError` follows those that decode.
    A live source gives its newest frame each time. Nothing is opened until it is needed.

    every: give only the first frame in each span of this many seconds.
    reconnect: for how many seconds to try again when a live source drops.
    name: stands for the source in its frames. By default, the source without its secrets.
    """

    def __init__(
        self,
        source: VideoSource,
        *,
        every: float | None = None,
        reconnect: float = RECONNECT_SECONDS,
        name: str | None = None,
    ) -> None:
        if not reconnect >= 0:
            raise LookonceError(f"`reconnect=` is {reconnect}; give 0 seconds or more")
        if every is not None and not 0 <= every < math.inf:
            raise LookonceError(f"`every=` is {every}; give 0 seconds or more")
        source = webcam(source) if isinstance(source, int) else source
        self.source = source if isinstance(source, Address) else address_of(source) or Path(source)
        self.name = name or str(self.source)
        if isinstance(self.source, Address):
            self.source = replace(self.source, name=self.name)
        self.on_sound: OnSound | None = None
        self.every, self._reconnect = every, reconnect
        self._decoder: Decoder | None = None
        self._frames: Generator[Frame] | None = None
        self._stopped = threading.Event()

    @property
    def opened(self) -> bool:
        return self._decoder is not None

    @property
    def decoder(self) -> "Decoder":
        """What is known of the source, which this opens: `live`, `rate`, `duration` and so on."""
        if self._decoder is None:
            try:
                with needs_extra("video", "reading video"):
                    from lookonce.video.decoding import Decoder
            except LookonceError as error:
                raise VideoError(f"{self.name}: {error}") from None
            self._decoder = Decoder(self.source)
        return self._decoder

    def __iter__(self) -> Iterator[Frame]:
        self._frames = self._frames or self._read()
        return self._frames

    def interrupt(self) -> None:
        """From any thread: make the loop over this reader end with a `KeyboardInterrupt`."""
        self._stopped.set()

    def close(self) -> None:
        if self._frames:
            self._frames.close()
        elif self._decoder:
            self._decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> Generator[Frame]:
        decoder = self.decoder
        with closing(self._pictures(decoder)) as pictures:
            for index, picture in pictures:
                if self._stopped.is_set():
                    raise KeyboardInterrupt
                end = picture.time + picture.duration
                yield Frame(
                    decoder.pixels(picture),
                    index,
                    picture.time,
                    picture.duration,
                    min(end / decoder.duration, 1) if decoder.duration else None,
                    self.name,
                    picture.clock,
                )
        if decoder.live:  # it has no end of its own
            raise KeyboardInterrupt

    def _pictures(self, decoder: "Decoder") -> Generator[tuple[int, "Picture"]]:
        from lookonce.video.live import Feed

        if isinstance(self.source, Address) and decoder.live:
            feed = Feed(self.source, decoder, self._reconnect, self._stopped)
            yield from feed.newest(self.on_sound, self._choose)
        else:
            with closing(decoder):
                yield from self._choose(decoder.pictures(self.on_sound))

    def _choose(self, pictures: Iterator["Picture"]) -> Iterator[tuple[int, "Picture"]]:
        """The pictures that `every` leaves, numbered, each lasting until the next is due."""
        due = 0.0
        for index, picture in enumerate(pictures):
            now = picture.time + _TIME_SLACK
            if not self.every or self._stopped.is_set():
                yield index, picture
            elif now >= due:
                due = now - now % self.every + self.every
                left = min(due, self.decoder.duration or due) - picture.time
                yield index, replace(picture, duration=max(picture.duration, left))


def as_reader(
    source: VideoSource | VideoReader, every: float | None, reconnect: float
) -> VideoReader:
    """`source` itself if it is a reader, which has its own settings."""
    if isinstance(source, VideoReader):
        return source
    return VideoReader(source, every=every, reconnect=reconnect)

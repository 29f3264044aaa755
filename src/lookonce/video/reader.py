"""The frames of a video file, a stream or a webcam."""

import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from lookonce.errors import LookonceError, needs_extra
from lookonce.video.addresses import Address, address_of
from lookonce.video.frames import RECONNECT_SECONDS, Frame, OnSound, VideoError

VideoSource = str | os.PathLike[str] | int | Address

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".dav", ".y4m"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)


class Video:
    """An open source, to be read once: a path, an RTSP or HTTP address, or a webcam's number.

    reconnect: for how many seconds to try again when a live source drops.
    """

    def __init__(self, source: VideoSource, reconnect: float = RECONNECT_SECONDS) -> None:
        if not reconnect >= 0:
            raise LookonceError(f"reconnect is {reconnect}; give 0 seconds or more")
        if isinstance(source, int):
            source = Address(f"camera {source}", camera=source)
        self.source = source if isinstance(source, Address) else address_of(source) or Path(source)
        self._reconnect = reconnect
        try:
            with needs_extra("video", "reading video"):
                from lookonce.video.decoding import Decoder
        except LookonceError as error:
            raise VideoError(f"{self.source}: {error}") from None
        self.decoder = Decoder(self.source)

    def frames(self, on_sound: OnSound | None = None) -> Generator[Frame, None, None]:
        """Every frame of a recording, or the newest of a live source, and then close it."""
        from lookonce.video.live import Feed

        if isinstance(self.source, Address) and self.decoder.live:
            yield from Feed(self.source, self.decoder, self._reconnect).frames(on_sound)
            return
        with closing(self.decoder):
            for index, picture in enumerate(self.decoder.pictures(on_sound)):
                yield self.decoder.frame(index, picture)

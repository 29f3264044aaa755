"""From an open container to pictures and sound, on a clock that never runs backwards."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from lookonce.media.addresses import Address
from lookonce.media.pixels import Pixels, turn_upright
from lookonce.video.containers import open_container, packets
from lookonce.video.frames import SAMPLE_RATE, OnSound, VideoError

MAX_FRAME_PIXELS = 40_000_000  # 8K video has 35 million

_MIN_STEP = 1e-4
_MAX_GAP = 10.0
_UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "h264", "hevc"}  # FFmpeg makes up 25 frames a second
# The colour matrices of ITU-T H.273 that FFmpeg's scaler lacks.
_UNREAD_MATRICES = {
    8: "YCgCo",
    10: "BT.2020 with constant luminance",
    11: "SMPTE 2085",
    12: "a chromaticity-derived matrix",
    13: "a chromaticity-derived matrix",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo",
    17: "YCgCo",
}
_RESERVED_MATRIX, _UNSPECIFIED_MATRIX = 3, 2
# The signs of a display matrix's (a, b, c, d), and the EXIF orientation that means the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


@dataclass(frozen=True)
class Picture:
    """A frame as the decoder left it. Making RGB of it waits until it is known to be wanted."""

    raw: av.VideoFrame
    time: float
    duration: float
    clock: float | None


class Decoder:
    """One opening of a file, a stream or a webcam.

    live: whether it goes on without waiting for its reader.
    duration: its length in seconds, if that is known.
    pixel_aspect: an upright pixel's width over its height, known from the first frame on.
    """

    def __init__(self, source: Path | Address) -> None:
        self.name = str(source)
        self._container = container = open_container(source)
        try:
            self._video = self._choose_video()
        except VideoError:
            container.close()
            raise
        self._audio = next((s for s in container.streams.audio if s.codec_context), None)
        self._format = container.format.name.partition(",")[0]
        self.live = isinstance(source, Address) and not self._has_an_end()
        self.duration = None if self.live else (container.duration or 0) / av.time_base or None
        self.has_sound = self._audio is not None
        self.rate = _fraction(self._video.guessed_rate or 25)
        self.pixel_aspect = self._stored_aspect = _fraction(self._video.sample_aspect_ratio or 1)
        # Decoding several frames at once is faster, but holds each of them back.
        self._video.codec_context.thread_type = "SLICE" if self.live else "AUTO"
        self._video.codec_context.options["max_pixels"] = str(MAX_FRAME_PIXELS)
        # Broadcasts start between key frames, and their clocks may be reset at any point.
        self._broadcast = self.live or self._format in ("mpegts", "mpeg", "hls")
        self._shift = -max(container.start_time or 0, 0) / av.time_base
        self._last: Picture | None = None
        self._count = 0
        self._reformatter = VideoReformatter()
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}

    def _choose_video(self) -> av.VideoStream:
        cover = av.stream.Disposition.attached_pic
        streams = self._container.streams.video
        videos = [s for s in streams if s.codec_context and not s.disposition & cover]
        if not videos:
            raise VideoError(f"{self.name}: holds no video that can be decoded; save it as H.264")
        video = max(videos, key=lambda s: s.codec_context.width * s.codec_context.height)
        width, height = video.codec_context.width, video.codec_context.height
        if width * height > MAX_FRAME_PIXELS:
            raise VideoError(
                f"{self.name}: {width}×{height} is over the limit of "
                f"{MAX_FRAME_PIXELS // 10**6} megapixels a frame; shrink it"
            )
        return video

    def _has_an_end(self) -> bool:
        if self._format in ("rtsp", "hls"):
            return bool(self._container.duration)
        # A live MP4 states the duration of its first fragment, but never its size. Some MJPEG
        # cameras state a made-up size.
        return self._format != "mpjpeg" and 0 < (self._container.size or 0) < 2**40

    def close(self) -> None:
        self._container.close()

    def pictures(self, on_sound: OnSound | None, began: float = 0) -> Iterator[Picture]:
        """Each picture that decodes, and then a `VideoError` if some did not.

        A live source's times count from `began`, on the monotonic clock.
        """
        damaged, reached = False, 0.0
        try:
            for packet in packets(self._container):
                if packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    reached = max(reached, float(end))
                if packet.stream is self._video:
                    raws = _decode(packet)
                    if self._broadcast:
                        damaged |= bool(self._last) and _spoilt(raws)
                    else:
                        damaged |= packet.is_corrupt or _spoilt(raws)
                    for raw in raws or ():
                        self._last = self._timed(raw, began)
                        yield self._last
                elif on_sound and packet.stream is self._audio:
                    for raw in _decode(packet) or ():
                        self._hear(raw, on_sound)
        except av.FFmpegError as error:
            raise VideoError(f"{self.name}: reading stopped ({error.strerror})") from None
        if self._last is None:
            raise VideoError(f"{self.name}: none of its frames can be decoded; copy it again")
        # Other formats' durations may be guesses.
        if self._format in ("mov", "matroska") and reached < (self.duration or 0) - 0.5:
            raise VideoError(
                f"{self.name}: cut short at {reached:.1f} of {self.duration:.1f} s; copy it again"
            )
        if damaged:
            raise VideoError(f"{self.name}: some frames are damaged or missing; copy it again")

    def _timed(self, raw: av.VideoFrame, began: float) -> Picture:
        last, now = self._last, time.monotonic() - began
        base = self._video.time_base or Fraction(0)
        duration = float(raw.duration * base or 1 / self.rate)
        expected = last.time + last.duration if last else now if self.live else 0.0
        stamp = raw.dts if self._format == "avi" else raw.pts  # AVI stores no times of showing
        if self.live and self._format in _UNTIMED_FORMATS:
            seconds = now
        elif stamp is None:
            seconds = expected
        else:
            seconds = float(stamp * base) + self._shift
            if last is None:
                jumped = self.live or self._format == "avi"
            else:
                jumped = self._broadcast and not -0.5 < seconds - last.time < _MAX_GAP
            if jumped:
                self._shift += expected - seconds
                seconds = expected
        self._count += 1
        if self._format == "mov" and self._count == self._video.frames:
            # MP4 lists durations in the order of decoding, so the last frame may have another's.
            end = float(((self._video.start_time or 0) + (self._video.duration or 0)) * base)
            duration = max(end + self._shift - seconds, 0) or duration
        seconds = max(seconds, last.time + _MIN_STEP if last else 0)
        return Picture(raw, seconds, duration, time.time() if self.live else None)

    def _hear(self, raw: av.AudioFrame, on_sound: OnSound) -> None:
        if raw.time is None or (self.live and self._last is None):
            return
        shift = 0 if self._format == "avi" else self._shift  # there, only pictures are delayed
        seconds = raw.time + shift
        if self._broadcast and self._last and abs(seconds - self._last.time) > _MAX_GAP:
            return  # from the other side of a jump
        if self.duration and seconds > self.duration + _MAX_GAP and not self._broadcast:
            return  # a damaged timestamp, which would call for hours of silence
        kind = raw.format.name, raw.layout.name, raw.sample_rate  # may change on the way
        if kind not in self._resamplers:
            layout = "mono" if raw.layout.nb_channels == 1 else "stereo"
            self._resamplers[kind] = av.AudioResampler("fltp", layout, SAMPLE_RATE)
        for resampled in self._resamplers[kind].resample(raw):
            on_sound(seconds, np.asarray(resampled.to_ndarray(), np.float32)[[0, -1]])

    def pixels(self, picture: Picture) -> Pixels:
        """`picture` as upright RGB."""
        raw = picture.raw
        orientation = _orientation(raw)
        self.pixel_aspect = 1 / self._stored_aspect if orientation > 4 else self._stored_aspect
        if raw.colorspace == _RESERVED_MATRIX:  # cameras write it, and mean nothing by it
            raw.colorspace = _UNSPECIFIED_MATRIX
        try:
            rgb = self._reformatter.reformat(raw, format="rgb24", threads=1).to_ndarray()
        except av.FFmpegError:
            kind = _UNREAD_MATRICES.get(raw.colorspace, raw.format.name)
            raise VideoError(
                f"{self.name}: its colours are stored as {kind}, which cannot be made RGB; "
                "save it as H.264 with BT.709 colours"
            ) from None
        return turn_upright(np.ascontiguousarray(rgb), orientation)


def _fraction(ratio: "av.AVRational | Fraction | int") -> Fraction:
    """PyAV's own ratios cannot be rounded or formatted."""
    return Fraction(ratio.numerator, ratio.denominator)


def _decode(packet: "av.Packet[Any]") -> list[Any] | None:
    """A packet's frames, or None if it is damaged."""
    try:
        return list(packet.decode())
    except av.FFmpegError:
        return None


def _spoilt(raws: list[Any] | None) -> bool:
    return raws is None or any(raw.is_corrupt for raw in raws)


def _orientation(raw: av.VideoFrame) -> int:
    if (matrix := raw.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    signs = np.sign(turn) * (abs(turn) > abs(turn).max() / 100)
    a, b, c, d = map(int, signs)
    return _ORIENTATIONS.get((a, b, c, d), 1)

"""Writing an MP4 that browsers play: H.264 and AAC, each frame at its own time."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from numpy.typing import NDArray

from lookonce.errors import LookonceError
from lookonce.files import SIGNATURE, replacing
from lookonce.media.pixels import Pixels, resize
from lookonce.video.frames import SAMPLE_RATE

_TICKS = 120_000  # a second; the common rates, 23.976 and 29.97 too, give whole numbers a frame
_SOUND_SLACK = SAMPLE_RATE // 25  # sound that is out by less than this is simply joined on
# Without B-frames, MP4 keeps uneven times and the last frame's duration exactly.
# The next preset up costs more than decoding and detection together.
_H264 = {"bf": "0", "preset": "ultrafast", "crf": "23"}
_RECORDED = {"movflags": "+faststart"}
# Playable at every moment, whatever ends the process, and an ordinary MP4 once it is closed.
_LIVE = {
    "movflags": "+hybrid_fragmented+delay_moov",
    "frag_duration": "1000000",
    "flush_packets": "1",
}


class Encoder:
    """An MP4 of about `rate` frames a second. Pictures and sound may come from a thread each.

    It takes the place of `path` when it is closed; or if it is `live`, is written in place.
    """

    def __init__(self, path: Path, rate: Fraction, *, live: bool, sound: bool) -> None:
        self._path, self._rate, self._live, self._sound = path, rate, live, sound
        self._lock = threading.Lock()
        self._open = ExitStack()
        self._output: av.container.OutputContainer | None = None
        self._early_sound: list[tuple[float, NDArray[np.float32]]] = []
        self._audio: av.AudioStream | None = None
        self._samples = 0
        self._failure: Exception | None = None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """One thread at a time, and none after a failure, such as a full disk."""
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                yield
            except (av.FFmpegError, OSError) as error:
                self._failure = LookonceError(f"{self._path}: not written ({error.strerror})")
                raise self._failure from error

    def start(self, width: int, height: int, pixel_aspect: Fraction) -> None:
        """Make the file, for pictures of this size."""
        with self._writing():
            self._start(width, height, pixel_aspect)

    def _start(self, width: int, height: int, pixel_aspect: Fraction) -> None:
        live = self._live
        self._path.parent.mkdir(parents=True, exist_ok=True)
        target = self._path if live else self._open.enter_context(replacing(self._path))
        options = _LIVE if live else _RECORDED
        output = av.open(f"file:{target}", "w", "mp4", container_options=options)
        self._output = self._open.enter_context(output)
        output.metadata["comment"] = SIGNATURE.decode()
        self._size = width, height
        tuning = {"tune": "zerolatency"} if live else {}
        self._video = output.add_stream("libx264", self._rate, _H264 | tuning)
        codec = self._video.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2  # as 4:2:0 needs
        self._video.time_base = codec.time_base = Fraction(1, _TICKS)
        codec.sample_aspect_ratio = pixel_aspect
        codec.colorspace, codec.color_range = Colorspace.ITU601, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        codec.flags |= av.codec.context.Flags.frame_duration.value
        codec.thread_type = "AUTO"
        if self._sound:
            self._audio = output.add_stream("aac", SAMPLE_RATE, layout="stereo")
        output.start_encoding()
        while self._early_sound:
            self._encode_sound(*self._early_sound.pop(0))

    def convert(self, pixels: Pixels, time: float, duration: float) -> av.VideoFrame:
        """A copy of RGB `pixels` in the file's size and colours, for `add_picture`."""
        width, height = self._size
        if pixels.shape[:2] != (height, width):
            pixels = resize(pixels, width, height)
        if height % 2 or width % 2:
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        # Several times faster than FFmpeg's scaler. OpenCV's matrix is that of BT.601.
        planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
        picture = av.VideoFrame.from_numpy_buffer(np.asarray(planes, np.uint8), "yuv420p")
        picture.pts, picture.time_base = round(time * _TICKS), Fraction(1, _TICKS)
        picture.duration = round(duration * _TICKS)
        return picture

    def add_picture(self, picture: av.VideoFrame) -> None:
        packets = self._video.encode(picture)
        assert self._output
        with self._writing():
            self._output.mux(packets)

    def add_sound(self, seconds: float, samples: NDArray[np.float32]) -> None:
        with self._writing():
            if self._audio:
                self._encode_sound(seconds, samples)
            elif self._output is None:
                self._early_sound.append((seconds, samples))

    def _encode_sound(self, seconds: float, samples: NDArray[np.float32]) -> None:
        """Players run sound without a break, so gaps are filled and overlaps cut."""
        gap = round(seconds * SAMPLE_RATE) - self._samples
        if abs(gap) > _SOUND_SLACK or not self._samples:
            for start in range(0, gap, SAMPLE_RATE):
                self._append(np.zeros((2, min(SAMPLE_RATE, gap - start)), np.float32))
            samples = samples[:, max(0, -gap) :]
        if samples.size:
            self._append(samples)

    def _append(self, samples: NDArray[np.float32]) -> None:
        assert self._audio and self._output
        sound = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        sound.sample_rate, sound.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        sound.pts = self._samples
        self._samples += sound.samples
        self._output.mux(self._audio.encode(sound))

    def close(self) -> None:
        """Finish the file. After a failure to write, raise that and keep any earlier file."""
        if self._failure:
            with suppress(av.FFmpegError), self._open:
                raise self._failure
        with self._writing(), self._open:
            audio, self._audio = self._audio, None
            if self._output:
                self._output.mux(self._video.encode() + (audio.encode() if audio else []))

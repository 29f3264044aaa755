"""Small videos whose every frame has a known answer from the tile model."""

import io
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np

from toys import tile_picture

MILLISECOND = Fraction(1, 1000)


def scene(index, width=128, height=96):
    """Frame `index`: one red tile, which moves on by a place a frame."""
    return tile_picture({divmod(index % 16, 4): 0}, width, height)


def place_of(detections, width=128, height=96):
    """Which place the one tile of a `scene` was found in."""
    ((x, y, _, _),) = detections.boxes
    return round(y / height * 4) * 4 + round(x / width * 4)


def write_clip(
    path, count=10, rate=10, *, times=None, paint=scene, codec="libx264", pixel_format="yuv420p",
    sound=None, prepare=None, **options,
):  # fmt: skip
    """`times` are in milliseconds, and the last is the clip's end.

    `sound` is (codec, sample rate, start, end): a mono tone of 440 Hz between those seconds.
    """
    base = MILLISECOND if times else 1 / Fraction(rate)
    with av.open(f"file:{path}", "w", container_options=options) as output:
        video = output.add_stream(codec, rate)
        encoder = video.codec_context
        encoder.height, encoder.width = paint(0).shape[:2]
        encoder.pix_fmt, encoder.time_base = pixel_format, base
        encoder.flags |= av.codec.context.Flags.frame_duration.value
        if prepare:
            prepare(video)
        if sound:
            audio = output.add_stream(sound[0], sound[1], layout="mono")
            output.mux(audio.encode(tone(*sound[1:])) + audio.encode())
        for index, (start, end) in enumerate(pairwise(times or range(count + 1))):
            frame = av.VideoFrame.from_ndarray(paint(index), "rgb24")
            frame.pts, frame.duration, frame.time_base = start, end - start, base
            output.mux(video.encode(frame))
        output.mux(video.encode())
    return path


def tone(rate, start, end):
    steps = np.arange(round(start * rate), round(end * rate))
    wave = (np.sin(steps * 2 * np.pi * 440 / rate) * 16000).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(wave[None], "s16", "mono")
    frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), int(steps[0])
    return frame


def played(path):
    """A file's frames as (time, RGB), and its video's duration."""
    with av.open(io.BytesIO(path.read_bytes())) as container:
        video = container.streams.video[0]
        frames = [(f.time, f.to_ndarray(format="rgb24")) for f in container.decode(video)]
        return frames, float(video.duration * video.time_base)


def heard(path):
    """When a file's sound is loud, as (first, last) in seconds, and its pitch in Hz."""
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    rate, loud = frames[0].sample_rate, np.flatnonzero(abs(samples) > 0.3)
    pitch = abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    return tuple(frames[0].time + loud[[0, -1]] / rate), pitch

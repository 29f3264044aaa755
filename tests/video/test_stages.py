"""The reader, the writer and the stages between them, each used alone."""

import itertools
import threading
import time
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookonce
from clips import heard, place_of, played, scene, write_clip
from lookonce import Frame, LookonceError, VideoReader, VideoWriter
from lookonce.video import containers
from lookonce.video.frames import VideoError


@pytest.fixture(scope="module")
def detector(tile_model):
    return lookonce.load(tile_model, threads=2)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "a.mkv", 30, 30, sound=("aac", 8000, 0, 1))


def test_own_frames_go_through_the_writer_the_reader_and_the_detector(tmp_path, detector):
    buffer = np.empty_like(scene(0))
    with VideoWriter(tmp_path / "a.mp4", 29.97) as writer:
        for index in range(15):
            buffer[:] = scene(index)
            writer.write(buffer)
        writer.write(Image.fromarray(scene(15, 256, 192)))
    with VideoReader(writer.path) as video:
        frames = list(lookonce.detect_frames(video, detector))
    assert [place_of(frame.detections) for frame in frames] == list(range(16))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(16) / 29.97, abs=1e-5)


def test_own_frames_are_detected_in_order_and_lazily(detector):
    endless = (Frame(scene(index), index, index / 10) for index in itertools.count())
    frames = list(itertools.islice(lookonce.detect_frames(endless, detector), 16))
    assert [(each.index, place_of(each.detections)) for each in frames] == [
        (index, index) for index in range(16)
    ]
    assert list(lookonce.detect_frames([], detector)) == []


def test_a_frame_that_is_no_picture_is_an_error(detector):
    with pytest.raises(LookonceError, match="float64"):
        list(lookonce.detect_frames([Frame(np.zeros((8, 8, 3)), 0, 0)], detector))


@pytest.mark.parametrize("time", [0.5, 0.2, -1, float("nan"), float("inf")])
def test_the_writer_refuses_times_that_do_not_rise(tmp_path, time):
    with VideoWriter(tmp_path / "a.mp4") as writer:
        writer.write(scene(0), 0.5)
        with pytest.raises(LookonceError, match="times must rise"):
            writer.write(scene(1), time)
    assert len(played(writer.path)[0]) == 1


@pytest.mark.parametrize("rate", [0, -1, float("nan"), 1e9])
def test_the_writer_refuses_a_rate_that_is_none(tmp_path, rate):
    with pytest.raises(LookonceError, match="`rate=` is"):
        VideoWriter(tmp_path / "a.mp4", rate)


def test_the_writer_spares_a_file_that_is_not_its_own(tmp_path):
    before = write_clip(tmp_path / "a.mp4").read_bytes()
    with pytest.raises(LookonceError, match="was not written by lookonce"):
        VideoWriter(tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").read_bytes() == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt, GeneratorExit, VideoError])
def test_a_rerun_that_is_broken_off_spares_the_finished_copy(tmp_path, clip, detector, failure):
    out = tmp_path / "copy.mp4"
    list(lookonce.annotate_video(clip, detector, out))
    finished = out.read_bytes()
    frames = lookonce.annotate_video(clip, detector, out)
    list(itertools.islice(frames, 3))
    with pytest.raises(failure):
        frames.throw(failure())
    assert out.read_bytes() == finished
    assert len(played(tmp_path / "copy.unfinished.mp4")[0]) == 3

    list(lookonce.annotate_video(clip, detector, out, every=0.5))
    assert len(played(out)[0]) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.mp4", "copy.unfinished.mp4"]


@pytest.mark.parametrize(
    ("every", "indices"),
    [(0.2, range(0, 30, 6)), (0.25, [0, 8, 15, 23]), (0.01, range(30)), (0, range(30)), (9, [0])],
)
def test_every_takes_the_first_frame_of_each_span(tmp_path, clip, detector, every, indices):
    out = tmp_path / "copy.mp4"
    frames = list(lookonce.annotate_video(clip, detector, out, every=every))
    assert [frame.index for frame in frames] == list(indices)
    assert [place_of(frame.detections) for frame in frames] == [index % 16 for index in indices]
    assert heard(out)[1] == pytest.approx(440, abs=2)
    with av.open(str(clip)) as source:
        assert played(out)[1] == pytest.approx(source.duration / av.time_base, abs=0.14)


@given(st.floats(0.04, 2))
def test_every_keeps_its_rate_without_drifting(clip, every):
    times = [frame.time for frame in VideoReader(clip, every=every)]
    assert all(-0.0011 <= time - n * every < 1 / 30 + 0.001 for n, time in enumerate(times))
    assert len(times) * every > 29 / 30 - 0.002


@pytest.mark.parametrize("every", [-1, float("nan"), float("inf")])
def test_a_bad_span_is_refused(clip, every):
    with pytest.raises(LookonceError, match="`every=` is"):
        VideoReader(clip, every=every)


@pytest.mark.parametrize("matrix", range(15))
def test_every_colour_matrix_is_read_or_named(tmp_path, matrix):
    def tag(video):
        video.codec_context.colorspace = matrix

    clip = write_clip(tmp_path / "a.mp4", 1, prepare=tag)
    try:
        (frame,) = VideoReader(clip)
    except VideoError as error:
        assert matrix >= 8 and "a.mp4: its colours are stored as" in str(error)
        assert ("YCgCo" in str(error)) == (matrix == 8)
    else:
        assert frame.pixels[-1, -1] == pytest.approx((128, 128, 128), abs=4)


class Hesitant:
    """A container that, like a macOS webcam, answers EAGAIN `pauses` times before each packet."""

    def __init__(self, container, pauses):
        self._container, self._packets = container, container.demux()
        self._ready = itertools.cycle([False] * pauses + [True])

    def __getattr__(self, name):
        return getattr(self._container, name)

    def demux(self):
        while next(self._ready):
            yield next(self._packets)
        raise av.BlockingIOError(11, "Resource temporarily unavailable")


def test_a_webcam_that_has_no_frame_yet_is_asked_again(monkeypatch, caplog):
    opened = []

    def webcam(*_):
        opened.append(av.open("color=red:size=64x48:rate=50", format="lavfi"))
        return Hesitant(opened[-1], 2)

    monkeypatch.setattr(containers, "_open", webcam)
    monkeypatch.setattr(containers, "camera_input", lambda _: ())
    with VideoReader(0, reconnect=0) as video:
        assert len(list(itertools.islice(video, 5))) == 5
    assert len(opened) == 1


def test_a_webcam_that_never_has_a_frame_times_out(monkeypatch):
    monkeypatch.setattr(containers, "TIMEOUT_SECONDS", 0.02)
    with pytest.raises(av.BlockingIOError):
        next(containers.packets(Hesitant(SimpleNamespace(demux=list), 10**6)))


def test_a_source_that_fails_is_returned_and_the_others_finish(tmp_path, clip):
    counts = []
    failures = lookonce.read_together(
        [clip, tmp_path / "none.mp4", clip], lambda video: counts.append(len(list(video)))
    )
    assert counts == [30, 30]
    assert [str(each) for each in failures] == [f"{tmp_path}/none.mp4: No such file or directory"]


def test_any_other_error_ends_every_source_before_it_is_raised(tmp_path, clip):
    reading, videos = threading.Event(), [VideoReader(clip), VideoReader(clip)]

    def work(video):
        if video is videos[0]:
            reading.wait()
            raise OSError("the disk is full")
        with VideoWriter(tmp_path / "copy.mp4", Fraction(30)) as writer:
            for frame in video:
                writer.write(frame.pixels)
                reading.set()
                time.sleep(0.3)

    with pytest.raises(OSError, match="the disk is full"):
        lookonce.read_together(videos, work)
    assert 0 < len(played(tmp_path / "copy.mp4")[0]) < 30

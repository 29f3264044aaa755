import os
import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import lookonce
from browsing import chromium_page
from clips import heard, place_of, played, scene, tone, write_clip
from lookonce.inference.video import detect_video
from lookonce.prefetch import prefetch
from lookonce.video import decoding
from lookonce.video.frames import VideoError
from lookonce.views.colours import colour_of
from lookonce.views.video import annotate_video


@pytest.fixture(scope="module")
def detector(tile_model):
    return lookonce.load(tile_model, threads=1)


@pytest.fixture
def annotate(detector, tmp_path):
    """Annotates a clip, and gives its frames and the path of the copy."""
    out = tmp_path / "out" / "copy.mp4"
    return lambda source: (list(annotate_video(source, detector, out)), out)


def until_failure(frames, message):
    given = []
    with pytest.raises(VideoError, match=message):
        for frame in frames:
            given.append(frame)
    return given


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.MOV", "libx264", "yuv420p10le"),
        ("données 사진 [1] %d.mkv", "libx264", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("b.avi", "mjpeg", "yuvj422p"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
    ],
)
def test_every_frame_comes_in_order_at_its_time(tmp_path, annotate, name, codec, pixel_format):
    clip = write_clip(tmp_path / name, 12, 25, codec=codec, pixel_format=pixel_format)
    frames, out = annotate(clip)
    assert [frame.index for frame in frames] == list(range(12))
    assert [place_of(frame.detections) for frame in frames] == list(range(12))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 25, abs=1e-3)
    copies, duration = played(out)
    assert (len(copies), duration) == (12, pytest.approx(12 / 25, abs=1e-3))


def test_a_rate_is_an_exact_number_that_can_be_rounded(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", 12, Fraction(30000, 1001))
    with lookonce.VideoReader(clip) as reader:
        rate = reader.decoder.rate
    assert (rate, round(rate)) == (Fraction(30000, 1001), 30)


def test_a_frame_as_json(tmp_path, detector):
    clip = write_clip(tmp_path / "a.mp4", 6)
    last = list(detect_video(str(clip), detector))[-1]
    found = {"label": "red", "class_id": 0, "score": pytest.approx(1, abs=0.1)}
    assert last.progress == pytest.approx(1)
    assert last.to_json() == {
        "source": str(clip),
        "frame": 5,
        "time": 0.5,
        "width": 128,
        "height": 96,
        "detections": [{**found, "box": [32, 24, 64, 48]}],
    }


def test_film_rate_is_not_rounded(tmp_path, annotate):
    frames, out = annotate(write_clip(tmp_path / "a.mp4", 48, Fraction(24000, 1001)))
    copies, duration = played(out)
    times = pytest.approx(np.arange(48) * 1001 / 24000, abs=1e-6)
    assert [frame.time for frame in frames] == times
    assert [time for time, _ in copies] == times
    assert duration == pytest.approx(2.002, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_uneven_times_are_kept(tmp_path, annotate, seed):
    times = [0, *np.random.default_rng(seed).integers(5, 900, 14).cumsum().tolist()]
    clip = write_clip(tmp_path / "a.mp4", times=times)
    frames, out = annotate(clip)
    copies, duration = played(out)
    assert [frame.time * 1000 for frame in frames] == pytest.approx(times[:-1])
    assert [time * 1000 for time, _ in copies] == pytest.approx(times[:-1])
    # With B-frames, the duration that a file states may fall before its last frame.
    stated = played(clip)[1]
    assert duration == pytest.approx(stated if stated > frames[-1].time else times[-1] / 1000)


def test_joined_broadcasts_keep_moving_forwards(tmp_path, annotate):
    clip = write_clip(tmp_path / "a.ts", 16)
    clip.write_bytes(clip.read_bytes() * 2)
    frames, _ = annotate(clip)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(32) / 10)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_phone_video_is_turned_upright_once(tmp_path, annotate, degrees, mirrored):
    upright = scene(1)
    # A player turns the stored picture anticlockwise, and then mirrors it.
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90).copy()
    clip = write_clip(
        tmp_path / "a.mp4",
        3,
        paint=lambda _: stored,
        prepare=lambda video: video.set_display_rotation(degrees, hflip=mirrored),
    )
    frames, out = annotate(clip)
    assert [frame.detections.boxes.tolist() for frame in frames] == [[[32, 0, 64, 24]]] * 3
    for path in [out] if mirrored else [out, clip]:  # OpenCV turns, but does not mirror
        shown = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
        assert shown.shape == upright.shape
        assert abs(shown.astype(int) - upright).mean() < 12


def test_odd_sides_gain_a_pixel_and_boxes_are_drawn(tmp_path, annotate):
    clip = write_clip(
        tmp_path / "a.mp4", 3, paint=lambda _: scene(10, 641, 483), pixel_format="yuv444p"
    )
    frames, out = annotate(clip)
    assert frames[0].pixels.shape == (483, 641, 3)
    picture = played(out)[0][2][1]
    assert picture.shape == (484, 642, 3)
    assert picture[300, 400] == pytest.approx((255, 0, 0), abs=4)
    assert picture[-1, -1] == pytest.approx((128, 128, 128), abs=4)
    assert picture[300, 316:324, 1].max() == pytest.approx(colour_of(0)[1], abs=40)


def test_wide_pixels_stay_wide(tmp_path, annotate):
    def widen(video):
        video.codec_context.sample_aspect_ratio = Fraction(4, 3)

    _, out = annotate(write_clip(tmp_path / "a.mp4", 3, prepare=widen))
    with av.open(str(out)) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.parametrize(
    ("name", "sound"),
    [
        ("a.mp4", ("aac", 44100, 0, 2)),
        ("a.avi", ("pcm_s16le", 8000, 0, 2)),
        ("a.mkv", ("libopus", 48000, 0.7, 1.5)),
        ("a.mov", ("pcm_mulaw", 8000, 0, 3)),
    ],
)
def test_sound_is_kept_in_step(tmp_path, annotate, name, sound):
    _, out = annotate(write_clip(tmp_path / name, 20, sound=sound))
    span, pitch = heard(out)
    assert span == pytest.approx(sound[2:], abs=0.03)
    assert pitch == pytest.approx(440, abs=2)


def test_a_browser_plays_the_copy(tmp_path, annotate):
    _, out = annotate(write_clip(tmp_path / "a.mkv", 10, sound=("pcm_s16le", 8000, 0, 1)))
    (out.parent / "page.html").write_text("<video src=copy.mp4 muted autoplay></video>")
    with chromium_page() as page:
        page.goto((out.parent / "page.html").as_uri())
        page.wait_for_function("document.querySelector('video').ended")
        facts = "v => [v.videoWidth, v.duration, v.webkitAudioDecodedByteCount > 0]"
        assert page.eval_on_selector("video", facts) == [128, pytest.approx(1, abs=0.05), True]


def test_an_interrupted_copy_is_playable(tmp_path, detector):
    clip, out = write_clip(tmp_path / "a.mp4", 30), tmp_path / "copy.mp4"
    with pytest.raises(KeyboardInterrupt):
        for frame in annotate_video(clip, detector, out):
            frame.pixels[:] = 0
            if frame.index == 6:
                raise KeyboardInterrupt
    copies, duration = played(out)
    assert (len(copies), duration) == (7, pytest.approx(0.7))
    assert all(pixels.mean() > 100 for _, pixels in copies)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "copy.mp4"]


def test_the_source_is_never_the_output(tmp_path, detector):
    clip = write_clip(tmp_path / "a.mp4")
    before = clip.read_bytes()
    os.link(clip, tmp_path / "link.mp4")
    with pytest.raises(lookonce.LookonceError, match="is the video that is being read"):
        next(annotate_video(clip, detector, tmp_path / "link.mp4"))
    assert clip.read_bytes() == before


def noisy(index):
    return scene(index) ^ np.random.default_rng(index).integers(0, 16, (96, 128, 3), np.uint8)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_cut_file_gives_what_it_has_and_then_fails(tmp_path, detector, name):
    clip = write_clip(tmp_path / name, 40, paint=noisy, movflags="faststart")
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    frames = until_failure(annotate_video(clip, detector, tmp_path / "b.mp4"), "cut short at")
    assert 10 < len(frames) == len(played(tmp_path / "b.mp4")[0]) < 40


def test_damage_in_the_middle_is_passed_and_reported(tmp_path, detector):
    clip = write_clip(tmp_path / "a.mp4", 40, paint=noisy)
    content = bytearray(clip.read_bytes())
    middle, length = len(content) // 2, len(content) // 10
    content[middle : middle + length] = bytes(length)
    clip.write_bytes(content)
    frames = until_failure(detect_video(clip, detector), "damaged or missing")
    assert len(frames) < 40 and frames[-1].time == pytest.approx(3.9)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"", "not a whole video"), (b"hello" * 99, "not a whole video")],
)
def test_what_is_no_video_is_named(tmp_path, detector, content, message):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=f"a.mp4: {message}"):
        next(annotate_video(tmp_path / "a.mp4", detector, tmp_path / "b.mp4"))
    assert not (tmp_path / "b.mp4").exists()


def test_sound_alone_is_no_video(tmp_path, detector):
    with av.open(str(tmp_path / "a.mp4"), "w") as output:
        audio = output.add_stream("aac", 8000, layout="mono")
        output.mux(audio.encode(tone(8000, 0, 1)) + audio.encode())
    assert not until_failure(detect_video(tmp_path / "a.mp4", detector), "holds no video")


def test_frames_past_the_limit_are_refused(tmp_path, detector, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_FRAME_PIXELS", 128 * 95)
    frames = detect_video(write_clip(tmp_path / "a.mp4"), detector)
    assert not until_failure(frames, "128×96 is over the limit")


def test_a_file_cannot_point_at_others_or_at_the_network(tmp_path, detector, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "secret.ts")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        pointers = {
            "list.mp4": "ffconcat version 1.0\nfile secret.ts\n",
            "near.m3u8": playlist.format("secret.ts"),
            "far.m3u8": playlist.format(f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"),
            "concat:secret.ts": "",
        }
        for name, text in pointers.items():
            (tmp_path / name).write_text(text)
            assert not until_failure(detect_video(name, detector), "not a whole video")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_working_ahead_loses_nothing_before_a_failure():
    def items():
        yield from range(5)
        raise VideoError("the end")

    assert until_failure(prefetch(str, items(), 3), "the end") == list("01234")


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "count", "rate"),
    [("car-detection.mp4", 377, 12.5), ("one-by-one-person-detection.mp4", 1394, 10)],
)
def test_real_clips_give_every_frame(data, detector, tmp_path, name, count, rate):
    out = tmp_path / name
    times = [frame.time for frame in annotate_video(data / "videos" / name, detector, out)]
    assert times == pytest.approx(np.arange(count) / rate)
    with av.open(str(out)) as copy, av.open(str(data / "videos" / name)) as source:
        video = copy.streams.video[0]
        assert (video.frames, video.duration * video.time_base) == (
            count,
            Fraction(count * 10, int(rate * 10)),
        )
        assert copy.duration == pytest.approx(source.duration, abs=50_000)
        assert len(copy.streams.audio) == len(source.streams.audio)

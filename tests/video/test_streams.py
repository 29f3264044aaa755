import hashlib
import logging
import re
import shutil
import ssl
import subprocess
import sys
import time
import traceback
from contextlib import closing
from http.server import SimpleHTTPRequestHandler
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lookonce
from cameras import LOGIN, RATE, http_camera, rtsp_camera, web_server
from clips import heard, place_of, played, scene, write_clip
from lookonce.inference.video import detect_video
from lookonce.media.addresses import address_of
from lookonce.video import containers
from lookonce.video.frames import VideoError
from lookonce.views.video import annotate_video


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)


@pytest.fixture(scope="module")
def slow(tile_model):
    """A detector that takes as long as five frames."""
    detector = lookonce.load(tile_model, threads=1)

    def detect(pixels, name):
        time.sleep(5 / RATE)
        return detector(pixels, name=name)

    return detect


@pytest.fixture
def camera(request, tmp_path):
    kind = request.param
    with rtsp_camera(tmp_path) if kind == "rtsp" else http_camera(kind) as camera:
        yield camera


@pytest.fixture
def files(tmp_path):
    """A handler that serves `tmp_path`."""

    class Files(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

    return Files


@pytest.mark.parametrize("camera", ["rtsp", "mjpeg", "mpegts", "mp4"], indirect=True)
def test_lag_stays_low_and_a_dropped_connection_resumes(camera, slow, caplog):
    logging.getLogger("lookonce.video.live").addHandler(caplog.handler)
    frames, lags = [], []
    with closing(detect_video(camera.url, slow)) as stream:
        for frame in islice(stream, 16):
            frames.append(frame)
            lags.append(camera.lag(frame.detections))
            if len(frames) == 10:  # by when a reader of every frame would be 1.6 s behind
                camera.drop()
                sent_before = len(camera.sent)
    logging.getLogger("lookonce.video.live").removeHandler(caplog.handler)
    assert max(lags[1:10] + lags[-3:]) < 1
    assert time.monotonic() - lags[-1] > camera.sent[sent_before]
    assert all(a.index < b.index and a.time < b.time for a, b in pairwise(frames))
    assert frames[9].index > 20
    assert frames[9].time - frames[1].time == pytest.approx(
        (frames[9].index - frames[1].index) / RATE, abs=0.5
    )
    assert "the connection dropped" in caplog.text
    assert "s3cret" not in caplog.text + repr(frames)


@pytest.mark.parametrize("camera", ["mjpeg"], indirect=True)
def test_reconnecting_is_given_up(camera, slow):
    with pytest.raises(VideoError, match=r"/~[0-9a-f]{6}: did not come back within 0.5 s"):
        for _ in detect_video(camera.url, slow, reconnect=0.5):
            camera.on = False


# The process lives on after Python, as it does for a moment while its libraries are unloaded.
SLOW_EXIT = """
import ctypes, sys, threading, time
from lookonce.video.reader import VideoReader
import av

threading.Thread(target=list, args=[VideoReader(sys.argv[1])], daemon=True).start()
sys.stdin.read()
time.sleep(float(sys.argv[2]))
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(300_000), None)
sys.exit(7)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it slows the exit through Linux's C library")
@pytest.mark.parametrize("seconds", ["0.2", "0.25"])  # FFmpeg wakes every 0.1
@pytest.mark.parametrize("stall_at", [0, 12], ids=["opening", "reading"])
def test_a_program_exits_cleanly_while_a_camera_is_silent(stall_at, seconds):
    with http_camera("mjpeg") as camera:
        camera.stall_at = stall_at
        command = [sys.executable, "-c", SLOW_EXIT, camera.url, seconds]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            while len(camera.sent) <= stall_at and process.poll() is None:
                time.sleep(0.05)
            _, errors = process.communicate()
    assert (process.returncode, errors) == (7, b"")


@pytest.mark.parametrize("camera", ["rtsp", "mjpeg"], indirect=True)
def test_a_wrong_password_is_not_repeated(camera, slow):
    address = camera.url.replace(LOGIN, "admin:hunter2")
    with pytest.raises(VideoError, match="check the user and password") as caught:
        next(detect_video(address, slow))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None


@pytest.mark.parametrize("camera", ["rtsp"], indirect=True)
def test_a_recording_has_sound_and_real_times_across_a_drop(camera, slow, tmp_path):
    out, times = tmp_path / "copy.mp4", []
    with closing(annotate_video(camera.url, slow, out)) as stream:
        for frame in islice(stream, 10):
            times.append(frame.time)
            if len(times) == 4:
                camera.drop()
    assert [time for time, _ in played(out)[0]] == pytest.approx(times, abs=0.002)
    (_, last), pitch = heard(out)
    assert last == pytest.approx(times[-1], abs=1)
    assert pitch == pytest.approx(440, abs=10)


def test_a_live_playlist(tmp_path, slow):
    with rtsp_camera(tmp_path, hls=True) as camera:
        with closing(detect_video(camera.url, slow)) as stream:
            frames = list(islice(stream, 3))
        assert frames[-1].index > 2 and frames[-1].progress is None


def test_a_file_over_http_gives_every_frame_and_ends(tmp_path, files, tile_model):
    detector = lookonce.load(tile_model, threads=1)
    write_clip(tmp_path / "a.mp4", 16, movflags="faststart")
    write_clip(tmp_path / "a.ts", 16)
    write_clip(tmp_path / "list.m3u8", 16)
    Image.fromarray(scene(0)).save(tmp_path / "a.png")
    with web_server(files) as host:
        for name in ("a.mp4", "a.ts", "list.m3u8"):
            frames = detect_video(f"http://{host}/{name}", detector)
            assert [place_of(frame.detections) for frame in islice(frames, 99)] == list(range(16))
        for name, message in (("a.png", "does not send video"), ("b.mp4", "404")):
            with pytest.raises(VideoError, match=message):
                next(detect_video(f"http://{host}/{name}", detector))


def test_a_server_cannot_point_at_local_files(tmp_path, files, slow):
    secret = write_clip(tmp_path / "secret.ts")
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile:{secret}\n#EXT-X-ENDLIST\n"
    (tmp_path / "list.m3u8").write_text(playlist)
    with web_server(files) as host, pytest.raises(VideoError, match="does not send video"):
        next(detect_video(f"http://{host}/list.m3u8", slow))


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_certificates_are_checked(tmp_path, files, monkeypatch):
    write_clip(tmp_path / "a.ts", 1)
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 1"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    subprocess.run(make.split() + names, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with web_server(files, tls) as host:
        with pytest.raises(VideoError, match="certificate"):
            list(lookonce.VideoReader(f"https://{host}/a.ts"))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert len(list(lookonce.VideoReader(f"https://{host}/a.ts"))) == 1


@pytest.mark.parametrize("source", [3, "3", "/dev/video3"])
def test_a_webcam_is_a_live_source(monkeypatch, slow, source):
    if sys.platform == "linux":
        assert containers.camera_input(3) == ("/dev/video3", "v4l2", {})
    pattern = {3: ("color=red:size=64x48:rate=50,realtime", "lavfi", {})}
    monkeypatch.setattr(containers, "camera_input", pattern.get)
    with closing(detect_video(source, slow)) as stream:
        _, second = islice(stream, 2)
    assert (second.source, len(second.detections)) == ("camera 3", 16)
    assert second.index > 1


def digest(path):
    return f"~{hashlib.sha256(path.encode()).hexdigest()[:6]}"


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://admin:hunter2@cam:554/live", f"rtsp://cam:554/{digest('/live')}"),
        ("RTSP://admin:hun@ter=2@[::1]/a/b", f"rtsp://[::1]/{digest('/a/b')}"),
        ("rtsps://cam:7441/hunter2?enableSrtp", f"rtsps://cam:7441/{digest('/hunter2')}"),
        ("https://hunter2@cam", "https://cam"),
        ("http://cam/video.cgi?user=me@home&pwd=hunter2", f"http://cam/{digest('/video.cgi')}"),
        ("http://cam/video?hunter2", f"http://cam/{digest('/video')}"),
        ("rtsp://a:b@cam/?channel=2&subtype=0", "rtsp://cam/?channel=2&subtype=0"),
        ("rtsp://cam/user=admin_password=hunter2_channel=1_x=0.sdp", "rtsp://cam/?channel=1"),
    ],
)
def test_an_address_is_named_without_its_secrets(address, name):
    assert address_of(address).name == name
    assert "hunter2" not in repr(address_of(address))


@given(
    st.text("@:/?#=&%\\ 1x", max_size=4),
    st.sampled_from(["rtsp://", "rstp://", "rtsp:/", "rtsp//", ""]),
    st.sampled_from(
        ["admin:K{}Q@cam/live", "admin:7{}7@cam:554", "cam/live?password=K{}Q", "cam:554/K{}Q/live"]
    ),
)
def test_no_password_survives_however_it_is_typed(middle, scheme, rest):
    try:
        shown = str(address_of(scheme + rest.format(middle)) or "a file named K")
    except lookonce.LookonceError as error:
        shown = str(error).replace("%", "")
    assert not set("KQ7") & set(re.sub("/~[0-9a-f]{6}", "", shown))


def test_files_are_not_taken_for_addresses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("0", "12:30@home.jpg"):
        (tmp_path / name).touch()
        assert address_of(name) is None
    assert address_of("missing@2x.jpg") is None

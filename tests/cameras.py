"""Live cameras on loopback. Each frame spells its own number in red tiles, so lag is known."""

import base64
import io
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import pytest
from PIL import Image

from clips import tone
from toys import tile_picture

RATE = 25
PASSWORD = "s3cret@!"
LOGIN = "admin:s3cret%40!"


def numbered(number):
    return tile_picture({divmod(bit, 4): 0 for bit in range(16) if number >> bit & 1})


class Camera:
    """`url` serves it, `drop` breaks its connections, and `sent` says when each frame left.

    From the frame `stall_at` on, it keeps its connections open and sends nothing.
    """

    def __init__(self, paint=numbered):
        self.url, self.sent, self.stall_at, self._paint = "", [], None, paint
        self.on, self._connection = True, 0

    def drop(self):
        self._connection += 1

    def lag(self, detections):
        number = sum(1 << (round(y / 24) * 4 + round(x / 32)) for x, y, _, _ in detections.boxes)
        return time.monotonic() - self.sent[number]

    def pictures(self):
        connection, began, first = self._connection, time.monotonic(), len(self.sent)
        while self.on and connection == self._connection:
            number = len(self.sent)
            time.sleep(max(0, began + (number - first) / RATE - time.monotonic()))
            self.sent.append(time.monotonic())
            if self.stall_at is None or number < self.stall_at:
                yield self._paint(number)

    def send_h264(self, target, kind, sound=None, **options):
        with av.open(target, "w", kind, options | {"flush_packets": "1"}) as output:
            settings = {"tune": "zerolatency", "preset": "ultrafast", "g": "5"}
            video = output.add_stream("libx264", RATE, settings, width=128, height=96)
            audio = sound and output.add_stream(sound, 8000, layout="mono")
            for index, pixels in enumerate(self.pictures()):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = index, Fraction(1, RATE)
                output.mux(video.encode(frame))
                if audio:
                    output.mux(audio.encode(tone(8000, index / RATE, (index + 1) / RATE)))

    def send_jpegs(self, target):
        for pixels in self.pictures():
            Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG")
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
            target.write(head.encode() + jpeg.getvalue() + b"\r\n")


@contextmanager
def web_server(handler, tls=None):
    """Yield the host and port of a server on loopback."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def http_camera(kind, paint=numbered):
    """A camera that asks for a password, and sends `mjpeg`, `mpegts` or fragmented `mp4`."""
    camera = Camera(paint)
    expected = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == expected
            self.send_response((200 if camera.on else 503) if allowed else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            if kind == "mjpeg":
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError, av.FFmpegError):  # the viewer has gone
                if allowed and kind == "mjpeg":
                    camera.send_jpegs(self.wfile)
                elif allowed:
                    camera.send_h264(self.wfile, kind, movflags="frag_keyframe+empty_moov")

    with web_server(Handler) as host:
        camera.url = f"http://{LOGIN}@{host}/live"
        try:
            yield camera
        finally:
            camera.on = False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def rtsp_camera(folder, hls=False):
    """A camera behind mediamtx, which asks for a password. With `hls`, `url` is its playlist."""
    if not (program := shutil.which("mediamtx")):
        pytest.skip("mediamtx is not on PATH; .ci/stream-server installs it")
    rtsp_host, hls_host = (f"127.0.0.1:{free_port()}" for _ in range(2))
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = {
        # By default, most of these listen on every interface.
        **dict.fromkeys(("api", "metrics", "pprof", "playback", "rtmp", "webrtc", "srt"), False),
        "rtspTransports": ["tcp"],
        "rtspAddress": rtsp_host,
        "hls": hls,
        "hlsAddress": hls_host,
        "hlsVariant": "mpegts",
        "authInternalUsers": [{"user": "admin", "pass": PASSWORD, "permissions": rights}],
        "paths": {"live": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    camera, address = Camera(), f"rtsp://{LOGIN}@{rtsp_host}/live"
    camera.url = f"http://{LOGIN}@{hls_host}/live/index.m3u8" if hls else address

    def publish():  # when a publisher leaves, mediamtx hangs up on its viewers
        while camera.on:
            with suppress(av.FFmpegError):
                camera.send_h264(address, "rtsp", "pcm_mulaw", rtsp_transport="tcp")
            time.sleep(0.1)

    publisher = threading.Thread(target=publish, daemon=True)
    command = [program, "mediamtx.yml"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("[RTSP] listener opened" in line for line in server.stdout)
            publisher.start()
            assert any("is publishing" in line for line in server.stdout)
            yield camera
        finally:
            camera.on = False
            server.kill()
    publisher.join()

"""Opening a file, a stream or a webcam with FFmpeg, which may reach nothing but what was named."""

import ssl
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from lookonce.media.addresses import Address
from lookonce.video.exiting import outlast_waiting_threads
from lookonce.video.frames import VideoError

TIMEOUT_SECONDS = 15.0
_POLL_SECONDS = 0.005

# FFmpeg goes by a file's content, and some formats (hls, dash, concat, sdp, image2) tell it to
# open other files or the network. These hold all their own data.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,nut,ivf,dhav,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo,mjpeg,mpjpeg"
)
_FILE_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
_STREAM_OPTIONS = {
    "format_whitelist": f"{_FORMATS},rtsp,hls,aac",
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,rtp,udp,crypto",
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, which smears the picture
    "tls_verify": "1",
    # Frames grow stale while FFmpeg studies a stream, by default for five seconds.
    "analyzeduration": "300000",
    "fpsprobesize": "0",
}
# Cameras write tags that are not UTF-8. PyAV 19 lets them pass, and has dropped this option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


def open_container(source: Path | Address) -> InputContainer:
    try:
        if isinstance(source, Path):
            # With the prefix, a name such as "concat:a|b" is only a name.
            return _open(f"file:{source}", None, _FILE_OPTIONS)
        outlast_waiting_threads()
        if source.camera is not None:
            return _open(*camera_input(source.camera))
        trusted = ssl.get_default_verify_paths().cafile
        return _open(source.url, None, _STREAM_OPTIONS | ({"ca_file": trusted} if trusted else {}))
    except av.FFmpegError as error:
        cause = _cause(error, source)
    # Raised out here, so as not to carry FFmpeg's error, which holds the whole address.
    raise VideoError(f"{source}: {cause}")


def packets(container: InputContainer) -> Iterator["av.Packet[Any]"]:
    """All of a container's packets. A macOS webcam answers EAGAIN until it has the next."""
    last = time.monotonic()
    while True:
        try:
            for packet in container.demux():
                yield packet
                last = time.monotonic()
            return
        except av.BlockingIOError:
            if time.monotonic() - last > TIMEOUT_SECONDS:
                raise
            time.sleep(_POLL_SECONDS)


def camera_input(number: int) -> tuple[str, str, dict[str, str]]:
    """FFmpeg's name, format and options for one of this system's webcams."""
    if sys.platform == "darwin":
        return f"{number}:none", "avfoundation", {"framerate": "30"}
    if sys.platform == "win32":
        cameras = [d for d in av.enumerate_input_devices("dshow") if "video" in d.media_types]
        if number >= len(cameras):
            raise VideoError(f"camera {number}: there are {len(cameras)} cameras; count from 0")
        return f"video={cameras[number].name}", "dshow", {}
    return f"/dev/video{number}", "v4l2", {}


def _open(name: str, kind: str | None, options: dict[str, str]) -> InputContainer:
    # Each kind of stream reads only some of the options, and PyAV 19 warns of the rest.
    warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)
    container: InputContainer = av.open(
        name,
        "r",
        kind,
        container_options=options,
        timeout=None if name.startswith("file:") else TIMEOUT_SECONDS,
        **_LENIENT_TAGS,
    )
    return container


def _cause(error: av.FFmpegError, source: Path | Address) -> str:
    if isinstance(source, Path):
        if isinstance(error, FileNotFoundError | PermissionError):
            return str(error.strerror)
        return "not a whole video in a format that is read; copy it again, or save it as MP4"
    if source.camera is not None:
        return f"{error.strerror}; check that it is plugged in, allowed, and not in use"
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "access was refused; check the user and password"
    if isinstance(error, av.ExitError):
        return f"no answer in {TIMEOUT_SECONDS:.0f} seconds; check the address"
    if isinstance(error, ValueError | EOFError):
        return "does not send video; check the address, or download the file if it is a photo"
    secure = source.url.startswith(("https", "rtsps"))
    return f"{error.strerror}; check the address{' and its certificate' * secure}"

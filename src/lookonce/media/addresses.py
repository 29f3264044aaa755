"""Streams and webcams: recognising them, and naming them without their secrets."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from lookonce.errors import LookonceError

SCHEMES = ("rtsp", "rtsps", "http", "https")

_URL = re.compile(r"([a-z]+)://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,2})")
# Cameras take secrets under any name, so only the settings that tell feeds apart are shown.
_HARMLESS = re.compile(r"(?<=[?&_])(?:channel|subtype|stream|camera)=[0-9]{1,3}(?![0-9a-z])")
_MISTYPED = re.compile(
    r"://|:(?!\\).*@|(pass|pwd|token)\w*=|^\s*(rtsps?|https?)[:/]|^[\w.-]+:[0-9]+/", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Address:
    """A stream's URL or a webcam's number. `name` is the only part that may be shown or saved."""

    name: str
    url: str = field(default="", repr=False)
    camera: int | None = None

    def __str__(self) -> str:
        return self.name


def address_of(source: str | os.PathLike[str]) -> Address | None:
    """The stream or webcam that `source` names, or None if it names a file or a folder."""
    exists = os.path.exists(source)  # noqa: PTH110  (Path.exists raises on a long name)
    if isinstance(source, str):
        if url := _URL.fullmatch(source.strip()):
            return _stream(url[1].lower(), url[2], url[3])
        if (camera := _CAMERA.fullmatch(source)) and (not exists or Path(source).is_char_device()):
            return webcam(int(camera[1]))
    # "No such file" would repeat a mistyped address, password and all.
    if not exists and _MISTYPED.search(os.fspath(source)):
        raise LookonceError("a source is neither a file nor an address such as rtsp://host/path")
    return None


def webcam(number: int) -> Address:
    return Address(f"camera {number}", camera=number)


def _stream(scheme: str, authority: str, rest: str) -> Address:
    if scheme not in SCHEMES:
        raise LookonceError(f"{scheme}://...: not a kind of address that is read; use rtsp or http")
    if ":" in authority and "@" in rest:  # what looks like the host may be half of a password
        raise LookonceError(
            f"{scheme}://...: cannot tell where the password ends; in a password, "
            "write @ as %40, / as %2F, ? as %3F and # as %23"
        )
    host = authority.rpartition("@")[2]
    if not re.fullmatch(r"(\[[^]]+\]|[^:]+)(:[0-9]{1,5})?", host):
        raise LookonceError(f"{scheme}://...: has no host, or a port that is not a number")
    # Any part of a path may be a token, so a digest stands for it. Settings are left out of the
    # digest, against which a short password could be guessed.
    path = re.split(r"[?#;&]|(?<=/)[^/?]*=", rest, maxsplit=1)[0]
    if path.strip("/"):
        path = f"/~{hashlib.sha256(path.encode(errors='replace')).hexdigest()[:6]}"
    settings = "&".join(_HARMLESS.findall(rest))
    name = f"{scheme}://{host}{path}{'?' * bool(settings)}{settings}"
    return Address(name, f"{scheme}://{authority}{rest}")

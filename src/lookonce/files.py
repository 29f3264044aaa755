"""Writing files so that none of a user's is replaced, and a kill never leaves half of one."""

import os
import re
import secrets
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from lookonce.errors import LookonceError

SIGNATURE = b"Written by lookonce, which may replace this file"
"""Outputs carry this in a comment near an end, so that a rerun can tell them from other files."""

_NEAR = 16384
# How an export starts: ONNX's version and producer. And how every page starts, to its policy.
_OWN_STARTS = re.compile(
    rb"\x08.\x12\x08lookonce"
    rb"""|<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta http-equiv="""
    rb""""Content-Security-Policy" content="default-src 'none'; img-src data:; style-src """
    rb"""'unsafe-inline'; base-uri 'none'; form-action 'none'""",
    re.DOTALL,
)


def is_own(path: Path) -> bool:
    """Whether `path` is a plain file that lookonce wrote as an output. Little of it is read."""
    if os.path.islink(path) or not os.path.isfile(path):  # noqa: PTH113, PTH114
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_NEAR)
            if SIGNATURE in start or _OWN_STARTS.match(start):
                return True
            end = _end_of_index(file) if start[4:8] == b"ftyp" else path.stat().st_size
            file.seek(max(0, end - _NEAR))
            return SIGNATURE in file.read(_NEAR)
    except OSError:
        return False


def _end_of_index(mp4: IO[bytes]) -> int:
    """An MP4's comment is at the end of its `moov` box, which is one of the first few."""
    end = 0
    for _ in range(8):
        mp4.seek(end)
        size, kind, long_size = struct.unpack(">I4sQ", mp4.read(16).ljust(16, b"\0"))
        end += min(long_size, 2**50) if size == 1 else size
        if kind == b"moov":
            return end
    return 0


def may_replace(path: Path) -> bool:
    """Whether nothing is at `path`, or else a file that lookonce wrote."""
    return not os.path.lexists(path) or is_own(path)


def check_replaceable(path: Path) -> None:
    """Refuse to write an output over anything but an earlier one."""
    if not may_replace(path):
        raise LookonceError(f"{path}: was not written by lookonce; choose another name")


def write_output(path: Path, content: bytes | str) -> None:
    """`write_whole`, to a path that a user named. `is_own` must be able to tell the content."""
    check_replaceable(path)
    write_whole(path, content)


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a path to write; it takes the place of `path` only if the block succeeds.

    With `sync`, it is whole after a power cut too, at the cost of a wait for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield partial
        if sync:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    """Write all of `content` (text as UTF-8), or leave `path` as it was."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)

"""Finished tracks and visits, kept on disk so that a camera can run for months."""

import io
import json
import tempfile
import weakref
from typing import Any

_MAX_BYTES_IN_MEMORY = 1 << 16


class History:
    """A list of JSON records that only grows, and moves to a temporary file once it is large."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, record: dict[str, Any]) -> None:
        self._file.seek(0, io.SEEK_END)
        self._file.write(json.dumps(record).encode() + b"\n")

    def read(self) -> list[dict[str, Any]]:
        self._file.seek(0)
        return [json.loads(line) for line in self._file]

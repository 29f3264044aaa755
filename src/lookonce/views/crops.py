"""A file for each object, in a folder for each class."""

import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from lookonce.detections import Detections
from lookonce.media.pixels import Pixels, cut_out
from lookonce.media.sources import OutputPaths
from lookonce.media.writing import write_picture

_MAX_NAME_BYTES = 200
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


class CropWriter:
    """Writes `folder/CLASS/NAME_N.jpg`, as `lookonce detect --crops` does. Threads may share one.

    N is an object's track id, or else its place from 1. No crop replaces another of the same
    writer, one of `inputs`, or a file that lookonce did not write.
    """

    def __init__(self, folder: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> None:
        self.folder, self.count = Path(folder), 0
        self._paths, self._lock = OutputPaths(self.folder, inputs), threading.Lock()

    def write(self, pixels: Pixels, found: Detections, name: str) -> None:
        name = _file_name(name)
        numbers = range(1, len(found) + 1) if found.track_ids is None else found.track_ids
        with self._lock:
            paths = [
                self._paths.take(Path(_file_name(label), f"{name}_{number}.jpg"))
                for label, number in zip(found.labels, numbers, strict=True)
            ]
            self.count += len(paths)
        for part, path in zip(cut_out(pixels, found.boxes), paths, strict=True):
            write_picture(Image.fromarray(part), path, sync=False)


def _file_name(text: str) -> str:
    """`text` as one part of a path on any system. Of a long one, the end is kept."""
    short = os.fsencode(text)[-_MAX_NAME_BYTES:].decode(errors="replace")
    return _WINDOWS_DEVICE.sub("_", _UNSAFE.sub("_", short)) or "_"

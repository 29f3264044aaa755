"""From the paths that a user names to the files in them, and to where their outputs go."""

import logging
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from glob import glob, has_magic
from pathlib import Path

from lookonce.errors import LookonceError, some_of
from lookonce.files import is_own, may_replace

_UNREAD_IMAGE_SUFFIXES = frozenset(
    {".jp2", ".j2k", ".jpx", ".jxl", ".jxr", ".tga", ".pcx", ".psd", ".exr", ".hdr", ".dcm", ".svg"}
    | {".fits", ".qoi", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".raw"}
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Input:
    """A file to process, and its path below the folder that was named, or else its own name."""

    path: Path
    name: Path


def find_inputs(source: str, suffixes: Collection[str], skip: Collection[Path] = ()) -> list[Input]:
    """A file, whatever its suffix; or the files with `suffixes` below a folder; or a pattern's.

    Hidden files and folders below a folder are passed over, and so is what lookonce writes to
    a folder in `skip`: all of it if it is below this one, and else the earlier outputs in it.
    """
    path, sought = Path(source), {*suffixes, *_UNREAD_IMAGE_SUFFIXES}
    if path.is_dir():
        found = [Input(file, file.relative_to(path)) for file in files_below(path, sought, skip)]
    elif path.exists() or not has_magic(source):
        return [Input(path, Path(path.name))]
    else:  # Windows shells leave patterns to the program
        matches = map(Path, sorted(glob(source, recursive=True)))  # noqa: PTH207
        found = [Input(m, Path(m.name)) for m in matches if m.suffix.lower() in sought]
    if unread := [each.path for each in found if each.path.suffix.lower() not in suffixes]:
        log.warning(
            "passed over %s, in a format that is not read; use JPEG or PNG", some_of(unread, 1)
        )
        found = [each for each in found if each.path.suffix.lower() in suffixes]
    if any(path.resolve().is_relative_to(folder.resolve()) for folder in skip):
        found = [each for each in found if not is_own(each.path)]
    if not found:
        raise LookonceError(f"{source}: no images found there; check the path")
    return found


def files_below(folder: Path, suffixes: Collection[str], skip: Collection[Path] = ()) -> list[Path]:
    """The files with `suffixes` at any depth, in order. Links are followed, each folder once."""
    found: list[Path] = []
    visited = {folder.resolve(), *map(Path.resolve, skip)}

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        unvisited = []
        for name in sorted(folders):
            if not name.startswith(".") and (real := Path(parent, name).resolve()) not in visited:
                visited.add(real)
                unvisited.append(name)
        folders[:] = unvisited
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        found.extend(path for path in paths if path.suffix.lower() in suffixes)
    return found


class OutputPaths:
    """Gives paths below the folder `out`, numbered where needed so that all are distinct.

    None of them is one of the `inputs`, even through a link or where case does not count,
    nor any other file that lookonce did not write.
    """

    def __init__(self, out: Path, inputs: Iterable[Path] = ()) -> None:
        if os.path.lexists(out) and not os.path.isdir(out):  # noqa: PTH112
            raise LookonceError(f"{out}: is not a folder; give a folder, or a new name for one")
        self._out, self._taken = out, {str(path.resolve()).casefold() for path in inputs}
        self._numbers: dict[Path, int] = {}
        self._real_folder = cache(Path.resolve)

    def take(self, name: Path) -> Path:
        path, number = self._out / name, self._numbers.get(name, 1)
        folder = self._real_folder(path.parent)
        while (key := str(folder / path.name).casefold()) in self._taken or not may_replace(path):
            number += 1
            path = self._out / name.with_stem(f"{name.stem}-{number}")
            self._numbers[name] = number
        self._taken.add(key)
        return path

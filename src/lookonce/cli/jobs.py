"""From the sources on a command line to the files and streams in them, and their copies' paths."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from lookonce.cli.console import notice
from lookonce.errors import LookonceError
from lookonce.files import check_replaceable
from lookonce.media.addresses import Address, address_of
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import OutputPaths, find_inputs
from lookonce.media.writing import PICTURE_SUFFIXES, picture_name
from lookonce.video.naming import video_name
from lookonce.video.reader import VIDEO_SUFFIXES


@dataclass(frozen=True)
class Job:
    """A file or a stream.

    number: which of several sources named it, from 1; None if there was only one.
    out: where its drawn copy goes.
    name: how its crops' names start, which no other job's do.
    """

    source: Path | Address
    number: int | None
    out: Path | None = None
    name: str = ""

    @property
    def is_video(self) -> bool:
        return isinstance(self.source, Address) or self.source.suffix.lower() in VIDEO_SUFFIXES


def find_jobs(
    sources: list[str], suffixes: Collection[str], out: Path | None, crops: Path | None = None
) -> tuple[list[Job], int]:
    """The files and then the streams, which may never end; and how many sources were in error."""
    files: list[tuple[Job, Path]] = []
    streams: list[tuple[Job, Path]] = []
    names, failures = Counter[str](), 0
    one_file = out is not None and _names_a_file(out)
    skip = [folder for folder in (None if one_file else out, crops) if folder]
    for place, source in enumerate(sources, 1):
        number = place if len(sources) > 1 else None
        try:
            if address := address_of(source):
                names[address.name] += 1
                if names[address.name] > 1:  # they may differ only in what is hidden
                    address = replace(address, name=f"{address} ({place})")
                streams.append((Job(address, number), video_name(address)))
            else:
                found = find_inputs(source, suffixes, skip)
                files += [(Job(each.path, number), each.name) for each in found]
        except LookonceError as error:
            notice(f"error: {error}")
            failures += 1
    jobs, stems = [], set[str]()
    paths = OutputPaths(out, input_paths(job for job, _ in files)) if out and not one_file else None
    for job, name in (*files, *streams):
        named = video_name if job.is_video else picture_name
        copy = paths.take(named(name)) if paths else None
        jobs.append(replace(job, out=copy, name=_new_stem(name, stems)))
    return (_to_one_file(jobs, out) if out and one_file and jobs else jobs), failures


def input_paths(jobs: Iterable[Job]) -> list[Path]:
    return [job.source for job in jobs if isinstance(job.source, Path)]


def _new_stem(name: Path, taken: set[str]) -> str:
    first = "_".join([*name.parts[:-1], name.stem])
    stems = (first if number == 1 else f"{first}-{number}" for number in count(1))
    stem = next(stem for stem in stems if stem.casefold() not in taken)
    taken.add(stem.casefold())
    return stem


def _names_a_file(out: Path) -> bool:
    return out.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES and not out.is_dir()


def _to_one_file(jobs: list[Job], out: Path) -> list[Job]:
    job, *others = jobs
    if others:
        raise LookonceError(f"{out}: is one file, for {len(jobs)} sources; give --out a folder")
    suffixes = (".mp4",) if job.is_video else PICTURE_SUFFIXES
    if out.suffix.lower() not in suffixes:
        raise LookonceError(
            f"{out}: give --out a folder, or a file ending in {', '.join(suffixes)}"
        )
    if isinstance(job.source, Path) and os.path.realpath(job.source) == os.path.realpath(out):
        raise LookonceError(f"{out}: is the file that is being read; choose another name")
    if isinstance(job.source, Address) and os.path.lexists(out):
        raise LookonceError(f"{out}: a live recording cannot be made again; choose another name")
    check_replaceable(out)
    return [replace(job, out=out)]

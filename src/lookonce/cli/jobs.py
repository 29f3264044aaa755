"""From the sources on a command line to the files and streams in them, and their copies' paths."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from lookonce.cli.console import notice
from lookonce.errors import LookonceError
from lookonce.media.addresses import Address, address_of
from lookonce.media.sources import Input, find_inputs, output_paths
from lookonce.media.writing import picture_name
from lookonce.video.naming import video_name
from lookonce.video.reader import VIDEO_SUFFIXES


@dataclass(frozen=True)
class Job:
    """A file or a stream.

    number: which of several sources named it, from 1; None if there was only one.
    out: where its drawn copy goes.
    """

    source: Path | Address
    number: int | None
    out: Path | None = None

    @property
    def is_video(self) -> bool:
        return isinstance(self.source, Address) or self.source.suffix.lower() in VIDEO_SUFFIXES


def find_jobs(
    sources: list[str], suffixes: Collection[str], out: Path | None
) -> tuple[list[Job], int]:
    """The files and then the streams, which may never end; and how many sources were in error."""
    files: list[tuple[Job, Input]] = []
    streams: list[tuple[Job, Address]] = []
    names, failures = Counter[str](), 0
    for place, source in enumerate(sources, 1):
        number = place if len(sources) > 1 else None
        try:
            if address := address_of(source):
                names[address.name] += 1
                if names[address.name] > 1:  # they may differ only in what is hidden
                    address = replace(address, name=f"{address} ({place})")
                streams.append((Job(address, number), address))
            else:
                found = find_inputs(source, suffixes, skip=out)
                files += [(Job(each.path, number), each) for each in found]
        except LookonceError as error:
            notice(f"error: {error}")
            failures += 1
    jobs = [job for job, _ in (*files, *streams)]
    if out:
        copies = [(video_name if job.is_video else picture_name)(each.name) for job, each in files]
        copies += [video_name(address) for _, address in streams]
        paths = output_paths([each for _, each in files], copies, out)
        jobs = [replace(job, out=path) for job, path in zip(jobs, paths, strict=True)]
    return jobs, failures

"""From sources to the pictures to label: photos where they lie, and frames saved from videos."""

import json
import logging
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from lookonce.datasets import Problem, evenly_spaced
from lookonce.errors import LookonceError
from lookonce.files import write_whole
from lookonce.labelling.journal import digest, identity
from lookonce.labelling.splitting import Shot
from lookonce.labelling.variety import VariedFrames, thumbnail
from lookonce.media.addresses import Address, address_of, webcam
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import find_inputs
from lookonce.progress import Progress
from lookonce.video.frames import VideoError
from lookonce.video.naming import video_name
from lookonce.video.reader import VIDEO_SUFFIXES, VideoReader

Source = str | os.PathLike[str] | int

DEFAULT_FRAMES = 300
"""From all the videos together, unless that leaves each fewer than `MIN_FRAMES_A_VIDEO`."""
MIN_FRAMES_A_VIDEO = 10
EVERY_SECONDS, EVERY_SECONDS_LIVE = 0.2, 1.0

_CHOSEN_FILE = "chosen.json"
_MAX_STEM = 60

log = logging.getLogger(__name__)


def find_sources(sources: Sequence[Source]) -> tuple[list[Path], list[Path | Address]]:
    """The photos and the videos, each file once. Streams, which may never end, come last."""
    files: dict[str, Path] = {}
    streams: list[Address] = []
    for source in sources:
        if isinstance(source, int):
            streams.append(webcam(source))
        elif address := address_of(source):
            streams.append(address)
        else:
            for each in find_inputs(os.fspath(source), IMAGE_SUFFIXES | VIDEO_SUFFIXES):
                if not each.path.exists():
                    raise LookonceError(f"{each.path}: no such file or folder; check the path")
                files.setdefault(os.path.realpath(each.path), each.path.absolute())
    videos = [file for file in files.values() if file.suffix.lower() in VIDEO_SUFFIXES]
    photos = [file for file in files.values() if file.suffix.lower() not in VIDEO_SUFFIXES]
    return sorted(photos, key=_natural_order), [*videos, *streams]


def _natural_order(path: Path) -> tuple[Path, list[str | int]]:
    """Cameras number their files in order of time, with or without leading zeros."""
    parts = re.split("([0-9]+)", path.name)
    return path.parent, [int(part) if place % 2 else part for place, part in enumerate(parts)]


@dataclass
class Gatherer:
    """Saves frames below `work`, where a later run finds those of each video that it finished."""

    work: Path
    every: float | None
    progress: Progress
    problems: list[Problem] = field(default_factory=list)

    def gather(
        self, photos: list[Path], videos: list[Path | Address], max_images: int | None
    ) -> list[list[Shot]]:
        """The shots of each video and each folder, in order.

        Each video has an equal share of `max_images`, and so have all the photos together. What
        one leaves unused goes to those after it.
        """
        left = max_images or max(DEFAULT_FRAMES, MIN_FRAMES_A_VIDEO * len(videos))
        reserved = min(len(photos), left // (len(videos) + 1)) if max_images else 0
        groups = []
        for place, video in enumerate(videos):
            share = (left - reserved) // (len(videos) - place)
            groups.append(self._frames(video, place, share) if share else [])
            left -= len(groups[-1])
        folders: dict[Path, list[Shot]] = {}
        for photo in evenly_spaced(photos, left) if max_images else photos:
            folders.setdefault(photo.parent, []).append(Shot(photo))
        return [*groups, *folders.values()]

    def _frames(self, video: Path | Address, place: int, count: int) -> list[Shot]:
        # A live source cannot give its frames again, so they are kept whatever the options.
        key = (identity(video), count, self.every) if isinstance(video, Path) else video.name
        folder = self.work / digest(key, place)
        if (folder / _CHOSEN_FILE).exists():
            log.info("%s: using the frames that an earlier run chose", video)
            chosen = json.loads((folder / _CHOSEN_FILE).read_bytes())
            return evenly_spaced([Shot(folder / name, time) for name, time in chosen], count)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        varied, whole = VariedFrames[Shot](), True
        try:
            self._read(video, folder, varied, count)
        except VideoError as error:  # the frames before the damage are sound
            log.warning("%s", error)
            self.problems.append(Problem(Path(str(video)), None, str(error), error=True))
            whole = False
        _delete(varied.thin(count))
        if whole or (varied.items and isinstance(video, Address)):
            chosen = [(shot.path.name, shot.time) for shot in varied.items]
            write_whole(folder / _CHOSEN_FILE, json.dumps(chosen))
        return varied.items

    def _read(
        self, source: Path | Address, folder: Path, varied: VariedFrames[Shot], count: int
    ) -> None:
        stem = (source if isinstance(source, Path) else video_name(source)).stem[:_MAX_STEM]
        with VideoReader(source, every=self.every) as video:
            if live := video.decoder.live:
                log.info(
                    "%s: collecting %d varied frames; Ctrl-C labels those so far", source, count
                )
            if self.every is None:
                video.every = EVERY_SECONDS_LIVE if live else EVERY_SECONDS
            try:
                for frame in video:
                    shot = Shot(folder / f"{stem}-{frame.index:06}.jpg", frame.time)
                    if varied.is_new(small := thumbnail(frame.pixels)):
                        Image.fromarray(frame.pixels).save(shot.path, quality=92)
                        varied.add(small, shot)
                    kept = len(varied.items)
                    done = kept / count if live else frame.progress or 0
                    self.progress(done, f"choosing frames of {stem}")
                    if live and kept == count:
                        return
                    if kept >= 2 * count:
                        _delete(varied.thin(count))
            except KeyboardInterrupt:
                if not live:
                    raise


def _delete(shots: list[Shot]) -> None:
    for shot in shots:
        shot.path.unlink()

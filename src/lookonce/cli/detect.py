"""`lookonce detect`"""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

import lookonce
from lookonce.cli.console import notice, say, say_json
from lookonce.cli.jobs import Job, find_jobs
from lookonce.cli.options import (
    AsJson,
    Cfg,
    Classes,
    Conf,
    Every,
    Iou,
    MaxDetections,
    ModelName,
    Names,
    Out,
    Provider,
    Reconnect,
    Show,
    ShowPort,
    Size,
    Threads,
    listed,
)
from lookonce.cli.summaries import summary
from lookonce.cli.watching import Watcher, shown
from lookonce.inference.detector import Detector
from lookonce.inference.postprocess import MAX_DETECTIONS
from lookonce.inference.records import Result
from lookonce.inference.video import DetectedFrame, detect_frames
from lookonce.media.images import IMAGE_SUFFIXES, name_of
from lookonce.video.frames import RECONNECT_SECONDS
from lookonce.video.reader import VIDEO_SUFFIXES, VideoReader
from lookonce.views.photos import annotate_photos


def command(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Photos, videos, folders to search, an RTSP or HTTP address, a webcam's number.",
        ),
    ],
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    conf: Conf = None,
    iou: Iou = None,
    size: Size = None,
    classes: Classes = None,
    max_detections: MaxDetections = MAX_DETECTIONS,
    out: Out = None,
    every: Every = None,
    reconnect: Reconnect = RECONNECT_SECONDS,
    show: Show = False,
    port: ShowPort = 0,
    threads: Threads = None,
    provider: Provider = None,
    as_json: AsJson = False,
) -> None:
    """Find the objects in photos, videos and live streams."""
    detector = lookonce.load(
        model,
        conf=conf,
        iou=iou,
        size=size,
        classes=listed(classes),
        max_detections=max_detections,
        threads=threads,
        provider=provider,
        cfg=cfg,
        names=names,
    )
    jobs, failures = find_jobs(sources, IMAGE_SUFFIXES | VIDEO_SUFFIXES, out)
    pictures = 0
    with shown(show, port) as page:
        watcher = Watcher(every, reconnect, page)
        for is_video, run in groupby(jobs, lambda job: job.is_video):
            if is_video:
                failures += watcher.run(run, partial(_watch, detector, watcher, as_json))
                continue
            with closing(_detect_photos(list(run), detector)) as results:
                for result in results:
                    _print(result, as_json)
                    failures += result.error is not None
                    pictures += result.error is None
                    if page and not result.error:
                        page.show_photo(result)
    if out and pictures:
        notice(f"wrote {pictures} picture{'s' * (pictures != 1)} in {out}")
    raise Exit(1 if failures else 0)


def _detect_photos(jobs: list[Job], detector: Detector) -> Generator[Result, None, None]:
    photos = [job.source for job in jobs if isinstance(job.source, Path)]
    outs = [job.out for job in jobs if job.out]
    return annotate_photos(photos, detector, outs) if outs else detector.stream(photos)


def _print(result: Result, as_json: bool) -> None:
    if result.error:
        notice(f"error: {result.error}")
    elif as_json:
        say_json(result.to_json())
    else:
        say(f"{name_of(result.source)}: {summary(result.detections)}")


def _watch(
    detector: Detector, watcher: Watcher, as_json: bool, job: Job, video: VideoReader
) -> None:
    """Print each frame's JSON, or else a line whenever the objects in view change."""
    in_view = None

    def report(frame: DetectedFrame) -> None:
        nonlocal in_view
        labels = sorted(frame.detections.labels)
        if as_json:
            say_json(frame.to_json())
        elif labels != in_view:
            say(f"{frame.source} at {frame.time:.2f} s: {summary(frame.detections)}")
        in_view = labels

    watcher.play(job, video, detect_frames(video, detector), report)

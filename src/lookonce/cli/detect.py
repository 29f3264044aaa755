"""`lookonce detect`"""

from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from lookonce.cli.console import notice, say, say_json
from lookonce.cli.jobs import Job, find_jobs
from lookonce.cli.options import (
    AsJson,
    Blur,
    Cfg,
    ClassConf,
    Classes,
    Crops,
    Every,
    HideLabels,
    HideScores,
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
    Sources,
    Threads,
    Tile,
    load_detector,
)
from lookonce.cli.outputs import Outputs, check_blur, crop_writer
from lookonce.cli.summaries import summary
from lookonce.cli.watching import Watcher, shown
from lookonce.inference.blurring import blur_frames
from lookonce.inference.detector import Detector
from lookonce.inference.postprocess import MAX_DETECTIONS
from lookonce.inference.records import Result
from lookonce.inference.video import DetectedFrame, detect_frames
from lookonce.media.images import IMAGE_SUFFIXES, name_of
from lookonce.media.pixels import stop_opencv_threads
from lookonce.video.frames import RECONNECT_SECONDS
from lookonce.video.reader import VIDEO_SUFFIXES, VideoReader
from lookonce.views.table import DetectionLog


def command(
    sources: Sources,
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    conf: ClassConf = None,
    iou: Iou = None,
    size: Size = None,
    tile: Tile = False,
    classes: Classes = None,
    max_detections: MaxDetections = MAX_DETECTIONS,
    out: Out = None,
    csv: Annotated[Path | None, Option(help="A CSV file with a row for each object.")] = None,
    crops: Crops = None,
    blur: Blur = False,
    hide_labels: HideLabels = False,
    hide_scores: HideScores = False,
    every: Every = None,
    reconnect: Reconnect = RECONNECT_SECONDS,
    show: Show = False,
    port: ShowPort = 0,
    threads: Threads = None,
    provider: Provider = None,
    as_json: AsJson = False,
) -> None:
    """Find the objects in photos, videos and live streams."""
    check_blur(blur, out, crops, show)
    log = DetectionLog(csv) if csv else None
    detector = load_detector(
        model,
        conf=conf,
        iou=iou,
        size=size,
        tile=tile,
        classes=classes,
        max_detections=max_detections,
        threads=threads,
        provider=provider,
        cfg=cfg,
        names=names,
    )
    jobs, failures = find_jobs(sources, IMAGE_SUFFIXES | VIDEO_SUFFIXES, out, crops)
    outputs = Outputs(blur, not hide_labels, not hide_scores, crop_writer(crops, jobs), show)
    if len(jobs) > 1:
        stop_opencv_threads()
    pictures = 0
    with shown(show, port) as page:
        watcher = Watcher(every, reconnect, page, outputs)
        for is_video, run in groupby(jobs, lambda job: job.is_video):
            if is_video:
                failures += watcher.run(run, partial(_watch, detector, watcher, log, as_json))
                continue
            with closing(outputs.detect_photos(list(run), detector)) as results:
                for result in results:
                    _print(result, as_json)
                    if log and not result.error:
                        log.add(result)
                    failures += result.error is not None
                    pictures += result.error is None
                    if page and not result.error:
                        page.show_photo(result, lambda frame: frame.pixels)
    if out and pictures:
        where = f"{pictures} picture{'s' * (pictures != 1)} in " if out.is_dir() else ""
        notice(f"wrote {where}{out}")
    outputs.report()
    raise Exit(1 if failures else 0)


def _print(result: Result, as_json: bool) -> None:
    if result.error:
        notice(f"error: {result.error}")
    elif as_json:
        say_json(result.to_json())
    else:
        say(f"{name_of(result.source)}: {summary(result.detections)}")


def _watch(
    detector: Detector,
    watcher: Watcher,
    log: DetectionLog | None,
    as_json: bool,
    job: Job,
    video: VideoReader,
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
        if log:
            log.add(frame)

    find = blur_frames if watcher.outputs.blur else detect_frames
    watcher.play(job, video, find(video, detector), report)

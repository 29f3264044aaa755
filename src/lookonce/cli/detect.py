"""`lookonce detect`"""

from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import lookonce
from lookonce.cli.console import notice, say, say_json
from lookonce.cli.options import AsJson, Cfg, Conf, Iou, ModelName, Names, Provider, Size, Threads
from lookonce.cli.summaries import summary
from lookonce.cli.watching import watch
from lookonce.errors import ImageError, LookonceError
from lookonce.inference.detector import Detector
from lookonce.inference.postprocess import MAX_DETECTIONS
from lookonce.inference.records import Result
from lookonce.media.images import IMAGE_SUFFIXES, name_of
from lookonce.media.sources import Input, find_inputs, output_paths
from lookonce.media.writing import picture_name
from lookonce.video.addresses import Address, address_of
from lookonce.video.frames import RECONNECT_SECONDS, VideoError
from lookonce.video.naming import video_name
from lookonce.video.reader import VIDEO_SUFFIXES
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
    classes: Annotated[str | None, Option(help="Find only these, such as person,car.")] = None,
    max_detections: Annotated[int, Option(help="The most objects an image.")] = MAX_DETECTIONS,
    out: Annotated[Path | None, Option(help="A folder for copies with boxes drawn.")] = None,
    reconnect: Annotated[
        float, Option(min=0, help="Seconds that a live source has to come back when it drops.")
    ] = RECONNECT_SECONDS,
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
        classes=None if classes is None else [name.strip() for name in classes.split(",")],
        max_detections=max_detections,
        threads=threads,
        provider=provider,
        cfg=cfg,
        names=names,
    )
    inputs: list[Input] = []
    streams: list[Address] = []
    failures = 0
    for source in sources:
        try:
            if address := address_of(source):
                streams.append(address)
            else:
                inputs += find_inputs(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES, skip=out)
        except LookonceError as error:
            notice(f"error: {error}")
            failures += 1
    if len(streams) > 1:
        raise LookonceError(f"{streams[0]}: may never end; run lookonce once for each stream")
    # The stream comes last, for the same reason.
    jobs: list[Path | Address] = [*(each.path for each in inputs), *streams]
    copies = [*map(_copy_name, inputs), *map(video_name, streams)]
    targets = output_paths(inputs, copies, out) if out else [None] * len(jobs)

    pictures = 0
    for is_video, run in groupby(zip(jobs, targets, strict=True), lambda job: _is_video(job[0])):
        if is_video:
            failures += sum(not _watched(job, detector, to, reconnect, as_json) for job, to in run)
            continue
        photos, outs = zip(*run, strict=True)
        results = annotate_photos(photos, detector, outs) if out else detector.stream(photos)
        with closing(results):
            for result in results:
                _show(result, as_json)
                failures += result.error is not None
                pictures += result.error is None
    if out and pictures:
        notice(f"wrote {pictures} picture{'s' * (pictures != 1)} in {out}")
    raise Exit(1 if failures else 0)


def _show(result: Result, as_json: bool) -> None:
    if result.error:
        notice(f"error: {result.error}")
    elif as_json:
        say_json(result.to_json())
    else:
        say(f"{name_of(result.source)}: {summary(result.detections)}")


def _watched(
    source: Path | Address, detector: Detector, out: Path | None, reconnect: float, as_json: bool
) -> bool:
    try:
        watch(source, detector, out, reconnect, as_json)
    except (ImageError, VideoError) as error:
        notice(f"error: {error}")
        return False
    return True


def _is_video(job: Path | Address) -> bool:
    return isinstance(job, Address) or job.suffix.lower() in VIDEO_SUFFIXES


def _copy_name(each: Input) -> Path:
    return (video_name if _is_video(each.path) else picture_name)(each.name)

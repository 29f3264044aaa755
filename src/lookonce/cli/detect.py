"""`lookonce detect`"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import lookonce
from lookonce.boxes import Floats
from lookonce.cli.console import notice, say, say_json
from lookonce.cli.options import AsJson, Cfg, Conf, Iou, ModelName, Names, Provider, Size, Threads
from lookonce.cli.summaries import summary
from lookonce.cli.watching import watch
from lookonce.errors import ImageError, LookonceError
from lookonce.inference.detector import MAX_DETECTIONS, Detector
from lookonce.inference.preprocess import ResizeTransform
from lookonce.inference.records import record
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import Input, find_inputs, output_paths
from lookonce.media.writing import picture_name, write_picture
from lookonce.prefetch import prefetch
from lookonce.video.addresses import Address, address_of
from lookonce.video.frames import RECONNECT_SECONDS, VideoError
from lookonce.video.naming import video_name
from lookonce.video.reader import VIDEO_SUFFIXES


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
    photos = prefetch(partial(_prepare_photo, detector), jobs)
    for job, target, photo in zip(jobs, targets, photos, strict=True):
        try:
            if isinstance(photo, ImageError):
                raise photo
            if photo is None:
                watch(job, detector, target, reconnect, as_json)
            else:
                _look(str(job), *photo, detector, target, as_json)
                pictures += 1
        except (ImageError, VideoError) as error:
            notice(f"error: {error}")
            failures += 1
    if out and pictures:
        notice(f"wrote {pictures} picture{'s' * (pictures != 1)} in {out}")
    raise Exit(1 if failures else 0)


def _look(
    name: str,
    tensor: Floats,
    placement: ResizeTransform,
    detector: Detector,
    out: Path | None,
    as_json: bool,
) -> None:
    found = detector.find(tensor, placement, name=name)
    if as_json:
        say_json(record(name, placement.image, found))
    else:
        say(f"{name}: {summary(found)}")
    if out:
        write_picture(lookonce.draw(name, found), out)


def _copy_name(each: Input) -> Path:
    return (video_name if each.path.suffix.lower() in VIDEO_SUFFIXES else picture_name)(each.name)


def _prepare_photo(
    detector: Detector, job: Path | Address
) -> tuple[Floats, ResizeTransform] | ImageError | None:
    """The network's input, or why there is none; or None for a video."""
    if isinstance(job, Address) or job.suffix.lower() in VIDEO_SUFFIXES:
        return None
    try:
        return detector.prepare(job)
    except ImageError as error:
        return error

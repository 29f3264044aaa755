"""`lookonce track`"""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lookonce.cli.counting import CountingRun
from lookonce.cli.jobs import find_jobs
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
    Threads,
    Tile,
    load_detector,
)
from lookonce.cli.outputs import Outputs, check_blur, crop_writer
from lookonce.cli.watching import Watcher, shown
from lookonce.errors import LookonceError
from lookonce.files import check_replaceable
from lookonce.inference.postprocess import MAX_DETECTIONS
from lookonce.tracking import Counter, Line, Zone
from lookonce.video.frames import RECONNECT_SECONDS
from lookonce.video.reader import VIDEO_SUFFIXES
from lookonce.views.counts import EventLog


def command(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="Videos, folders to search, RTSP or HTTP addresses, webcams' numbers.",
        ),
    ],
    line: Annotated[
        list[str] | None,
        Option(
            metavar=Line.form,
            help="A line to count crossings of. Drawn left to right, forward is down. "
            "NAME@2 is for the second source alone.",
        ),
    ] = None,
    zone: Annotated[
        list[str] | None,
        Option(metavar="NAME=X1,Y1,...", help="A polygon to count and time visits to."),
    ] = None,
    summary: Annotated[
        Path | None, Option(help="A JSON file for every track, count and visit.")
    ] = None,
    csv: Annotated[Path | None, Option(help="A CSV file with a row for each event.")] = None,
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
    """Follow, count and time the objects in videos and live streams."""
    lines, zones = _regions(Line, line, len(sources)), _regions(Zone, zone, len(sources))
    for number in lines:
        Counter(lines[number], zones[number], history=False)  # refuses a repeated name
    _check_outputs(summary, csv)
    log = EventLog(csv) if csv else None
    check_blur(blur, out, crops, show)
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
    jobs, failures = find_jobs(sources, VIDEO_SUFFIXES, out, crops)
    outputs = Outputs(blur, not hide_labels, not hide_scores, crop_writer(crops, jobs), show)
    with shown(show, port) as page:
        watcher = Watcher(every, reconnect, page, outputs)
        run = CountingRun(detector, watcher, lines, zones, log, summary, as_json)
        try:
            failures += watcher.run(jobs, run.track)
        finally:
            run.finish()
    outputs.report()
    raise Exit(1 if failures else 0)


def _regions[AnyRegion: (Line, Zone)](
    kind: type[AnyRegion], texts: list[str] | None, sources: int
) -> dict[int, list[AnyRegion]]:
    """Each source's regions, by its number. `NAME@2=...` is for the second alone."""
    regions: dict[int, list[AnyRegion]] = {number: [] for number in range(1, sources + 1)}
    for text in texts or ():
        region, numbers = kind.parse(text), list(regions)
        if only := re.fullmatch(r"(.*)@([0-9]{1,9})", region.name):
            region, numbers = kind(only[1], region.points), [int(only[2])]
            if numbers[0] not in regions:
                raise LookonceError(
                    f"{kind.kind} {only[0]!r} is for source {only[2]}; give 1 to {sources}"
                )
        for number in numbers:
            regions[number].append(region)
    return regions


def _check_outputs(summary: Path | None, csv: Path | None) -> None:
    """Fail now, and not after hours of counting."""
    if not summary:
        return
    if csv and os.path.realpath(csv) == os.path.realpath(summary):
        raise LookonceError(f"{summary}: is named by both --summary and --csv; give two names")
    check_replaceable(summary)
    summary.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(summary.parent, os.W_OK):
        raise LookonceError(f"{summary}: its folder cannot be written to; choose another")

"""`lookonce label`"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import lookonce
from lookonce.cli.console import notice, progress_bar, say, say_table
from lookonce.cli.options import (
    Cfg,
    ClassConf,
    Classes,
    Every,
    Iou,
    ModelName,
    Names,
    Provider,
    Size,
    Sources,
    Threads,
    Tile,
    load_detector,
)


def command(
    sources: Sources,
    out: Annotated[Path, Option(help="A new folder for the dataset, or an unfinished one.")],
    model: ModelName = "default",
    classes: Classes = None,
    max_images: Annotated[
        int | None, Option(min=1, help="Default: every photo, and 300 varied frames of video.")
    ] = None,
    to: Annotated[str, Option(help="coco, yolo, voc, labelme, cvat or label-studio.")] = "coco",
    conf: ClassConf = None,
    iou: Iou = None,
    size: Size = None,
    tile: Tile = False,
    every: Every = None,
    cfg: Cfg = None,
    names: Names = None,
    threads: Threads = None,
    provider: Provider = None,
) -> None:
    """Have a model label photos, videos or a camera, as a dataset to train on or to correct."""
    from lookonce.labelling import REVIEW_FILE
    from lookonce.views.review import class_counts

    detector = load_detector(
        model,
        conf=conf,
        iou=iou,
        size=size,
        classes=classes,
        tile=tile,
        threads=threads,
        provider=provider,
        cfg=cfg,
        names=names,
    )
    try:
        with progress_bar() as bar:
            dataset = lookonce.label(
                sources, out, detector, max_images=max_images, to=to, every=every, progress=bar
            )
    except KeyboardInterrupt:
        notice("stopped; the same command goes on from here")
        raise
    say_table(("class", "objects", "doubtful"), class_counts(dataset))
    sizes = ", ".join(f"{len(samples)} {name}" for name, samples in dataset.splits.items())
    say(f"\n{out}: model-labelled images ({sizes}); review them in {out / REVIEW_FILE}")
    if dataset.problems:
        raise Exit(1)

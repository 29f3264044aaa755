"""`lookonce train`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

import lookonce
from lookonce.cli.console import progress_bar, say
from lookonce.cli.options import DatasetPath, Images, Size


def command(
    dataset: DatasetPath,
    out: Annotated[Path, Option(help="A new folder for the run.")],
    images: Images = None,
    arch: Annotated[
        str | None,
        Option(help="nano, yolov1, yolov2, yolov1-paper or yolov2-paper. Default: nano."),
    ] = None,
    start: Annotated[
        str | None, Option("--from", help="The model to start from. Default: the embedded one.")
    ] = None,
    backbone: Annotated[
        str | None, Option(help="Start from this timm backbone instead, which is downloaded.")
    ] = None,
    recipe: Annotated[
        str | None,
        Option(help="long, or taught, which downloads a teacher. Default: chosen from the data."),
    ] = None,
    minutes: Annotated[float | None, Option(help="Time for the whole command. Default: 5.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data, in place of a time.")] = None,
    size: Size = None,
    batch: Annotated[int | None, Option(help="Images a step, over all processes.")] = None,
    rate: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    cells: Annotated[
        int | None, Option(help="yolov1, yolov2: the grid is this many a side.")
    ] = None,
    boxes_per_cell: Annotated[int | None, Option(help="yolov1: boxes a cell. Default: 2.")] = None,
    anchors: Annotated[int | None, Option(help="yolov2: how many to fit. Default: 5.")] = None,
    device: Annotated[
        str | None, Option(help="cpu, cuda, cuda:N or mps. Default: cuda if present, else cpu.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds every random choice. Default: 0.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Train a detector on labelled images."""
    leads = os.environ.get("RANK", "0") == "0"  # torchrun starts one of these a process
    with progress_bar(leads) as progress:
        model = lookonce.train(
            dataset,
            out,
            images=images,
            arch=arch,
            start=start,
            backbone=backbone,
            recipe=recipe,
            minutes=minutes,
            epochs=epochs,
            size=size,
            batch=batch,
            rate=rate,
            cells=cells,
            boxes_per_cell=boxes_per_cell,
            anchors=anchors,
            device=device,
            seed=seed,
            resume=resume,
            progress=progress,
        )
    if leads:
        say(str(model))

"""`lookonce eval`"""

from typing import Annotated

from typer import Option

import lookonce
from lookonce.cli.console import progress_bar, say, say_json, say_table
from lookonce.cli.options import (
    AsJson,
    Cfg,
    DatasetPath,
    Iou,
    ModelName,
    Names,
    Size,
    Threads,
)


def command(
    dataset: DatasetPath,
    split: Annotated[
        str | None, Option(help="train, val or test. Default: val, or else test, or else train.")
    ] = None,
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    metric: Annotated[str, Option(help="voc (area under the curve) or voc07 (11 points).")] = "voc",
    iou: Iou = None,
    size: Size = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled images."""
    detector = lookonce.load(model, iou=iou, size=size, threads=threads, cfg=cfg, names=names)
    with progress_bar() as progress:
        scores = lookonce.evaluate(
            dataset,
            detector,
            split=split,
            metric=metric,
            progress=lambda done, total: progress(done / total, f"{done} of {total} images"),
        )
    if as_json:
        say_json(scores.to_json())
        return
    rows = [(k, str(scores.truths[k]), f"{100 * ap:.1f}") for k, ap in scores.per_class.items()]
    say_table(("class", "objects", "AP"), rows)
    say(f"\nmAP {100 * scores.map:.1f} ({scores.metric}, {scores.images} images)")

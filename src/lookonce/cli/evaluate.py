"""`lookonce eval`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import lookonce
from lookonce.cli.console import notice, progress_bar, say, say_json, say_table
from lookonce.cli.options import (
    AsJson,
    Cfg,
    DatasetPath,
    Images,
    Iou,
    Names,
    Provider,
    Rename,
    Size,
    Threads,
    Tile,
    renamed,
)
from lookonce.errors import LookonceError
from lookonce.media.pixels import stop_opencv_threads

if TYPE_CHECKING:
    from lookonce.metrics.evaluation import Scores


def command(
    dataset: DatasetPath,
    images: Images = None,
    split: Annotated[
        str | None,
        Option(help="train, val or test. Default: val, test, the run's held-out images, train."),
    ] = None,
    model: Annotated[
        str | None,
        Option(help="A model's or run's folder, or an .onnx or .weights file. Default: embedded."),
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="Score this file, from detect --json or in COCO's results format.")
    ] = None,
    metric: Annotated[
        str, Option(help="coco (IoU 0.5 to 0.95), voc (IoU 0.5) or voc07 (IoU 0.5, 11 points).")
    ] = "coco",
    rename: Rename = None,
    report: Annotated[Path | None, Option(help="Write a report to this .html file.")] = None,
    cfg: Cfg = None,
    names: Names = None,
    iou: Iou = None,
    size: Size = None,
    tile: Tile = False,
    threads: Threads = None,
    provider: Provider = None,
    as_json: AsJson = False,
) -> None:
    """Score a model, or saved predictions, on labelled images."""
    from lookonce.views.report import check_path, write_scores

    if report:
        check_path(report)
    if predictions and (tile or any(each is not None for each in (model, cfg, names, iou, size))):
        raise LookonceError("--predictions are scored as they are; leave out the model's options")
    detector = None
    if not predictions:
        detector = lookonce.load(
            model,
            iou=iou,
            size=size,
            tile=tile,
            threads=threads,
            provider=provider,
            cfg=cfg,
            names=names,
        )
    stop_opencv_threads()
    with progress_bar() as progress:
        scores = lookonce.evaluate(
            dataset,
            detector,
            predictions=predictions,
            images=images,
            split=split,
            metric=metric,
            rename=renamed(rename),
            progress=progress,
        )
    if as_json:
        say_json(scores.to_json())
    else:
        _show(scores)
    if report:
        scored = Path(predictions or model or "default model").absolute().name
        title = f"{scored} on {dataset.resolve().name} ({scores.split})"
        write_scores(report, scores, title=title)
        notice(f"wrote {report}")
    if scores.left_out:
        total = scores.images + scores.left_out
        notice(f"only {scores.images} of {total} images were scored; `lookonce check` says why")
        raise Exit(1)


def _show(scores: "Scores") -> None:
    from lookonce.metrics.coco import FIGURES
    from lookonce.metrics.evaluation import percent

    columns = {"AP": scores.per_class} | ({"AP50": scores.per_class50} if scores.figures else {})
    rows = [
        (name, str(truths), *(percent(column[name]) for column in columns.values()))
        for name, truths in scores.truths.items()
    ]
    say_table(("class", "objects", *columns), rows)
    if scores.figures:
        say("")
        say_table(("COCO", ""), ((FIGURES[k], percent(v)) for k, v in scores.figures.items()))
    say(f"\nmAP {percent(scores.map)} ({scores.metric}, {scores.images} images of {scores.split})")
    if scores.labelled_by:
        say(f"The truth is model-labelled, so this measures agreement with {scores.labelled_by}.")

"""`lookonce convert`"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from lookonce.cli.console import notice, progress_bar, say
from lookonce.cli.options import DatasetPath, Images


def command(
    dataset: DatasetPath,
    to: Annotated[str, Option(help="coco, yolo, voc, labelme, cvat or label-studio.")],
    out: Annotated[Path, Option(help="A new folder for the converted dataset.")],
    images: Images = None,
) -> None:
    """Write a dataset's images, labels and splits again in another format."""
    from lookonce.datasets import check_destination, convert, open_dataset

    check_destination(to, out)
    opened = open_dataset(dataset, images)
    with progress_bar() as bar:
        losses = convert(opened, to, out, progress=bar)
    for loss in losses:
        notice(loss)
    say(str(out))
    if any(problem.error for problem in opened.problems):
        raise Exit(1)

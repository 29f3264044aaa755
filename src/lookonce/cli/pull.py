"""`lookonce pull`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lookonce
from lookonce.cli.console import say


def command(
    repository: Annotated[
        str,
        Argument(
            metavar="REPOSITORY_OR_FOLDER",
            help="A Hugging Face repository, such as facebook/detr-resnet-50, or a folder of one.",
        ),
    ],
    out: Annotated[Path, Option(help="A folder for the model.")],
    revision: Annotated[
        str | None, Option(help="The repository's branch, tag or commit. Default: main.")
    ] = None,
) -> None:
    """Turn a Hugging Face DETR, RT-DETR or D-FINE into a model that runs without PyTorch."""
    say(str(lookonce.pull(repository, out, revision=revision)))

"""`lookonce train`, whose options are those that `TrainOptions` defines."""

import inspect
import json
import os
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

from typer import Argument, Option

import lookonce
from lookonce.cli.console import flag, progress_bar, say
from lookonce.cli.options import Images
from lookonce.errors import LookonceError
from lookonce.training.config.options import TrainOptions

_TYPED_AS: dict[str, Any] = {"start": str | None, "keep": str | None, "overrides": list[str] | None}


def command(
    datasets: Annotated[
        list[Path],
        Argument(
            metavar="DATASET...",
            help="Folders of labelled images, or their data.yaml, .data or JSON files.",
        ),
    ],
    out: Annotated[Path, Option(help="A new folder for the run.")],
    images: Images = None,
    **options: Any,
) -> None:
    """Train a detector on labelled images."""
    options["overrides"] = dict(map(_setting, options["overrides"] or ())) or None
    is_main = os.environ.get("RANK", "0") == "0"  # torchrun starts one of these a process
    with progress_bar(is_main) as progress:
        model = lookonce.train(datasets, out, images=images, progress=progress, **options)
    if is_main:
        say(str(model))


def _setting(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is JSON or else a word."""
    name, equals, value = text.partition("=")
    if not equals:
        raise LookonceError(f"--set has {text!r}; give NAME=VALUE, such as mosaic=0.3")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _signature() -> inspect.Signature:
    """`command`'s, with each of the options in place of `**options`, for Typer to read."""
    parameters = list(inspect.signature(command).parameters.values())[:-1]
    for name, hint in get_type_hints(TrainOptions, include_extras=True).items():
        kind, text = get_args(hint)
        flags = "--hflip/--no-hflip" if name == "hflip" else flag(name)
        annotation: Any = Annotated[_TYPED_AS.get(name, kind), Option(flags, help=text)]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    return inspect.Signature(parameters)


command.__signature__ = _signature()  # type: ignore[attr-defined]

"""`lookonce export`"""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lookonce
from lookonce.cli.console import progress_bar, say
from lookonce.cli.options import Cfg, Conf, Images, Iou, Names, Rename, renamed
from lookonce.errors import LookonceError
from lookonce.importers.opening import open_model
from lookonce.runtime.model import Model, in_float


class Layout(StrEnum):
    native = "native"
    raw = "raw"
    nms = "nms"


def command(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A model's or a run's folder, an .onnx or .weights file, or 'default'.",
        ),
    ],
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    layout: Annotated[
        Layout,
        Option(
            help="native: for lookonce itself. raw: as Ultralytics v8 exports, for Frigate and "
            "OpenCV. nms: a picture in, its final boxes out."
        ),
    ] = Layout.native,
    size: Annotated[
        str | None, Option(help="The network's input: a side, or WIDTHxHEIGHT such as 384x256.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Quantise to 8 bits. Needs --data.")] = False,
    data: Annotated[
        Path | None, Option(help="Labelled images, to calibrate --int8 and measure its loss.")
    ] = None,
    images: Images = None,
    rename: Rename = None,
    conf: Conf = None,
    iou: Iou = None,
    cfg: Cfg = None,
    names: Names = None,
) -> None:
    """Write a model as one ONNX file that other programs can load."""
    from lookonce.exporting.export import check_target, export  # onnx is slow to import

    if int8 != (data is not None):
        raise LookonceError("--int8 and --data go together; give both, or neither")
    sides = None if size is None else _sides(size)
    check_target(out, model)
    source: str | Model = model
    if data:
        source = open_model(in_float(model), provider="CPU", cfg=cfg, names=names)
        source = _quantised(source, data, images, renamed(rename), sides)
    written = export(
        source, out, layout.value, size=sides, conf=conf, iou=iou, cfg=cfg, names=names
    )
    width, height = written.size
    say(
        f"wrote {out}: {layout} layout, {len(written.classes)} classes, {width}×{height} network, "
        f"{out.stat().st_size / 1e6:.1f} MB, checked against its source"
    )


def _quantised(
    model: Model,
    data: Path,
    images: Path | None,
    rename: dict[str, str],
    size: tuple[int, int] | None,
) -> Model:
    with progress_bar() as progress:
        result = lookonce.quantise(
            model,
            data,
            images=images,
            rename=rename,
            size=size,
            progress=progress,
        )
    say(
        f"mAP on {result.images} images of {result.split}: {100 * result.before:.1f} in float, "
        f"{100 * result.after:.1f} in INT8"
    )
    return result.model


def _sides(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", text)):
        raise LookonceError(f"size is {text!r}; give a side such as 320, or two such as 384x256")
    return int(sides[1]), int(sides[2] or sides[1])

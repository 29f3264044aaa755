"""`lookonce export`"""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookonce.cli.console import say
from lookonce.cli.options import Cfg, Conf, Iou, Names
from lookonce.errors import LookonceError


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
    conf: Conf = None,
    iou: Iou = None,
    cfg: Cfg = None,
    names: Names = None,
) -> None:
    """Write a model as one ONNX file that other programs can load."""
    from lookonce.inference.export import export  # onnx is slow to import

    sides = None if size is None else _sides(size)
    written = export(model, out, layout.value, size=sides, conf=conf, iou=iou, cfg=cfg, names=names)
    width, height = written.size
    say(
        f"wrote {out}: {layout} layout, {len(written.classes)} classes, {width}×{height} network, "
        f"{out.stat().st_size / 1e6:.1f} MB, checked against its source"
    )


def _sides(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", text)):
        raise LookonceError(f"size is {text!r}; give a side such as 320, or two such as 384x256")
    return int(sides[1]), int(sides[2] or sides[1])

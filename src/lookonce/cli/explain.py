"""`lookonce explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lookonce
from lookonce.cli.console import notice
from lookonce.cli.options import Cfg, Conf, Iou, ModelName, Names, Size, Threads
from lookonce.errors import LookonceError
from lookonce.files import check_replaceable, write_output


def command(
    image: Annotated[Path, Argument(metavar="IMAGE", help="The picture to explain.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    conf: Conf = None,
    iou: Iou = None,
    size: Size = None,
    threads: Threads = None,
) -> None:
    """Write a page that shows, step by step, how a model finds the objects in a picture."""
    from lookonce.views.explain import explain

    if out.suffix.lower() not in (".html", ".htm"):
        raise LookonceError(f"{out}: is to be a web page; give --out a name that ends in .html")
    check_replaceable(out)
    detector = lookonce.load(
        model, conf=conf, iou=iou, size=size, threads=threads, cfg=cfg, names=names
    )
    write_output(out, explain(image, detector))
    notice(f"wrote {out}")

"""`lookonce detect`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import lookonce
from lookonce.cli.console import notice, say, say_json
from lookonce.cli.options import AsJson, Cfg, Conf, Iou, ModelName, Names, Size, Threads
from lookonce.detections import Detections
from lookonce.errors import ImageError, LookonceError
from lookonce.inference.detector import MAX_DETECTIONS
from lookonce.media.ahead import ahead
from lookonce.media.images import IMAGE_SUFFIXES, read_image
from lookonce.media.pixels import Pixels
from lookonce.media.sources import Input, find_inputs, output_paths
from lookonce.media.writing import picture_name, write_picture


def command(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Image files, or folders to search.")
    ],
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    conf: Conf = None,
    iou: Iou = None,
    size: Size = None,
    classes: Annotated[str | None, Option(help="Find only these, such as person,car.")] = None,
    max_detections: Annotated[int, Option(help="The most objects an image.")] = MAX_DETECTIONS,
    out: Annotated[Path | None, Option(help="A folder for pictures with boxes drawn.")] = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find the objects in pictures."""
    detector = lookonce.load(
        model,
        conf=conf,
        iou=iou,
        size=size,
        classes=None if classes is None else [name.strip() for name in classes.split(",")],
        max_detections=max_detections,
        threads=threads,
        cfg=cfg,
        names=names,
    )
    inputs: list[Input] = []
    failures = 0
    for source in sources:
        try:
            inputs += find_inputs(source, IMAGE_SUFFIXES, skip=out)
        except LookonceError as error:
            notice(f"error: {error}")
            failures += 1
    targets = output_paths(inputs, (picture_name(each.name) for each in inputs), out) if out else []

    done = 0
    for index, pixels in enumerate(ahead(_read, inputs)):
        if isinstance(pixels, ImageError):
            notice(f"error: {pixels}")
            failures += 1
            continue
        name = str(inputs[index].path)
        found = detector(pixels, name=name)
        if as_json:
            height, width = pixels.shape[:2]
            say_json(
                {"source": name, "width": width, "height": height, "detections": found.to_json()}
            )
        else:
            say(f"{name}: {summary(found)}")
        if targets:
            write_picture(lookonce.draw(pixels, found), targets[index])
        done += 1
    if out and done:
        notice(f"wrote {done} picture{'s' * (done != 1)} in {out}")
    raise Exit(1 if failures else 0)


def summary(found: Detections) -> str:
    """Such as "2 person (0.91, 0.78), 1 dog (0.85)"."""
    parts = []
    for class_id, count in Counter(found.class_ids.tolist()).most_common():
        scores = [f"{score:.2f}" for score in found.scores[found.class_ids == class_id][:5]]
        parts.append(
            f"{count} {found.classes[class_id]} ({', '.join(scores + ['...'] * (count > 5))})"
        )
    return ", ".join(parts) or "nothing found"


def _read(each: Input) -> Pixels | ImageError:
    try:
        return read_image(each.path)
    except ImageError as error:
        return error

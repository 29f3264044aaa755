"""The options of `lookonce.train`, each defined once. The command line is built from them."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from lookonce.errors import TrainingError

MAX_SEED = 2**32 - 1


class ResultOptions(TypedDict, total=False):
    """Those that shape the model. A run keeps them, and resumes only with the same."""

    arch: Annotated[str | None, "nano, yolov1, yolov2, yolov1-paper or yolov2-paper."]
    start: Annotated[
        str | os.PathLike[str] | None,
        "The model or run to start from. Default: the embedded one.",
    ]
    backbone: Annotated[str | None, "Start from this timm backbone instead, which is downloaded."]
    keep: Annotated[
        str | Sequence[str] | None,
        "Add to these classes of the model, and forget none: all, or names with commas between.",
    ]
    recipe: Annotated[str | None, "long, taught, steady or finish. Default: chosen from the data."]
    minutes: Annotated[float | None, "Time for the whole command. Default: 5."]
    epochs: Annotated[int | None, "Passes over the data, in place of a time."]
    size: Annotated[int | None, "The side of the network's input, in pixels."]
    batch: Annotated[int | None, "Images a step, over all processes."]
    rate: Annotated[float | None, "The peak learning rate. Default: follows the batch."]
    hflip: Annotated[bool | None, "Flip half the images left to right. Default: if classes allow."]
    vflip: Annotated[bool | None, "Flip half the images upside down, as suits views from above."]
    overrides: Annotated[
        Mapping[str, Any] | None, "Change a setting of the recipe, such as mosaic=0.3."
    ]
    cells: Annotated[int | None, "yolov1, yolov2: the grid is this many a side."]
    boxes_per_cell: Annotated[int | None, "yolov1: boxes a cell. Default: 2."]
    anchors: Annotated[int | None, "yolov2: how many to fit. Default: 5."]
    seed: Annotated[int | None, "Seeds every random choice. Default: 0."]


class TrainOptions(ResultOptions, total=False):
    """All of them. One that is left out, or None, is chosen by the run."""

    device: Annotated[str | None, "cpu, cuda, cuda:N or mps. Default: cuda if present, else cpu."]
    threads: Annotated[int | None, "Threads for the network. Default: all cores."]
    workers: Annotated[int | None, "Processes that load images. Default: none on a CPU."]
    resume: Annotated[bool | None, "Go on with the run in the output folder."]


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as plain values, if they make sense together."""
    if unknown := options.keys() - TrainOptions.__annotations__.keys():
        raise TypeError(f"train() got an unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in options.items() if value is not None}
    for first, second in (("minutes", "epochs"), ("start", "backbone"), ("keep", "backbone")):
        if first in given and second in given:
            raise TrainingError(f"give `{first}=` or `{second}=`, not both")
    for name, value in given.items():
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        if name in ("seed", "workers"):
            if not 0 <= value <= MAX_SEED:
                raise TrainingError(f"`{name}=` is {value}; give a number from 0 to {MAX_SEED}")
        elif not 0 < value < math.inf:
            raise TrainingError(f"`{name}=` is {value}; give a positive number")
    if "start" in given:
        given["start"] = os.fspath(given["start"])
    if "keep" in given:
        names = given["keep"].split(",") if isinstance(given["keep"], str) else given["keep"]
        given["keep"] = [name.strip() for name in names]
        if not given["keep"]:
            raise TrainingError("`keep=` is empty; give all, or some of the model's classes")
    return given

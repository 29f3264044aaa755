"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookonce.errors import LookonceError

DatasetPath = Annotated[
    Path,
    Argument(
        metavar="DATASET", help="A folder of labelled images, or its data.yaml, .data or JSON file."
    ),
]
Images = Annotated[Path | None, Option(help="The images' folder, if it is apart from the labels.")]
ModelName = Annotated[
    str,
    Option(
        "--model", help="A model's folder, a run's folder, an .onnx or .weights file, or 'default'."
    ),
]
Cfg = Annotated[Path | None, Option(help="The .cfg of Darknet weights, if it is not beside them.")]
Names = Annotated[Path | None, Option(help="The class names of another tool's model, one a line.")]
Conf = Annotated[
    float | None, Option(help="Keep objects that score above this. Default: the model's own.")
]
Iou = Annotated[
    float | None, Option(help="Of two boxes of a class that overlap this much, keep the better.")
]
Size = Annotated[int | None, Option(help="The side of the network's input, in pixels.")]
Threads = Annotated[int | None, Option(min=1, help="Threads for the network. Default: all cores.")]
Provider = Annotated[
    str | None, Option(help="ONNX Runtime's provider, such as CPU. Default: the best installed.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Classes = Annotated[str | None, Option(help="Find only these, such as person,car.")]
MaxDetections = Annotated[int, Option(help="The most objects an image.")]
Out = Annotated[Path | None, Option(help="A folder for copies with the results drawn.")]
Every = Annotated[
    float | None,
    Option(min=0, metavar="SECONDS", help="Look at one frame of a video in this many seconds."),
]
Reconnect = Annotated[
    float, Option(min=0, help="Seconds that a live source has to come back when it drops.")
]
Show = Annotated[
    bool, Option("--show", help="Watch in a browser, where lines and zones can be drawn.")
]
ShowPort = Annotated[int, Option(min=0, max=65535, help="The port of --show. 0 takes any.")]
Rename = Annotated[
    list[str] | None,
    Option(help="The dataset's names for the model's classes: car=vehicle,bus=vehicle."),
]


def listed(text: str | None) -> list[str] | None:
    """The names in a value such as that of `--classes`."""
    return None if text is None else [name.strip() for name in text.split(",")]


def renamed(texts: list[str] | None) -> dict[str, str]:
    """The values of `--rename`, as a mapping."""
    pairs = [pair.partition("=") for text in texts or () for pair in text.split(",")]
    if bad := [old for old, _, new in pairs if not new]:
        raise LookonceError(f"--rename has {bad[0]!r}; give MODEL_NAME=DATASET_NAME")
    return {old.strip(): new.strip() for old, _, new in pairs}

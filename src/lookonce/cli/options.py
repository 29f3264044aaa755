"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import lookonce
from lookonce.errors import LookonceError

if TYPE_CHECKING:
    from lookonce.inference.detector import Detector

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
Sources = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...",
        help="Photos, videos, folders to search, an RTSP or HTTP address, a webcam's number.",
    ),
]
Size = Annotated[int | None, Option(help="The side of the network's input, in pixels.")]
Tile = Annotated[
    bool, Option("--tile", help="Also look closer, for small objects in big pictures. Slower.")
]
Threads = Annotated[int | None, Option(min=1, help="Threads for the network. Default: all cores.")]
Provider = Annotated[
    str | None, Option(help="ONNX Runtime's provider, such as CPU. Default: the best installed.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Classes = Annotated[
    list[str] | None, Option(metavar="NAME,...", help="Find only these, such as person,car.")
]
ClassConf = Annotated[
    list[str] | None,
    Option(
        "--conf",
        metavar="[NAME=]SCORE,...",
        help="Keep objects that score above this, as in 0.5,person=0.3. Default: the model's own.",
    ),
]
MaxDetections = Annotated[int, Option(help="The most objects an image.")]
Out = Annotated[
    Path | None, Option(help="A folder for copies with the results drawn, or one copy's file.")
]
Crops = Annotated[
    Path | None, Option(help="A folder for a picture of each object, with a folder for each class.")
]
Blur = Annotated[bool, Option("--blur", help="Blur the objects in the copies, faint ones too.")]
HideLabels = Annotated[bool, Option("--hide-labels", help="Draw boxes alone.")]
HideScores = Annotated[bool, Option("--hide-scores", help="Draw labels without their scores.")]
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


def listed(texts: list[str] | None) -> list[str] | None:
    """The names in the values of an option such as `--classes`."""
    return [name.strip() for text in texts for name in text.split(",")] if texts else None


def thresholds(texts: list[str] | None) -> tuple[float | None, dict[str, float] | None]:
    """The values of `--conf`: the one for all classes, and those of the classes that it names."""
    values = {}
    for text in listed(texts) or ():
        name, _, number = text.rpartition("=")
        try:
            values[name.strip()] = float(number)
        except ValueError:
            raise LookonceError(f"--conf has {text!r}; give a score, or NAME=SCORE") from None
    return values.pop("", None), values or None


def load_detector(
    model: str, *, conf: list[str] | None, classes: list[str] | None, **options: Any
) -> "Detector":
    """`lookonce.load`, with `--conf` and `--classes` as they are typed."""
    all_conf, class_conf = thresholds(conf)
    detector = lookonce.load(model, conf=all_conf, classes=listed(classes), **options)
    return detector.with_options(conf=class_conf)


def renamed(texts: list[str] | None) -> dict[str, str]:
    """The values of `--rename`, as a mapping."""
    pairs = [pair.partition("=") for text in texts or () for pair in text.split(",")]
    if bad := [old for old, _, new in pairs if not new]:
        raise LookonceError(f"--rename has {bad[0]!r}; give MODEL_NAME=DATASET_NAME")
    return {old.strip(): new.strip() for old, _, new in pairs}

"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
Names = Annotated[Path | None, Option(help="The class names of Darknet weights, one a line.")]
Conf = Annotated[
    float | None, Option(help="Keep objects that score above this. Default: the model's own.")
]
Iou = Annotated[
    float | None, Option(help="Of two boxes of a class that overlap this much, keep the better.")
]
Size = Annotated[int | None, Option(help="The side of the network's input, in pixels.")]
Threads = Annotated[int | None, Option(min=1, help="Threads for the network. Default: all cores.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

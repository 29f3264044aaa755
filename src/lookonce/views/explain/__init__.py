"""A page that walks one image through a model: grid, vectors, maps, anchors, candidates, NMS.

It knows no family. All that it shows comes from the graph's outputs and the description's heads.
"""

import base64
import math
from dataclasses import asdict
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lookonce.boxes import Floats
from lookonce.errors import LookonceError
from lookonce.inference.detector import Detector, load
from lookonce.inference.postprocess import compared_boxes
from lookonce.media.images import ImageSource, held, name_of, read_image
from lookonce.runtime.model import ModelSource
from lookonce.views.colours import colour_of, text_colour_on
from lookonce.views.page import LABELS_SCRIPT, image_uri, page

MAX_SCORES = 10_000_000
"""The page holds every score, so this keeps it to about 100 MB."""
MAX_NMS_BOXES = 5000
"""The score's slider stops where more boxes than this would enter NMS, and stall the browser."""

_PICTURE_SIDE = 1280
_SCRIPTS = ("outputs.js", "nms.js", "picture.js", "views.js", "controls.js")


def explain(
    image: ImageSource, model: Detector | ModelSource = None, *, name: str | None = None
) -> str:
    """One self-contained HTML document, which includes the picture; save it as UTF-8.

    A `Detector` gives its input size, and its thresholds as the sliders' first values. `name`
    stands for the image in the title; the default is its file's name.
    """
    detector = model if isinstance(model, Detector) else load(model)
    description = detector.description
    content = held(image, name)
    pixels = read_image(content, name)
    tensor, transform = detector.prepare(content, name)
    names = [output.name for output in detector.model.session.get_outputs()]
    outputs = dict(zip(names, detector.model.run(tensor, names), strict=True))
    boxes, scores = outputs["boxes"], outputs["scores"]
    if scores.size > MAX_SCORES:
        raise LookonceError(
            f"the model gives {scores.size:,} scores, and a page holds up to {MAX_SCORES:,}; "
            "give a smaller `size=`"
        )
    if name is None:
        name = Path(name_of(image)).name if isinstance(image, str | PathLike) else "an image"
    raw = [outputs[f"head_{index}"] for index in range(len(description.heads))]
    # The same colours tell classes apart, and a cell's boxes.
    colours = max([len(description.classes), *(head.boxes for head in description.heads)])
    data: dict[str, Any] = {
        "family": description.family,
        "classes": description.classes,
        "colours": [colour_of(index) for index in range(colours)],
        "textColours": [text_colour_on(colour_of(index)) for index in range(colours)],
        "picture": image_uri(Image.fromarray(pixels), _PICTURE_SIDE),
        "transform": asdict(transform),
        "fill": description.fill,
        "conf": float(detector.conf),
        "iou": float(detector.iou),
        "twinIou": description.twin_iou,
        "twinScore": description.twin_score,
        "classAgnostic": description.yolox_nms,
        "lowestConf": lowest_conf(scores),
        "inputBoxes": _packed(boxes),
        "imageBoxes": _packed(transform.to_image(boxes)),
        "comparedBoxes": _packed(compared_boxes(boxes, transform, detector.options)),
        "scores": _packed(scores),
        "objectness": _packed(outputs["objectness"]) if "objectness" in outputs else None,
        "heads": [
            {**asdict(head), "shape": values.shape, "raw": _packed(values)}
            for head, values in zip(description.heads, raw, strict=True)
        ],
    }
    script = "\n".join([LABELS_SCRIPT.read_text("utf-8"), *map(_asset, _SCRIPTS)])
    title = f"One look at {name}"
    return page(title, _asset("body.html"), style=_asset("style.css"), script=script, data=data)


def lowest_conf(scores: Floats) -> float:
    """The lowest threshold, in hundredths, that no more than `MAX_NMS_BOXES` scores are above."""
    best = np.sort(scores[scores > 0])[::-1]
    return math.ceil(100 * float(best[MAX_NMS_BOXES])) / 100 if len(best) > MAX_NMS_BOXES else 0


def _packed(values: Floats) -> str:
    """As float32, bit for bit, so that the page's NMS can give exactly the detector's answer."""
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")

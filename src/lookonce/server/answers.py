"""From a request's options and picture to its JSON, by the pipeline that `detect` uses."""

from typing import Any

from fastapi import HTTPException
from PIL import Image

from lookonce.errors import LookonceError
from lookonce.inference.detector import Detector
from lookonce.inference.preprocess import decode_for
from lookonce.media.pixels import resize
from lookonce.server.forms import Form
from lookonce.server.schemas import DeepStackOptions, DetectOptions, Options
from lookonce.views.page import image_uri

PREVIEW_SIDE = 1280
FRIGATE_DETECTIONS = 20
"""Frigate's client fails on any more. It is the one that sends no `min_confidence`."""

_CORNERS = ("x_min", "y_min", "x_max", "y_max")


def detections(detector: Detector, form: Form, options: DetectOptions) -> dict[str, Any]:
    """What `lookonce detect --json` prints with the same options."""
    detector = _narrowed(detector, options).with_options(conf=options.conf, iou=options.iou)
    result = detector.detect(form.picture, form.name)
    answer = result.to_json() | {"source": form.name} | ({"capped": True} if result.capped else {})
    if options.preview:
        answer["preview"] = _preview(detector, form)
    return answer


def predictions(detector: Detector, form: Form, options: DeepStackOptions) -> dict[str, Any]:
    """The same objects in DeepStack's protocol."""
    from_frigate = options.min_confidence is None
    cap = options.max_detections or (FRIGATE_DETECTIONS if from_frigate else None)
    same = DetectOptions(classes=options.classes, max_detections=cap, conf=options.min_confidence)
    answer = detections(detector, form, same)
    objects = [
        {"label": each["label"], "confidence": each["score"]}
        | dict(zip(_CORNERS, map(round, each["box"]), strict=True))
        for each in answer["detections"]
    ]
    capped = {"capped": True} if answer.get("capped") else {}
    return {"success": True, "predictions": objects, "count": len(objects)} | capped


def _narrowed(detector: Detector, options: Options) -> Detector:
    """A request can ask for fewer classes and detections than the server gives, never for more."""
    classes = None
    if options.classes:
        try:
            asked = detector.with_options(classes=options.classes.split(",")).options.class_map
        except LookonceError as error:
            raise HTTPException(400, str(error)) from None
        classes = [detector.classes[i] for i in set(asked) & set(detector.options.class_map) - {-1}]
    cap = min(detector.max_detections, options.max_detections or detector.max_detections)
    return detector.with_options(classes=classes, max_detections=cap)


def _preview(detector: Detector, form: Form) -> str:
    """The picture as the model was given it: browsers turn some formats otherwise, or lack them."""
    pixels, _ = decode_for(detector.description, form.picture, form.name)
    scale = min(1, PREVIEW_SIDE / max(pixels.shape[:2]))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return image_uri(Image.fromarray(resize(pixels, width, height)), PREVIEW_SIDE)

"""Writing a model as one ONNX file, after checking that the file agrees with the model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import onnx

from lookonce.boxes import Floats, to_centres
from lookonce.errors import ModelError, first_line
from lookonce.exporting.layouts import CONFIDENCE, nms_layout, raw_layout
from lookonce.files import write_whole
from lookonce.importers.opening import open_model
from lookonce.inference.detector import Detector
from lookonce.inference.postprocess import MAX_DETECTIONS, postprocess
from lookonce.inference.preprocess import preprocess
from lookonce.media.images import read_image
from lookonce.media.pixels import Pixels, resize
from lookonce.runtime.description import LAYOUT_KEY, METADATA_KEY, Description, Fit
from lookonce.runtime.graph_edit import network_of
from lookonce.runtime.model import DEFAULT_MODEL, Model, ModelSource, in_float, locate
from lookonce.runtime.session import open_session

Layout = Literal["native", "raw", "nms"]

# How far an export may be from its source.
_PIXELS, _SCORE, _LEVELS = 0.05, 1e-3, 3
_GUESSES = 30
_AT_ONE_SIZE: dict[Fit, Fit] = {"area": "stretch", "snug": "letterbox"}


def export(
    model: ModelSource | Model,
    out: str | os.PathLike[str],
    layout: Layout = "native",
    *,
    size: int | tuple[int, int] | None = None,
    conf: float | None = None,
    iou: float | None = None,
    cfg: ModelSource = None,
    names: ModelSource = None,
) -> Description:
    """Write `model` to the file `out`, and give the description that the file carries.

    native: lookonce's own inputs and outputs, as `Description` defines them.
    raw: those of an Ultralytics v8 export, at one fixed size.
    nms: an RGB picture of any size in, and its final boxes out.

    `size` is a side, or (width, height). `conf` and `iou` replace the model's own thresholds.
    """
    out = Path(out)
    if layout not in get_args(Layout):
        raise ModelError(f"layout is {layout!r}; choose from: {', '.join(get_args(Layout))}")
    check_target(out, model)
    if not isinstance(model, Model):
        # Other runtimes read a raw file, and they round 8-bit layers in their own ways.
        source = in_float(model) if layout == "raw" else model
        model = open_model(source, provider="CPU", cfg=cfg, names=names)
    description = _described(model, layout, size, conf, iou)
    graph = _built(model.graph, layout, description)
    check(graph, layout, Model(model.graph, description, model.session))
    write_whole(out, graph)
    return description


def check_target(out: Path, model: ModelSource | Model) -> None:
    """Refuse a name that an export of `model` cannot have."""
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise ModelError(f"{out}: give the name of a file that ends in .onnx")
    if not isinstance(model, Model) and out.exists() and out.samefile(locate(model)):
        raise ModelError(f"{out}: is the model that is being exported; choose another name")


def _described(
    model: Model,
    layout: Layout,
    size: int | tuple[int, int] | None,
    conf: float | None,
    iou: float | None,
) -> Description:
    settings = Detector(model, conf=conf, iou=iou, size=size)
    own = settings.description
    described = replace(own, confidence=settings.conf, iou=settings.iou)
    if layout != "native":
        described = replace(described, heads=())
    if layout == "raw":
        described = replace(described, multiple=None, fit=_AT_ONE_SIZE.get(own.fit, own.fit))
    return described


def _built(graph: bytes, layout: Layout, description: Description) -> bytes:
    model = onnx.load_model_from_string(graph)
    if any(onnx.external_data_helper.uses_external_data(t) for t in model.graph.initializer):
        raise ModelError("the model keeps its weights in other files; save it as a single file")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    metadata[METADATA_KEY] = description.to_json()
    if layout != "native":
        metadata[LAYOUT_KEY] = layout
    if layout == "raw":
        model = raw_layout(network_of(model), description)
        metadata |= {  # what programs written for Ultralytics' exports look for
            "names": repr(dict(enumerate(description.classes))),
            "imgsz": repr(list(description.size[::-1])),
            "task": "detect",
            "stride": "32",
            "batch": "1",
        }
    elif layout == "nms":
        model = nms_layout(network_of(model), description, MAX_DETECTIONS)
    model.producer_name = "lookonce"
    onnx.helper.set_model_props(model, metadata)
    serialised: bytes = model.SerializeToString()
    return serialised


def check(graph: bytes, layout: Layout, source: Model) -> None:
    """Refuse a serialised export unless it gives what `source` gives, on pictures of 3 shapes."""
    photo = read_image(DEFAULT_MODEL.parent / "sample.jpg")
    colours = np.random.default_rng(0).integers(0, 2, (5, 3, 3), np.uint8) * np.uint8(255)
    pictures = photo, resize(photo, 1920, 1080), resize(colours, 203, 351)
    agrees = _nms_agrees if layout == "nms" else _candidates_agree
    try:
        onnx.checker.check_model(graph)
        agreed = agrees(graph, source, pictures)
    except Exception as error:  # ONNX Runtime's exceptions share no base of their own
        cause = first_line(error)
        raise ModelError(
            f"the {layout} export does not run ({cause}); nothing was written"
        ) from error
    if not agreed:
        raise ModelError(f"the {layout} export differs from its source; nothing was written")


def _candidates_agree(graph: bytes, source: Model, pictures: Sequence[Pixels]) -> bool:
    session = open_session(graph)
    for pixels in pictures:
        images, _ = preprocess(pixels, source.description)
        boxes, scores = source.run(images)
        if session.get_outputs()[0].name == "output0":
            rows = session.run(None, {"images": images})[0][0].T
            boxes, theirs = to_centres(boxes), (rows[:, :4], rows[:, 4:])
        else:
            theirs = tuple(each[0] for each in session.run(["boxes", "scores"], {"images": images}))
        if not (_near(theirs[0], boxes, _PIXELS) and _near(theirs[1], scores, _SCORE)):
            return False
    return True


def _nms_agrees(graph: bytes, source: Model, pictures: Sequence[Pixels]) -> bool:
    """Stage by stage, since a rounding early on may tip a box over a threshold later."""
    opened = onnx.load_model_from_string(graph)
    stages = ["images", "boxes", "scores"]
    opened.graph.output.extend(v for v in opened.graph.value_info if v.name in stages)
    opened.graph.input.append(onnx.helper.make_tensor_value_info(CONFIDENCE, 1, [1]))
    session, detector = open_session(opened.SerializeToString()), Detector(source)
    for pixels in pictures:
        own_rows, images, boxes, scores = session.run(["detections", *stages], {"image": pixels})
        fitted, placement = preprocess(pixels, source.description)
        if not _near(images, fitted, _LEVELS / 255):
            return False
        own_boxes, own_scores = source.run(images)
        if not (_near(boxes[0], own_boxes, _PIXELS) and _near(scores[0], own_scores, _SCORE)):
            return False
        # The model may know nothing in these pictures, so its faintest guesses are tried too.
        faint = np.sort(scores, axis=None)[-_GUESSES:][:1]
        (faint_rows,) = session.run(["detections"], {"image": pixels, CONFIDENCE: faint})
        for conf, rows in ((detector.conf, own_rows), (faint.item(), faint_rows)):
            options = replace(detector.options, conf=conf)
            found, _ = postprocess(boxes[0], scores[0], placement, options)
            expected = np.column_stack([found.boxes, found.scores, found.class_ids])
            if not _near(_in_order(rows), _in_order(expected), _SCORE):
                return False
    return True


def _in_order(rows: Floats) -> Floats:
    """Rows of equal score may come in any order; at the cap, they may be any of them."""
    if len(rows) == MAX_DETECTIONS:
        rows = rows[rows[:, 4] > rows[-1, 4]]
    return rows[np.lexsort(rows.T)]


def _near(values: Floats, expected: Floats, tolerance: float) -> bool:
    return values.shape == expected.shape and np.allclose(values, expected, 1e-3, tolerance)

"""An ONNX file from Ultralytics or YOLOX as a described graph, like any other model's."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.compose
from onnx import GraphProto, ModelProto

from lookonce.class_names import COCO_NAMES, read_names
from lookonce.errors import ModelError, first_line
from lookonce.importers.recognition import STRIDES, Layout, Recognised, recognise
from lookonce.runtime.description import METADATA_KEY, Description, Fit
from lookonce.runtime.graph_edit import graph_of, in_opset, joined, typed

# Each tool's own default confidence and IoU. An end-to-end model has no duplicates to suppress.
_THRESHOLDS: dict[Layout, tuple[float, float]] = {
    "yolov5": (0.25, 0.45),
    "yolov8": (0.25, 0.7),
    "end-to-end": (0.25, 1.0),
    "yolox": (0.3, 0.45),
    "yolox-decoded": (0.3, 0.45),
}
_MIN_OPSET = 11  # the nodes below mean the same in every set since

_BEFORE = """
before (float[BATCH, 3, HEIGHT, WIDTH] images) => (float[?, 3, ?, ?] theirs_in) {
    PIXELS
    theirs_in = Cast <to = TYPE> (pixels)
}"""
_RGB_FRACTIONS = "pixels = Identity (images)"
_BGR_LEVELS = """
    swapped = Gather <axis = 1> (images, reversed)
    pixels = Mul (swapped, white)
"""

_AFTER = """
after (float[?, ?, ?] theirs_out) => (float[?, ?, 4] boxes, float[?, ?, CLASSES] scores) {
    output = Cast <to = 1> (theirs_out)
    READING
    is_best = Equal (best, class_ids)
    scores = Where (is_best, every_score, nothing)  # these tools give a box one class only
}"""
_FIELDS = """
    first_pair = Slice (rows, zero, two, two)
    second_pair = Slice (rows, two, four, two)
"""
_IN_PIXELS = "centres = Identity (first_pair) sizes = Identity (second_pair)"
_IN_CELLS = """
    in_cells = Add (first_pair, cells)
    centres = Mul (in_cells, strides)
    spans = Exp (second_pair)
    sizes = Mul (spans, strides)
"""
_CORNERS = """
    halves = Mul (sizes, half)
    low = Sub (centres, halves)
    high = Add (centres, halves)
    boxes = Concat <axis = 2> (low, high)
    best = ArgMax <axis = 2> (every_score)
"""
_WITH_OBJECTNESS = """
    rows = Identity (output)
    is_object = Slice (rows, four, five, two)
    given_object = Slice (rows, five, end, two)
    every_score = Mul (is_object, given_object)
"""
_TRANSPOSED = """
    rows = Transpose <perm = [0, 2, 1]> (output)
    every_score = Slice (rows, four, end, two)
"""
_FINAL = """
    boxes = Slice (output, zero, four, two)
    every_score = Slice (output, four, five, two)
    class_column = Slice (output, five, end, two)
    best = Cast <to = 7> (class_column)
"""
_READINGS: dict[Layout, str] = {
    "yolov5": _WITH_OBJECTNESS + _FIELDS + _IN_PIXELS + _CORNERS,
    "yolov8": _TRANSPOSED + _FIELDS + _IN_PIXELS + _CORNERS,
    "end-to-end": _FINAL,
    "yolox": _WITH_OBJECTNESS + _FIELDS + _IN_CELLS + _CORNERS,
    "yolox-decoded": _WITH_OBJECTNESS + _FIELDS + _IN_PIXELS + _CORNERS,
}

log = logging.getLogger(__name__)


def foreign_graph(graph: bytes, session: Any, name: str, names: Path | None) -> bytes:
    """The serialised graph that `session` runs, with lookonce's inputs and outputs around it."""
    model = onnx.load_model_from_string(graph)
    try:
        found = recognise(model, session)
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None
    except Exception as error:  # ONNX Runtime's exceptions, and metadata of the wrong kind
        cause = first_line(error)
        raise ModelError(
            f"{name}: is not a detector that runs ({cause}); export it again"
        ) from error
    confidence, iou = _THRESHOLDS[found.layout]
    description = Description(
        family=found.layout,
        classes=_classes(found, name, names),
        size=found.size,
        fit=_fit(found),
        multiple=found.multiple,
        confidence=confidence,
        iou=iou,
        foreign=True,
        yolox_nms=found.layout.startswith("yolox"),
    )
    wrapped = _wrapped(model, session.get_inputs()[0].name, description, found.layout)
    onnx.helper.set_model_props(wrapped, {METADATA_KEY: description.to_json()})
    serialised: bytes = wrapped.SerializeToString()
    return serialised


def _fit(found: Recognised) -> Fit:
    if found.layout.startswith("yolox"):
        return "yolox"
    return "snug" if found.multiple and found.layout != "yolov5" else "letterbox"


def _classes(found: Recognised, name: str, names: Path | None) -> tuple[str, ...]:
    count = found.class_count or len(found.names or ())
    beside = Path(name).with_suffix(".names")
    if names or (not found.names and beside.is_file()):
        return read_names(names or beside, count)
    if found.names:
        return found.names
    if count != len(COCO_NAMES):
        raise ModelError(f"{name}: does not name its {count} classes; give `names=` a file of them")
    log.warning("%s: does not name its 80 classes, so COCO's are assumed; or give `names=`", name)
    return COCO_NAMES


def _wrapped(model: ModelProto, given: str, description: Description, layout: Layout) -> ModelProto:
    model = onnx.compose.add_prefix(in_opset(model, _MIN_OPSET), "theirs/")
    source = next(value for value in model.graph.input if value.name == f"theirs/{given}")
    model.graph.node.insert(0, onnx.helper.make_node("Identity", ["theirs_in"], [source.name]))
    model.graph.node.add(
        op_type="Identity", input=[model.graph.output[0].name], output=["theirs_out"]
    )
    before = _before(description, layout, source.type.tensor_type)
    after = _after(description, layout)
    del before.output[:], model.graph.output[:]  # their types are the network's to say
    wrapped = joined(model, before, model.graph, after)
    wrapped.ir_version = max(wrapped.ir_version, 4)  # before which weights were inputs too
    return wrapped


def _before(description: Description, layout: Layout, given: onnx.TypeProto.Tensor) -> GraphProto:
    width, height = ("width", "height") if description.multiple else description.size
    text = _BEFORE.replace("HEIGHT", str(height)).replace("WIDTH", str(width))
    text = text.replace("PIXELS", _BGR_LEVELS if layout.startswith("yolox") else _RGB_FRACTIONS)
    constants = typed(np.int64, reversed=[2, 1, 0]) | typed(np.float32, white=255)
    text = text.replace("BATCH", "1" if given.shape.dim[0].dim_value == 1 else "batch")
    return graph_of(text.replace("TYPE", str(given.elem_type)), constants)


def _after(description: Description, layout: Layout) -> GraphProto:
    count = len(description.classes)
    constants = typed(np.int64, zero=[0], two=[2], four=[4], five=[5], end=[2**31])
    constants |= typed(np.int64, class_ids=range(count)) | typed(np.float32, half=0.5, nothing=0)
    if layout == "yolox":
        width, height = description.size
        grid = np.array(
            [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
        )
        constants |= typed(np.float32, cells=grid[:, :2], strides=grid[:, 2:])
    text = _AFTER.replace("READING", _READINGS[layout]).replace("CLASSES", str(count))
    return graph_of(text, constants)

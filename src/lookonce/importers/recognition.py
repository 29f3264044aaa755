"""Telling which tool wrote an ONNX file, from its metadata, its shapes and a trial run."""

import ast
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from onnx import ModelProto

from lookonce.boxes import Floats
from lookonce.errors import ModelError
from lookonce.runtime.description import MAX_SIZE

Layout = Literal["yolov5", "yolov8", "end-to-end", "yolox", "yolox-decoded"]

STRIDES = (8, 16, 32)
_DEFAULT_SIDE = 640
_FLOATS = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_KNOWN = "lookonce reads its own models, and detectors from Ultralytics (v5, v8, 11, 26) and YOLOX"


@dataclass(frozen=True)
class Recognised:
    """size: (width, height). multiple: None if only that size will do. names: those in the file."""

    layout: Layout
    size: tuple[int, int]
    multiple: int | None
    class_count: int | None
    names: tuple[str, ...] | None


def recognise(model: ModelProto, session: Any) -> Recognised:
    """`session` runs `model`. Whatever could be one of several things is refused."""
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if (task := metadata.get("task", "detect")) != "detect":
        raise ModelError(f"its task is {task!r}; give a model whose task is 'detect'")
    if "rtdetr" in f"{metadata.get('head')} {metadata.get('description')}".lower().replace("-", ""):
        raise ModelError(f"it is an RT-DETR; {_KNOWN}")
    size, multiple = _input_size(session, metadata)
    names = _names(metadata)
    (given,) = session.get_inputs()
    grey: Floats = np.full((1, 3, size[1], size[0]), 0.5, _FLOATS[given.type])
    output, *others = session.run(None, {given.name: grey})
    # YOLOv5's older exports also give their three raw heads.
    if np.ndim(output) != 3 or any(np.ndim(other) != 5 for other in others):
        shapes = ", ".join(str(np.shape(each)) for each in (output, *others))
        raise ModelError(f"its outputs, {shapes}, are not a known layout; {_KNOWN}")
    if names is None:
        layout = _by_output(model, output[0], size)
    else:
        layout = _by_metadata(output[0], len(names), "task" in metadata)
    if layout == "end-to-end" and output[0, :, 5].max() >= len(names or ()):
        raise ModelError(f"it has more classes than its {len(names or ())} names; export it again")
    if multiple and layout.startswith("yolox"):
        raise ModelError("it does not say what size of input it is for; export it at a fixed size")
    rows, columns = output[0].shape
    count = {"yolov8": rows - 4, "end-to-end": None}.get(layout, columns - 5)
    return Recognised(layout, size, multiple, count, names)


def _input_size(session: Any, metadata: dict[str, str]) -> tuple[tuple[int, int], int | None]:
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _FLOATS:
        raise ModelError(f"it does not take one batch of float images; {_KNOWN}")
    batch, channels, height, width = (n if isinstance(n, int) else None for n in inputs[0].shape)
    if batch not in (1, None) or channels not in (3, None):
        raise ModelError(f"its input is {inputs[0].shape}; export it for one image of 3 channels")
    multiple = None
    if not (height and width):
        height, width = _literal(metadata, "imgsz") or (_DEFAULT_SIDE, _DEFAULT_SIDE)
        multiple = int(_literal(metadata, "stride") or STRIDES[-1])
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIZE:
        raise ModelError(f"its input is {width}×{height}; export it at up to {MAX_SIZE} a side")
    return (width, height), multiple


def _literal(metadata: dict[str, str], key: str) -> Any:
    try:
        return ast.literal_eval(metadata.get(key, "None"))
    except ValueError, SyntaxError:
        raise ModelError(f"the {key!r} in its metadata is damaged; export it again") from None


def _names(metadata: dict[str, str]) -> tuple[str, ...] | None:
    names = _literal(metadata, "names")
    if isinstance(names, dict):
        names = {int(number): name for number, name in names.items()}
        names = [names[number] for number in range(len(names))]
    return tuple(map(str, names)) if names else None


def _by_metadata(output: Floats, classes: int, states_task: bool) -> Layout:
    """The YOLOv5 repository writes names but no task; the `ultralytics` package writes both."""
    if states_task and output.shape[1] == 6:
        return "end-to-end"
    if len(output) == 4 + classes:
        return "yolov8"
    if not states_task and output.shape[1] == 5 + classes:
        return "yolov5"
    raise ModelError(
        f"its output, {(1, *output.shape)}, does not suit its {classes} class names; {_KNOWN}"
    )


def _by_output(model: ModelProto, output: Floats, size: tuple[int, int]) -> Layout:
    """Each layout has its own number of candidates for a size, along its own axis."""
    cells = sum((size[0] // stride) * (size[1] // stride) for stride in STRIDES)
    transposed = output.shape[1] == cells
    candidates = output.T if transposed else output
    boxes, scores = candidates[:, :4], candidates[:, 4:]
    # Logits, key points and mask weights would not stay from 0 to 1.
    if scores.shape[1] >= 2 - transposed and scores.min() >= 0 and scores.max() <= 1:
        in_pixels = boxes[:, 0].max() > size[0] / 2
        if transposed and in_pixels:
            return "yolov8"
        if len(output) == 3 * cells and in_pixels:
            return "yolov5"
        # YOLOv6 has the same output as YOLOX, but takes other pixels, and does not slice them.
        if len(output) == cells and _slices_its_input(model):
            return "yolox-decoded" if in_pixels else "yolox"
    raise ModelError(
        f"it has no metadata, and its output, {(1, *output.shape)}, does not tell how to read it; "
        f"{_KNOWN}, as those tools export them"
    )


def _slices_its_input(model: ModelProto) -> bool:
    given = {value.name for value in model.graph.input}
    return any(node.op_type == "Slice" and node.input[0] in given for node in model.graph.node)

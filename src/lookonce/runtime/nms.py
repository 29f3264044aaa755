"""`boxes.nms` as ONNX Runtime runs it: the same boxes, many times faster, and without the GIL.

It is the operator that `nms` exports hold, so they choose as lookonce does, to the last bit.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.boxes import Floats, Indices
from lookonce.runtime.session import open_session

# One NonMaxSuppression node, kept as a file so that detecting need not import onnx to build it.
# Its text is in tests/runtime/test_nms.py.
GRAPH = Path(__file__).with_name("nms.onnx")


def nms_by_class(boxes: Floats, scores: Floats, conf: float, iou: float) -> tuple[Indices, Indices]:
    """The class and the row of each that is kept, of (K, 4) boxes with (classes, K) scores."""
    if iou == 0:  # which even boxes that are apart reach, but not in ONNX
        class_ids = np.flatnonzero(scores.max(axis=1, initial=0) > conf)
        return class_ids, scores[class_ids].argmax(axis=1) if len(class_ids) else class_ids
    inputs = {
        "boxes": boxes[None].astype(np.float32, copy=False),
        "scores": scores[None],
        "limit": np.array([len(boxes)], np.int64),
        "iou": onnx_iou(iou),
        "conf": np.array([conf], np.float32),
    }
    kept = _session().run(None, inputs)[0]
    return kept[:, 1], kept[:, 2]


def nms_in_order(boxes: Floats, iou: float) -> Indices:
    """The rows that are kept, whatever their classes, of (N, 4) boxes that are best first."""
    if len(boxes) < 2:
        return np.arange(len(boxes))
    return nms_by_class(boxes, np.arange(len(boxes), 0, -1, dtype=np.float32)[None], 0, iou)[1]


def onnx_iou(iou: float) -> Floats:
    """ONNX suppresses above its threshold, and lookonce from the threshold on."""
    return np.nextafter(np.array([iou], np.float32), np.float32(0))


@cache
def _session() -> Any:
    return open_session(GRAPH.read_bytes(), 1)

"""The inputs and outputs that other programs expect, put around a network or taken off it."""

import numpy as np
from onnx import ModelProto

from lookonce.exporting.preprocess_graph import fitting_graph
from lookonce.runtime.description import Description
from lookonce.runtime.graph_edit import graph_of, in_opset, joined, typed, with_fixed_size

CONFIDENCE = "select/confidence"
"""The constant that holds an `nms` export's threshold."""
_OLDEST_OPSET = 13  # the nodes below mean the same in every set since

# Detector.select.
_SELECT = """
select (
    float[1, ?, 4] boxes, float[1, ?, ?] scores,
    float[4] image_offset, float[4] image_scale, float[4] image_size
) => (float[objects, 6] detections) {
    moved = Sub (boxes, image_offset)
    scaled = Mul (moved, image_scale)
    positive = Relu (scaled)
    clipped = Min (positive, image_size)
    low = Gather <axis = 2> (clipped, first_two)
    high = Gather <axis = 2> (clipped, last_two)
    sides = Sub (high, low)
    widths = Gather <axis = 2> (sides, first)
    heights = Gather <axis = 2> (sides, second)
    shorter = Min (widths, heights)
    real = Greater (shorter, zero)
    real_scores = Where (real, scores, zero)
    by_class = Transpose <perm = [0, 2, 1]> (real_scores)
    kept = NonMaxSuppression (COMPARED, by_class, limit, iou, confidence)

    kept_scores = GatherND (by_class, kept)
    count = Shape (kept_scores)
    capped = Min (count, limit)
    best, order = TopK (kept_scores, capped)
    rows = Gather (kept, order)
    places = Gather <axis = 1> (rows, first_and_third)
    final_boxes = GatherND (clipped, places)
    final_scores = Unsqueeze (best, second)
    class_ids = Gather <axis = 1> (rows, second)
    final_classes = Cast <to = 1> (class_ids)
    ranked = Concat <axis = 1> (final_boxes, final_scores, final_classes)
    LAST
}"""
_AS_RANKED = "detections = Identity (ranked)"
# Detector.without_twins.
_WITHOUT_TWINS = """
    one_batch = Unsqueeze (final_boxes, first)
    one_class = Unsqueeze (best, first_two)
    single = NonMaxSuppression (one_batch, one_class, limit, twin_iou)
    single_rows = Gather <axis = 1> (single, third)
    detections = Gather (ranked, single_rows)
"""

_RAW = """
raw (float[1, ?, 4] boxes, float[1, ?, ?] scores) => (float[1, FIELDS, CANDIDATES] output0) {
    corners = Transpose <perm = [0, 2, 1]> (boxes)
    low = Slice (corners, zero, two, one)
    high = Slice (corners, two, four, one)
    sums = Add (low, high)
    centres = Mul (sums, half)
    sizes = Sub (high, low)
    by_class = Transpose <perm = [0, 2, 1]> (scores)
    output0 = Concat <axis = 1> (centres, sizes, by_class)
}"""


def raw_layout(network: ModelProto, description: Description) -> ModelProto:
    """`images` (1, 3, H, W) -> `output0` (1, 4 + classes, K): centres, sizes and scores."""
    network = with_fixed_size(in_opset(network, _OLDEST_OPSET), *description.size)
    candidates = network.graph.output[0].type.tensor_type.shape.dim[1].dim_value
    text = _RAW.replace("FIELDS", str(4 + len(description.classes)))
    constants = typed(np.int64, zero=[0], one=[1], two=[2], four=[4]) | typed(np.float32, half=0.5)
    tail = graph_of(text.replace("CANDIDATES", str(candidates)), constants)
    return joined(network, network.graph, tail)


def nms_layout(network: ModelProto, description: Description, limit: int) -> ModelProto:
    """`image` (H, W, 3) uint8 -> `detections` (N, 6): corners in its pixels, score and class."""
    network = in_opset(network, _OLDEST_OPSET)
    constants = typed(
        np.int64, first=[0], second=[1], first_two=[0, 1], last_two=[2, 3], first_and_third=[0, 2]
    )
    constants |= typed(np.int64, third=2, limit=[limit]) | typed(
        np.float32, zero=0, confidence=[description.confidence]
    )
    twin_iou = description.twin_iou_beside(description.iou)
    # ONNX suppresses above its threshold, and lookonce from the threshold on.
    for name, threshold in (("iou", description.iou), ("twin_iou", twin_iou or 1)):
        constants[name] = np.nextafter(np.array([threshold], np.float32), np.float32(0))
    text = _SELECT.replace("COMPARED", "boxes" if description.foreign else "clipped")
    text = text.replace("LAST", _WITHOUT_TWINS if twin_iou else _AS_RANKED)
    return joined(network, fitting_graph(description), network.graph, graph_of(text, constants))

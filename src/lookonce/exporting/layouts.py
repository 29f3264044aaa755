"""The inputs and outputs that other programs expect, put around a network or taken off it."""

import numpy as np
from onnx import ModelProto

from lookonce.exporting.preprocess_graph import preprocess_graph
from lookonce.inference.postprocess import MAX_CAP, PostprocessOptions
from lookonce.runtime.description import Description
from lookonce.runtime.graph_edit import graph_of, in_opset, joined, typed, with_fixed_size
from lookonce.runtime.nms import onnx_iou

CONFIDENCE = "postprocess/confidence"
"""The constant that holds an `nms` export's threshold."""
_MIN_OPSET = 13  # the nodes below mean the same in every set since

# `postprocess`.
_POSTPROCESS = """
postprocess (
    float[1, ?, 4] boxes, float[1, ?, ?] scores,
    float[4] image_offset, float[4] image_scale, float[4] image_size
) => (float[objects, 6] detections) {
    moved = Sub (boxes, image_offset)
    scaled = Mul (moved, image_scale)
    positive = Relu (scaled)
    clipped = Min (positive, image_size)
    compared = COMPARED
    low = Gather <axis = 2> (clipped, first_two)
    high = Gather <axis = 2> (clipped, last_two)
    sides = Sub (high, low)
    widths = Gather <axis = 2> (sides, first)
    heights = Gather <axis = 2> (sides, second)
    shorter = Min (widths, heights)
    real = Greater (shorter, zero)
    real_scores = Where (real, scores, zero)
    by_class = Transpose <perm = [0, 2, 1]> (real_scores)
    kept = NonMaxSuppression (compared, by_class, no_limit, iou, confidence)
    kept_scores = GatherND (by_class, kept)
    places = Gather <axis = 1> (kept, first_and_third)
    TWINS
    kept_boxes = GatherND (clipped, places)
    score_column = Unsqueeze (final_scores, second)
    class_ids = Gather <axis = 1> (kept, second)
    class_column = Cast <to = 1> (class_ids)
    rows = Concat <axis = 1> (kept_boxes, score_column, class_column)

    count = Shape (final_scores)
    capped = Min (count, limit)
    best, order = TopK (final_scores, capped)
    ranked = Gather (rows, order)
    passes = Greater (best, confidence)
    detections = Compress <axis = 0> (ranked, passes)
}"""
_NO_TWINS = "final_scores = Identity (kept_scores)"
_TWINS = """
    kept_compared = GatherND (compared, places)
    one_batch = Unsqueeze (kept_compared, first)
    one_class = Unsqueeze (kept_scores, first_two)
    single = NonMaxSuppression (one_batch, one_class, limit, twin_iou, twin_score)
    winners = Gather <axis = 1> (single, third)
    winners_scores = Gather (kept_scores, winners)
    lowered = Min (kept_scores, twin_score)
    final_scores = ScatterElements (lowered, winners, winners_scores)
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
    network = with_fixed_size(in_opset(network, _MIN_OPSET), *description.size)
    candidates = network.graph.output[0].type.tensor_type.shape.dim[1].dim_value
    text = _RAW.replace("FIELDS", str(4 + len(description.classes)))
    constants = typed(np.int64, zero=[0], one=[1], two=[2], four=[4]) | typed(np.float32, half=0.5)
    tail = graph_of(text.replace("CANDIDATES", str(candidates)), constants)
    return joined(network, network.graph, tail)


def nms_layout(
    network: ModelProto, description: Description, options: PostprocessOptions
) -> ModelProto:
    """`image` (H, W, 3) uint8 -> `detections` (N, 6): corners in its pixels, score and class."""
    network = in_opset(network, _MIN_OPSET)
    constants = typed(
        np.int64, first=[0], second=[1], first_two=[0, 1], last_two=[2, 3], first_and_third=[0, 2]
    )
    constants |= typed(np.int64, third=2, limit=[options.max_detections], no_limit=[MAX_CAP])
    constants |= typed(np.float32, zero=0, one_pixel=[0, 0, 1, 1])
    constants |= typed(np.float32, confidence=[options.conf], twin_score=[options.twin_score])
    twin_iou = options.class_agnostic_iou
    constants |= {"iou": onnx_iou(options.per_class_iou), "twin_iou": onnx_iou(twin_iou or 0)}
    compared = "Identity (clipped)" if options.clip_first else "Identity (boxes)"
    text = _POSTPROCESS.replace("TWINS", _NO_TWINS if twin_iou is None else _TWINS)
    text = text.replace("COMPARED", "Add (scaled, one_pixel)" if options.yolox_nms else compared)
    return joined(network, preprocess_graph(description), network.graph, graph_of(text, constants))

"""What `preprocess` does, as ONNX nodes, for exports that take a picture of any size."""

import numpy as np
from onnx import GraphProto

from lookonce.inference.preprocess import MAX_ASPECT_RATIO
from lookonce.runtime.description import Description
from lookonce.runtime.graph_edit import graph_of, typed

# `resize_transform`, by resize mode. Sizes are (height, width), as doubles like its own.
_STRETCH = """
    input_size = Identity (nominal)
    resized = Identity (nominal)
"""
_AREA = """
    turned = Gather (size, swap)
    aspects = Div (size, turned)
    aspect = Gather (aspects, x_axis)
    inverse = Div (one, aspect)
    longer = Max (aspect, inverse)
    oblong = Min (longer, max_aspect_ratio)
    short_squared = Div (cells, oblong)
    short_exact = Sqrt (short_squared)
    short_rounded = Round (short_exact)
    short = Max (short_rounded, one)
    long_exact = Div (cells, short)
    long_floored = Floor (long_exact)
    long = Max (long_floored, one)
    tie_broken = Add (size, to_width)
    is_longer = Greater (tie_broken, turned)
    sides = Where (is_longer, long, short)
    input_size = Mul (sides, multiple)
    resized = Identity (input_size)
"""
_IN_PROPORTION = """
    scales = Div (nominal, size)
    scale = ReduceMin (scales)
    scaled = Mul (size, scale)
    rounded = Round (scaled)
    resized = Max (rounded, one)
"""
_PADDED = _IN_PROPORTION + "input_size = Identity (nominal)"
_SNUG = f"""{_IN_PROPORTION}
    multiples_exact = Div (resized, multiple)
    multiples = Ceil (multiples_exact)
    input_size = Mul (multiples, multiple)
"""
_PLACES = {
    "stretch": _STRETCH,
    "area": _AREA,
    "letterbox": _PADDED,
    "corner": _PADDED,
    "yolox": _PADDED.replace("Round", "Floor"),
    "snug": _SNUG,
}

# pixels.resize: each turn halves the picture, until one brings it to `resized`.
_RESIZE = """
turn (int64 count, bool go, float[1, ?, ?, 3] larger, double[2] larger_size)
    => (bool again, float[1, ?, ?, 3] smaller, double[2] smaller_size) {
    half_exact = Mul (larger_size, half)
    margins = Sub (half_exact, resized)
    margin = ReduceMin <keepdims = 0> (margins)
    again = Greater (margin, min_margin)
    halved = Floor (half_exact)
    smaller_size = Where (again, halved, resized)
    smaller_sides = Cast <to = 7> (smaller_size)
    smaller_shape = Concat <axis = 0> (one_image, smaller_sides, channels)
    smaller = Resize <mode = "linear"> (larger, "", "", smaller_shape)
}"""

# `preprocess`.
_PREPROCESS = """
preprocess (uint8[height, width, 3] image) => (
    float[1, 3, input_height, input_width] images,
    float[4] image_offset, float[4] image_scale, float[4] image_size
) {
    shape = Shape (image)
    whole_size = Gather (shape, first_two)
    size = Cast <to = 11> (whole_size)
    PLACE
    spare = Sub (input_size, resized)
    before_exact = Mul (spare, share_before)
    before = Floor (before_exact)
    after = Sub (spare, before)

    batch = Unsqueeze (image, zero_axis)
    floats = Cast <to = 1> (batch)
    small, small_size = Loop ("", yes, floats, size) <body = BODY>
    whole_levels = Round (small)
    levels = Transpose <perm = [0, 3, 1, 2]> (whole_levels)
    pads_exact = Concat <axis = 0> (no_pads, before, no_pads, after)
    pads = Cast <to = 7> (pads_exact)
    padded = Pad (levels, pads, fill)
    images = Mul (padded, per_level)

    offset_double = Gather (before, xyxy)
    image_offset = Cast <to = 1> (offset_double)
    size_double = Gather (size, xyxy)
    image_size = Cast <to = 1> (size_double)
    resized_double = Gather (SCALED_BACK, xyxy)
    resized_size = Cast <to = 1> (resized_double)
    image_scale = Div (image_size, resized_size)
}"""


def preprocess_graph(description: Description) -> GraphProto:
    """`image` -> `images`, and its offset, scale and size as x, y, x, y, to bring boxes back."""
    (width, height), multiple = description.size, description.multiple or 32
    doubles = {
        "nominal": [height, width],
        "multiple": multiple,
        "cells": width * height / multiple**2,
        "max_aspect_ratio": MAX_ASPECT_RATIO,
        "one": 1,
        "to_width": [0, 0.5],
        "share_before": 0 if description.fit in ("corner", "yolox") else 0.5,
        "min_margin": np.inf if description.foreign else 0,
        "no_pads": [0, 0],
    }
    constants = typed(np.float64, **doubles, half=0.5) | typed(np.bool_, yes=True)
    constants |= typed(np.float32, fill=description.fill, per_level=1 / 255)
    constants |= typed(np.int64, first_two=[0, 1], swap=[1, 0], xyxy=[1, 0, 1, 0], x_axis=1)
    constants |= typed(np.int64, zero_axis=[0], one_image=[1], channels=[3])
    text = _PREPROCESS.replace("PLACE", _PLACES[description.fit]).replace("BODY", _RESIZE)
    text = text.replace("SCALED_BACK", "scaled" if description.fit == "yolox" else "resized")
    return graph_of(text, constants)

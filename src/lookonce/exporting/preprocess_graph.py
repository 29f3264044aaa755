"""What `fitting.fit` does, as ONNX nodes, for exports that take a picture of any size."""

import numpy as np
from onnx import GraphProto

from lookonce.inference.preprocess import MAX_ASPECT_RATIO
from lookonce.runtime.description import Description
from lookonce.runtime.graph_edit import graph_of, typed

# fitting.place, for each fit. Sizes are (height, width), in double precision as they are there.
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
    oblong = Min (longer, most_oblong)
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
    "snug": _SNUG,
}

# pixels.resize: each turn halves the picture, until one brings it to `resized`. ONNX's own Resize
# rounds unlike OpenCV's, enough to move a score by 0.01, so OpenCV's integer steps are spelt out.
_NEIGHBOURS = """
    {axis}_from = Gather (larger_size, {axis}_axis)
    {axis}_to = Gather (smaller_size, {axis}_axis)
    {axis}_zoom = Div ({axis}_to, {axis}_from)
    {axis}_step = Div (one, {axis}_zoom)
    {axis}_centres = Range (half, {axis}_to, one)
    {axis}_moved = Mul ({axis}_centres, {axis}_step)
    {axis}_exact = Sub ({axis}_moved, half)
    {axis}_single = Cast <to = 1> ({axis}_exact)
    {axis}_low_at = Floor ({axis}_single)
    {axis}_high_share = Sub ({axis}_single, {axis}_low_at)
    {axis}_low_share = Sub (whole, {axis}_high_share)
    {axis}_high_at = Add ({axis}_low_at, whole)
    {axis}_edge = Sub ({axis}_from, one)
    {axis}_last = Cast <to = 1> ({axis}_edge)
"""
# The lines on one side of each new one, times their shares in 2048ths.
_WEIGHTED = """
    {axis}_{side}_inside = Clip ({axis}_{side}_at, zero, {axis}_last)
    {axis}_{side}_places = Cast <to = 7> ({axis}_{side}_inside)
    {axis}_{side}_lines = Gather ({axis}_lines, {axis}_{side}_places)
    {axis}_{side}_wide = Cast <to = 6> ({axis}_{side}_lines)
    {axis}_{side}_scaled = Mul ({axis}_{side}_share, unit)
    {axis}_{side}_rounded = Round ({axis}_{side}_scaled)
    {axis}_{side}_column = Unsqueeze ({axis}_{side}_rounded, last_axes)
    {axis}_{side}_weights = Cast <to = 6> ({axis}_{side}_column)
    {axis}_{side} = Mul ({axis}_{side}_wide, {axis}_{side}_weights)
"""
_RESIZE = f"""
turn (int64 count, bool go, uint8[?, ?, 3] larger, double[2] larger_size)
    => (bool again, uint8[?, ?, 3] smaller, double[2] smaller_size) {{
    half_exact = Mul (larger_size, half)
    margins = Sub (half_exact, resized)
    margin = ReduceMin <keepdims = 0> (margins)
    again = Greater (margin, least_margin)
    halved = Floor (half_exact)
    smaller_size = Where (again, halved, resized)
    x_lines = Transpose <perm = [1, 2, 0]> (larger)  # whole lines are the quickest to gather
    {_NEIGHBOURS.format(axis="x")}
    {_WEIGHTED.format(axis="x", side="low")} {_WEIGHTED.format(axis="x", side="high")}
    across = Add (x_low, x_high)
    coarse = Div (across, sixteen)
    y_lines = Transpose <perm = [2, 0, 1]> (coarse)
    {_NEIGHBOURS.format(axis="y")}
    {_WEIGHTED.format(axis="y", side="low")} {_WEIGHTED.format(axis="y", side="high")}
    upper = Div (y_low, two_to_16)
    lower = Div (y_high, two_to_16)
    total = Add (upper, lower)
    raised = Add (total, two)
    result = Div (raised, four)
    smaller = Cast <to = 2> (result)
}}"""

# fitting.fit.
_FIT = """
fit (uint8[height, width, 3] image) => (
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

    fitted, fitted_size = Loop ("", yes, image, size) <body = BODY>
    planes = Transpose <perm = [2, 0, 1]> (fitted)
    batch = Unsqueeze (planes, zero_axis)
    levels = Cast <to = 1> (batch)
    pads_exact = Concat <axis = 0> (no_pads, before, no_pads, after)
    pads = Cast <to = 7> (pads_exact)
    padded = Pad (levels, pads, fill)
    images = Mul (padded, per_level)

    offset_double = Gather (before, xyxy)
    image_offset = Cast <to = 1> (offset_double)
    size_double = Gather (size, xyxy)
    image_size = Cast <to = 1> (size_double)
    resized_double = Gather (resized, xyxy)
    resized_size = Cast <to = 1> (resized_double)
    image_scale = Div (image_size, resized_size)
}"""


def fitting_graph(description: Description) -> GraphProto:
    """`image` -> `images`, and its offset, scale and size as x, y, x, y, to bring boxes back."""
    (width, height), multiple = description.size, description.multiple or 32
    doubles = {
        "nominal": [height, width],
        "multiple": multiple,
        "cells": width * height / multiple**2,
        "most_oblong": MAX_ASPECT_RATIO,
        "one": 1,
        "to_width": [0, 0.5],
        "share_before": 0 if description.fit == "corner" else 0.5,
        "least_margin": np.inf if description.foreign else 0,
        "no_pads": [0, 0],
    }
    constants = typed(np.float64, **doubles, half=0.5) | typed(np.bool_, yes=True)
    constants |= typed(np.float32, fill=description.fill, per_level=1 / 255, unit=2048)
    constants |= typed(np.float32, zero=0, whole=1)
    constants |= typed(np.int32, two=2, four=4, sixteen=16, two_to_16=2**16)
    constants |= typed(
        np.int64, first_two=[0, 1], swap=[1, 0], xyxy=[1, 0, 1, 0], y_axis=0, x_axis=1
    )
    constants |= typed(np.int64, zero_axis=[0], last_axes=[-2, -1])
    text = _FIT.replace("PLACE", _PLACES[description.fit]).replace("BODY", _RESIZE)
    return graph_of(text, constants)

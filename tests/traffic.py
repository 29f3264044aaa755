"""Squares that move at known speeds, and a model that finds them wherever they are."""

import numpy as np
import onnx.parser
from onnx import numpy_helper

from clips import write_clip
from lookonce.runtime.description import Description
from lookonce.runtime.model import with_description

SIZE = (256, 192)
RATE = 10


def square_graph(classes=("red", "green", "blue")):
    """A model that gives, for each of red, green and blue, the box around all of that colour."""
    width, height = SIZE
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        squares (float[1, 3, {height}, {width}] images) => (
            float[1, 3, 4] boxes, float[1, 3, 3] scores
        ) {{
            purity = Conv (images, contrast)
            rounded = Round (purity)
            lit = Relu (rounded)
            columns = ReduceMax <axes = [2], keepdims = 0> (lit)
            rows = ReduceMax <axes = [3], keepdims = 0> (lit)
            x1 = ArgMax <axis = 2> (columns)
            y1 = ArgMax <axis = 2> (rows)
            x2 = ArgMax <axis = 2, select_last_index = 1> (columns)
            y2 = ArgMax <axis = 2, select_last_index = 1> (rows)
            corners = Concat <axis = 2> (x1, y1, x2, y2)
            boxes = Cast <to = 1> (corners)
            present = ReduceMax <axes = [2]> (rows)
            scores = Mul (present, own)
        }}""")
    eye = np.eye(3, dtype=np.float32)
    constants = {"contrast": (2 * eye - 1)[..., None, None], "own": 0.95 * eye}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    described = Description("squares", classes, SIZE, confidence=0.5)
    return with_description(model.SerializeToString(), described)


def road(index):
    """In 4 s, red goes down past y = 96 at 2 s, and blue goes up past it at 1.5 s."""
    pixels = np.full((SIZE[1], SIZE[0], 3), 128, np.uint8)
    for x, y, colour in ((64, 36 + 3 * index, (255, 0, 0)), (192, 141 - 3 * index, (0, 0, 255))):
        pixels[y - 20 : y + 20, x - 20 : x + 20] = colour
    return pixels


GATE = "gate=0,96,256,96"
YARD = "yard=0,66,128,66,128,192,0,192"
"""Red enters it at 1 s, and is still there at the end."""


def write_road(folder):
    """The paths of the model, and of a clip of the road."""
    (folder / "squares.onnx").write_bytes(square_graph())
    return folder / "squares.onnx", write_clip(folder / "road.mp4", 40, RATE, paint=road)

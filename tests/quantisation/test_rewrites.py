"""The quicker layers give what the plain ones give."""

import numpy as np
import onnx
import pytest

from lookonce.quantisation.rewrites import give_fourth_channel, move_bytes
from lookonce.runtime.graph_edit import typed
from lookonce.runtime.session import open_session

RANDOM = np.random.default_rng(0)
CONSTANTS = typed(np.uint8, zero=7) | typed(
    np.float32,
    mean=[[[0.485]], [[0.456]], [[0.406]]],
    deviation=[[[0.229]], [[0.5]], [[0.1]]],
    kernels=RANDOM.normal(size=(5, 3, 3, 3)),
    scale=1 / 200,
    coarser=1 / 20,
    twice=[1, 1, 2, 2],
    thrice=[1, 1, 3, 3],
)
NEAREST = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'


def model_of(body):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> '
        f"g (float[1, 3, H, W] images) => (float[1, C, Y, X] out) {{ {body} }}"
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in CONSTANTS.items())
    return model


def kinds_after(change, model, tolerance=0):
    """The kinds of node that `change` leaves, having checked that it keeps the output."""
    before = open_session(model.SerializeToString())
    change(model.graph)
    onnx.checker.check_model(model)
    after = open_session(model.SerializeToString())
    for shape in (1, 1), (4, 7), (9, 2):
        feed = {"images": RANDOM.random((1, 3, *shape), np.float32)}
        np.testing.assert_allclose(after.run(None, feed), before.run(None, feed), 0, tolerance)
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize(
    ("start", "left"),
    [
        ("centred = Sub(images, mean) x = Div(centred, deviation)", []),
        ("x = Div(images, deviation)", ["Div"]),
        ("centred = Sub(mean, images) x = Div(centred, deviation)", ["Sub", "Div"]),
        ("centred = Sub(images, scale) x = Div(centred, deviation)", ["Sub", "Div"]),
    ],
)
def test_the_first_layer_takes_over_normalising_even_at_the_edges(start, left):
    model = model_of(start + " out = Conv <pads = [1, 1, 1, 1]> (x, kernels)")
    assert kinds_after(give_fourth_channel, model, 1e-4) == [*left, "Pad", "Conv"]


def test_padding_comes_after_rounding():
    model = model_of("""
        pads = Constant <value_ints = [0, 0, 0, 0, 0, 1, 0, 0]> ()
        "int8/four_channels" = Pad(images, pads, coarser)
        levels = QuantizeLinear("int8/four_channels", scale, zero)
        out = DequantizeLinear(levels, scale, zero)""")
    assert kinds_after(lambda graph: move_bytes(graph, {}), model)[-2] == "Pad"


@pytest.mark.parametrize(
    ("options", "factors", "scale", "replaced"),
    [
        (NEAREST, "twice", "scale", True),
        (NEAREST, "thrice", "scale", False),
        (NEAREST, "twice", "coarser", False),
        (NEAREST + ', mode = "linear"', "twice", "scale", False),
        (NEAREST.replace("floor", "ceil"), "twice", "scale", False),
    ],
)
def test_only_plain_doubling_is_done_by_copying(options, factors, scale, replaced):
    model = model_of(f"""
        levels = QuantizeLinear(images, scale, zero)
        small = DequantizeLinear(levels, scale, zero)
        large = Resize <{options}> (small, , {factors})
        rounded = QuantizeLinear(large, {scale}, zero)
        out = DequantizeLinear(rounded, {scale}, zero)""")
    kinds = kinds_after(lambda graph: move_bytes(graph, {"large": 3}), model)
    assert ("Resize" not in kinds) == replaced

"""A graph with its convolutions in 8 bits: static quantisation, in ONNX's QDQ form."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import onnx
from onnx import ModelProto, NodeProto

from lookonce.boxes import Floats
from lookonce.errors import ModelError
from lookonce.quantisation.equalisation import equalise, round_weights
from lookonce.quantisation.rewrites import give_fourth_channel, move_bytes
from lookonce.runtime.graph_edit import in_opset, name_nodes
from lookonce.runtime.session import onnxruntime, open_session

_MIN_OPSET = 13  # for a scale for each channel
_MAX_WEIGHT = 64
# The layers between convolutions that ONNX Runtime can run in 8 bits.
_BETWEEN = ("Relu", "LeakyRelu", "Clip", "Sigmoid", "Add", "Mul", "Concat", "Resize", "MaxPool")


class _Seen(NamedTuple):
    """A tensor's least and greatest value, and each channel's mean and greatest magnitude.

    All are averaged over the inputs, which clips a few outliers and gives the rest finer steps.
    """

    least: np.float32
    greatest: np.float32
    means: Floats
    reaches: Floats


def to_int8(graph: bytes, inputs: Sequence[Floats]) -> bytes:
    """A serialised graph, calibrated on `inputs`, which are preprocessed images.

    Weights get only 7 bits. CPUs without VNNI add each pair of products in 16 bits, which
    2 × 255 × 127 would overflow, and 2 × 255 × 64 does not.
    """
    model = onnx.load_model_from_string(graph)
    if any(node.op_type in ("QuantizeLinear", "DequantizeLinear") for node in model.graph.node):
        raise ModelError("the model is quantised already; give the float one")
    model = in_opset(model, _MIN_OPSET)
    if not _inner_nodes(model):
        raise ModelError("the model has too few convolutions to gain from 8 bits")
    give_fourth_channel(model.graph)
    name_nodes(model.graph)
    nodes = _inner_nodes(model)
    equalise(
        model.graph, {name: each.reaches for name, each in _observe(model, nodes, inputs).items()}
    )
    seen = _observe(model, nodes, inputs)
    round_weights(
        model.graph, nodes, {name: each.means for name, each in seen.items()}, _MAX_WEIGHT
    )

    onnxruntime()  # before the quantiser imports it
    from onnxruntime import quantization

    limits = {name: [{"rmin": each.least, "rmax": each.greatest}] for name, each in seen.items()}
    feeds = iter([{"images": inputs[0]}])
    with tempfile.TemporaryDirectory() as folder, _quietly():
        onnx.save(model, source := Path(folder, "float.onnx"))
        quantization.quantize_static(
            source,
            path := Path(folder, "model.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=["Conv", *_BETWEEN],
            nodes_to_quantize=[node.name for node in nodes],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": limits},
        )
        model = onnx.load(path)
    move_bytes(model.graph, {name: len(each.means) for name, each in seen.items()})
    name_nodes(model.graph)
    serialised: bytes = model.SerializeToString()
    return serialised


def _inner_nodes(model: ModelProto) -> list[NodeProto]:
    """The layers from the first convolution up to the last ones.

    Those stay float, and so does the decoding: box sizes and class scores cannot share a scale.
    """
    before_convolution = set[str]()
    for node in reversed(model.graph.node):
        if node.op_type == "Conv" or before_convolution.intersection(node.output):
            before_convolution.update(node.input)
    inner, features = [], set[str]()
    for node in model.graph.node:
        if node.op_type == "Conv" or (node.op_type != "Shape" and features & {*node.input[:1]}):
            features.update(node.output)
            if node.output[0] in before_convolution and node.op_type in ("Conv", *_BETWEEN):
                inner.append(node)
    return inner


def _observe(
    model: ModelProto, nodes: Sequence[NodeProto], inputs: Sequence[Floats]
) -> dict[str, _Seen]:
    names = sorted({name for node in nodes for name in (node.input[0], node.output[0])})
    probe = ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(probe.SerializeToString())
    rows: dict[str, list[_Seen]] = {name: [] for name in names}
    for images in inputs:
        for name, values in zip(names, session.run(names, {"images": images}), strict=True):
            channels = values.reshape(values.shape[1], -1)
            low, high = channels.min(axis=1, initial=0), channels.max(axis=1, initial=0)
            rows[name].append(
                _Seen(low.min(), high.max(), channels.mean(axis=1), np.maximum(-low, high))
            )
    return {
        name: _Seen(*(np.mean(column, axis=0) for column in zip(*each, strict=True)))
        for name, each in rows.items()
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """The quantiser logs advice for its own callers, and to the root logger."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)

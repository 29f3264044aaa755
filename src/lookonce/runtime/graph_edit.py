"""Cutting and joining ONNX graphs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray
from onnx import ModelProto, helper, numpy_helper

from lookonce.runtime.description import LAYOUT_KEY
from lookonce.runtime.session import open_session

_ONLY_READ_SHAPES = ("Shape", "Size")


def typed(kind: type, **values: object) -> dict[str, NDArray[Any]]:
    """Constants for `graph_of`."""
    return {name: np.array(value, kind) for name, value in values.items()}


def graph_of(text: str, constants: Mapping[str, NDArray[Any]]) -> onnx.GraphProto:
    """A graph from ONNX's text form. Its own names get a prefix, to be unlike any network's."""
    graph = onnx.parser.parse_graph(text)
    words = set(re.findall(r"\w+", text))  # ONNX Runtime warns of constants that nothing reads
    graph.initializer.extend(
        numpy_helper.from_array(v, k) for k, v in constants.items() if k in words
    )
    outer = {value.name for value in (*graph.input, *graph.output)}

    def renamed(name: str) -> str:
        return name if name in outer or not name else f"{graph.name}/{name}"

    for each in _with_bodies(graph):
        for value in (*each.input, *each.output, *each.initializer):
            value.name = renamed(value.name)
        for node in each.node:
            node.input[:] = [renamed(name) for name in node.input]
            node.output[:] = [renamed(name) for name in node.output]
    return graph


def name_nodes(graph: onnx.GraphProto) -> None:
    """Give each node a name of its own, without which some runtimes' optimisers fail."""
    nodes = (node for each in _with_bodies(graph) for node in each.node)
    for index, node in enumerate(nodes):
        node.name = f"{node.op_type}_{index}"


def _with_bodies(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """`graph`, and those inside its loops and branches."""
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("g"):
            yield from _with_bodies(attribute.g)


def joined(model: ModelProto, *graphs: onnx.GraphProto) -> ModelProto:
    """`graphs` in a row, meeting where their names are equal, with `model`'s operator sets."""
    inner = {v.name: v for graph in reversed(graphs[:-1]) for v in graph.output}
    whole = helper.make_graph(
        [node for graph in graphs for node in graph.node],
        "lookonce",
        graphs[0].input,
        graphs[-1].output,
        [constant for graph in graphs for constant in graph.initializer],
        value_info=list(inner.values()),
    )
    return helper.make_model(whole, ir_version=model.ir_version, opset_imports=model.opset_import)


def in_opset(model: ModelProto, minimum: int) -> ModelProto:
    """`model`, converted if its operator set is older than `minimum`."""
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    return onnx.version_converter.convert_version(model, minimum) if opset < minimum else model


def part(model: ModelProto, inputs: Sequence[str], outputs: Sequence[str]) -> ModelProto:
    """Only what leads from `inputs` to `outputs`."""
    return onnx.utils.Extractor(model).extract_model(list(inputs), list(outputs))


def network_of(model: ModelProto) -> ModelProto:
    """The part from `images` to `boxes` and `scores`, of a lookonce model or of an export."""
    return part(model, ["images"], ["boxes", "scores"])


def without_layout(graph: bytes) -> bytes:
    """A serialised `raw` or `nms` export as the network inside it. Any other graph as it is."""
    model = onnx.load_model_from_string(graph)
    if all(each.key != LAYOUT_KEY for each in model.metadata_props):
        return graph
    network = network_of(model)
    network.metadata_props.extend(each for each in model.metadata_props if each.key != LAYOUT_KEY)
    serialised: bytes = network.SerializeToString()
    return serialised


def with_fixed_size(model: ModelProto, width: int, height: int) -> ModelProto:
    """A network for one size of input, with all that depends on the size alone worked out.

    Many runtimes cannot do arithmetic on shapes. They get its results as constants instead.
    """
    results = [value.name for value in model.graph.output]
    varying, nodes = {"images"}, []
    for node in model.graph.node:
        reads_pixels = varying.intersection(node.input) and node.op_type not in _ONLY_READ_SHAPES
        # Outputs keep their nodes, and 8-bit weights stay 8-bit.
        if reads_pixels or set(node.output) & set(results) or node.op_type == "DequantizeLinear":
            varying.update(node.output)
            nodes.append(node)
    known = varying | {"", *(constant.name for constant in model.graph.initializer)}
    needed = sorted({name for node in nodes for name in node.input} - known)

    probe = ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in needed)
    names = needed + results
    images = np.zeros((1, 3, height, width), np.float32)
    arrays = open_session(probe.SerializeToString()).run(names, {"images": images})
    values = dict(zip(names, arrays, strict=True))

    def declared(name: str, like: NDArray[Any]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, like.shape)

    constants = [numpy_helper.from_array(values[name], name) for name in needed]
    graph = helper.make_graph(
        nodes,
        model.graph.name,
        [declared("images", images)],
        [declared(name, values[name]) for name in results],
        [*model.graph.initializer, *constants],
    )
    return part(joined(model, graph), ["images"], results)

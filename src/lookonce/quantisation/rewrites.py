"""Quicker forms of the layers that only move or shift numbers, which in 8 bits take a large share.

None of them changes what a graph computes.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from lookonce.boxes import Floats

_PADDED = "int8/four_channels"


class _Wiring:
    """The node that writes each tensor of a graph, and its constants."""

    def __init__(self, graph: GraphProto) -> None:
        self.constants = {each.name: each for each in graph.initializer}
        self.writer: dict[str, NodeProto] = defaultdict(NodeProto)
        for node in graph.node:
            self.writer |= dict.fromkeys(node.output, node)
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self.constants[node.output[0]] = node.attribute[0].t

    def constant(self, name: str) -> Floats:
        """The tensor's value, or an empty array if it is no constant."""
        tensor = self.constants.get(name)
        return np.empty(0) if tensor is None else numpy_helper.to_array(tensor)


def give_fourth_channel(graph: GraphProto) -> None:
    """Pad the first layer's input, since the fast 8-bit kernels take channels in fours.

    If that input is (images - mean) / std, the layer takes over the arithmetic. The new
    channel then holds ones, whose weights subtract the mean everywhere but beyond the edges.
    """
    wiring, first = _Wiring(graph), next(node for node in graph.node if node.op_type == "Conv")
    kernels = wiring.constant(first.input[1])
    if kernels.shape[1:2] != (3,):
        return
    source, fill = first.input[0], 0
    mean: Floats = np.zeros((3, 1, 1), np.float32)
    if normalisation := _normalisation(wiring, source):
        mean, std = normalisation
        source, kernels, fill = "images", kernels / std, 1
    padded = np.concatenate([kernels, -(kernels * mean).sum(axis=1, keepdims=True)], axis=1)
    wiring.constants[first.input[1]].CopyFrom(numpy_helper.from_array(padded, first.input[1]))
    added = {
        "int8/pads": np.array([0, 0, 0, 0, 0, 1, 0, 0], np.int64),
        "int8/fill": np.float32(fill),
    }
    graph.initializer.extend(numpy_helper.from_array(np.asarray(v), k) for k, v in added.items())
    first.input[0] = _PADDED
    _insert(graph, first, [helper.make_node("Pad", [source, *added], [_PADDED])])
    _prune(graph)


def _normalisation(wiring: _Wiring, name: str) -> tuple[Floats, Floats] | None:
    divide = wiring.writer[name]
    if divide.op_type != "Div":
        return None
    subtract = wiring.writer[divide.input[0]]
    if subtract.op_type != "Sub" or subtract.input[0] != "images":
        return None
    mean, std = (wiring.constant(node.input[1]) for node in (subtract, divide))
    return (mean, std) if mean.shape == std.shape == (3, 1, 1) else None


def move_bytes(graph: GraphProto, channels: Mapping[str, int]) -> None:
    """In a quantised graph, pad and enlarge by copying 8-bit values. `channels` is by tensor."""
    wiring = _Wiring(graph)
    for rounding in [node for node in graph.node if node.op_type == "QuantizeLinear"]:
        node = wiring.writer[rounding.input[0]]
        if rounding.input[0] == _PADDED:
            steps = _padding(node, rounding)
        elif _doubles(wiring, node, rounding):
            small, large = wiring.writer[node.input[0]].input[0], rounding.output[0]
            steps = _doubling(small, large, channels[node.output[0]])
        else:
            continue
        _insert(graph, rounding, steps)
        del rounding.output[:]
    _prune(graph)


def _padding(pad: NodeProto, rounding: NodeProto) -> list[NodeProto]:
    """The same two steps the other way round, so that a quarter as many bytes are padded."""
    source, pads, fill = pad.input
    scaling = rounding.input[1:]
    return [
        helper.make_node("QuantizeLinear", [source, *scaling], ["int8/three_channels"]),
        helper.make_node("QuantizeLinear", [fill, *scaling], ["int8/level"]),
        helper.make_node("Pad", ["int8/three_channels", pads, "int8/level"], rounding.output),
    ]


def _doubles(wiring: _Wiring, node: NodeProto, rounding: NodeProto) -> bool:
    """Whether `node` repeats each 8-bit value twice across and twice down."""
    if node.op_type != "Resize" or len(node.input) != 3:
        return False
    before = wiring.writer[node.input[0]]
    options = {each.name: each.s for each in node.attribute}
    return (
        before.op_type == "DequantizeLinear"
        and before.input[1:] == rounding.input[1:]
        and wiring.constant(node.input[2]).tolist() == [1, 1, 2, 2]
        and options.get("mode", b"nearest") == b"nearest"
        and options.get("coordinate_transformation_mode") == b"asymmetric"
        and options.get("nearest_mode") == b"floor"
    )


def _doubling(small: str, large: str, channels: int) -> list[NodeProto]:
    """ONNX Runtime keeps 8-bit tensors with their channels last, so both transpositions cancel."""
    cells, wider, taller, shape, doubled = (f"{large}/{step}" for step in range(5))
    sides = numpy_helper.from_array(np.array([0, -1, 0, channels], np.int64))
    return [
        helper.make_node("Transpose", [small], [cells], perm=[0, 2, 3, 1]),
        helper.make_node("Concat", [cells, cells], [wider], axis=3),
        helper.make_node("Concat", [wider, wider], [taller], axis=2),
        helper.make_node("Constant", [], [shape], value=sides),
        helper.make_node("Reshape", [taller, shape], [doubled]),
        helper.make_node("Transpose", [doubled], [large], perm=[0, 3, 1, 2]),
    ]


def _insert(graph: GraphProto, before: NodeProto, nodes: list[NodeProto]) -> None:
    place = next(index for index, node in enumerate(graph.node) if node is before)
    for node in reversed(nodes):
        graph.node.insert(place, node)


def _prune(graph: GraphProto) -> None:
    """Drop the nodes and constants that lead to no output."""
    needed = {value.name for value in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(_reads(graph.node[index]))
        else:
            del graph.node[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]


def _reads(node: NodeProto) -> Iterator[str]:
    """Its inputs, and those of the nodes in its branches or body."""
    yield from node.input
    for attribute in node.attribute:
        yield from (value.name for value in attribute.g.output)
        for inner in attribute.g.node:
            yield from _reads(inner)

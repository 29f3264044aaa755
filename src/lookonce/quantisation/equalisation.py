"""Cross-layer equalisation and bias correction, so that a graph loses less in 8 bits.

Both are from Nagel et al. 2019, "Data-Free Quantization Through Weight Equalization and Bias
Correction"; here the ranges and means are measured on images.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from onnx import GraphProto, NodeProto, numpy_helper

from lookonce.boxes import Floats

# Each of these gives a channel k times as large when its inputs' is.
_SCALE_FREE = ("Relu", "LeakyRelu", "Add", "Resize", "MaxPool")
_MAX_GAIN = 8


class _Weights:
    """The constants that only one node reads, which can therefore be changed."""

    def __init__(self, graph: GraphProto) -> None:
        uses = Counter(name for node in graph.node for name in node.input)
        self._tensors = {each.name: each for each in graph.initializer if uses[each.name] == 1}

    def owns(self, node: NodeProto) -> bool:
        return node.op_type == "Conv" and set(node.input[1:]) <= self._tensors.keys()

    def __getitem__(self, name: str) -> Floats:
        return numpy_helper.to_array(self._tensors[name])

    def __setitem__(self, name: str, values: Floats) -> None:
        self._tensors[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))


def equalise(graph: GraphProto, reaches: Mapping[str, Floats]) -> None:
    """Cross-layer equalisation: even out a tensor's channels, which will share one scale.

    `reaches` holds each channel's greatest magnitude. A channel is multiplied in the convolutions
    that write it and divided in those that read it, so the graph's outputs stay the same.
    """
    weights = _Weights(graph)
    for tensors, writers, readers in _streams(graph):
        if not (tensors <= reaches.keys() and all(map(weights.owns, writers + readers))):
            continue
        reach = np.max([reaches[name] for name in tensors], axis=0) + 1e-12
        # Halfway, since a reader's weights for all those channels share one scale too.
        gains = np.minimum(np.sqrt(reach.max() / reach), _MAX_GAIN)
        for name in (name for node in writers for name in node.input[1:]):
            weights[name] = (weights[name].T * gains).T
        for node in readers:
            kernels = weights[node.input[1]]
            weights[node.input[1]] = kernels / _by_kernel(gains, kernels)[..., None, None]


def _streams(graph: GraphProto) -> Iterator[tuple[set[str], list[NodeProto], list[NodeProto]]]:
    """Each set of tensors that scale-free layers join, and the nodes that write and read it."""
    streams: dict[str, set[str]] = {}
    writers, readers = defaultdict(list), defaultdict(list)
    for node in graph.node:
        if node.op_type in _SCALE_FREE:
            names = [*node.input[: 2 if node.op_type == "Add" else 1], node.output[0]]
            joined = set(names).union(*(streams.get(name, ()) for name in names))
            streams |= dict.fromkeys(joined, joined)
        elif node.op_type != "Shape":
            for name in node.output:
                streams[name] = {name}
                writers[name].append(node)
            for name in node.input:
                readers[name].append(node)
    outer = {value.name for value in (*graph.input, *graph.output, *graph.initializer)}
    for stream in {id(each): each for each in streams.values()}.values():
        if not stream & outer:
            into, out = ([n for name in stream for n in by[name]] for by in (writers, readers))
            yield stream, into, out


def _by_kernel(values: Floats, kernels: Floats) -> Floats:
    """A value for each input channel -> (outputs, inputs of a group), as the kernels lie."""
    groups = values.reshape(-1, kernels.shape[1])
    return groups.repeat(len(kernels) // len(groups), axis=0)


def round_weights(
    graph: GraphProto, nodes: Sequence[NodeProto], means: Mapping[str, Floats], largest: int
) -> None:
    """Round the kernels of `nodes` to `largest` steps either way, as the quantiser then finds them.

    `means` holds each channel's mean, for bias correction: the mean error comes off the biases.
    """
    weights = _Weights(graph)
    for node in filter(weights.owns, nodes):
        kernels = weights[node.input[1]]
        step = np.abs(kernels).max(axis=(1, 2, 3), keepdims=True) / largest + 1e-30
        rounded = _keeping_sums(kernels / step) * step
        weights[node.input[1]] = rounded
        errors = (rounded - kernels).sum(axis=(2, 3)) * _by_kernel(means[node.input[0]], kernels)
        for bias in node.input[2:]:
            weights[bias] = weights[bias] - errors.sum(axis=1)


def _keeping_sums(kernels: Floats) -> Floats:
    """Whole numbers with each kernel's sum, which matters most: neighbouring pixels are alike."""
    taps = kernels.reshape(*kernels.shape[:2], -1).astype(np.float64)
    nearest = np.rint(taps)
    excess = np.rint((nearest - taps).sum(axis=2, keepdims=True))
    ranks = (np.sign(excess) * (taps - nearest)).argsort(axis=2).argsort(axis=2)
    rounded: Floats = nearest - np.sign(excess) * (ranks < np.abs(excess))
    return rounded.reshape(kernels.shape)

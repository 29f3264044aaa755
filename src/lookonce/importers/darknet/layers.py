"""Darknet's layers. Each function adds one section's nodes to the graph, and gives its output."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from lookonce.importers.darknet.cfg import Section
from lookonce.importers.darknet.graph import Graph
from lookonce.importers.darknet.weights import Block


@dataclass(frozen=True)
class Features:
    """A (1, channels, rows, columns) value, at the size that the cfg gives.

    stride: input pixels a cell, by the strides so far; None once a layer has fixed the size.
    """

    name: str
    channels: int
    rows: int
    columns: int
    stride: Fraction | None

    @property
    def grid(self) -> tuple[int, int]:
        return self.rows, self.columns

    def strided(self, step: int | Fraction) -> Fraction | None:
        return self.stride and self.stride * step


@dataclass
class Trunk:
    """The image, and the output of each layer so far. A head's is None: nothing may read it."""

    image: Features
    graph: Graph = field(default_factory=Graph)
    outputs: list[Features | None] = field(default_factory=list)

    def previous(self, section: Section) -> Features:
        return self._output(section, None, -1) if self.outputs else self.image

    def named(self, section: Section, key: str) -> list[Features]:
        """The outputs that `key` lists: from the first layer, or if negative, back from here."""
        return [self._output(section, key, index) for index in section.numbers(key, int)]

    def _output(self, section: Section, key: str | None, index: int) -> Features:
        if not -len(self.outputs) <= index < len(self.outputs):
            raise section.error(key, "names a layer that does not come before it; correct it")
        if (features := self.outputs[index]) is None:
            raise section.error(key, "reads a head's output; route from the layer before the head")
        return features


_ACTIVATIONS: dict[str, Callable[[Graph, str], str]] = {
    "linear": lambda graph, x: x,
    "leaky": lambda graph, x: graph.add("LeakyRelu", x, alpha=0.1),
    "relu": lambda graph, x: graph.add("Relu", x),
    "logistic": lambda graph, x: graph.add("Sigmoid", x),
    "swish": lambda graph, x: graph.add("Mul", x, graph.add("Sigmoid", x)),
    "mish": lambda graph, x: graph.add("Mul", x, graph.add("Tanh", graph.add("Softplus", x))),
}


def _activate(graph: Graph, section: Section, value: str, default: str = "logistic") -> str:
    name = section.word("activation", default)
    if name not in _ACTIVATIONS:
        raise section.error("activation", f"is not supported; use {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name](graph, value)


def _windows(section: Section, x: Features, size: int, step: int, padding: int) -> tuple[int, int]:
    """The rows and columns of a window's places, where `padding` is both sides' together."""
    rows, columns = ((side + padding - size) // step + 1 for side in x.grid)
    if min(rows, columns) < 1:
        raise section.error(
            "size", f"does not fit its {x.columns}×{x.rows} input; raise width and height in [net]"
        )
    return rows, columns


def convolutional(trunk: Trunk, section: Section) -> Features:
    graph, x = trunk.graph, trunk.previous(section)
    filters, groups = section.number("filters", 1), section.number("groups", 1)
    size, step = section.number("size", 1), section.number("stride", 1)
    padding = section.number("padding", 0, least=0)
    padding = size // 2 if section.flag("pad") else padding
    if x.channels % groups or filters % groups:
        raise section.error(
            "groups", f"does not divide {x.channels} inputs and {filters} filters; correct it"
        )
    normalised = section.flag("batch_normalize") | section.flag("cbn")
    kernel = filters, x.channels // groups, size, size
    learned = graph.learned(Block(section.kind, kernel, (filters,), normalised))
    sums = graph.add(
        "Conv",
        x.name,
        *learned,
        group=groups,
        kernel_shape=[size] * 2,
        strides=[step] * 2,
        pads=[padding] * 4,
    )
    grid = _windows(section, x, size, step, 2 * padding)
    return Features(_activate(graph, section, sums), filters, *grid, x.strided(step))


def maxpool(trunk: Trunk, section: Section) -> Features:
    x = trunk.previous(section)
    step = section.number("stride", 1)
    size = section.number("size", step)
    padding = section.number("padding", size - 1, least=0, most=2 * (size - 1))
    pads = [padding // 2] * 2 + [padding - padding // 2] * 2
    name = trunk.graph.add(
        "MaxPool", x.name, kernel_shape=[size] * 2, strides=[step] * 2, pads=pads
    )
    return Features(name, x.channels, *_windows(section, x, size, step, padding), x.strided(step))


def upsample(trunk: Trunk, section: Section) -> Features:
    x, times = trunk.previous(section), section.number("stride", 2)
    name = trunk.graph.add(
        "Resize",
        x.name,
        "",
        [1.0, 1.0, times, times],
        mode="nearest",
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    )
    grid = x.rows * times, x.columns * times
    return Features(name, x.channels, *grid, x.strided(Fraction(1, times)))


def reorg(trunk: Trunk, section: Section) -> Features:
    """Not space-to-depth: Darknet reads the memory as a larger map with fewer channels first."""
    graph, x, step = trunk.graph, trunk.previous(section), section.number("stride", 1)
    if x.channels % step**2 or x.rows % step or x.columns % step:
        shape = f"{x.columns}×{x.rows}×{x.channels}"
        raise section.error("stride", f"does not divide its {shape} input; correct the sizes")

    def reshaped(value: str, times: list[int], over: list[int]) -> str:
        shape = graph.add("Div", graph.add("Mul", graph.add("Shape", x.name), times), over)
        return graph.add("Reshape", value, shape)

    deep, wide = [1, step**2, 1, 1], [1, 1, step, step]
    blocks = graph.add("SpaceToDepth", reshaped(x.name, wide, deep), blocksize=step)
    grid = x.rows // step, x.columns // step
    return Features(reshaped(blocks, deep, wide), x.channels * step**2, *grid, x.strided(step))


def _same_grid(section: Section, key: str, sources: list[Features]) -> None:
    if len({source.grid for source in sources}) > 1:
        sizes = " and ".join(f"{source.columns}×{source.rows}" for source in sources)
        raise section.error(
            key, f"joins maps of {sizes}, which must be alike; check width and height in [net]"
        )


def route(trunk: Trunk, section: Section) -> Features:
    """Joins the channels of earlier layers. With `groups`, only one part of each is taken."""
    graph, sources = trunk.graph, trunk.named(section, "layers")
    _same_grid(section, "layers", sources)
    groups = section.number("groups", 1)
    group = section.number("group_id", 0, least=0, most=groups - 1)
    parts = []
    for source in sources:
        share, left = divmod(source.channels, groups)
        if left:
            raise section.error("groups", f"does not divide {source.channels} channels; correct it")
        ends = share * group, share * (group + 1)
        parts.append(graph.slice(source.name, *ends, axis=1) if groups > 1 else source.name)
    name = graph.add("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
    return replace(sources[0], name=name, channels=sum(s.channels for s in sources) // groups)


def shortcut(trunk: Trunk, section: Section) -> Features:
    """Adds earlier layers to the previous one, on the channels that they share."""
    graph, x, sources = trunk.graph, trunk.previous(section), trunk.named(section, "from")
    _same_grid(section, "from", [x, *sources])  # the two Darknets differ on other sizes
    total = x.name
    for source in sources:
        term, lacking = source.name, x.channels - source.channels
        if lacking:  # negative padding cuts
            term = graph.add("Pad", term, [0, 0, 0, 0, 0, lacking, 0, 0])
        total = graph.add("Add", total, term)
    return replace(x, name=_activate(graph, section, total, "linear"))


def connected(trunk: Trunk, section: Section) -> Features:
    graph, x, outputs = trunk.graph, trunk.previous(section), section.number("output", 1)
    kernel = outputs, x.channels * x.rows * x.columns
    learned = graph.learned(
        Block(section.kind, kernel, (outputs,), section.flag("batch_normalize"))
    )
    sums = graph.add("Gemm", graph.add("Flatten", x.name), *learned, transB=1)
    name = _activate(graph, section, graph.add("Reshape", sums, [-1, outputs, 1, 1]))
    return Features(name, outputs, 1, 1, None)


def local(trunk: Trunk, section: Section) -> Features:
    """A convolution with a kernel and a bias of its own at every place."""
    graph, x = trunk.graph, trunk.previous(section)
    filters, size, step = (section.number(key, 1) for key in ("filters", "size", "stride"))
    pad = section.number("pad", 0, least=0)
    if pad and 2 * pad != size - 1:  # Darknet then disagrees with itself about the output's size
        raise section.error("pad", f"is not supported with size={size}; use 0 or (size − 1) / 2")
    rows, columns = _windows(section, x, size, step, 2 * pad)
    places, inputs = rows * columns, x.channels * size * size
    block = Block(section.kind, (places, filters, inputs), (filters, rows, columns))
    kernel, bias = graph.learned(block)

    value = graph.add("Pad", x.name, [0, 0, pad, pad] * 2)
    for axis, count in ((3, columns), (2, rows)):
        windows = np.arange(count)[:, None] * step + np.arange(size)
        value = graph.add("Gather", value, windows, axis=axis)
    # (batch, channels, rows, size, columns, size) -> each place's inputs, as a column
    value = graph.add("Transpose", value, perm=[0, 2, 4, 1, 3, 5])
    value = graph.add("MatMul", kernel, graph.add("Reshape", value, [-1, places, inputs, 1]))
    value = graph.add("Transpose", value, perm=[0, 2, 1, 3])
    sums = graph.add("Add", graph.add("Reshape", value, [-1, *block.bias]), bias)
    return Features(_activate(graph, section, sums), filters, rows, columns, None)


LAYERS: dict[str, Callable[[Trunk, Section], Features]] = {
    "convolutional": convolutional,
    "maxpool": maxpool,
    "upsample": upsample,
    "reorg": reorg,
    "route": route,
    "shortcut": shortcut,
    "dropout": Trunk.previous,
    "connected": connected,
    "local": local,
}

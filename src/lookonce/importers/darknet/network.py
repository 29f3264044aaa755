"""A whole Darknet network: a cfg's sections in order, and then its weights."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from onnx import ModelProto

from lookonce.errors import ModelError
from lookonce.importers.darknet.cfg import read_cfg
from lookonce.importers.darknet.heads import HEADS, Decoded, Grid
from lookonce.importers.darknet.layers import LAYERS, Features, Trunk
from lookonce.importers.darknet.weights import Block, read_weights
from lookonce.runtime.description import MAX_SIZE


@dataclass(frozen=True)
class Network:
    """What a cfg describes. Make one with `read_network`; `to_onnx` may be called once."""

    cfg: Path
    letterbox: bool
    trunk: Trunk
    heads: tuple[Decoded, ...]

    @property
    def size(self) -> tuple[int, int]:
        """The input's (width, height)."""
        return self.trunk.image.columns, self.trunk.image.rows

    @property
    def grids(self) -> list[Grid]:
        return [head.grid for head in self.heads]

    @property
    def classes(self) -> int:
        return self.heads[0].grid.classes

    @property
    def blocks(self) -> list[Block]:
        """What the weights file must hold, in order."""
        return self.trunk.graph.blocks

    @property
    def multiple(self) -> int | None:
        """What the sides of another input must be multiples of, or None if only `size` will do.

        Other sizes work where every layer's grid is the input's, divided exactly by its stride.
        """
        multiple, (width, height) = 1, self.size
        for x in filter(None, self.trunk.outputs):
            if x.stride is None or x.columns * x.stride != width or x.rows * x.stride != height:
                return None
            multiple = math.lcm(multiple, x.stride.numerator)
        return None if any(grid.shared_classes for grid in self.grids) else multiple

    def to_onnx(self, weights: Path) -> ModelProto:
        """A graph from `images` to `boxes`, `scores`, `objectness` and each `head_i`."""
        graph, free = self.trunk.graph, self.multiple is not None
        count = "candidates" if free else sum(g.rows * g.columns * g.boxes for g in self.grids)
        outputs: dict[str, list[int | str]] = {}
        for name, last in (("boxes", [4]), ("scores", [self.classes]), ("objectness", [])):
            flat = [graph.add("Reshape", getattr(h, name), [0, -1, *last]) for h in self.heads]
            outputs[graph.add("Concat", *flat, name=name, axis=1)] = ["batch", count, *last]
        for index, head in enumerate(self.heads):
            name, grid = graph.add("Identity", head.raw, name=f"head_{index}"), head.grid
            sides = (f"{name}_rows", f"{name}_columns") if free else (grid.rows, grid.columns)
            outputs[name] = ["batch", *sides, grid.depth]
        image = self.trunk.image
        sides = ("height", "width") if free else image.grid
        inputs = {image.name: ("batch", image.channels, *sides)}
        return graph.finish(read_weights(weights, self.blocks, self.cfg), inputs, outputs)


def read_network(cfg: Path) -> Network:
    """Read a cfg, and refuse by name and line whatever in it would not run as in Darknet."""
    net, *sections = read_cfg(cfg)
    channels = net.number("channels", 0, least=3, most=3)
    height, width = (net.number(key, 0, most=MAX_SIZE) for key in ("height", "width"))
    letterbox = net.flag("letter_box")
    net.refuse_unread()

    trunk = Trunk(Features("images", channels, height, width, Fraction(1)))
    heads: list[Decoded] = []
    for section in sections:
        if section.kind in LAYERS:
            trunk.outputs.append(LAYERS[section.kind](trunk, section))
        elif section.kind in HEADS:
            heads.append(HEADS[section.kind](trunk, section))
            trunk.outputs.append(None)
            if heads[-1].grid.classes != heads[0].grid.classes:
                raise section.error("classes", "differs from the first head's; make them agree")
        else:
            known = ", ".join([*LAYERS, *HEADS])
            raise section.error(None, f"is not supported; give a model made of {known}")
        section.refuse_unread()
    if not heads:
        raise ModelError(f"{cfg}: has no [yolo], [region] or [detection]; give a detector's cfg")
    return Network(cfg, letterbox, trunk, tuple(heads))

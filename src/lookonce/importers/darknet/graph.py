"""An ONNX graph under construction. Its learned numbers are filled in last."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, TensorProto, helper, numpy_helper

from lookonce.boxes import Floats
from lookonce.importers.darknet.weights import Block

OPSET, IR_VERSION = 17, 8

Shapes = Mapping[str, Sequence[int | str]]


class Graph:
    """Values are known by name. Constants keep their kind: float32, or int64 for whole numbers."""

    def __init__(self) -> None:
        self.model = ModelProto(ir_version=IR_VERSION, producer_name="lookonce")
        self.model.opset_import.add(version=OPSET)
        self.model.graph.name = "darknet"
        self.blocks: list[Block] = []

    def add(
        self, operator: str, *inputs: str | ArrayLike, name: str = "", **attributes: Any
    ) -> str:
        """Add a node, and return its output. An input is a value's name, or a constant."""
        name = name or f"{operator.lower()}_{len(self.model.graph.node)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.model.graph.node.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def slice(self, value: str, start: int, end: int, axis: int = -1) -> str:
        return self.add("Slice", value, [start], [end], [axis])

    def learned(self, block: Block) -> tuple[str, str]:
        """Claim the next numbers of the weights file, as a kernel and a bias."""
        self.blocks.append(block)
        return _learned_names(len(self.blocks) - 1)

    def finish(
        self, learned: Iterable[tuple[Floats, Floats]], inputs: Shapes, outputs: Shapes
    ) -> ModelProto:
        """The whole model, given the kernel and bias of each of `blocks`."""
        graph = self.model.graph
        for index, arrays in enumerate(learned):
            graph.initializer.extend(
                map(numpy_helper.from_array, arrays, _learned_names(index), strict=True)
            )
        for ends, shapes in ((graph.input, inputs), (graph.output, outputs)):
            for name, shape in shapes.items():
                ends.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self.model

    def _constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"constant_{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _learned_names(index: int) -> tuple[str, str]:
    return f"kernel_{index}", f"bias_{index}"

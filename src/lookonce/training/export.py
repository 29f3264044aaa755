"""A trained network as an ONNX graph."""

import io
import warnings

import torch
from torch import Tensor, nn

from lookonce.runtime.model import with_description
from lookonce.training.blueprint import Blueprint
from lookonce.training.families import family_of
from lookonce.training.families.family import Network

OPSET = 17


class Decoded(nn.Module):
    """A network and its family's decoding, giving the outputs that `Description` defines."""

    def __init__(self, network: Network, blueprint: Blueprint) -> None:
        super().__init__()
        self.network, self.blueprint = network, blueprint

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        heads = self.network(images)
        decoded = family_of(self.blueprint.arch).decode(heads, self.blueprint)
        return decoded | {f"head_{index}": head for index, head in enumerate(heads)}


def to_onnx(network: Network, blueprint: Blueprint) -> bytes:
    """The serialised graph, with its description. Leaves `network` in evaluation mode."""
    description = family_of(blueprint.arch).describe(blueprint)
    decoded = Decoded(network, blueprint).eval()
    width, height = description.size
    example = torch.zeros(1, 3, height, width, device=next(network.parameters()).device)
    with torch.no_grad():
        names = list(decoded(example))
    free = {"images": {2: "height", 3: "width"}}
    for name in names:
        grid = {1: f"{name}_rows", 2: f"{name}_columns"}
        free[name] = grid if name.startswith("head") else {1: "candidates"}
    file = io.BytesIO()
    # The tracing exporter is marked as old, but takes a tenth of the time and needs no package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            decoded,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=names,
            dynamic_axes=free if description.multiple else None,
            opset_version=OPSET,
            dynamo=False,
        )
    return with_description(file.getvalue(), description)

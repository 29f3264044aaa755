"""A trained network as an ONNX graph."""

import io
import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce.metrics.calibration import TAIL_LOGIT, Calibration
from lookonce.runtime.description import Description
from lookonce.runtime.model import with_description
from lookonce.training.config.network import NetworkConfig
from lookonce.training.families import family_of
from lookonce.training.families.family import Network

OPSET = 17


def calibrated(logits: Tensor, calibration: Calibration) -> Tensor:
    """`Calibration.applied`, on (..., classes) logits."""
    above = logits * calibration.slope + (logits.new_tensor(calibration.offsets) - TAIL_LOGIT)
    return functional.leaky_relu(above, calibration.tail_share) + TAIL_LOGIT


class Decoded(nn.Module):
    """A network, its family's decoding and its calibration: the outputs of a `Description`."""

    def __init__(
        self, network: Network, config: NetworkConfig, calibration: Calibration | None = None
    ) -> None:
        super().__init__()
        self.network, self.config, self.calibration = network, config, calibration

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        heads = self.network(images).heads
        boxes, logits, objectness = family_of(self.config.arch).decode(heads, self.config)
        if self.calibration:
            logits = calibrated(logits, self.calibration)
        outputs = {"boxes": boxes, "scores": logits.sigmoid()}
        if objectness is not None:
            outputs["objectness"] = objectness
        return outputs | {f"head_{index}": head for index, head in enumerate(heads)}


def to_onnx(
    network: Network,
    config: NetworkConfig,
    calibration: Calibration | None = None,
    description: Description | None = None,
) -> bytes:
    """The serialised graph, with `description`, or else its family's.

    Leaves `network` in evaluation mode.
    """
    description = description or family_of(config.arch).describe(config)
    decoded = Decoded(network, config, calibration).eval()
    # A graph that takes any size is traced at a small one, which is quicker.
    width, height = (2 * description.multiple,) * 2 if description.multiple else description.size
    example = torch.zeros(1, 3, height, width, device=next(network.parameters()).device)
    with torch.no_grad():
        names = list(decoded(example))
    free = {name: {0: "batch"} for name in ("images", *names)}
    if description.multiple:
        free["images"] |= {2: "height", 3: "width"}
        for name in names:
            grid = {1: f"{name}_rows", 2: f"{name}_columns"}
            free[name] |= grid if name.startswith("head") else {1: "candidates"}
    file = io.BytesIO()
    # The tracing exporter is marked as old, but takes a tenth of the time and needs no package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            decoded,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=names,
            dynamic_axes=free,
            opset_version=OPSET,
            dynamo=False,
        )
    return with_description(file.getvalue(), description)

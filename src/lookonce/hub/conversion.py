"""A transformers detector as an ONNX graph that keeps the contract in `Description`."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from lookonce.class_names import COCO_NAMES, class_name
from lookonce.errors import LookonceError, ModelError, first_line
from lookonce.hub.repository import ARCHITECTURES, Checkpoint
from lookonce.hub.verification import agrees
from lookonce.importers.opening import from_graph
from lookonce.runtime.description import METADATA_KEY, TWIN_SCORE, Description
from lookonce.runtime.model import Model

OPSET = 17
_STRIDE = 32
_COCO_IDS = 91  # of which 80 are classes that were ever labelled


class Decoded(nn.Module):
    """Normalisation, the network, and the decoding of its queries into boxes and scores.

    columns: those of the network's scores that are classes.
    """

    def __init__(self, network: Any, processor: Any, columns: list[int]) -> None:
        super().__init__()
        self.network, self.columns = network, torch.tensor(columns)
        self.gain = 255 * (processor.rescale_factor if processor.do_rescale else 1)
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        )
        self.mean, self.std = (torch.tensor(each).float().view(-1, 1, 1) for each in (mean, std))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(pixel_values=(images * self.gain - self.mean) / self.std)
        x, y, width, height = outputs.pred_boxes.unbind(-1)  # as fractions of the input
        rows, columns = images.shape[2:]
        left, right = (x - width / 2) * columns, (x + width / 2) * columns
        top, bottom = (y - height / 2) * rows, (y + height / 2) * rows
        if self.network.config.model_type == "detr":
            scores = outputs.logits.softmax(-1)[..., :-1]  # the last is "no object"
            scores = scores * (scores == scores.amax(-1, keepdim=True))
        else:
            scores = outputs.logits.sigmoid()
        return torch.stack([left, top, right, bottom], -1), scores.index_select(2, self.columns)


def convert(checkpoint: Checkpoint) -> Model:
    """The checkpoint as a model, once it is seen to give transformers' own boxes."""
    try:
        with _quietly(), torch.no_grad():
            network, processor = _load(checkpoint)
            classes = _classes(network.config.id2label)
            description = _describe(checkpoint, processor, tuple(classes.values()))
            graph = _export(Decoded(network, processor, list(classes)).eval(), description)
            model = from_graph(graph, checkpoint.name)
            agreed = agrees(model, network, processor, list(classes))
    except LookonceError:
        raise
    except Exception as error:  # a configuration can make transformers raise nearly anything
        raise ModelError(
            f"{checkpoint.name}: cannot be converted ({first_line(error)}); nothing was written"
        ) from error
    if not agreed:
        raise ModelError(
            f"{checkpoint.name}: once converted, it differs from transformers; nothing was written"
        )
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' reports and the tracer's warnings: the result is checked instead."""
    logs = transformers.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logs.set_verbosity(verbosity)


def _load(checkpoint: Checkpoint) -> tuple[Any, Any]:
    """By transformers' own classes, which are given no path, so they open nothing else."""
    kind = checkpoint.config["model_type"]
    architecture = getattr(transformers, ARCHITECTURES[kind])
    config = architecture.config_class.from_dict(dict(checkpoint.config))
    config.disable_custom_kernels = True
    network, loading = architecture.from_pretrained(
        None,
        config=config,
        state_dict=load_file(checkpoint.weights),
        attn_implementation="eager",
        dtype=torch.float32,
        output_loading_info=True,
    )
    if missing := sorted(loading["missing_keys"]):
        raise ModelError(f"{checkpoint.name}: its weights lack {missing[0]}; save it again")
    name = "DetrImageProcessor" if kind == "detr" else "RTDetrImageProcessor"
    return network.eval(), getattr(transformers, name).from_dict(dict(checkpoint.processor))


def _classes(labels: dict[int, str]) -> dict[int, str]:
    """The name of each column that stands for a class."""
    names = {column: class_name(name) for column, name in sorted(labels.items())}
    if len(names) == _COCO_IDS and set(COCO_NAMES) <= set(names.values()):
        return {column: name for column, name in names.items() if name in COCO_NAMES}
    return {column: name for column, name in names.items() if name != "N/A"}


def _describe(checkpoint: Checkpoint, processor: Any, classes: tuple[str, ...]) -> Description:
    kind, size = checkpoint.config["model_type"], dict(processor.size)
    fixed = "height" in size
    if fixed:
        sides = size["width"], size["height"]
    elif kind == "detr":
        side = max(1, round(min(size.values()) / _STRIDE)) * _STRIDE
        sides = side, side
    else:
        raise ModelError(
            f"{checkpoint.name}: its image processor's size is {size}; only a height and a width "
            "can be pulled for this architecture"
        )
    return Description(
        family=kind,
        classes=classes,
        size=sides,
        fit="stretch" if fixed else "area",
        multiple=None if fixed else _STRIDE,
        confidence=0.7 if kind == "detr" else 0.5,  # a softmax is surer of itself than a sigmoid
        iou=0.7,
        twin_iou=0.8,
        twin_score=TWIN_SCORE,
        notes={
            "source": checkpoint.name,
            "revision": checkpoint.revision,
            "licence": checkpoint.licence,
        },
    )


def _export(decoded: Decoded, description: Description) -> bytes:
    free = description.multiple is not None
    width, height = (4 * _STRIDE, 3 * _STRIDE) if free else description.size
    file = io.BytesIO()
    torch.onnx.export(
        decoded,
        (torch.zeros(1, 3, height, width),),
        file,  # type: ignore[arg-type]
        input_names=["images"],
        output_names=["boxes", "scores"],
        dynamic_axes={"images": {2: "height", 3: "width"}} if free else None,
        opset_version=OPSET,
        dynamo=False,
    )
    model = onnx.load_model_from_string(file.getvalue())
    model.producer_name = "lookonce"  # by which `files.is_own` knows it
    onnx.helper.set_model_props(model, {METADATA_KEY: description.to_json()})
    serialised: bytes = model.SerializeToString()
    return serialised

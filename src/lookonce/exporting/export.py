"""Writing a model as one ONNX file, after checking that the file agrees with the model."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import onnx

from lookonce.errors import ModelError
from lookonce.exporting.layouts import nms_layout, raw_layout
from lookonce.exporting.verification import verify
from lookonce.files import check_replaceable, write_output
from lookonce.importers.opening import open_model
from lookonce.inference.detector import Detector
from lookonce.runtime.description import LAYOUT_KEY, METADATA_KEY, Description, Fit
from lookonce.runtime.graph_edit import name_nodes, network_of
from lookonce.runtime.model import Model, ModelSource, in_float, locate

Layout = Literal["native", "raw", "nms"]

_AT_ONE_SIZE: dict[Fit, Fit] = {"area": "stretch", "snug": "letterbox"}


def export(
    model: ModelSource | Model,
    out: str | os.PathLike[str],
    layout: Layout = "native",
    *,
    size: int | tuple[int, int] | None = None,
    conf: float | None = None,
    iou: float | None = None,
    cfg: ModelSource = None,
    names: ModelSource = None,
) -> Description:
    """Write `model` to the file `out`, and give the description that the file carries.

    native: lookonce's own inputs and outputs, as `Description` defines them.
    raw: those of an Ultralytics v8 export, at one fixed size.
    nms: an RGB picture of any size in, and its final boxes out.

    `size` is a side, or (width, height). `conf` and `iou` replace the model's own thresholds.
    """
    out = Path(out)
    if layout not in get_args(Layout):
        raise ModelError(f"`layout=` is {layout!r}; choose from: {', '.join(get_args(Layout))}")
    check_target(out, model)
    if not isinstance(model, Model):
        # Other runtimes read a raw file, and they round 8-bit layers in their own ways.
        source = in_float(model) if layout == "raw" else model
        model = open_model(source, provider="CPU", cfg=cfg, names=names)
    description = _described(model, layout, size, conf, iou)
    expected = Model(model.graph, description, model.session)
    graph = _built(expected, layout)
    verify(graph, layout, expected)
    write_output(out, graph)
    return description


def check_target(out: Path, model: ModelSource | Model) -> None:
    """Refuse a name that an export of `model` cannot have."""
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise ModelError(f"{out}: give the name of a file that ends in .onnx")
    source = model.path if isinstance(model, Model) else locate(model)
    if source and out.exists() and out.samefile(source):
        raise ModelError(f"{out}: is the model that is being exported; choose another name")
    check_replaceable(out)


def _described(
    model: Model,
    layout: Layout,
    size: int | tuple[int, int] | None,
    conf: float | None,
    iou: float | None,
) -> Description:
    settings = Detector(model, conf=conf, iou=iou, size=size)
    own = settings.description
    described = replace(own, confidence=settings.conf, iou=settings.iou)
    if layout != "native":
        described = replace(described, heads=())
    if layout == "raw":
        described = replace(described, multiple=None, fit=_AT_ONE_SIZE.get(own.fit, own.fit))
    return described


def _built(source: Model, layout: Layout) -> bytes:
    model, description = onnx.load_model_from_string(source.graph), source.description
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    metadata[METADATA_KEY] = description.to_json()
    if layout != "native":
        metadata[LAYOUT_KEY] = layout
    if layout == "raw":
        model = raw_layout(network_of(model), description)
        metadata |= {  # what programs written for Ultralytics' exports look for
            "names": repr(dict(enumerate(description.classes))),
            "imgsz": repr(list(description.size[::-1])),
            "task": "detect",
            "stride": "32",
            "batch": "1",
        }
    elif layout == "nms":
        model = nms_layout(network_of(model), description, Detector(source).options)
    name_nodes(model.graph)
    model.producer_name = "lookonce"  # by which `files.is_own` knows it
    onnx.helper.set_model_props(model, metadata)
    serialised: bytes = model.SerializeToString()
    return serialised

"""Darknet's files as a described graph, like any other model's."""

import logging
from pathlib import Path

import onnx

from lookonce.class_names import read_names
from lookonce.errors import ModelError
from lookonce.importers.darknet.network import Network, read_network
from lookonce.runtime.description import METADATA_KEY, Description, Head

# Darknet's own defaults.
CONFIDENCE, IOU, FILL = 0.25, 0.45, 128

log = logging.getLogger(__name__)


def darknet_graph(weights: Path, cfg: Path | None = None, names: Path | None = None) -> bytes:
    """The serialised graph. `X.weights` finds `X.cfg` and `X.names` unless they are given."""
    if cfg is None:
        cfg = weights.with_suffix(".cfg")
        if not cfg.is_file():
            raise ModelError(f"{weights}: has no {cfg.name} beside it; give its cfg as `cfg=`")
    network = read_network(cfg)
    model = network.to_onnx(weights)
    width = network.size[0]
    description = Description(
        family="darknet",
        classes=_classes(network, weights, names),
        size=network.size,
        fit="letterbox" if network.letterbox else "stretch",
        multiple=network.multiple,
        fill=FILL,
        confidence=CONFIDENCE,
        iou=IOU,
        heads=tuple(
            Head(width / grid.columns, grid.boxes, grid.fields, grid.shared_classes, grid.anchors)
            for grid in network.grids
        ),
        notes={"cfg": cfg.name, "weights": weights.name},
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: description.to_json()})
    serialised: bytes = model.SerializeToString()
    return serialised


def _classes(network: Network, weights: Path, names: Path | None) -> tuple[str, ...]:
    """Darknet's files hold no names, and a count does not tell which they are."""
    beside = [path.with_suffix(".names") for path in (weights, network.cfg)]
    if names := names or next(filter(Path.is_file, beside), None):
        return read_names(names, network.classes)
    log.warning(
        "%s: has no class names, so its classes are numbered from 0; give `names=` a file with "
        "one name a line, or put %s beside it (eval matches classes by name)",
        weights,
        beside[0].name,
    )
    return tuple(map(str, range(network.classes)))

"""Writing a model's folder, scored as the file that it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lookonce.datasets import Sample
from lookonce.files import write_whole
from lookonce.inference.detector import Detector
from lookonce.inference.model import GRAPH_FILE, WEIGHTS_FILE, from_graph, with_description
from lookonce.metrics import voc
from lookonce.metrics.evaluation import predict, score
from lookonce.training.blueprint import Blueprint, write_weights
from lookonce.training.export import to_onnx
from lookonce.training.families.family import Network


def publish(
    network: Network,
    blueprint: Blueprint,
    validation: Sequence[Sample],
    notes: dict[str, Any],
    folder: Path,
) -> float | None:
    """Export `network` with the confidence that has the best F1 on `validation`.

    Returns its mean AP at an IoU of 0.5 there, or None if `validation` has nothing to find.
    """
    model = from_graph(to_onnx(network, blueprint), "the exported network")
    description, map50 = model.description, None
    if any((~(sample.difficult | sample.crowd)).any() for sample in validation):
        found = predict(Detector(model), validation, blueprint.classes)
        map50 = score(validation, found, blueprint.classes, "voc").map
        notes = notes | {"val_images": len(validation), "val_map50": round(map50, 4)}
        if best := voc.best_threshold(voc.curves(validation, found, len(blueprint.classes))):
            description = replace(description, confidence=round(best[0], 4))
    write_weights(folder / WEIGHTS_FILE, blueprint, network.state_dict())
    write_whole(
        folder / GRAPH_FILE, with_description(model.graph, replace(description, notes=notes))
    )
    return map50

"""Writing a model's folder, scored as the file that it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lookonce.datasets import Sample
from lookonce.detections import Detections
from lookonce.files import write_whole
from lookonce.importers.opening import from_graph
from lookonce.inference.detector import Detector
from lookonce.metrics import voc
from lookonce.metrics.evaluation import predict, score
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE, with_description
from lookonce.training.blueprint import Blueprint, write_weights
from lookonce.training.export import to_onnx
from lookonce.training.families.family import Network


@dataclass(frozen=True)
class Validation:
    """What a model found in the validation images, and its mean AP there at an IoU of 0.5."""

    found: list[Detections]
    map50: float


def publish(
    network: Network,
    blueprint: Blueprint,
    size: int,
    twin_iou: float | None,
    samples: Sequence[Sample],
    notes: dict[str, Any],
    folder: Path,
) -> Validation | None:
    """Export `network` for inputs of `size`, with the confidence that has the best F1 on `samples`.

    Returns None if they have nothing to find.
    """
    model = from_graph(to_onnx(network, blueprint), "the exported network")
    detector = Detector(model, size=size)
    description = replace(detector.description, twin_iou=twin_iou)
    if validation := _validate(detector, samples):
        notes = notes | {
            "val_images": len(samples),
            "val_map50": round(validation.map50, 4),
        }
        curves = voc.curves(samples, validation.found, len(blueprint.classes))
        if best := voc.best_threshold(curves):
            description = replace(description, confidence=round(best[0], 4))
    graph = with_description(model.graph, replace(description, notes=notes))
    write_weights(folder / WEIGHTS_FILE, blueprint, network.state_dict())
    write_whole(folder / GRAPH_FILE, graph)
    return validation


def seconds_to_publish(size: int, samples: Sequence[Sample]) -> float:
    """Roughly what exporting, validating and reporting take on a CPU."""
    megapixels = sum(sample.width * sample.height for sample in samples) / 1e6
    return 4 + 0.02 * (size / 320) ** 2 * len(samples) + 0.01 * megapixels


def _validate(detector: Detector, samples: Sequence[Sample]) -> Validation | None:
    if not any(sample.required.any() for sample in samples):
        return None
    found = predict(detector, samples, detector.classes)
    return Validation(found, score(samples, found, detector.classes, "voc").map)

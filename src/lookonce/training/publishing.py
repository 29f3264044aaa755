"""Writing a model's folder, calibrated and scored as the file that it is."""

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
from lookonce.metrics.calibration import Calibration, fit_calibration
from lookonce.metrics.evaluation import predict, score
from lookonce.runtime.description import TWIN_SCORE
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE, with_description
from lookonce.training.config.choices import choose_twin_iou
from lookonce.training.config.network import NetworkConfig
from lookonce.training.data.splits import Splits
from lookonce.training.export import to_onnx
from lookonce.training.families.family import Network
from lookonce.training.stored import write_weights


@dataclass(frozen=True)
class Validation:
    """What a model found in the validation images, and its mean AP there at an IoU of 0.5."""

    found: list[Detections]
    map50: float


def publish(
    network: Network,
    config: NetworkConfig,
    size: int,
    splits: Splits,
    notes: dict[str, Any],
    folder: Path,
) -> Validation | None:
    """Export `network` for inputs of `size`, with the calibration and confidence that suit `val`.

    The confidence is the one with the best F1. Returns None if `val` has nothing to find.
    """
    twin_iou = choose_twin_iou(splits.train)

    def exported(calibration: Calibration | None, twin_score: float = 0) -> Detector:
        graph = to_onnx(network, config, calibration, twin_iou=twin_iou, twin_score=twin_score)
        return Detector(from_graph(graph, "the exported network"), size=size)

    detector, validation = exported(None), None
    description = detector.description
    if any(sample.required.any() for sample in splits.val):
        damaged = set[Sample]()
        raw = voc.curves(splits.val, _predict(detector, splits, damaged), len(config.classes))
        calibration = fit_calibration(raw)
        if best := voc.best_threshold(calibration.applied(raw)):
            description = replace(description, confidence=round(best[0], 4))
        detector = exported(calibration, min(TWIN_SCORE, description.confidence))
        found = _predict(detector, splits, damaged)
        validation = Validation(found, score(splits.val, found, config.classes, "voc").map)
        notes = notes | {"val_images": len(found), "val_map50": round(validation.map50, 4)}
    description = replace(description, twin_score=min(TWIN_SCORE, description.confidence))
    graph = with_description(detector.model.graph, replace(description, notes=notes))
    write_weights(folder / WEIGHTS_FILE, config, network.state_dict())
    write_whole(folder / GRAPH_FILE, graph)
    return validation


def seconds_to_publish(size: int, samples: Sequence[Sample]) -> float:
    """Roughly what exporting, validating twice and reporting take on a CPU."""
    megapixels = sum(sample.width * sample.height for sample in samples) / 1e6
    return 5 + 0.02 * (size / 320) ** 2 * len(samples) + 0.015 * megapixels


def _predict(detector: Detector, splits: Splits, damaged: set[Sample]) -> list[Detections]:
    """What it finds in `val`, less the classes that an image's dataset does not label.

    An image that does not decode is added to `damaged`, and those in it are not tried again.
    """
    whole = [sample for sample in splits.val if sample not in damaged]
    results = predict(detector, whole, splits.classes, damaged=damaged.add)
    found = dict(zip(whole, results, strict=True))
    for sample, each in found.items():
        if sample.path in splits.unlabelled:
            found[sample] = each[~splits.unlabelled[sample.path][each.class_ids]]
    return [found.get(sample, Detections.empty(splits.classes)) for sample in splits.val]

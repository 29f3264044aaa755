"""Writing a model's folder, calibrated and scored as the file that it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from lookonce.datasets import Sample
from lookonce.detections import Detections
from lookonce.files import write_whole
from lookonce.importers.opening import from_graph
from lookonce.inference.detector import Detector
from lookonce.metrics import voc
from lookonce.metrics.calibration import fit_calibration
from lookonce.metrics.evaluation import predict, score
from lookonce.runtime.description import TWIN_SCORE, Description
from lookonce.runtime.model import GRAPH_FILE, WEIGHTS_FILE, with_description
from lookonce.training.config.choices import DEFAULT_SIZE, choose_twin_iou
from lookonce.training.config.settings import Settings
from lookonce.training.data.splits import Splits
from lookonce.training.export import to_onnx
from lookonce.training.families import family_of
from lookonce.training.families.family import Network
from lookonce.training.keeping import Branched
from lookonce.training.prototypes import embed_objects, fit_gate, prototypes_of
from lookonce.training.stored import write_weights
from lookonce.training.trained import Trained

_PROTOTYPE_IMAGES, _GATE_IMAGES = 24, 200  # a class's, and in all, at the default size


@dataclass(frozen=True)
class Validation:
    """What a model found in the validation images, and its mean AP there at an IoU of 0.5."""

    found: list[Detections]
    map50: float


@dataclass(frozen=True)
class Publisher:
    """For a run that adds its classes to `earlier`, if there is one."""

    settings: Settings
    splits: Splits
    earlier: Trained | None

    def publish(
        self, network: Network, size: int, notes: dict[str, Any], folder: Path
    ) -> Validation | None:
        """Export `network` for inputs of `size`, with a calibration and confidence fitted on `val`.

        The confidence has the best F1, unless classes are kept, which need the one that they had.
        Returns None if `val` has nothing to find.
        """
        config, val = self.settings.network, self.splits.val
        own = replace(
            family_of(config.arch).describe(config),
            size=(size, size),
            twin_iou=choose_twin_iou(self.splits.train),
        )
        model = self._with_prototypes(network, own)
        if self.settings.kept_confidence is not None:
            own = replace(own, confidence=self.settings.kept_confidence)
        damaged, validation = set[Sample](), None
        if any(sample.required.any() for sample in val):
            found = self._predict(_exported(network, model, own), damaged)
            raw = voc.curves(val, found, len(config.classes))
            model = replace(model, calibration=(calibration := fit_calibration(raw)))
            own = replace(own, calibrated=True)
            best = voc.best_threshold(calibration.applied(raw))
            if best and not self.earlier:
                own = replace(own, confidence=round(best[0], 4))
        own = replace(own, twin_score=min(TWIN_SCORE, own.confidence))
        detector = _exported(network, model, own)
        if model.calibration:
            found = self._predict(detector, damaged)
            validation = Validation(found, score(val, found, config.classes, "voc").map)
            notes = notes | {"val_images": len(found), "val_map50": round(validation.map50, 4)}
        graph = with_description(detector.model.graph, replace(detector.description, notes=notes))
        write_weights(folder / WEIGHTS_FILE, model)
        write_whole(folder / GRAPH_FILE, graph)
        return validation

    def _with_prototypes(self, network: Network, description: Description) -> Trained:
        config = self.settings.network
        model = Trained(config, network.state_dict(), earlier=self.earlier, kept=self.settings.kept)
        if network.backbone is None or not family_of(config.arch).has_branches:
            return model
        classes = len(config.classes)
        images = max(_PROTOTYPE_IMAGES, _GATE_IMAGES // classes if self.earlier else 0)
        images = max(2, round(images * min(1, DEFAULT_SIZE / description.size[0]) ** 2))
        objects = embed_objects(network.backbone, self.splits.train, description, images)
        known = [each.prototypes for each in model.branches() if each.prototypes is not None]
        gate = fit_gate(objects, torch.cat(known)) if known and len(objects.areas) else None
        return replace(model, prototypes=prototypes_of(objects, classes), gate=gate)

    def _predict(self, detector: Detector, damaged: set[Sample]) -> list[Detections]:
        """What it finds in `val`, less the classes that an image's dataset does not label.

        An image that does not decode is added to `damaged`, and those in it are not tried again.
        """
        splits = self.splits
        whole = [sample for sample in splits.val if sample not in damaged]
        results = predict(detector, whole, splits.classes, damaged=damaged.add)
        found = dict(zip(whole, results, strict=True))
        for sample, each in found.items():
            if sample.path in splits.unlabelled:
                found[sample] = each[~splits.unlabelled[sample.path][each.class_ids]]
        return [found.get(sample, Detections.empty(splits.classes)) for sample in splits.val]


def _exported(network: Network, model: Trained, description: Description) -> Detector:
    """`description` is that of `network` alone, the last of `model`'s branches."""
    config, calibration = model.config, model.calibration
    if model.earlier:
        heads = description.heads * len(list(model.branches()))
        description = replace(description, classes=model.classes, heads=heads)
        network, calibration = Branched(model), None
    graph = to_onnx(network, config, calibration, description)
    return Detector(from_graph(graph, "the exported network"))


def seconds_to_publish(size: int, samples: Sequence[Sample]) -> float:
    """Roughly what exporting, validating twice and reporting take on a CPU."""
    megapixels = sum(sample.width * sample.height for sample in samples) / 1e6
    return 7 + 0.02 * (size / 320) ** 2 * len(samples) + 0.015 * megapixels

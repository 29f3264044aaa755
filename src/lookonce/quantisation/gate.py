"""Making an INT8 model, and measuring what that costs."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from lookonce.datasets import DatasetSource, StrPath, as_dataset, evenly_spaced
from lookonce.errors import DatasetError, ImageError, ModelError
from lookonce.importers.opening import from_graph, open_model
from lookonce.inference.detector import Detector
from lookonce.metrics.evaluation import percent, predict, score
from lookonce.metrics.splits import scoring_split
from lookonce.progress import Progress
from lookonce.quantisation.int8 import to_int8
from lookonce.runtime.model import (
    Model,
    ModelSource,
    in_float,
)

MAX_LOSS = 0.015
"""Of mean AP at an IoU of 0.5."""
CALIBRATION_IMAGES, MAX_SCORED = 64, 2000
_MIN_MAP = 0.1  # below which a loss of everything would hardly show

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Quantised:
    """An INT8 model, and the mean AP50 before and after, on `images` images of `split`."""

    model: Model
    before: float
    after: float
    split: str
    images: int


def quantise(
    model: ModelSource | Model,
    dataset: DatasetSource,
    *,
    images: StrPath | None = None,
    rename: Mapping[str, str] | None = None,
    size: int | tuple[int, int] | None = None,
    progress: Progress | None = None,
) -> Quantised:
    """`model` in 8 bits, for `lookonce.export`. Refused if it loses more than `MAX_LOSS`.

    It is calibrated on `train` and scored on the images that `evaluate` would choose.
    """
    model = model if isinstance(model, Model) else open_model(in_float(model), provider="CPU")
    detector = Detector(model, size=size)
    dataset, split = scoring_split(as_dataset(dataset, images), model.path)
    scored = evenly_spaced(dataset.split(split), MAX_SCORED)

    def map50(each: Detector) -> float:
        found = predict(each, scored, dataset.classes, progress, rename)
        return score(scored, found, dataset.classes, "voc").map

    before = map50(detector)
    if before < _MIN_MAP:
        raise DatasetError(
            f"{dataset.source}: the model's mAP on it is only {percent(before)}, too little to "
            "measure a loss by; give images like those that it was trained on"
        )
    inputs = []
    for sample in evenly_spaced(dataset.splits.get("train") or scored, CALIBRATION_IMAGES):
        try:
            inputs.append(detector.prepare(sample.path)[0])
        except ImageError as error:
            log.warning("%s", error)
    quantised = from_graph(to_int8(model.graph, inputs), "the INT8 model", model.threads)
    after = map50(Detector(quantised, size=size))
    if before - after > MAX_LOSS:
        raise ModelError(
            f"INT8 takes mAP on {len(scored)} images of {split} from {percent(before)} to "
            f"{percent(after)}, and the limit is {percent(MAX_LOSS)} points; keep the float model"
        )
    measured = {"float_map50": round(before, 4), "int8_map50": round(after, 4)}
    description = replace(detector.description, notes=model.description.notes | measured)
    return Quantised(quantised.described(description), before, after, split, len(scored))

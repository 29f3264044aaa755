"""Detections that another tool saved in COCO's results format."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.boxes import Floats
from lookonce.class_names import class_name
from lookonce.datasets import Dataset, Sample
from lookonce.datasets.formats import coco
from lookonce.datasets.reading.parsing import LabelError, number, read_json
from lookonce.datasets.reading.paths import portable
from lookonce.detections import Detections
from lookonce.metrics.naming import match_classes
from lookonce.metrics.own_predictions import is_own_format, read_own_predictions

log = logging.getLogger(__name__)


def read_predictions(
    file: Path, dataset: Dataset, split: str, samples: Sequence[Sample], rename: Mapping[str, str]
) -> tuple[list[Detections], list[Floats] | None]:
    """Each sample's detections, and their (N, 5) x, y, width, height and score as written.

    A list of results uses the dataset's own ids. A whole COCO file with scores brings its own, so
    it is matched by the names of its images and classes. So is `lookonce detect --json`'s output.
    """
    if is_own_format(file):
        return read_own_predictions(file, samples, dataset.classes, rename), None
    content = read_json(file)
    listed = content if isinstance(content, dict) else {"annotations": content}
    results = coco.records(listed, "annotations", ("image_id", "category_id", "score"), file)
    places = _places(file, content, results, samples)
    class_of = _classes(file, content, results, dataset, split, rename)

    rows: list[list[list[float]]] = [[] for _ in samples]
    strays = []
    for count, result in enumerate(results, 1):
        box = coco.read_box(result.get("bbox"), f"result {count}", file)
        value = number(result["score"], f"the score of result {count}", file, None)
        place = places.get(coco.id_key(result["image_id"]))
        if place is None:
            strays.append(result["image_id"])
        elif (class_id := class_of.get(coco.id_key(result["category_id"]))) is not None:
            rows[place].append([*box, value, class_id])
    if strays:
        if len(set(strays)) > dataset.left_out.get(split, 0) - len(dataset.absent.get(split, ())):
            cause = f"image {strays[0]} is not one of those in {split}; check the ids and the split"
            raise LabelError(file, None, cause)
        log.warning("%s: its results for images that are left out are not scored", file)

    stated = [np.array(each, np.float64).reshape(-1, 6) for each in rows]
    found = [
        Detections(
            np.hstack([each[:, :2], each[:, :2] + each[:, 2:4]]),
            each[:, 4],
            each[:, 5].astype(np.int64),
            dataset.classes,
        )
        for each in stated
    ]
    return found, [each[:, :5] for each in stated]


def _places(
    file: Path, content: Any, results: list[dict[str, Any]], samples: Sequence[Sample]
) -> Mapping[str, int | None]:
    """The position among the samples, if it has one, for each image id."""
    by_name: dict[str, int | None] = {}
    for place, path in enumerate(sample.path for sample in samples):
        for key in {path.stem, path.name, f"{path.parent.name}/{path.name}"}:
            by_name[key] = None if key in by_name else place
    if isinstance(content, dict) and "images" in content:
        images = coco.records(content, "images", ("id", "file_name"), file)
        paths = {coco.id_key(image["id"]): portable(str(image["file_name"])) for image in images}
        return {
            key: by_name.get("/".join(path.parts[-2:]), by_name.get(path.name))
            for key, path in paths.items()
        }
    ids = coco.image_ids(samples)
    by_id = {coco.id_key(key): place for place, key in enumerate(ids)}
    used = {coco.id_key(result["image_id"]) for result in results}
    if samples[0].image_id is not None:
        return by_id if used & set(by_id) or any(map(str.isdecimal, used)) else by_name
    if used <= set(by_name) or not all(map(str.isdecimal, used)):
        return by_name
    log.info("%s: taking image id %s for %s, and so on", file, ids[0], samples[0].path.name)
    return by_id


def _classes(
    file: Path,
    content: Any,
    results: list[dict[str, Any]],
    dataset: Dataset,
    split: str,
    rename: Mapping[str, str],
) -> dict[str, int | None]:
    """The dataset's class, if it has one, for each category id."""
    if isinstance(content, dict) and "categories" in content:
        listed = coco.records(content, "categories", ("id", "name"), file)
        names = {coco.id_key(each["id"]): class_name(each["name"]) for each in listed}
    else:
        names = {str(key): name for key, name in coco.categories(dataset, split).items()}
        if not dataset.categories:
            log.info("%s: taking category ids to count from 1, which is %s", file, names.get("1"))
    if unknown := sorted({coco.id_key(each["category_id"]) for each in results} - set(names)):
        cause = f"category ids {', '.join(unknown[:5])} are not among the dataset's"
        if not dataset.categories:
            raise LabelError(
                file, None, f"{cause}; number them as `lookonce convert --to coco` does"
            )
        log.warning("%s: %s, so their results are not scored", file, cause)
    matched = match_classes(list(names.values()), dataset.classes, rename)
    return dict(zip(names, matched, strict=True))

"""Label Studio's JSON and JSON-MIN: tasks, whose regions are in percent of the upright image."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from lookonce.class_names import class_name
from lookonce.datasets.dataset import Dataset, Sample
from lookonce.datasets.formats.xml_writing import xml_text
from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.entries import UNNAMED_CLASS, Entry, Label
from lookonce.datasets.reading.geometry import Box, around_ellipse, extent, from_centre
from lookonce.datasets.reading.listing import read_listings
from lookonce.datasets.reading.parsing import (
    LabelError,
    coordinates,
    mapping,
    number,
    numbers,
    objects,
    read_json,
)
from lookonce.datasets.reading.paths import portable
from lookonce.datasets.reading.tree import Tree, split_named
from lookonce.media.images import IMAGE_SUFFIXES

Record = dict[str, Any]

_SIGNATURE = (
    rb'"(rectanglelabels|polygonlabels|ellipselabels|brushlabels|from_name|was_cancelled)"\s*:'
    rb'|"annotation_id"\s*:[^\}]*"lead_time"'
)
_CLASS_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels", "choices")


def claim(tree: Tree) -> list[Path]:
    return tree.matching(_SIGNATURE, ".json")


def read(builder: Builder, files: Sequence[Path]) -> None:
    read_listings(builder, files, lambda file: _entries(builder, file))


def _entries(builder: Builder, file: Path) -> Iterator[Entry]:
    content = read_json(file)
    tasks = objects([content] if isinstance(content, dict) else content, "tasks", file)
    waiting = 0
    for task in tasks:
        if isinstance(task.get("task"), dict):  # a storage keeps one annotation a file
            task = task["task"] | {"annotations": [task]}
        data = mapping(task.get("data")) or task
        entry = Entry(file, None, _image(data), in_fractions=True, upright=True)
        entry.split = split_named(str(data.get("split")))
        with entry.catching():
            regions = _regions(builder, task, entry) if "data" in task else _flat_regions(task)
            if regions is None:
                waiting += 1
                continue
            for place, region in enumerate(regions, 1):
                _add(builder, entry, region, f"region {place} of {entry.name}")
        yield entry
    if waiting:
        cause = f"{waiting} of its {len(tasks)} tasks were skipped or have no annotation"
        if waiting == len(tasks) and not builder.tree.labels_one_image(file):
            raise LabelError(file, None, f"{cause}; predictions count once they are submitted")
        builder.warn(file, None, f"{cause}, so they are not used", "tasks")


def _image(data: Record) -> str:
    """The project's template names the field that holds the image."""
    texts = [value for value in (data.get("image"), *data.values()) if isinstance(value, str)]
    images = (text for text in texts if portable(text).suffix.lower() in IMAGE_SUFFIXES)
    return next(images, texts[0] if texts else "")


def _regions(builder: Builder, task: Record, entry: Entry) -> list[Record] | None:
    """Those of the annotation that is marked as ground truth, or else of the latest."""
    stated = task.get("annotations", task.get("completions", []))
    done = objects(stated, f"annotations of {entry.name}", entry.file)
    done = [each for each in done if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        return None
    done.sort(key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at") or "")))
    if len(done) > 1 and not done[-1].get("ground_truth"):
        cause = f"{entry.name} has {len(done)} annotations; the latest is read"
        builder.warn(entry.file, None, cause, "annotators")
    # A region's shape, class and notes may be separate results with one id.
    regions: dict[object, Record] = {}
    results = objects(done[-1].get("result"), f"results of {entry.name}", entry.file)
    for place, result in enumerate(results):
        key = str(result["id"]) if result.get("id") else place
        regions.setdefault(key, {}).update(result | mapping(result.get("value")))
    return list(regions.values())


def _flat_regions(task: Record) -> list[Record] | None:
    lists = [value for value in task.values() if isinstance(value, list)]
    regions = [region for each in lists for region in each if isinstance(region, dict)]
    return regions if regions or task.get("annotation_id") else None


def _add(builder: Builder, entry: Entry, region: Record, title: str) -> None:
    if region.keys() & {"rle", "sequence", "imageDataURL", "vertices"}:
        cause = f"{title} is a mask, a vector or a video track; give it a rectangle or a polygon"
        raise LabelError(entry.file, None, cause)
    if region.get("original_width"):
        width, height = numbers(region, "original_width original_height", title, entry.file)
        entry.size = width, height
    if region.keys() & {"points", "radiusX", "height"}:
        stated = next((region[key] for key in _CLASS_KEYS if key in region), UNNAMED_CLASS)
        box = _box(region, title, entry)
        for name in (stated if isinstance(stated, list) else [stated]) or [""]:
            entry.labels.append(Label(class_name(name), box, title=title))
    elif "x" in region:
        builder.warn_of_no_area(entry.file, None, title, "keypoint")


def _box(region: Record, title: str, entry: Entry) -> Box:
    """In fractions. A rectangle turns about its first corner, and an ellipse about its centre."""
    file = entry.file
    if "points" in region:
        return extent([value / 100 for value in coordinates(region["points"], title, file)])
    radians = math.radians(number(region.get("rotation") or 0, "a rotation", file, None))
    if radians and min(entry.size) <= 0:
        raise LabelError(file, None, f'{title} is rotated but has no "original_width"; add it')
    aspect = entry.size[0] / entry.size[1] if radians else 1
    # Angles hold only where both axes have one unit, so all is in percent of the height.
    if "radiusX" in region:
        x, y, rx, ry = numbers(region, "x y radiusX radiusY", title, file)
        x1, y1, x2, y2 = around_ellipse(x * aspect, y, rx * aspect, ry, radians)
    else:
        x, y, width, height = numbers(region, "x y width height", title, file)
        width, cos, sin = width * aspect, math.cos(radians), math.sin(radians)
        centre = x * aspect + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2
        x1, y1, x2, y2 = from_centre(*centre, width, height, radians)
    return x1 / aspect / 100, y1 / 100, x2 / aspect / 100, y2 / 100


def image_path(split: str, name: Path) -> Path:
    return Path("images", split, name)


def write(dataset: Dataset) -> Iterator[tuple[Path, str]]:
    """The tasks and the template of a dataset whose samples lie at their `image_path`."""
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    control = SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in dataset.classes:
        SubElement(control, "Label", value=name)
    yield Path("label_config.xml"), xml_text(view)
    tasks = [
        {
            "data": {"image": f"/data/local-files/?d={quote(s.path.as_posix())}", "split": split},
            "annotations": [{"was_cancelled": False, "result": _results(s, dataset.classes)}],
        }
        for split, samples in dataset.splits.items()
        for s in samples
    ]
    yield Path("tasks.json"), json.dumps(tasks)


def _results(sample: Sample, classes: Sequence[str]) -> list[Record]:
    across, down = 100 / sample.width, 100 / sample.height
    return [
        {
            "id": f"box{place}",
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": sample.width,
            "original_height": sample.height,
            "image_rotation": 0,
            "value": {
                "x": x1 * across,
                "y": y1 * down,
                "width": (x2 - x1) * across,
                "height": (y2 - y1) * down,
                "rotation": 0,
                "rectanglelabels": [classes[sample.class_ids[place]]],
            },
        }
        for place, (x1, y1, x2, y2) in enumerate(sample.boxes.tolist())
    ]

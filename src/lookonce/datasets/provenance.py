"""The file by which a dataset in any format says that a model labelled it.

It also lists the doubtful boxes, which only COCO's own files can mark, as crowds. Other formats
hold them as objects, so that no tool takes them for background, and here they become crowds again.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookonce.datasets.dataset import Dataset, Sample
from lookonce.errors import DatasetError

FILE = "model-labelled.json"

_NOTE = "A model drew these labels. Delete this file once a person has corrected them."
_UNMOVED = 0.75  # in pixels; VOC rounds to whole ones
_DEPTH = 3  # as of annotations/instances_val.json, or images/val

Doubtful = list[tuple[str, list[float]]]


def write(dataset: Dataset) -> tuple[Path, str]:
    """The file's name and text, for a dataset whose samples' paths are relative to its folder."""
    doubtful = {
        sample.path.as_posix(): [
            (dataset.classes[class_id], [round(edge, 2) for edge in box.tolist()])
            for class_id, box in zip(
                sample.class_ids[sample.crowd], sample.boxes[sample.crowd], strict=True
            )
        ]
        for samples in dataset.splits.values()
        for sample in samples
        if sample.labelled_by
    }
    content = {"format_version": 1, "note": _NOTE, "labelled_by": dataset.labelled_by}
    return Path(FILE), json.dumps(content | {"doubtful": doubtful})


def marked(dataset: Dataset) -> Dataset:
    """`dataset`, with what such a file, in it or just above it, says of its images."""
    folders = [dataset.source, *dataset.source.parents][:_DEPTH]
    file = next((folder / FILE for folder in folders if (folder / FILE).is_file()), None)
    if file is None:
        return dataset
    try:
        content = json.loads(file.read_bytes())
        if content["format_version"] > 1:
            raise DatasetError(f"{file}: is from a later version of lookonce; upgrade lookonce")
        listed = {file.parent / name: boxes for name, boxes in content["doubtful"].items()}

        def mark(sample: Sample) -> Sample:
            if sample.path not in listed:
                return sample
            sample = replace(sample, labelled_by=str(content["labelled_by"]))
            return _with_doubts(sample, listed[sample.path], dataset)

        return replace(dataset, splits={k: list(map(mark, v)) for k, v in dataset.splits.items()})
    except ValueError, TypeError, KeyError, AttributeError:
        raise DatasetError(f"{file}: is damaged; copy it again") from None


def _with_doubts(sample: Sample, doubtful: Doubtful, dataset: Dataset) -> Sample:
    """A box that someone has since moved, renamed or cleared of its flag is no longer in doubt."""
    if dataset.format == "coco":
        return sample
    names, doubted = np.array(dataset.classes)[sample.class_ids], np.zeros_like(sample.crowd)
    for name, box in doubtful:
        doubted |= (names == name) & (abs(sample.boxes - box) <= _UNMOVED).all(axis=1)
    if dataset.format == "voc":
        doubted &= sample.difficult
    return replace(sample, crowd=sample.crowd | doubted, difficult=sample.difficult & ~doubted)

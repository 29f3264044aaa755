"""Labelled images, from any supported format into one `Dataset`."""

from lookonce.datasets.checking import Progress, check
from lookonce.datasets.converting import convert
from lookonce.datasets.dataset import Dataset, Problem, Sample, evenly_spaced, shapes_of
from lookonce.datasets.loading import DatasetSource, StrPath, as_dataset, open_dataset
from lookonce.datasets.preflight import classes_without_boxes, images_in_both, warn_before_training

__all__ = [
    "Dataset",
    "DatasetSource",
    "Problem",
    "Progress",
    "Sample",
    "StrPath",
    "as_dataset",
    "check",
    "classes_without_boxes",
    "convert",
    "evenly_spaced",
    "images_in_both",
    "open_dataset",
    "shapes_of",
    "warn_before_training",
]

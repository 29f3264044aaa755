"""Labelled images, from any supported format into one `Dataset`."""

from lookonce.datasets.checking import check
from lookonce.datasets.converting import WRITABLE_FORMATS, check_destination, convert, write_dataset
from lookonce.datasets.dataset import Dataset, Problem, Sample, evenly_spaced, shapes_of
from lookonce.datasets.loading import DatasetSource, StrPath, as_dataset, open_dataset
from lookonce.datasets.preflight import classes_without_boxes, images_in_both, warn_before_training

__all__ = [
    "WRITABLE_FORMATS",
    "Dataset",
    "DatasetSource",
    "Problem",
    "Sample",
    "StrPath",
    "as_dataset",
    "check",
    "check_destination",
    "classes_without_boxes",
    "convert",
    "evenly_spaced",
    "images_in_both",
    "open_dataset",
    "shapes_of",
    "warn_before_training",
    "write_dataset",
]

"""Labelled images, from any supported format into one `Dataset`."""

from lookonce.datasets.checking import Progress, check
from lookonce.datasets.converting import convert
from lookonce.datasets.dataset import Dataset, Problem, Sample, evenly_spaced, shapes_of
from lookonce.datasets.loading import DatasetSource, StrPath, as_dataset, open_dataset

__all__ = [
    "Dataset",
    "DatasetSource",
    "Problem",
    "Progress",
    "Sample",
    "StrPath",
    "as_dataset",
    "check",
    "convert",
    "evenly_spaced",
    "open_dataset",
    "shapes_of",
]

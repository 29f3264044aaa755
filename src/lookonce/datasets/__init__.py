"""Labelled images, from any supported format into one `Dataset`."""

from lookonce.datasets.checking import Progress, check
from lookonce.datasets.converting import convert
from lookonce.datasets.dataset import Dataset, Problem, Sample
from lookonce.datasets.opening import DatasetSource, as_dataset, open_dataset

__all__ = [
    "Dataset",
    "DatasetSource",
    "Problem",
    "Progress",
    "Sample",
    "as_dataset",
    "check",
    "convert",
    "open_dataset",
]

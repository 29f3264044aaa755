"""Labelled images, from any supported format into one `Dataset`."""

from lookonce.datasets.dataset import Dataset, Problem, Sample
from lookonce.datasets.opening import DatasetSource, as_dataset, open_dataset

__all__ = ["Dataset", "DatasetSource", "Problem", "Sample", "as_dataset", "open_dataset"]

"""Labelled images, from any supported format into one `Dataset`."""

import os
from pathlib import Path

from lookonce.datasets import voc
from lookonce.datasets.dataset import Dataset, Problem, Sample

__all__ = ["Dataset", "DatasetSource", "Problem", "Sample", "as_dataset", "open_dataset"]

DatasetSource = Dataset | str | os.PathLike[str]


def open_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read a dataset's labels. Nothing is written inside it."""
    return voc.read(Path(path).absolute())


def as_dataset(source: DatasetSource, images: str | os.PathLike[str] | None = None) -> Dataset:
    """`source`, opened if it is a path."""
    return source if isinstance(source, Dataset) else open_dataset(source)

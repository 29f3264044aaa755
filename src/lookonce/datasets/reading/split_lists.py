"""Choosing among text files that list a split's images, where there are alternatives."""

from collections.abc import Mapping
from pathlib import Path

from lookonce.datasets.reading.builder import Builder
from lookonce.datasets.reading.parsing import read_lines
from lookonce.datasets.reading.tree import SPLIT_WORDS
from lookonce.errors import DatasetError


def choose_lists(builder: Builder, lists: Mapping[Path, str]) -> dict[Path, str]:
    """Those of `lists`, each given with its split, that are to be read.

    A plain name such as `train.txt` wins over `train2.txt`. Other lists of one split are its parts,
    unless they overlap, as the folds of a cross-validation do.
    """
    plain = {split for file, split in lists.items() if file.stem.lower() in SPLIT_WORDS}
    chosen = {f: s for f, s in lists.items() if s not in plain or f.stem.lower() in SPLIT_WORDS}
    if passed := [file for file in lists if file not in chosen]:
        cause = f"the lists {_names(list(chosen))} are read, and not {_names(passed)}"
        builder.warn(passed[0].parent, None, cause, "lists")
    if len(set(chosen.values())) < len(chosen):
        lines = [text for file in chosen for text in {text for _, text in read_lines(file)}]
        if len(set(lines)) < len(lines):
            raise DatasetError(
                f"{next(iter(chosen)).parent}: the lists {_names(list(chosen))} overlap; copy the "
                "pair to read to train.txt and val.txt, and give no other list a split's plain name"
            )
    return chosen


def _names(files: list[Path]) -> str:
    return ", ".join(file.name for file in files)

"""The files of a dataset, and what the names of their folders say."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import files_below

LABEL_SUFFIXES = frozenset({".txt", ".xml", ".json"})
_SUFFIXES = (
    IMAGE_SUFFIXES | LABEL_SUFFIXES | {".yaml", ".yml", ".data", ".names", ".labels", ".csv"}
)

LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "anns", "ann", "xmls"})
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages"})
_FILLER = LABEL_FOLDERS | IMAGE_FOLDERS | {"data", "dataset", "set", "split", "obj", "dev"}
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "minival"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def folded(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def split_named(name: str, among_other_words: bool = False) -> str | None:
    """The split that `valid`, `train2017` or `test_labels` stands for. `test_tubes` is none."""
    words = set(re.findall(r"[a-z]+", name.lower())) - _FILLER
    splits = {_SPLIT_WORDS.get(word) for word in words} - ({None} if among_other_words else set())
    return splits.pop() if len(splits) == 1 else None


def having(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.suffix.lower() in suffixes]


class Tree:
    """What lies below a dataset's folder, listed when first needed.

    source: the folder or file that the user gave.
    apart: the images' folder, if the user gave one.
    """

    def __init__(self, source: Path, apart: Path | None) -> None:
        self.source, self.apart = source, apart
        folder = source if source.is_dir() else source.parent
        self.root = folder.parent if folder.name.lower() in LABEL_FOLDERS else folder
        self._splits: dict[Path, str | None] = {}

    @cached_property
    def files(self) -> list[Path]:
        return files_below(self.root, _SUFFIXES)

    @cached_property
    def given(self) -> list[Path]:
        """The files among which the labels are."""
        if self.source == self.root:
            return self.files
        return files_below(self.source, _SUFFIXES) if self.source.is_dir() else [self.source]

    @cached_property
    def images(self) -> list[Path]:
        if self.apart:
            return files_below(self.apart, IMAGE_SUFFIXES)
        return having(self.files, *IMAGE_SUFFIXES)

    @cached_property
    def images_by_name(self) -> dict[tuple[str, ...], list[Path]]:
        """The images under (stem,), and again under (folder's name, stem), both folded."""
        index: dict[tuple[str, ...], list[Path]] = {}
        for image in self.images:
            stem = folded(image.stem)
            index.setdefault((stem,), []).append(image)
            index.setdefault((folded(image.parent.name), stem), []).append(image)
        return index

    def has_namesake(self, file: Path) -> bool:
        """Whether an image has the stem of `file`, as one that `file` labels would."""
        return (folded(file.stem),) in self.images_by_name

    def split_of(self, file: Path) -> str | None:
        """The split that the folders between the dataset's own and `file` name."""
        folder = file.parent
        if folder not in self._splits:
            top = next((t for t in (self.apart, self.root) if t and folder.is_relative_to(t)), None)
            names = folder.relative_to(top).parts if top else folder.parts[-2:]
            self._splits[folder] = next(filter(None, map(split_named, reversed(names))), None)
        return self._splits[folder]

    def split_in(self, file: Path) -> str | None:
        """The split of a file that labels many images: by its own name, or else its folder's."""
        alone = split_named(self.root.name) if file == self.source else None
        return split_named(file.stem, among_other_words=True) or self.split_of(file) or alone

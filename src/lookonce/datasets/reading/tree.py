"""The files of a dataset, and what the names of their folders say."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from lookonce.datasets.reading.parsing import mentions, read_bytes
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.media.sources import files_below

LABEL_SUFFIXES = frozenset({".txt", ".xml", ".json", ".csv"})
_OTHER_SUFFIXES = {".yaml", ".yml", ".data", ".names", ".labels", ".tsv", ".jsonl"}
_SUFFIXES = IMAGE_SUFFIXES | LABEL_SUFFIXES | _OTHER_SUFFIXES
_FILES_PROBED = 20
_BYTES_PROBED = 2**22

LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "anns", "ann", "xmls"})
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages"})
FILLER_WORDS = LABEL_FOLDERS | IMAGE_FOLDERS | {"data", "dataset", "set", "split", "obj", "dev"}
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "minival"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def folded(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def as_uploaded(name: str) -> str:
    """A name as Label Studio stores it, with `_` for a space and without most punctuation."""
    return re.sub(r"[^-\w.]", "", folded(unquote(name)).replace(" ", "_"))


def without_hash(name: str) -> str:
    """A name without the eight hexadecimal digits that Label Studio puts before it."""
    return re.sub(r"^([0-9a-f]{8}(-|__))+", "", name)


def split_named(name: str, among_other_words: bool = False) -> str | None:
    """The split that `valid`, `train2017` or `test_labels` stands for. `test_tubes` is none."""
    words = set(re.findall(r"[a-z]+", name.lower())) - FILLER_WORDS
    splits = {SPLIT_WORDS.get(word) for word in words} - ({None} if among_other_words else set())
    return splits.pop() if len(splits) == 1 else None


def having(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if str(file).lower().endswith(suffixes)]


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

    @cached_property
    def image_folders(self) -> set[str]:
        """The folded names of the folders that hold images."""
        return {key[0] for key in self.images_by_name if len(key) == 2}

    @cached_property
    def images_by_upload(self) -> dict[str, list[Path]]:
        """The images under their stems, `as_uploaded`."""
        index: dict[str, list[Path]] = {}
        for image in self.images:
            index.setdefault(as_uploaded(image.stem), []).append(image)
        return index

    def has_namesake(self, file: Path) -> bool:
        """Whether an image is named as one that `file` labels would be."""
        stem = file.stem
        if (folded(stem),) in self.images_by_name:
            return True
        base, suffix = os.path.splitext(stem)  # noqa: PTH122
        if suffix.lower() in IMAGE_SUFFIXES:
            return (folded(base),) in self.images_by_name
        return (
            without_hash(stem) != stem and as_uploaded(without_hash(stem)) in self.images_by_upload
        )

    def labels_one_image(self, file: Path) -> bool:
        return file != self.source and self.has_namesake(file)

    def matching(self, pattern: bytes, *suffixes: str) -> list[Path]:
        """The given files with `suffixes` that mention `pattern` near their start.

        A folder of labels, one an image, is passed over if its first few do not.
        """
        groups: dict[Path, list[Path]] = {}
        for file in having(self.given, *suffixes):
            groups.setdefault(file.parent if self.labels_one_image(file) else file, []).append(file)
        found = []
        for files in groups.values():
            probed = islice((file for file in files if read_bytes(file, 1)), _FILES_PROBED)
            if any(mentions(file, pattern, _BYTES_PROBED) for file in probed):
                found += [file for file in files if mentions(file, pattern, _BYTES_PROBED)]
        return found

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
        if self.labels_one_image(file):
            return self.split_of(file)
        alone = split_named(self.root.name) if file == self.source else None
        return split_named(file.stem, among_other_words=True) or self.split_of(file) or alone

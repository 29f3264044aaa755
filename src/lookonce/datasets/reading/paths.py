"""From the paths that label files state, often another machine's, to the files that are here.

docs/datasets.md has the rules as one ordered list.
"""

import filecmp
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from lookonce.datasets.reading.parsing import LabelError
from lookonce.datasets.reading.tree import Tree, as_uploaded, folded, split_named, without_hash
from lookonce.media.images import IMAGE_SUFFIXES

_ADDRESS = re.compile(
    r".*/local-files/?\?d=(.*)|[a-z][-+a-z0-9]+://[^/]*([^?]*)|(/data/upload/.*)", re.IGNORECASE
)

log = logging.getLogger(__name__)


def portable(stated: str) -> PurePosixPath:
    """The path in a stated one, which may be Windows', an address, or Label Studio's."""
    path = stated.strip()
    if address := _ADDRESS.match(path):
        path = unquote(address[address.lastindex or 0])
    return PurePosixPath(path.replace("\\", "/"))


def distinct(images: list[Path]) -> list[Path]:
    """`images`, or only the first if the rest are copies of it, so that no choice matters."""
    try:
        same = all(filecmp.cmp(images[0], other, shallow=False) for other in images[1:])
    except OSError:
        return images
    return images[:1] if same else images


def locate(stated: str, config: Path, base: str = "") -> Path | None:
    """The folder or file that `config` names, below its `base` if it has one.

    That is the path as written, from the folder of `config`; or else the longest end of the path
    that lies beside `config`.
    """
    home, own = config.parent, portable(stated)
    written = portable(base) / own
    literal = _joined(home, written)
    parts = [part for part in written.parts if part not in ("..", "/")]
    # Without its `val`, `val/images` could be any folder of images.
    shortest = 2 if len(parts) > 1 and split_named(parts[-2]) and not split_named(parts[-1]) else 1
    ends = (parts[-length:] for length in range(len(parts), shortest - 1, -1))
    end = next((end for end in ends if home.joinpath(*end).exists()), [])
    beside = home.joinpath(*end) if end else None
    if literal.exists():
        convincing = 2 if own.is_absolute() else len(own.parts) - own.parts.count("..")
        if beside and len(end) >= convincing and not beside.samefile(literal):
            cause = f"{written} could be {literal} or {beside}; move one, or correct the path"
            raise LabelError(config, None, cause)
        return literal
    above = home.parent.joinpath(*parts)  # as from a project's top, for a file in its `data`
    found = beside or (above if parts and above.exists() else None)
    if found:
        log.info("%s: %s is not there; using %s", config.name, written, found)
    return found


def find_images(
    tree: Tree, file: Path, names: Sequence[str], split: str | None
) -> list[list[Path]]:
    """For each name in `file`, the images that fit it best: one, unless missing or unclear."""
    stated = [portable(name) for name in names]
    literal = [None if tree.apart else _as_written(tree, file, path) for path in stated]
    if all(path and path.is_relative_to(tree.root) for path in literal):
        return [[path] for path in literal if path]

    candidates = [_namesakes(tree, path) for path in stated]
    # Where splits have folders of their own, a namesake in another's is another picture.
    sorted_by_split = split and any(tree.split_of(i) == split for c in candidates for i in c)
    found = []
    for path, written, images in zip(stated, literal, candidates, strict=True):
        if sorted_by_split:
            images = [i for i in images if tree.split_of(i) in (split, None) or _end(i, path) > 1]
        images = _best(tree, images, path, file, split)
        if written and written.is_relative_to(tree.root):
            images = [written]
        elif written:
            images = [
                written,
                *(i for i in images if _end(i, path) > 1 and not i.samefile(written)),
            ]
        found.append(images)
    _keep_closest_claims(stated, found)
    for path, written, images in zip(stated, literal, found, strict=True):
        if len(images) == 1 and not written and _end(images[0], path) < len(path.parts):
            log.info("%s: %s is not there; using %s, and so on", file.name, path, images[0])
            break
    return found


def _joined(folder: Path, path: PurePosixPath) -> Path:
    return Path(os.path.normpath(folder / path))


def _as_written(tree: Tree, file: Path, path: PurePosixPath) -> Path | None:
    folders = (file.parent, tree.root) if len(path.parts) > 1 else (file.parent,)
    # Unlike Path.is_file, this is False for a name that is too long or may not be looked at.
    return next((p for f in folders if os.path.isfile(p := _joined(f, path))), None)  # noqa: PTH113


def _namesakes(tree: Tree, path: PurePosixPath) -> list[Path]:
    """The images with the stem of `path`: only those in its folder, if there is such a folder.

    Failing that, those that Label Studio would have given this name when they were uploaded.
    """
    stem = folded(path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name)
    folder = folded(path.parent.name)
    images = tree.images_by_name.get((folder, stem) if folder in tree.image_folders else (stem,))
    if not images and "upload" in path.parts:
        return tree.images_by_upload.get(as_uploaded(without_hash(stem)), [])
    return images or []


def _end(image: Path, path: PurePosixPath) -> int:
    """How many parts at the end of both paths agree, given that their stems do."""
    return 1 + _shared(image.parts[-2::-1], path.parts[-2::-1])


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((n for n, (a, b) in enumerate(pairs) if folded(a) != folded(b)), len(pairs))


def _likeness(image: Path, path: PurePosixPath) -> tuple[int, bool, bool]:
    return _end(image, path), folded(image.name) == folded(path.name), image.name == path.name


def _best(
    tree: Tree, images: list[Path], path: PurePosixPath, file: Path, split: str | None
) -> list[Path]:
    if len(images) < 2:
        return images
    ranks = [
        (
            _likeness(i, path),
            bool(split) and tree.split_of(i) == split,
            _shared(i.parts, file.parts),
        )
        for i in images
    ]
    best = max(ranks)
    return [image for image, rank in zip(images, ranks, strict=True) if rank == best]


def _keep_closest_claims(stated: Sequence[PurePosixPath], found: list[list[Path]]) -> None:
    """Where two names led to one image, as `1.png` and `1.jpg` may, only the closer keeps it."""
    claims: dict[Path, list[int]] = {}
    for index, images in enumerate(found):
        if len(images) == 1:
            claims.setdefault(images[0], []).append(index)
    for image, indices in claims.items():
        if len(indices) > 1:
            likeness = {stated[index]: _likeness(image, stated[index]) for index in indices}
            best = max(likeness.values())
            closest = [path for path, each in likeness.items() if each == best]
            for index in indices:
                if closest != [stated[index]]:
                    found[index] = []

"""What a label file says about one image, and how that is squared with the image itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, Self

from lookonce.datasets.reading.geometry import Box, extent
from lookonce.datasets.reading.parsing import LabelError
from lookonce.media.images import Header

UNNAMED_CLASS = "object"
"""The one class of labels that name none."""

_ROUNDING_PIXELS = 0.05
"""A box may pass the edge by this much unremarked, as rounded fractions do."""


class Warn(Protocol):
    def __call__(self, file: Path, line: int | None, message: str, kind: str = "") -> None: ...


@dataclass(slots=True)
class Label:
    """One object. `title` is what to call it in a message, and `stated` is as in `Sample`."""

    name: str
    box: Box
    line: int | None = None
    difficult: bool = False
    crowd: bool = False
    title: str = "the box"
    stated: tuple[float, ...] | None = None

    @classmethod
    def from_xywh(
        cls, name: str, box: Sequence[float], title: str = "the box", area: object = None
    ) -> Self:
        """From the top left corner and the size, as COCO has them."""
        x, y, width, height = box
        known = area if isinstance(area, int | float) and 0 < area < 1e18 else width * height
        return cls(name, (x, y, x + width, y + height), title=title, stated=(*box, known))


@dataclass(slots=True)
class Entry:
    """One image in a label file.

    name: the image's path, as written.
    size: its width and height as written, or zeros.
    in_fractions: whether the boxes are in fractions of the image, not pixels.
    upright: whether its tool is known to draw on the upright image, whatever size it states.
    split: the one that the file gives this image, if any.
    """

    file: Path
    line: int | None
    name: str
    size: tuple[float, float] = (0, 0)
    labels: list[Label] = field(default_factory=list)
    in_fractions: bool = False
    image_id: int | str | None = None
    error: LabelError | None = None
    upright: bool = False
    split: str | None = None

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Let a fault in the block cost this image, and not its whole file."""
        try:
            yield
        except LabelError as error:
            self.error = self.error or error


def sanitise(entry: Entry, header: Header, warn: Warn) -> list[Label]:
    """The entry's objects in pixels of the upright image, inside it, and none of zero size."""
    width, height = header.width, header.height
    kept, seen = [], set()
    for label in _upright(entry, header, warn):
        if not label.name:
            raise LabelError(entry.file, label.line, f"{label.title} has no class; give it one")
        x1, y1, x2, y2 = box = extent(label.box)
        inside = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        fault, kind = None, ""
        if min(inside[2] - inside[0], inside[3] - inside[1]) < 1e-3:
            cause = "has no size" if min(x2 - x1, y2 - y1) < 1e-3 else "lies outside the image"
            warn(entry.file, label.line, f"{label.title} {cause}; dropped")
            continue
        if box != label.box:
            fault, label.stated = "has its corners swapped; put in order", None
            kind = "swapped"
        elif (past := max(-x1, -y1, x2 - width, y2 - height)) > _ROUNDING_PIXELS:
            fault = f"is {past:.3g} px out of bounds; clipped"
        elif (label.name, box) in seen:
            fault = "repeats an earlier one; both are kept"
        if fault:
            warn(entry.file, label.line, f"{label.title} {fault}", kind)
        seen.add((label.name, box))
        label.box = inside
        kept.append(label)
    return kept


def _upright(entry: Entry, header: Header, warn: Warn) -> list[Label]:
    size, labels = (header.width, header.height), entry.labels
    sideways = header.orientation > 4 and size[0] != size[1]
    settled = entry.upright or (sideways and entry.size in (size, size[::-1]))
    if labels and header.orientation > 1 and not settled:
        cause = (
            f"{entry.name} has an EXIF rotation, and its boxes are taken as upright; they are "
            "misplaced if they were drawn on the stored pixels"
        )
        warn(entry.file, entry.line, cause, "exif")
    if entry.in_fractions:
        for label in labels:
            x1, y1, x2, y2 = label.box
            label.box = x1 * size[0], y1 * size[1], x2 * size[0], y2 * size[1]
        return labels
    right = max((max(label.box[::2]) for label in labels), default=0)
    bottom = max((max(label.box[1::2]) for label in labels), default=0)
    if 0 < max(right, bottom) <= 1 < min(size) and any(v % 1 for b in labels for v in b.box):
        cause = f"the boxes of {entry.name} are in fractions of the image; give pixels"
        raise LabelError(entry.file, entry.line, cause)
    if min(entry.size) <= 0 or entry.size == size:
        return labels
    sizes = f"gives {entry.name} as {entry.size[0]:g}×{entry.size[1]:g}"
    fits_stated = right <= entry.size[0] + 1 and bottom <= entry.size[1] + 1
    overflows = right > 1.05 * size[0] or bottom > 1.05 * size[1]
    if sideways and entry.size == size[::-1]:
        if entry.upright:
            return labels
        sizes += ", its size before EXIF rotation"
        if not overflows and (right > 1.05 * entry.size[0] or bottom > 1.05 * entry.size[1]):
            cause = f"{sizes}, but the boxes fit only the upright image, and are taken as upright"
            warn(entry.file, entry.line, cause, "exif")
            return labels
        warn(entry.file, entry.line, f"{sizes}; the boxes are rotated with the image", "rotated")
        return [replace(label, box=_turned(label.box, header), stated=None) for label in labels]
    sizes += f", but it is {size[0]}×{size[1]}"
    if overflows and fits_stated:
        cause = f"{sizes} and the boxes do not fit it; use the image that was labelled"
        raise LabelError(entry.file, entry.line, cause)
    warn(entry.file, entry.line, f"{sizes}; the image's own size counts", "size")
    return labels


def _turned(box: Box, header: Header) -> Box:
    """A box on the stored pixels as one on the upright image, for EXIF orientations 5 to 8."""
    y1, x1, y2, x2 = box
    if header.orientation in (6, 7):
        x1, x2 = header.width - x2, header.width - x1
    if header.orientation in (7, 8):
        y1, y2 = header.height - y2, header.height - y1
    return x1, y1, x2, y2

"""What came of one image, and its JSON as the command line and the server give it."""

from dataclasses import dataclass, field
from typing import Any

from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.media.images import ImageSource, name_of
from lookonce.media.pixels import Pixels


@dataclass(frozen=True, eq=False)
class Result:
    """The objects in one image, or why it could not be read.

    source: the image as it was given; for one that was found in a folder, its path.
    detections: none if there is an `error`.
    size: the upright image's (width, height), or (0, 0) if there is an `error`.
    capped: whether there were more objects than `max_detections`.
    pixels: the whole upright RGB image, if it was asked for.
    """

    source: ImageSource = field(repr=False)
    detections: Detections
    size: tuple[int, int] = (0, 0)
    error: LookonceError | None = None
    capped: bool = False
    pixels: Pixels | None = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        """Plain values, as `lookonce detect --json` prints them."""
        if self.error:
            return {"source": name_of(self.source), "error": str(self.error)}
        return record(name_of(self.source), self.size, self.detections)


def record(source: str, size: tuple[int, int], found: Detections, **more: object) -> dict[str, Any]:
    width, height = size
    return {
        "source": source,
        **more,
        "width": width,
        "height": height,
        "detections": found.to_json(),
    }

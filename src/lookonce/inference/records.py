"""What came of one image, and its JSON as the command line and the server give it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from PIL import Image

from lookonce.detections import Detections
from lookonce.errors import ImageError, LookonceError
from lookonce.media.images import ImageSource, name_of
from lookonce.media.pixels import Pixels

if TYPE_CHECKING:
    import pandas
    import supervision


@dataclass(frozen=True, eq=False)
class Result:
    """The objects in one image, or why it could not be read.

    source: the image as it was given; for one that was found in a folder, its path.
    detections: none if there is an `error`.
    size: the upright image's (width, height), or (0, 0) if there is an `error`.
    capped: whether there were more objects than `max_detections`.
    pixels: the whole upright RGB image, if it was asked for.
    held: what was read from an address, an open file or a BGR array, so that it is read only once.
    """

    source: ImageSource = field(repr=False)
    detections: Detections
    size: tuple[int, int] = (0, 0)
    error: LookonceError | None = None
    capped: bool = False
    pixels: Pixels | None = field(default=None, repr=False)
    held: ImageSource | None = field(default=None, repr=False)

    @property
    def image(self) -> ImageSource:
        """The image, in a form that `draw` and `blur` take."""
        if self.error:
            raise ImageError(str(self.error))
        return next(each for each in (self.pixels, self.held, self.source) if each is not None)

    def crop(self) -> list[Image.Image]:
        """Each object's part of the image."""
        return self.detections.crop(self.image) if len(self.detections) else []

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each object, which starts with its source."""
        table = self.detections.to_pandas()
        table.insert(0, "source", name_of(self.source))
        return table

    def to_supervision(self) -> "supervision.Detections":
        return self.detections.to_supervision()

    def _repr_html_(self) -> str:
        from lookonce.views.notebook import result_html

        return result_html(self)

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

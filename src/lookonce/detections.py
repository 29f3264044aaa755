"""What a detector finds in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lookonce.boxes import Floats, Indices, as_boxes

if TYPE_CHECKING:
    import pandas
    import supervision
    from PIL import Image

    from lookonce.media.images import ImageSource


class Labels(list[str]):
    """A list of class names that, compared with one name, gives a mask.

    >>> Labels(["cat", "dog"]) == "dog"
    array([False,  True])
    """

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            return np.array([label == other for label in self], bool)
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, one row an object.

    boxes: float32 (N, 4), `(x1, y1, x2, y2)` in pixels of the upright image.
    scores: float32 (N,), from 0 to 1.
    class_ids: int64 (N,), positions in `classes`.
    classes: the names of all the classes that could have been found.
    track_ids: int64 (N,), which object each is from frame to frame; None unless they were tracked.
    """

    boxes: Floats
    scores: Floats
    class_ids: Indices
    classes: tuple[str, ...]
    track_ids: Indices | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", as_boxes(self.boxes).astype(np.float32, copy=False))
        object.__setattr__(self, "scores", np.asarray(self.scores, np.float32))
        object.__setattr__(self, "class_ids", np.asarray(self.class_ids, np.int64))
        object.__setattr__(self, "classes", tuple(self.classes))
        if not self.scores.shape == self.class_ids.shape == (len(self.boxes),):
            raise ValueError(f"{len(self.boxes)} boxes need as many scores and class ids")
        if len(self) and not 0 <= self.class_ids.min() <= self.class_ids.max() < len(self.classes):
            raise ValueError(f"class ids must be positions among {len(self.classes)} classes")
        if self.track_ids is not None:
            object.__setattr__(self, "track_ids", np.asarray(self.track_ids, np.int64))
            if self.track_ids.shape != (len(self),):
                raise ValueError(f"{len(self)} boxes need as many track ids")

    @classmethod
    def empty(cls, classes: Sequence[str] = ()) -> Self:
        return cls(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64), tuple(classes))

    @property
    def labels(self) -> Labels:
        """The class name of each object: a list, and `found[found.labels == "person"]` works."""
        return Labels(self.classes[i] for i in self.class_ids.tolist())

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: slice | ArrayLike) -> Self:
        """The objects that a mask, a slice, an index or a list of indices picks."""
        rows = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
        return replace(
            self,
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            class_ids=self.class_ids[rows],
            track_ids=None if self.track_ids is None else self.track_ids[rows],
        )

    def crop(self, image: "ImageSource", *, bgr: bool = False) -> "list[Image.Image]":
        """Each object's part of the image that it was found in. `bgr` is for OpenCV's arrays.

        found.crop("street.jpg")[0].save("best.jpg")
        """
        from PIL import Image

        from lookonce.media.images import held, name_of, read_image
        from lookonce.media.pixels import cut_out

        pixels = read_image(held(image, bgr=bgr), name_of(image))
        return [Image.fromarray(part) for part in cut_out(pixels, self.boxes)]

    def columns(self) -> dict[str, Any]:
        """The columns of a table: label, class_id, score, x1, y1, x2, y2, and any track_id."""
        columns = {"label": np.array(self.labels, str), "class_id": self.class_ids}
        columns |= zip(("score", "x1", "y1", "x2", "y2"), (self.scores, *self.boxes.T), strict=True)
        return columns if self.track_ids is None else columns | {"track_id": self.track_ids}

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each object. It needs pandas."""
        import pandas

        return pandas.DataFrame(self.columns())

    def to_supervision(self) -> "supervision.Detections":
        """A copy for supervision's annotators, zones and metrics. It needs supervision."""
        import supervision

        return supervision.Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=self.class_ids.copy(),
            tracker_id=None if self.track_ids is None else self.track_ids.copy(),
            data={"class_name": np.array(self.labels, str)},
        )

    def _repr_html_(self) -> str:
        from lookonce.views.notebook import detections_html

        return detections_html(self)

    def to_json(self) -> list[dict[str, Any]]:
        """Plain values, as `lookonce detect --json` prints them."""
        objects = [
            {
                "label": self.classes[class_id],
                "class_id": class_id,
                "score": round(score, 4),
                "box": [round(edge, 2) for edge in box],
            }
            for box, score, class_id in zip(
                self.boxes.tolist(), self.scores.tolist(), self.class_ids.tolist(), strict=True
            )
        ]
        if self.track_ids is not None:
            for each, track_id in zip(objects, self.track_ids.tolist(), strict=True):
                each["track_id"] = track_id
        return objects

"""Where labels go on a picture. `labels.js` has the same rules for pages."""

from collections.abc import Sequence

import numpy as np

from lookonce.boxes import Indices

SMALL_OBJECT = 4
"""No label covers a box whose size (√area) is under this many label heights."""


class LabelSpace:
    """The part of a picture that neither a label nor a small one of the (N, 4) `boxes` takes."""

    def __init__(self, size: tuple[int, int], boxes: Indices, label_height: int) -> None:
        self._taken = np.zeros(size[::-1], bool)
        small = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) < (SMALL_OBJECT * label_height) ** 2
        for x1, y1, x2, y2 in boxes[small].clip(0).tolist():
            self._taken[y1:y2, x1:x2] = True

    def take(self, box: Sequence[int], width: int, height: int) -> tuple[int, int] | None:
        """The (left, top) of a label that touches `box`, or None if there is no room."""
        x1, y1, x2, y2 = box
        max_left, max_top = self._taken.shape[1] - width, self._taken.shape[0] - height
        if max_left < 0 or max_top < 0 or x1 >= x2 or y1 >= y2:
            return None
        spots = [(x, y) for y in (y1 - height, y1, y2, y2 - height) for x in (x1, x2 - width)]
        spots += [(x, y) for y in (y1, y2 - height) for x in (x2, x1 - width)]
        for x, y in spots:
            left, top = min(max(x, 0), max_left), min(max(y, 0), max_top)
            place = self._taken[top : top + height, left : left + width]
            if not place.any():
                place[:] = True
                return left, top
        return None

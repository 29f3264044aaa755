"""Choosing the frames of a video that differ most, in one pass and in bounded space."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.media.pixels import Pixels, resize

Thumbnail = NDArray[np.int16]

_SIDE = 64
_NOISE = 8  # in grey levels; a thumbnail's pixel that changes no more than this has not changed
MIN_DISTANCE = 100
"""About what one small object adds by moving. Frames that are nearer are copies."""


def thumbnail(pixels: Pixels) -> Thumbnail:
    """Small, grey and less its mean, so that neither noise nor a change of exposure counts."""
    grey = cv2.cvtColor(resize(pixels, 4 * _SIDE, 4 * _SIDE), cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.int16)
    return small.ravel() - np.int16(round(small.mean()))


def _distances(one: Thumbnail, others: Thumbnail) -> NDArray[np.int64]:
    changes: NDArray[np.int64] = (abs(others - one) - _NOISE).clip(0).sum(axis=1)
    return changes


@dataclass
class VariedFrames[Item]:
    """Items, in order, that stand for frames which are all unlike each other.

    Thinning is farthest-point sampling (Gonzalez, 1985), and raises the bar for later frames.
    """

    items: list[Item] = field(default_factory=list)
    _thumbnails: Thumbnail = field(default_factory=lambda: np.empty((0, _SIDE**2), np.int16))
    _min_distance: int = MIN_DISTANCE

    def is_new(self, small: Thumbnail) -> bool:
        return bool((_distances(small, self._thumbnails) >= self._min_distance).all())

    def add(self, small: Thumbnail, item: Item) -> None:
        self._thumbnails = np.vstack([self._thumbnails, small])
        self.items.append(item)

    def thin(self, count: int) -> list[Item]:
        """Keep the `count` that differ most, and return the rest."""
        if len(self.items) <= count:
            return []
        chosen = {0}
        nearest = _distances(self._thumbnails[0], self._thumbnails)
        while len(chosen) < count:
            chosen.add(farthest := int(nearest.argmax()))
            nearest = np.minimum(nearest, _distances(self._thumbnails[farthest], self._thumbnails))
        self._min_distance = max(self._min_distance, int(nearest.max()))
        dropped = [item for place, item in enumerate(self.items) if place not in chosen]
        self.items = [self.items[place] for place in sorted(chosen)]
        self._thumbnails = self._thumbnails[sorted(chosen)]
        return dropped

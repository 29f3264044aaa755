"""The shapes of a dataset's objects, for fitting anchors and choosing an input size."""

from collections.abc import Iterable

import numpy as np

from lookonce.boxes import Floats, to_centres
from lookonce.datasets.dataset import Sample


def shapes_of(samples: Iterable[Sample]) -> Floats:
    """(N, 2) widths and heights as fractions of their images. Crowds are left out."""
    each = (to_centres(s.boxes[~s.crowd])[:, 2:] / (s.width, s.height) for s in samples)
    return np.concatenate([np.empty((0, 2)), *each])

"""What a network is to learn from one batch."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor


class Ignored(NamedTuple):
    """M regions in which some classes may be present without a label, so are not background.

    Such are a crowd, and the whole of an image whose dataset does not label every class.

    boxes: (M, 4), corners in input pixels.
    classes: (M, C) bool.
    images: (M,), the position in the batch of each one's image.
    """

    boxes: Tensor
    classes: Tensor
    images: Tensor

    def at(self, centres: Tensor, batch: int) -> Tensor:
        """(B, K, C) bool: which classes are ignored in the cells centred at `centres`, (K, 2)."""
        mask = self.classes.new_zeros(batch, len(centres), self.classes.shape[1])
        inside = ((self.boxes[:, None, :2] <= centres) & (centres < self.boxes[:, None, 2:])).all(2)
        for image, cells, classes in zip(self.images.tolist(), inside, self.classes, strict=True):
            mask[image, cells] |= classes
        return mask


class Targets(NamedTuple):
    """The G ground-truth objects of a batch.

    boxes: (G, 4), corners in input pixels.
    class_ids: (G,).
    images: (G,), the position in the batch of each one's image, ascending.
    side: of the square input, in pixels.
    seen: how many images the run has trained on before this batch.
    features: a teacher's, if there is one, as (B, components, rows, columns).
    """

    boxes: Tensor
    class_ids: Tensor
    images: Tensor
    side: int
    seen: int = 0
    features: Tensor | None = None
    ignored: Ignored | None = None

    def to(self, device: torch.device) -> Self:
        def moved(value: Any) -> Any:
            if isinstance(value, Ignored):
                return Ignored(*(tensor.to(device, non_blocking=True) for tensor in value))
            return value.to(device, non_blocking=True) if isinstance(value, Tensor) else value

        return type(self)(*map(moved, self))

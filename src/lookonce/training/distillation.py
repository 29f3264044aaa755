"""Feature distillation: the loss by which a network learns a teacher's features."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

COMPONENTS = 128
"""A teacher's features are cut down to this many principal components."""
WEIGHT = 2.0


class Distillation(nn.Module):
    """Predicts the teacher's features from a network's. It is no part of the finished model."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Conv2d(each, COMPONENTS, 1) for each in channels)

    def forward(self, features: Sequence[Tensor], targets: Tensor) -> Tensor:
        """The mean cosine distance from `targets`, (B, `COMPONENTS`, rows, columns).

        Those are 0 where a cell shows no image, which then costs nothing.
        """
        parts = [
            functional.interpolate(project(each), targets.shape[2:])
            for project, each in zip(self.projections, features, strict=True)
        ]
        guesses = functional.normalize(sum(parts[1:], parts[0]).float())
        targets = functional.normalize(targets)
        return WEIGHT * ((targets - guesses) * targets).sum(dim=1).mean()

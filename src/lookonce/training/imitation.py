"""The loss by which a network learns a teacher's features."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional

from lookonce.training.families.family import Network
from lookonce.training.teacher import COMPONENTS

WEIGHT = 2.0


class Imitation(nn.Module):
    """Predicts the teacher's features from the inputs of the layers that `network.taught` names.

    It listens in on the network, and is no part of the finished model.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.heard: dict[int, Tensor] = {}
        self.projections = nn.ModuleList()
        for index, layer in enumerate(map(network.get_submodule, network.taught)):
            first = next(each for each in layer.modules() if isinstance(each, nn.Conv2d))
            self.projections.append(nn.Conv2d(first.in_channels, COMPONENTS, 1))
            layer.register_forward_pre_hook(partial(self._hear, index))

    def _hear(self, index: int, _: nn.Module, inputs: tuple[Tensor]) -> None:
        self.heard[index] = self.projections[index](inputs[0])

    def forward(self, targets: Tensor) -> Tensor:
        """The last batch's mean cosine distance from `targets`, (B, `COMPONENTS`, rows, columns).

        Those are of length 1, or 0 where a cell shows no image, which then costs nothing.
        """
        parts = [functional.interpolate(each, targets.shape[2:]) for each in self.heard.values()]
        guesses = functional.normalize(sum(parts[1:], parts[0]).float())
        return WEIGHT * ((targets - guesses) * targets).sum(dim=1).mean()

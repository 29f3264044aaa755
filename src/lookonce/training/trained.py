"""A trained network, as a model's `weights.safetensors` holds it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch import Tensor

from lookonce.class_names import match_names
from lookonce.metrics.calibration import Calibration
from lookonce.training.config.network import NetworkConfig

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Trained:
    """One network, and those that it was added to with `keep=`, which all share its backbone.

    prototypes: (classes, channels), the mean of the backbone's features of each class's objects.
    gate: (channels + 1,), the weights and the bias that tell its objects from `earlier`'s.
    earlier: the network that it was added to. `kept` are the classes that the model has from there.
    """

    config: NetworkConfig
    weights: Tensors
    calibration: Calibration | None = None
    prototypes: Tensor | None = None
    gate: Tensor | None = None
    earlier: Trained | None = None
    kept: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """The model's: those that were kept, and then the new ones."""
        own = self.config.classes
        known = match_names(own, self.kept)
        return self.kept + tuple(name for name, at in zip(own, known, strict=True) if at is None)

    def halved(self) -> Trained:
        """With its kernels in 16 bits, to store. Variances may be too small for that."""
        weights = {name: w.half() if w.ndim == 4 else w for name, w in self.weights.items()}
        return replace(self, weights=weights)

    def branches(self) -> Iterator[Trained]:
        """The earliest network first, and this one last."""
        if self.earlier:
            yield from self.earlier.branches()
        yield self

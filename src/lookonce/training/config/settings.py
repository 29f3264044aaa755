"""What was asked of a run, and all that was decided for it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lookonce.errors import TrainingError
from lookonce.training.config.network import NetworkConfig
from lookonce.training.config.options import ResultOptions
from lookonce.training.config.recipe import Recipe


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run, beside the data itself.

    options: the `ResultOptions` that were given.
    datasets: where the data was.
    start: where the first weights came from.
    minutes, epochs: the budget; one of them is None.
    images: a digest of the training images' names, to tell whether a run resumes on the same ones.
    held_out: the images kept back for validation, from datasets that had no such split.
    kept, kept_confidence: the classes that `keep=` means, and the threshold of their model.
    """

    options: Mapping[str, Any]
    datasets: tuple[str, ...]
    network: NetworkConfig
    recipe: Recipe
    start: str
    minutes: float | None
    epochs: int | None
    seed: int
    images: str
    held_out: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    kept_confidence: float | None = None

    def refuse_changes(self, options: Mapping[str, Any]) -> None:
        """A run resumes exactly as it began, so an option may be repeated but not changed."""
        chosen = vars(self.recipe) | vars(self.network) | vars(self) | {"rate": self.recipe.lr}
        for name in sorted(options.keys() & ResultOptions.__annotations__.keys()):
            began = (json.dumps(each.get(name), default=str) for each in (self.options, chosen))
            if options[name] != chosen.get(name) and json.dumps(options[name]) not in began:
                raise TrainingError(
                    f"this run did not begin with `{name}=` {options[name]}; leave that out, "
                    "or give this run as the `start=` of a new one"
                )

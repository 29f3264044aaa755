"""What was asked of a run, and all that was decided for it."""

import json
import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

from lookonce.errors import TrainingError
from lookonce.runtime.description import FORMAT_VERSION, check_version, tuples
from lookonce.training.blueprint import Blueprint
from lookonce.training.recipe import Recipe


@dataclass(frozen=True)
class Request:
    """The options of `lookonce.train` that shape the result. None leaves the choice to it."""

    arch: str | None = None
    start: str | None = None
    backbone: str | None = None
    recipe: str | None = None
    minutes: float | None = None
    epochs: int | None = None
    size: int | None = None
    batch: int | None = None
    rate: float | None = None
    seed: int | None = None
    cells: int | None = None
    boxes_per_cell: int | None = None
    anchors: int | None = None

    def __post_init__(self) -> None:
        for first, second in (("minutes", "epochs"), ("start", "backbone")):
            if None not in (getattr(self, first), getattr(self, second)):
                raise TrainingError(f"give {flag(first)} or {flag(second)}, not both")
        for name, value in asdict(self).items():
            zero_seed = name == "seed" and value == 0
            if isinstance(value, int | float) and not (0 < value < math.inf or zero_seed):
                raise TrainingError(f"{flag(name)} is {value}; give a positive number")


def flag(option: str) -> str:
    """An option of `Request` as the command line spells it."""
    return "--from" if option == "start" else "--" + option.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run, beside the data itself.

    start: where the first weights came from.
    minutes, epochs: the budget; one of them is None.
    images: a digest of the training images' names, so that a run resumes on the same ones.
    held_out: the images kept back for validation, if the dataset had no such split.
    """

    request: Request
    dataset: str
    blueprint: Blueprint
    recipe: Recipe
    start: str
    minutes: float | None
    epochs: int | None
    seed: int
    images: str
    held_out: tuple[str, ...] = ()

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            values = json.loads(path.read_bytes())
            check_version(values.pop("format_version"), str(path))
            parts = {"request": Request, "blueprint": Blueprint, "recipe": Recipe}
            values |= {name: kind(**tuples(values[name])) for name, kind in parts.items()}
            return cls(**tuples(values))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise TrainingError(f"{path}: damaged ({error}); start a new run") from error

    def refuse_changes(self, request: Request) -> None:
        """A run resumes exactly as it began, so an option may be repeated but not changed."""
        for option in fields(request):
            asked = getattr(request, option.name)
            places = (self.request, self, self.blueprint, self.recipe)
            if asked is not None and asked not in [getattr(p, option.name, None) for p in places]:
                raise TrainingError(
                    f"this run did not begin with {flag(option.name)} {asked}; leave that out, "
                    "or start a new run with --from this one"
                )

"""A teacher's stored features, which every process maps rather than reads."""

from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors
from numpy.typing import NDArray

KEY = "features"


class Features:
    """The int8 (rows, columns, components) of each training image, by its position."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _mapped(self) -> Any:
        return safetensors.safe_open(self.path, "np").get_slice(KEY)

    def __getitem__(self, index: int) -> NDArray[Any]:
        features: NDArray[Any] = self._mapped[index : index + 1][0]
        return features

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

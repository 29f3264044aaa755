"""The `.weights` file: a header, then each layer's float32 numbers with nothing to tell them by."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookonce.boxes import Floats
from lookonce.errors import ModelError

# Darknet's GPU code adds this to the variance, and published weights were trained with it.
EPSILON = 1e-5
# An ONNX graph is one protobuf message, which cannot pass 2 GiB.
MAX_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Block:
    """The numbers of one layer. With `normalised`, each output has three more to fold in.

    convolutional: bias, [scale, mean, variance], kernel.
    connected: bias, kernel, [scale, mean, variance].
    local: bias, kernel.
    """

    kind: str
    kernel: tuple[int, ...]
    bias: tuple[int, ...]
    normalised: bool = False

    @property
    def floats(self) -> int:
        return math.prod(self.kernel) + math.prod(self.bias) * (4 if self.normalised else 1)

    def unpack(self, values: Floats, transposed: bool) -> tuple[Floats, Floats]:
        """The kernel and the bias, with batch normalisation folded into them."""
        bias, rest = np.split(values, [math.prod(self.bias)])
        if self.kind == "connected":
            kernel, statistics = np.split(rest, [math.prod(self.kernel)])
            kernel = kernel.reshape(self.kernel[::-1]).T if transposed else kernel
        else:
            statistics, kernel = np.split(rest, [len(rest) - math.prod(self.kernel)])
        if self.normalised:
            gamma, mean, variance = statistics.reshape(3, -1)
            with np.errstate(all="ignore"):  # the caller refuses what is not finite
                scale = gamma / np.sqrt(variance + EPSILON)
                kernel, bias = kernel.reshape(len(scale), -1) * scale[:, None], bias - mean * scale
        return kernel.reshape(self.kernel), bias.reshape(self.bias)


def read_weights(path: Path, blocks: Sequence[Block], cfg: Path) -> Iterator[tuple[Floats, Floats]]:
    """Each block's kernel and bias. The file must hold exactly as many numbers as they need."""
    size = path.stat().st_size
    with path.open("rb") as file:
        major, minor = struct.unpack("<2i", file.read(8).ljust(8, b"\0"))
        # The oldest files have floats where the version is, and store [connected] transposed.
        oldest = max(major, minor) > 1000
        header = 20 if major * 10 + minor >= 2 and not oldest else 16
        needed = header + 4 * sum(block.floats for block in blocks)
        if size != needed:
            raise ModelError(
                f"{path}: is too {'short' if size < needed else 'long'}: it has {size} bytes, and "
                f"{cfg} needs {needed}; give the cfg that it was trained with, or copy it again"
            )
        if size > MAX_BYTES:
            raise ModelError(f"{path}: is over {MAX_BYTES:,} bytes; give a smaller model")
        file.seek(header)
        for block in blocks:
            arrays = block.unpack(np.fromfile(file, "<f4", block.floats), oldest)
            if not all(np.isfinite(array).all() for array in arrays):
                raise ModelError(
                    f"{path}: holds numbers that are not finite, as after training that diverged; "
                    "give an earlier checkpoint"
                )
            yield arrays

"""Running images through preprocess, the network and postprocess: one, or a stream of them."""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeGuard

import numpy as np
from PIL import Image

from lookonce.boxes import Floats
from lookonce.detections import Detections
from lookonce.errors import ImageError, LookonceError
from lookonce.inference.postprocess import PostprocessOptions, postprocess
from lookonce.inference.preprocess import ResizeTransform, decode_for, preprocess
from lookonce.inference.records import Result
from lookonce.inference.tiling import detect_tiled
from lookonce.media.download import is_address
from lookonce.media.images import (
    IMAGE_SUFFIXES,
    ImageSource,
    held,
    is_open_file,
    name_of,
    read_image,
)
from lookonce.media.pixels import Pixels
from lookonce.media.sources import find_inputs
from lookonce.prefetch import batched, prefetch
from lookonce.runtime.cores import usable_cores
from lookonce.runtime.description import Description
from lookonce.runtime.model import Model

Sources = ImageSource | Iterable[ImageSource]

_AHEAD_PER_THREAD = 2


@dataclass(frozen=True)
class Prepared:
    """An image as the network's (1, 3, H, W) input."""

    source: ImageSource
    tensor: Floats
    transform: ResizeTransform
    pixels: Pixels | None = None
    held: ImageSource | None = None


Job = Callable[[], Prepared | Result]
"""Prepares an image, or gives the result of one that cannot be read."""


@dataclass(frozen=True)
class Pipeline:
    """A model, its description at the size in use, and what to keep. Threads may share one.

    bgr: whether arrays are in OpenCV's order.
    tile: whether to look at several scales; see `tiling`.
    """

    model: Model
    description: Description
    options: PostprocessOptions
    bgr: bool = False
    tile: bool = False

    def prepare(self, image: ImageSource, name: str | None = None, keep: bool = False) -> Prepared:
        """Decode and preprocess. With `keep`, the whole image's pixels go along."""
        source, name = image, name or name_of(image)
        image = held(source, name, self.bgr)
        pixels, size = decode_for(self.description, image, name)
        tensor, transform = preprocess(pixels, self.description, size)
        if keep and pixels.shape[1::-1] != size:  # the network is given the same either way
            pixels = read_image(image, name)
        return Prepared(source, tensor, transform, pixels if keep else None, image)

    def run(self, image: ImageSource, name: str | None = None) -> Result:
        """One image, on the calling thread. Raises `ImageError` if it cannot be read."""
        return self._run(partial(self._start, image, name))

    def stream(self, sources: Sources, keep: bool = False) -> Generator[Result]:
        """See `Detector.stream`."""
        jobs, threads = self._jobs(sources, keep), self.model.threads
        if self.tile:  # one picture in memory at a time; its tiles are large enough for all cores
            yield from map(self._run, jobs)
            return
        if 1 < threads == usable_cores():
            threads += 1  # so that no core is idle while a thread waits for the GIL or a disk
        batch = self.model.batch_size(self.description.size)
        if batch == 1:
            yield from prefetch(self._run, jobs, threads, _AHEAD_PER_THREAD * threads)
            return
        # While the accelerator runs one batch, the last is postprocessed and the next prepared.
        with closing(prefetch(lambda job: job(), jobs, threads, batch)) as prepared:
            for results in prefetch(self._finish, batched(prepared, batch), 2):
                yield from results

    def _jobs(self, sources: Sources, keep: bool) -> Iterator[Job]:
        if not isinstance(sources, Iterable) or _is_one_image(sources):
            sources = [sources]  # type: ignore[list-item]
        for source in sources:
            if _needs_search(source):
                yield from self._search(source, keep)
            elif _may_change(source) and not isinstance(sources, Sequence):
                yield _done(self._prepare_or_fail(source, keep))
            else:
                yield partial(self._prepare_or_fail, source, keep)  # type: ignore[arg-type]

    def _search(self, source: str | os.PathLike[str], keep: bool) -> list[Job]:
        try:
            paths = [each.path for each in find_inputs(os.fspath(source), IMAGE_SUFFIXES)]
        except LookonceError as error:
            return [_done(self._failed(source, error))]
        except OSError as error:
            return [_done(self._failed(source, ImageError(f"{error.filename}: {error.strerror}")))]
        found = [source] if paths == [Path(source)] else paths
        return [partial(self._prepare_or_fail, each, keep) for each in found]

    def _prepare_or_fail(self, source: ImageSource, keep: bool) -> Prepared | Result:
        try:
            return self._start(source, keep=keep)
        except ImageError as error:
            return self._failed(source, error)

    def _start(
        self, source: ImageSource, name: str | None = None, keep: bool = False
    ) -> Prepared | Result:
        """`prepare`; or with `tile`, all the work, since a picture then has many inputs."""
        if not self.tile:
            return self.prepare(source, name, keep)
        name = name or name_of(source)
        image = held(source, name, self.bgr)
        pixels = read_image(image, name)
        found, capped = detect_tiled(self.model, self.description, pixels, self.options)
        size = pixels.shape[1], pixels.shape[0]
        return Result(source, found, size, None, capped, pixels if keep else None, image)

    def _failed(self, source: ImageSource, error: LookonceError) -> Result:
        return Result(source, Detections.empty(self.options.classes), error=error)

    def _run(self, job: Job) -> Result:
        with self.model.in_use():
            return self._finish([job()])[0]

    def _finish(self, items: Sequence[Prepared | Result]) -> list[Result]:
        """Run the inputs of each shape as one batch, and postprocess them."""
        by_shape: dict[tuple[int, int], dict[int, Prepared]] = defaultdict(dict)
        results = {}
        for place, item in enumerate(items):
            if isinstance(item, Result):
                results[place] = item
            else:
                by_shape[item.transform.input][place] = item
        for group in by_shape.values():
            tensors = [each.tensor for each in group.values()]
            outputs = self.model.run_batch(np.concatenate(tensors) if tensors[1:] else tensors[0])
            for (place, each), boxes, scores in zip(group.items(), *outputs, strict=True):
                found, capped = postprocess(boxes, scores, each.transform, self.options)
                size = each.transform.image
                results[place] = Result(
                    each.source, found, size, None, capped, each.pixels, each.held
                )
        return [results[place] for place in range(len(items))]


def _is_one_image(sources: object) -> bool:
    if isinstance(sources, np.ndarray):
        return sources.ndim < 4
    return isinstance(sources, str | bytes) or is_open_file(sources)


def _needs_search(source: object) -> TypeGuard[str | os.PathLike[str]]:
    is_path = isinstance(source, str | os.PathLike) and not is_address(source)
    return is_path and not os.path.isfile(source)  # type: ignore[arg-type]  # noqa: PTH113


def _may_change(source: object) -> TypeGuard[ImageSource]:
    """A camera's buffer or a GIF's one image may get the next frame, and a file may be closed."""
    return isinstance(source, np.ndarray | Image.Image) or is_open_file(source)


def _done(outcome: Prepared | Result) -> Job:
    return lambda: outcome

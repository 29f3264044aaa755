"""From an image to the objects in it."""

import copy
import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Self

from lookonce.boxes import Floats
from lookonce.class_names import match_names
from lookonce.detections import Detections
from lookonce.errors import ModelError
from lookonce.importers.opening import open_model
from lookonce.inference.pipeline import Pipeline, Sources
from lookonce.inference.postprocess import MAX_DETECTIONS, PostprocessOptions
from lookonce.inference.preprocess import ResizeTransform
from lookonce.inference.records import Result
from lookonce.media.images import ImageSource, name_of
from lookonce.runtime.description import MAX_SIZE, Description
from lookonce.runtime.model import Model, ModelSource

log = logging.getLogger(__name__)


class Detector:
    """A model and its options. Call it with an image; threads may share one, and it pickles.

    conf: keep objects that score above this. The default is the model's own.
    iou: of two boxes of a class that overlap this much, keep the better.
    size: the input's side, or its (width, height), for models that take more than one.
    classes: find only these.
    max_detections: keep no more than this many, and log a warning if there were more.
    """

    def __init__(
        self,
        model: Model,
        *,
        conf: float | None = None,
        iou: float | None = None,
        size: int | tuple[int, int] | None = None,
        classes: Sequence[str] | None = None,
        max_detections: int = MAX_DETECTIONS,
    ) -> None:
        self.model = model
        self.description = own = _resized(model.description, size)
        self.options = PostprocessOptions(
            classes=own.classes,
            class_map=_class_map(own.classes, classes),
            conf=own.confidence if conf is None else conf,
            iou=own.iou if iou is None else iou,
            twin_iou=own.twin_iou,
            twin_score=own.twin_score,
            yolox_nms=own.yolox_nms,
            clip_first=not own.foreign,
            max_detections=max_detections,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of all the classes that the model knows."""
        return self.description.classes

    @property
    def conf(self) -> float:
        return self.options.conf

    @property
    def iou(self) -> float:
        return self.options.iou

    @property
    def max_detections(self) -> int:
        return self.options.max_detections

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.model, self.description, self.options)

    def with_options(
        self,
        *,
        conf: float | None = None,
        iou: float | None = None,
        classes: Sequence[str] | None = None,
        max_detections: int | None = None,
    ) -> Self:
        """A detector that shares this one's model, and its options but for those that are given.

        people = detector.with_options(classes=["person"], conf=0.5)
        """
        own, other = self.options, copy.copy(self)
        other.options = replace(
            own,
            conf=own.conf if conf is None else conf,
            iou=own.iou if iou is None else iou,
            class_map=own.class_map if classes is None else _class_map(self.classes, classes),
            max_detections=own.max_detections if max_detections is None else max_detections,
        )
        return other

    def __call__(
        self, image: ImageSource, *, conf: float | None = None, name: str | None = None
    ) -> Detections:
        """The objects in a path, a file's bytes, a PIL image or an RGB array, best first.

        `conf` holds for this call alone, and `name` stands for the image in messages.
        """
        result = self.with_options(conf=conf).detect(image, name)
        self._warn_if_capped(result, name)
        return result.detections

    def detect(self, image: ImageSource, name: str | None = None) -> Result:
        """A call's detections, with the image's size and, in place of a warning, `capped`."""
        return self.pipeline.run(image, name)

    def stream(
        self, sources: Sources, *, pixels: bool = False, name: str | None = None
    ) -> Generator[Result, None, None]:
        """A result for each image of a folder, a list or any iterable, in order, on all cores.

            for result in detector.stream("holiday"):
                print(result.source, result.error or result.detections.labels)

        An image that cannot be read gives a result with an `error`. Only a few images are read
        ahead. With `pixels`, each result has its image, so that drawing need not decode it again.
        `name` stands for the images in warnings.
        """
        with closing(self.pipeline.stream(sources, pixels)) as results:
            for result in results:
                self._warn_if_capped(result, name)
                yield result

    def prepare(
        self, image: ImageSource, name: str | None = None
    ) -> tuple[Floats, ResizeTransform]:
        """The network's input for an image, and where the image lies in it."""
        prepared = self.pipeline.prepare(image, name)
        return prepared.tensor, prepared.transform

    def _warn_if_capped(self, result: Result, name: str | None = None) -> None:
        if result.capped:
            log.warning(
                "%s: reached the cap of %d detections; raise max_detections to get the rest",
                name or name_of(result.source),
                self.max_detections,
            )


def load(
    model: ModelSource = None,
    *,
    conf: float | None = None,
    iou: float | None = None,
    size: int | None = None,
    classes: Sequence[str] | None = None,
    max_detections: int = MAX_DETECTIONS,
    threads: int | None = None,
    provider: str | None = None,
    cfg: ModelSource = None,
    names: ModelSource = None,
) -> Detector:
    """A `Detector` for the embedded model, a model's folder, a run's folder or a model file.

    `provider` is one of ONNX Runtime's, such as "CPU"; the default is the best that is installed.
    `cfg` goes with Darknet's `.weights`, and `names` with any model from another tool, if those
    files are not beside it.
    """
    return Detector(
        open_model(model, threads, provider=provider, cfg=cfg, names=names),
        conf=conf,
        iou=iou,
        size=size,
        classes=classes,
        max_detections=max_detections,
    )


def _class_map(known: Sequence[str], wanted: Sequence[str] | None) -> tuple[int, ...]:
    if wanted is None:
        return tuple(range(len(known)))
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    chosen = set()
    for name in wanted:
        (position,) = match_names([name], known)
        if position is None:
            raise ModelError(f"the model has no class {name!r}; choose from: {', '.join(known)}")
        chosen.add(known[position])
    return tuple(position if name in chosen else -1 for position, name in enumerate(known))


def _resized(description: Description, size: int | tuple[int, int] | None) -> Description:
    if size is None:
        return description
    multiple, sides = description.multiple, size if isinstance(size, tuple) else (size, size)
    if multiple is None and sides != description.size:
        width, height = description.size
        raise ModelError(f"this model takes only {width}×{height}; leave the size out")
    for side in sides:
        if multiple and (side % multiple or not multiple <= side <= MAX_SIZE):
            raise ModelError(f"size is {side}; give a multiple of {multiple}, up to {MAX_SIZE}")
    return replace(description, size=sides)

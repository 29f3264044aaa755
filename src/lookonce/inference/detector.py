"""From an image to the objects in it."""

import copy
import logging
from collections.abc import Generator, Mapping, Sequence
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

Conf = float | Mapping[str, float]
"""A threshold for all classes, or for those that are named."""

log = logging.getLogger(__name__)


class Detector:
    """A model and its options. Call it with an image; threads may share one, and it pickles.

    conf: keep objects that score above this. The default is the model's own. A mapping, such
        as {"person": 0.3}, sets it for those classes alone.
    iou: of two boxes of a class that overlap this much, keep the better.
    size: the input's side, or its (width, height), for models that take more than one.
    classes: find only these. Letter case does not count.
    max_detections: keep no more than this many, and log a warning if there were more.
    tile: also look closer, up to the image's own pixels, to find small objects in a big picture.
    """

    def __init__(
        self,
        model: Model,
        *,
        conf: Conf | None = None,
        iou: float | None = None,
        size: int | tuple[int, int] | None = None,
        classes: Sequence[str] | None = None,
        max_detections: int = MAX_DETECTIONS,
        tile: bool = False,
    ) -> None:
        self.model, self.tile = model, tile
        self.description = own = _resized(model.description, size)
        options = PostprocessOptions(
            classes=own.classes,
            class_map=_class_map(own.classes, classes),
            conf=own.confidence,
            iou=own.iou if iou is None else iou,
            twin_iou=own.twin_iou,
            twin_score=own.twin_score,
            yolox_nms=own.yolox_nms,
            clip_first=not own.foreign,
            max_detections=max_detections,
        )
        self.options = _with_conf(options, conf)

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of all the classes that the model knows."""
        return self.description.classes

    @property
    def conf(self) -> float:
        """The threshold of the classes that have none of their own."""
        return self.options.conf

    @property
    def iou(self) -> float:
        return self.options.iou

    @property
    def max_detections(self) -> int:
        return self.options.max_detections

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.model, self.description, self.options, tile=self.tile)

    def with_options(
        self,
        *,
        conf: Conf | None = None,
        iou: float | None = None,
        classes: Sequence[str] | None = None,
        max_detections: int | None = None,
    ) -> Self:
        """A detector that shares this one's model, and its options but for those that are given.

        people = detector.with_options(classes=["person"], conf=0.5)
        """
        own, other = self.options, copy.copy(self)
        other.options = replace(
            _with_conf(own, conf),
            iou=own.iou if iou is None else iou,
            class_map=own.class_map if classes is None else _class_map(self.classes, classes),
            max_detections=own.max_detections if max_detections is None else max_detections,
        )
        return other

    def with_conf_scaled(self, share: float) -> Self:
        """A detector that shares this one's model, with every class's threshold times `share`."""
        own, other = self.options, copy.copy(self)
        scaled = tuple(share * conf for conf in own.class_conf)
        other.options = replace(own, conf=share * own.conf, class_conf=scaled)
        return other

    def narrow(self, found: Detections) -> Detections:
        """What this detector would give, of what the same one gave at a lower threshold."""
        return found[found.scores > self.options.conf_of(found.class_ids)][: self.max_detections]

    def __call__(
        self,
        image: ImageSource,
        *,
        conf: Conf | None = None,
        name: str | None = None,
        bgr: bool = False,
    ) -> Detections:
        """The objects in an image, best first.

        That is a path, an HTTP address, an open file or its bytes, a PIL image or an array, which
        is RGB unless `bgr` says that it is OpenCV's. `conf` holds for this call alone, and `name`
        stands for the image in messages.
        """
        result = self.with_options(conf=conf).detect(image, name, bgr=bgr)
        self._warn_if_capped(result, name)
        return result.detections

    def detect(self, image: ImageSource, name: str | None = None, *, bgr: bool = False) -> Result:
        """A call's detections, with the image's size and, in place of a warning, `capped`."""
        return replace(self.pipeline, bgr=bgr).run(image, name)

    def stream(
        self, sources: Sources, *, pixels: bool = False, name: str | None = None, bgr: bool = False
    ) -> Generator[Result]:
        """A result for each image of a folder, a list or any iterable, in order, on all cores.

            for result in detector.stream("holiday"):
                print(result.source, result.error or result.detections.labels)

        An image that cannot be read gives a result with an `error`. Only a few images are read
        ahead. With `pixels`, each result has its image, so that drawing need not decode it again.
        `name` stands for the images in warnings.
        """
        with closing(replace(self.pipeline, bgr=bgr).stream(sources, pixels)) as results:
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
                "%s: reached the cap of %d detections; raise `max_detections=` to get the rest",
                name or name_of(result.source),
                self.max_detections,
            )


def load(
    model: ModelSource = None,
    *,
    conf: Conf | None = None,
    iou: float | None = None,
    size: int | None = None,
    classes: Sequence[str] | None = None,
    max_detections: int = MAX_DETECTIONS,
    tile: bool = False,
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
        tile=tile,
    )


def _class_map(known: Sequence[str], wanted: Sequence[str] | None) -> tuple[int, ...]:
    if wanted is None:
        return tuple(range(len(known)))
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    chosen = {position for name in wanted for position in _positions(known, name)}
    return tuple(position if position in chosen else -1 for position in range(len(known)))


def _positions(known: Sequence[str], name: str) -> list[int]:
    """Where a class is. Letter case counts only if the model has names that differ by no more."""
    for spell in (str, str.casefold):
        names = [spell(each) for each in known]
        (match,) = match_names([spell(name)], names)
        if match is not None:
            return [position for position, each in enumerate(names) if each == names[match]]
    raise ModelError(f"the model has no class {name!r}; choose from: {', '.join(known)}")


def _with_conf(options: PostprocessOptions, conf: Conf | None) -> PostprocessOptions:
    if conf is None:
        return options
    if not isinstance(conf, Mapping):
        return replace(options, conf=conf, class_conf=())
    thresholds = list(options.class_conf or [options.conf] * len(options.classes))
    for name, value in conf.items():
        for position in _positions(options.classes, name):
            thresholds[position] = value
    return replace(options, class_conf=tuple(thresholds))


def _resized(description: Description, size: int | tuple[int, int] | None) -> Description:
    if size is None:
        return description
    multiple, sides = description.multiple, size if isinstance(size, tuple) else (size, size)
    if multiple is None and sides != description.size:
        width, height = description.size
        raise ModelError(f"this model takes only {width}×{height}; leave out `size=`")
    for side in sides:
        if multiple and (side % multiple or not multiple <= side <= MAX_SIZE):
            raise ModelError(f"`size=` is {side}; give a multiple of {multiple}, up to {MAX_SIZE}")
    return replace(description, size=sides)

"""From an image to the objects in it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookonce.boxes import Floats, areas, nms
from lookonce.detections import Detections
from lookonce.errors import LookonceError, ModelError
from lookonce.inference.preprocess import ResizeTransform, decode_for, fit
from lookonce.media.images import ImageSource, name_of
from lookonce.runtime.description import Description
from lookonce.runtime.model import Model, ModelSource, open_model

MAX_DETECTIONS = 1000
MAX_SIZE = 4096

log = logging.getLogger(__name__)


class Detector:
    """A model and its settings. Call it with an image; threads may share one.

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
        self.description = model.description if size is None else _resized(model.description, size)
        self.conf = _fraction("conf", self.description.confidence if conf is None else conf)
        self.iou = _fraction("iou", self.description.iou if iou is None else iou)
        self.twin_iou = self.description.twin_iou_beside(self.iou)
        if max_detections < 1:
            raise LookonceError(f"max_detections is {max_detections}; give 1 or more")
        self.max_detections = max_detections
        classes = [classes] if isinstance(classes, str) else classes
        if unknown := [name for name in classes or () if name not in self.classes]:
            raise ModelError(
                f"the model has no class {unknown[0]!r}; choose from: {', '.join(self.classes)}"
            )
        self._wanted = np.array([classes is None or name in classes for name in self.classes])

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of all the classes that the model knows."""
        return self.description.classes

    def __call__(
        self, image: ImageSource, *, conf: float | None = None, name: str | None = None
    ) -> Detections:
        """The objects in a path, a file's bytes, a PIL image or an RGB array, best first.

        `conf` holds for this call alone, and `name` stands for the image in messages.
        """
        return self.find(*self.prepare(image, name), conf=conf, name=name or name_of(image))

    def prepare(
        self, image: ImageSource, name: str | None = None
    ) -> tuple[Floats, ResizeTransform]:
        """The first half of a call: decode and fit. Another thread may do it ahead of `find`."""
        pixels, full_size = decode_for(self.description, image, name)
        return fit(pixels, self.description, full_size)

    def find(
        self, tensor: Floats, placement: ResizeTransform, *, conf: float | None = None, name: str
    ) -> Detections:
        """The second half of a call: run the network, and choose among its boxes."""
        conf = self.conf if conf is None else _fraction("conf", conf)
        boxes, scores = self.model.run(tensor)
        found = self.select(boxes, scores, placement, conf, self.max_detections + 1)
        if len(found) > self.max_detections:
            log.warning(
                "%s: reached the cap of %d detections; raise --max-detections to get the rest",
                name,
                self.max_detections,
            )
            found = found[: self.max_detections]
        return self.without_twins(found)

    def without_twins(self, found: Detections) -> Detections:
        """One label an object: `found`, less the boxes that are a better one's in another class."""
        if self.twin_iou is None or len(set(found.class_ids.tolist())) < 2:
            return found
        return found[nms(found.boxes, found.scores, None, 0, self.twin_iou)]

    def select(
        self, boxes: Floats, scores: Floats, placement: ResizeTransform, conf: float, limit: int
    ) -> Detections:
        """Threshold and suppress the network's (K, 4) boxes and (K, classes) scores."""
        rows, class_ids = np.divmod(np.flatnonzero(scores > conf), scores.shape[1])
        boxes, scores = boxes[rows], scores[rows, class_ids]
        clipped = placement.to_image(boxes)
        # Clipping leaves nothing of a box that lay in the padding.
        contending = np.where(self._wanted[class_ids] & (areas(clipped) > 0), scores, 0)
        compared = boxes if self.description.foreign else clipped
        kept = nms(compared, contending, class_ids, conf, self.iou, limit)
        return Detections(clipped[kept], scores[kept], class_ids[kept], self.classes)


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


def _fraction(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise LookonceError(f"{name} is {value}; give a number from 0 to 1")
    return value


def _resized(description: Description, size: int | tuple[int, int]) -> Description:
    multiple, sides = description.multiple, size if isinstance(size, tuple) else (size, size)
    if multiple is None and sides != description.size:
        width, height = description.size
        raise ModelError(f"this model takes only {width}×{height}; leave the size out")
    for side in sides:
        if multiple and (side % multiple or not multiple <= side <= MAX_SIZE):
            raise ModelError(f"size is {side}; give a multiple of {multiple}, up to {MAX_SIZE}")
    return replace(description, size=sides)

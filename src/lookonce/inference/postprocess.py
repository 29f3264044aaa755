"""From a network's candidates to detections: threshold, NMS, one label an object, and the cap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lookonce.boxes import Floats, Indices, areas
from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.inference.preprocess import ResizeTransform
from lookonce.runtime.nms import nms_by_class, nms_in_order

MAX_DETECTIONS = 1000
"""The default cap."""
MAX_CAP = 100_000
_CANDIDATES_PER_DETECTION = 8


@dataclass(frozen=True)
class PostprocessOptions:
    """What `postprocess` keeps.

    classes: the names that detections are given.
    class_map: for each of the network's scores, its position in `classes`, or -1 to ignore it.
    conf: keep scores above this.
    iou: of two boxes of a class that overlap this much, keep the better.
    twin_iou, twin_score, yolox_nms: see `Description`.
    clip_first: whether boxes are clipped to the image before they are compared.
    max_detections: keep no more than this many.
    class_conf: if classes differ, each one's threshold in place of `conf`.
    """

    classes: tuple[str, ...]
    class_map: tuple[int, ...]
    conf: float
    iou: float
    twin_iou: float | None = None
    twin_score: float = 0.0
    yolox_nms: bool = False
    clip_first: bool = True
    max_detections: int = MAX_DETECTIONS
    class_conf: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        own = [("conf", conf) for conf in self.class_conf]
        for name, value in (("conf", self.conf), ("iou", self.iou), *own):
            if not 0 <= value <= 1:
                raise LookonceError(f"`{name}=` is {value}; give a number from 0 to 1")
        if not 1 <= self.max_detections <= MAX_CAP:
            raise LookonceError(
                f"`max_detections=` is {self.max_detections}; give 1 or more, up to {MAX_CAP:,}"
            )

    @property
    def min_conf(self) -> float:
        return min(self.class_conf, default=self.conf)

    def conf_of(self, class_ids: Indices) -> Floats | float:
        """The threshold for each of these classes."""
        return np.array(self.class_conf, np.float32)[class_ids] if self.class_conf else self.conf

    @property
    def per_class_iou(self) -> float:
        return 1.0 if self.yolox_nms else self.iou

    @property
    def class_agnostic_iou(self) -> float | None:
        """`twin_iou`, raised so that it drops no box that NMS keeps within a class."""
        if self.yolox_nms:
            return self.iou
        return max(self.twin_iou, self.iou) if self.twin_iou else None


def postprocess(
    boxes: Floats, scores: Floats, transform: ResizeTransform, options: PostprocessOptions
) -> tuple[Detections, bool]:
    """The detections among (K, 4) boxes and (K, C) scores, best first, and whether the cap cut any.

    A box is only ever affected by better ones. So a higher threshold or a lower cap gives the start
    of the same list, and the faintest candidates need no look once the better ones pass the cap.
    """
    candidates = np.flatnonzero(scores > options.min_conf)
    rows = np.flatnonzero(np.bincount(candidates // scores.shape[1]))
    boxes, scores = boxes[rows], scores[rows]
    clipped = transform.to_image(boxes)
    compared = compared_boxes(boxes, transform, options)
    scores = _by_class(scores, options)
    scores[:, ~(areas(clipped) > 0)] = 0  # clipping leaves nothing of a box in the padding
    for floor in _floors(scores, options):
        class_ids, rows = nms_by_class(compared, scores, floor, options.per_class_iou)
        found = scores[class_ids, rows]
        kept = np.lexsort((class_ids, rows, -found))
        if options.class_agnostic_iou is not None:
            strong = kept[found[kept] > options.twin_score]
            winners = nms_in_order(compared[rows[strong]], options.class_agnostic_iou)
            found[np.delete(strong, winners)] = options.twin_score
            kept = kept[np.argsort(-found[kept], kind="stable")]
            kept = kept[found[kept] > floor]
        kept = kept[found[kept] > options.conf_of(class_ids[kept])]
        if len(kept) > options.max_detections:
            break
    capped, kept = len(kept) > options.max_detections, kept[: options.max_detections]
    return Detections(clipped[rows[kept]], found[kept], class_ids[kept], options.classes), capped


def compared_boxes(
    boxes: Floats, transform: ResizeTransform, options: PostprocessOptions
) -> Floats:
    """The network's boxes as NMS compares them."""
    if options.yolox_nms:
        return transform.to_image(boxes, clip=False) + np.array([0, 0, 1, 1], np.float32)
    return transform.to_image(boxes) if options.clip_first else boxes


def _by_class(scores: Floats, options: PostprocessOptions) -> Floats:
    """(K, C) scores as (classes, K). Of several that map to one class, a box keeps its best."""
    by_class = np.zeros((len(options.classes), len(scores)), np.float32)
    class_ids = np.array(options.class_map)
    columns = np.flatnonzero(class_ids >= 0)
    by_class[class_ids[columns]] = scores.T[columns]
    for class_id in np.flatnonzero(np.bincount(class_ids[columns]) > 1):
        by_class[class_id] = scores[:, class_ids == class_id].max(axis=1)
    return by_class


def _floors(scores: Floats, options: PostprocessOptions) -> Iterator[float]:
    """Thresholds that let in more candidates each time, down to `conf`."""
    count = _CANDIDATES_PER_DETECTION * options.max_detections
    candidates = np.count_nonzero(scores > options.min_conf)
    while count < candidates:
        yield float(np.partition(scores.ravel(), -count)[-count])
        count *= 2
    yield options.min_conf

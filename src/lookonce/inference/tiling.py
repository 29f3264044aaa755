"""Finding small and large objects together in a big picture, in bounded memory.

The picture is looked at in a pyramid of scales, from the ordinary input up to its own pixels. Each
scale answers only for the object sizes that it sees well, as in SNIP (Singh and Davis, 2018). Tiles
only bound memory: they overlap by the largest of those sizes, so such an object is whole in one.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, iou
from lookonce.detections import Detections
from lookonce.inference.postprocess import PostprocessOptions, postprocess
from lookonce.inference.preprocess import ResizeTransform, preprocess, resize_transform, to_input
from lookonce.media.pixels import Pixels, resize
from lookonce.runtime.description import Description
from lookonce.runtime.model import Model

MAX_OBJECT = 256
"""In input pixels, the longest side of a box that is not left to a coarser scale."""
SIZE_RANGE = 3
"""A box that is this many times shorter is left to a finer one."""
MAX_STEP = 2.5
"""Between scales. It is under `SIZE_RANGE`, so that their ranges overlap."""
MIN_STEP = 1.25
TILE_SIDE = 1280
"""For a convolutional network, which sees the same in an input of any size."""
DUPLICATE_IOU = 0.5

_EDGE = 8  # a box that ends this near a seam may be of an object that the seam cuts
_MERGED_PER_DETECTION = 8


@dataclass(frozen=True)
class Pass:
    """One run of the network, and the boxes that it answers for. All is in input pixels.

    lengths: the least and the most that a box's longest side may be.
    bounds: the corners that a box must lie within.
    """

    transform: ResizeTransform
    lengths: tuple[float, float]
    bounds: tuple[float, float, float, float] = (-math.inf, -math.inf, math.inf, math.inf)

    def answers_for(self, boxes: Floats) -> NDArray[np.bool_]:
        starts, ends = boxes[:, :2], boxes[:, 2:]
        longest = (ends - starts).max(axis=1)
        whole = ((starts >= self.bounds[:2]) & (ends <= self.bounds[2:])).all(axis=1)
        answered: NDArray[np.bool_] = (longest >= self.lengths[0]) & (longest <= self.lengths[1])
        answered &= whole
        return answered


def plan(width: int, height: int, description: Description) -> list[Pass]:
    """The ordinary pass over the whole picture, and then the tiles of each finer scale."""
    whole = resize_transform(width, height, description)
    ratio = max(width / whole.resized[0], height / whole.resized[1])
    if ratio < MIN_STEP:
        return [Pass(whole, (-math.inf, math.inf))]
    tile = description.size
    if description.multiple and description.heads:
        side = max(*tile, TILE_SIDE - TILE_SIDE % description.multiple)
        tile = side, side
    longest = min(MAX_OBJECT, min(tile) // 3)
    passes = [Pass(whole, (longest / SIZE_RANGE, math.inf))]
    steps = math.ceil(math.log(ratio, MAX_STEP))
    for left in reversed(range(steps)):
        scale = ratio ** (-left / steps)
        resized = max(1, round(width * scale)), max(1, round(height * scale))
        lengths = longest / SIZE_RANGE if left else 0, longest
        across, down = (
            _spans(length, most, longest, description.multiple)
            for length, most in zip(resized, tile, strict=True)
        )
        for (y, rows, top, bottom), (x, columns, first, last) in product(down, across):
            transform = ResizeTransform((width, height), (columns, rows), resized, (-x, -y))
            passes.append(Pass(transform, lengths, (first, top, last, bottom)))
    return passes


def _spans(
    length: int, most: int, longest: int, multiple: int | None
) -> list[tuple[int, int, float, float]]:
    """Along one axis, each tile's start and side, and the bounds in it that keep off the seams."""
    edge = min(_EDGE, longest // 4)
    overlap = longest + 2 * edge
    count = max(1, math.ceil((length - overlap) / (most - overlap)))
    side = most
    if multiple:
        side = math.ceil((length + (count - 1) * overlap) / count / multiple) * multiple
    starts = np.linspace(0, max(0, length - side), count).round().astype(int).tolist()
    return [
        (start, side, edge if start else -math.inf, side - edge if start < starts[-1] else math.inf)
        for start in starts
    ]


def detect_tiled(
    model: Model, description: Description, pixels: Pixels, options: PostprocessOptions
) -> tuple[Detections, bool]:
    """What `postprocess` gives, for all the passes over a picture together."""
    passes = plan(pixels.shape[1], pixels.shape[0], description)
    found, capped = [], False
    for each, tensor in zip(passes, _inputs(pixels, passes, description), strict=True):
        boxes, scores = model.run(tensor)
        rows = each.answers_for(boxes)
        detections, cut = postprocess(boxes[rows], scores[rows], each.transform, options)
        found.append(detections)
        capped |= cut
    if len(found) == 1:
        return found[0], capped
    merged, cut = _merge(found, passes[0].transform.image, options)
    return merged, capped or cut


def _inputs(pixels: Pixels, passes: Sequence[Pass], description: Description) -> Iterator[Floats]:
    yield preprocess(pixels, description)[0]
    level = pixels
    for each in passes[1:]:
        size = each.transform.resized
        if level.shape[1::-1] != size:
            level = pixels if size == each.transform.image else resize(pixels, *size)
        (x, y), (width, height) = each.transform.offset, each.transform.input
        tile = level[-y : height - y, -x : width - x]
        yield to_input(tile, (width, height), (0, 0), description.fill)


def _merge(
    found: Sequence[Detections], size: tuple[int, int], options: PostprocessOptions
) -> tuple[Detections, bool]:
    """NMS between passes, which see one object less alike than `options.iou` may allow for."""
    boxes = np.concatenate([each.boxes for each in found])
    scores = np.concatenate([each.scores for each in found])
    class_ids = np.concatenate([each.class_ids for each in found])
    passes = np.repeat(np.arange(len(found)), [len(each) for each in found])
    order = np.argsort(-scores, kind="stable")[: _MERGED_PER_DETECTION * options.max_detections]
    by_class = np.zeros((len(scores), len(options.classes)), np.float32)
    for class_id in np.unique(class_ids[order]):
        rows = order[class_ids[order] == class_id]
        while len(rows):
            best, rows = rows[0], rows[1:]
            by_class[best, class_id] = scores[best]
            apart = iou(boxes[best], boxes[rows])[0] < DUPLICATE_IOU
            rows = rows[apart | (passes[rows] == passes[best])]
    same = replace(options, class_map=tuple(range(len(options.classes))))
    merged, capped = postprocess(boxes, by_class, ResizeTransform(size, size, size), same)
    return merged, capped or len(order) < len(scores)

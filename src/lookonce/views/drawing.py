"""Boxes and labels on a picture, legible at any size."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from lookonce.boxes import Indices, areas
from lookonce.detections import Detections
from lookonce.media.images import ImageSource, held, name_of, read_image
from lookonce.media.pixels import Pixels
from lookonce.views.colours import Colour, colour_of
from lookonce.views.lettering import label_height, label_width, render_label
from lookonce.views.placing import LabelSpace

MIN_TEXT_SIZE = 11
MAX_LABELS = 500
"""Text grows with the picture, so no picture has room for many more than this."""


def draw(
    image: ImageSource,
    found: Detections,
    *,
    labels: bool = True,
    scores: bool = True,
    bgr: bool = False,
) -> Image.Image:
    """An upright copy of `image`, of the same size, with `found` drawn on it.

    `labels=False` draws the boxes alone, and `scores=False` leaves the scores out of the labels.
    `bgr` says that an array is OpenCV's.

        lookonce.draw("street.jpg", found).save("drawn.jpg")
    """
    pixels = read_image(held(image, bgr=bgr), name_of(image)).copy()
    draw_in_place(pixels, found, labels=labels, scores=scores)
    return Image.fromarray(pixels)


def draw_in_place(
    pixels: Pixels,
    found: Detections,
    *,
    labels: bool = True,
    scores: bool = True,
    texts: Sequence[str] | None = None,
    colours: Sequence[Colour] | None = None,
) -> None:
    """`draw` on a writable (H, W, 3) uint8 RGB array, such as a video's frame.

    `texts` and `colours`, one for each box, stand in for the class's name and colour; the score
    follows the text. No label covers another, or a small object. The best scores choose their
    places first, and a label for which there is no room is left out.

        draw_in_place(frame, tracked, texts=[f"#{i}" for i in tracked.track_ids], scores=False)
    """
    texts = found.labels if texts is None else texts
    colours = [colour_of(i) for i in found.class_ids.tolist()] if colours is None else colours
    if not len(texts) == len(colours) == len(found):
        raise ValueError(f"{len(found)} boxes need as many texts and colours")
    line = line_width(pixels)
    outlines = _outlines(found, line, pixels)
    corners = outlines.tolist()
    for row in np.argsort(-areas(found.boxes)).tolist():  # the small on top
        x1, y1, x2, y2 = corners[row]
        box, colour = pixels[y1:y2, x1:x2], np.array(colours[row], np.uint8)
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = colour
    if not labels:
        return

    size = text_size(pixels)
    space = LabelSpace((pixels.shape[1], pixels.shape[0]), outlines, label_height(size))
    sizes = sorted({size, max(MIN_TEXT_SIZE, round(0.7 * size))}, reverse=True)
    for row in np.argsort(-found.scores, kind="stable")[:MAX_LABELS].tolist():
        text = f"{texts[row]} {found.scores[row]:.2f}".lstrip() if scores else texts[row]
        for size in sizes if text else ():
            width, height = label_width(text, size), label_height(size)
            if place := space.take(corners[row], width, height):
                left, top = place
                label = render_label(text, size, colours[row])
                pixels[top : top + height, left : left + width] = label
                break


def text_size(pixels: Pixels) -> int:
    """The size of font, in pixels, that suits a picture."""
    return max(MIN_TEXT_SIZE, round(math.sqrt(pixels.shape[0] * pixels.shape[1]) / 42))


def line_width(pixels: Pixels) -> int:
    """The width of line, in pixels, that suits a picture."""
    return max(1, round(math.sqrt(pixels.shape[0] * pixels.shape[1]) / 260))


def _outlines(found: Detections, line: int, pixels: Pixels) -> Indices:
    """(N, 4) outer edges. Lines lie around a box, so that they do not fill a small one."""
    height, width = pixels.shape[:2]
    grown = np.nan_to_num(found.boxes).round() + np.array([1 - line, 1 - line, line, line])
    outlines: Indices = grown.clip(0, (width, height, width, height)).astype(np.int64)
    return outlines

"""Boxes and labels on a picture, legible at any size."""

import colorsys
import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookonce.boxes import areas, iou
from lookonce.detections import Detections
from lookonce.media.images import ImageSource, read_image

Colour = tuple[int, int, int]
Rectangle = tuple[float, float, float, float]

SMALLEST_TEXT = 12
SMALLEST_PICTURE = 256
"""A picture whose longer side is under this is enlarged, or its labels would hide it."""

# Pillow's own font has little beyond ASCII. These are common on Linux, macOS and Windows.
_WIDER_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "msyh.ttc",
    "malgun.ttf",
)


def colour_of(class_id: int) -> Colour:
    """A light colour that black text can be read on. Neighbouring classes get distant hues."""
    golden_turn = (3 - math.sqrt(5)) / 2
    red, green, blue = colorsys.hls_to_rgb((0.3 + class_id * golden_turn) % 1, 0.66, 0.95)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw(image: ImageSource, found: Detections, *, scores: bool = True) -> Image.Image:
    """An upright copy of `image` with `found` drawn on it."""
    picture = Image.fromarray(read_image(image))
    zoom = math.ceil(SMALLEST_PICTURE / max(picture.size))
    if zoom > 1:
        picture = picture.resize((picture.width * zoom, picture.height * zoom))
    text_size = max(SMALLEST_TEXT, round(math.sqrt(picture.width * picture.height) / 38))
    line = max(2, round(text_size / 6))
    pen = ImageDraw.Draw(picture)
    boxes = found.boxes * zoom
    for row in np.argsort(-areas(boxes)):
        pen.rectangle(boxes[row].tolist(), outline=colour_of(found.class_ids[row]), width=line)

    labels = found.labels
    tags: list[tuple[Rectangle, str, ImageFont.FreeTypeFont, Colour]] = []
    for row in np.argsort(-found.scores, kind="stable"):
        text = " ".join(labels[row].split()) + (f" {found.scores[row]:.2f}" if scores else "")
        font, text = _font_for(text, text_size)
        size = font.getlength(text) + 2 * line, text_size + 2 * line
        place = _place(boxes[row].tolist(), size, picture.size, [tag[0] for tag in tags])
        tags.append((place, text, font, colour_of(found.class_ids[row])))
    for place, text, font, colour in reversed(tags):  # the best on top
        pen.rectangle(place, fill=colour)
        pen.text((place[0] + line, (place[1] + place[3]) / 2), text, "black", font, anchor="lm")
    return picture


def _place(
    box: list[float], size: tuple[float, float], picture: tuple[int, int], taken: list[Rectangle]
) -> Rectangle:
    """Where at a box's corners a label stays in the picture and covers the others least."""
    (x1, y1, x2, y2), (width, height) = box, size
    spots = []
    for x in (x1, x2 - width):
        for y in (y1 - height, y1, y2 - height, y2):
            left, top = max(0, min(x, picture[0] - width)), max(0, min(y, picture[1] - height))
            spots.append((left, top, left + width, top + height))
    return spots[int(iou(spots, taken).sum(axis=1).argmin())]


def _font_for(text: str, size: int) -> tuple[ImageFont.FreeTypeFont, str]:
    """A font that has every letter of `text`; failing that, the text with escapes."""
    if not text.isascii():
        for name in _WIDER_FONTS:
            if (font := _font(name, size)) and all(_has(font, c) for c in text if not c.isspace()):
                return font, text
    built_in = _font(None, size)
    assert built_in is not None
    return built_in, text.encode("ascii", "backslashreplace").decode()


@lru_cache(maxsize=64)
def _font(name: str | None, size: int) -> ImageFont.FreeTypeFont | None:
    try:
        font = ImageFont.truetype(name, size) if name else ImageFont.load_default(size)
    except OSError:
        return None
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


@lru_cache(maxsize=4096)
def _has(font: ImageFont.FreeTypeFont, letter: str) -> bool:
    """Whether `letter` is drawn as something other than the font's sign for a missing one."""
    return bytes(font.getmask(letter)) != bytes(font.getmask("\U0010ffff"))

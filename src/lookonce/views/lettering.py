"""A line of text as pixels, in any script that the machine has a font for."""

import math
import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from lookonce.media.pixels import Pixels
from lookonce.views.colours import Colour, text_colour_on

MAX_LETTERS = 48

# Pillow's own font has little beyond ASCII. These are common on Linux, macOS and Windows.
_WIDER_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "Arial Unicode.ttf",
    "arial.ttf",
    "msyh.ttc",
    "malgun.ttf",
)
_BEFORE_A_LAST_NUMBER = re.compile(r" (?=[\d.]+$)")


def label_height(size: int) -> int:
    return round(1.3 * size)


def label_width(text: str, size: int) -> int:
    return sum(mask.shape[1] for mask in _masks(text, size))


def render_label(text: str, size: int, colour: Colour) -> Pixels:
    """`text` in a font of `size` pixels, in black or white on a rectangle of `colour`."""
    return _shades(colour).take(np.hstack(_masks(text, size)), axis=0)


def _masks(text: str, size: int) -> list[NDArray[np.uint8]]:
    # Names and scores each recur far more often than their pairs, so they are cached apart.
    return [_mask(part, size) for part in _BEFORE_A_LAST_NUMBER.split(text)]


@lru_cache(maxsize=1024)
def _mask(text: str, size: int) -> NDArray[np.uint8]:
    """The ink of `text`, from 0 to 255, with a margin."""
    text = " ".join(text.split())
    if len(text) > MAX_LETTERS:
        text = text[: MAX_LETTERS - 3] + "..."
    font, text = _font_for(text, size)
    margin, height = round(size / 6), label_height(size)
    mask = Image.new("L", (math.ceil(font.getlength(text)) + 2 * margin, height))
    ImageDraw.Draw(mask).text((margin, height / 2), text, 255, font, anchor="lm")
    return np.asarray(mask)


@lru_cache(maxsize=256)
def _shades(colour: Colour) -> NDArray[np.uint8]:
    """(256, 3): the colour of a pixel with each amount of ink."""
    return np.linspace(colour, text_colour_on(colour), 256).round().astype(np.uint8)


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

"""The one image decoder: anything that holds a picture in, upright RGB pixels out."""

import io
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeGuard

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, UnidentifiedImageError

from lookonce.errors import ImageError, LookonceError, TooLargeError, needs_extra
from lookonce.media.download import address_name, download, is_address
from lookonce.media.pixels import Pixels, to_eight_bits, to_rgb, turn_upright

ImageSource = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any]
"""A path, an HTTP address, a file's bytes, an open file, a PIL image or an RGB array."""

MAX_PIXELS = 170_000_000
_HEIF_SUFFIXES = {".heic", ".heif"}
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"}
    | {".avif", ".ppm", ".pgm", ".pbm", ".pnm", *_HEIF_SUFFIXES}
)
# Pillow knows more, but some (EPS) hand the file to another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")
_WARNINGS_LOCK = threading.Lock()
_STRIP_PIXELS = 1_000_000
# Peak bytes a pixel while decoding, as measured: Pillow's 4, the array's 3, and the decoder's own.
_PEAK_BYTES = {"JPEG": 7.5, "MPO": 7.5, "PNG": 7.5, "BMP": 7.5, "TIFF": 12, "WEBP": 17}
_PEAK_BYTES_OTHERWISE = 24
_PEAK_BYTES_DEEP = 44


@dataclass(frozen=True, slots=True)
class Header:
    """An image's upright size, and the EXIF orientation (1 to 8) that it is stored in."""

    width: int
    height: int
    orientation: int = 1


def read_header(path: str | os.PathLike[str]) -> Header:
    """Size and orientation, without decoding the pixels."""
    with _naming(name_of(path)), Path(path).open("rb") as file:
        return _read(file, _header)


def _header(image: Image.Image) -> Header:
    orientation = _orientation(image)
    width, height = image.size
    if orientation > 4 and image.format != "TIFF":  # Pillow reports a TIFF's upright size
        width, height = height, width
    return Header(width, height, orientation)


def read_image(source: ImageSource, name: str | None = None, at_least: int | None = None) -> Pixels:
    """Any `ImageSource` as upright (H, W, 3) uint8 RGB.

    `name` stands for the source in messages. With `at_least`, a JPEG may be decoded at a fraction
    of its size, which is faster, as long as both sides keep that many pixels.
    """
    return read_with_size(source, name, at_least)[0]


def read_with_size(
    source: ImageSource, name: str | None = None, at_least: int | None = None
) -> tuple[Pixels, tuple[int, int]]:
    """What `read_image` gives, and the upright (width, height) of the image at its full size."""
    name = name or name_of(source)
    source = held(source, name)
    with _naming(name):
        if isinstance(source, np.ndarray):
            return _with_size(_from_array(source))
        if isinstance(source, Image.Image):
            _check_size(*source.size)
            return _with_size(_decode(source))
        if not isinstance(source, str | os.PathLike | bytes):
            raise ImageError(
                "give a path, an address, a file or its bytes, a PIL image or an RGB uint8 array"
            )
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            return _read(_padded(file), lambda image: _load(image, at_least))


def held(source: ImageSource, name: str | None = None, bgr: bool = False) -> ImageSource:
    """`source` in a form that can be read again, and gives the same picture.

    An address or an open file becomes its bytes. With `bgr`, an array is in OpenCV's order, and
    becomes RGB. Anything else stays as it is.
    """
    with _naming(name or name_of(source)):
        if is_address(source):
            return download(source)
        if is_open_file(source):
            return _content(source)
        if bgr and isinstance(source, np.ndarray):
            return cv2.cvtColor(_from_array(source), cv2.COLOR_BGR2RGB)
    return source


def is_open_file(source: object) -> TypeGuard[IO[bytes]]:
    return hasattr(source, "read") and not isinstance(source, os.PathLike)


def _content(file: IO[bytes]) -> bytes:
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise ImageError('the file is closed, or open as text; open it with "rb"')
    with suppress(AttributeError, OSError):  # a pipe is read from where it is
        file.seek(0)
    return file.read()


def _load(image: ImageFile.ImageFile, at_least: int | None) -> tuple[Pixels, tuple[int, int]]:
    header = _header(image)
    if at_least:
        image.draft(None, (at_least, at_least))
    return _decode(image), (header.width, header.height)


def decoding_bytes(content: bytes, name: str, at_least: int | None = None) -> int:
    """A bound, from its header alone, on the memory that `read_image` needs for an encoded file."""
    with _naming(name):
        return len(content) + _read(io.BytesIO(content), lambda image: _peak(image, at_least))


def _peak(image: ImageFile.ImageFile, at_least: int | None) -> int:
    width, height = image.size
    deep = image.mode.startswith(("I", "F")) or _has_deep_colour(image)
    each = _PEAK_BYTES_DEEP if deep else _PEAK_BYTES.get(str(image.format), _PEAK_BYTES_OTHERWISE)
    each += 6 * (_orientation(image) > 1)
    fixed = 64 * width + 24 * height  # buffers for a few rows, and pointers to all
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # One that comes in several scans keeps every coefficient, at whatever size it is read.
        samples = [across * down for _, across, down, _ in image.layer]
        fixed += 2 * width * height * sum(samples) // max([1, *samples])
    if at_least:
        image.draft(None, (at_least, at_least))
    pixels = image.width * image.height
    return round(fixed + each * pixels + 32 * min(pixels, _STRIP_PIXELS))


def _with_size(pixels: Pixels) -> tuple[Pixels, tuple[int, int]]:
    return pixels, (pixels.shape[1], pixels.shape[0])


def name_of(source: object) -> str:
    """What to call an image in a message."""
    if is_address(source):
        return address_name(source)
    path = getattr(source, "name", None) if is_open_file(source) else source
    return os.fsdecode(path) if isinstance(path, str | os.PathLike) else type(source).__name__


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except LookonceError as error:
        kind = type(error) if isinstance(error, ImageError) else ImageError
        raise kind(f"{name}: {error}") from None
    except Exception as error:  # decoders raise nearly anything on a damaged file
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({error}); copy it again"
        raise ImageError(f"{name}: {cause}") from error


def _padded(file: IO[bytes]) -> IO[bytes]:
    """`file`, with padding if it is a JPEG that lacks its end marker, as some cameras write it.

    libjpeg reads up to eight bytes ahead of the last block. Eight bytes of set bits, which are no
    Huffman code, let it finish a whole picture, and are too few to finish one that is cut short.
    """
    unfinished = False
    if file.read(2) == b"\xff\xd8":
        file.seek(-2, os.SEEK_END)
        unfinished = file.read() != b"\xff\xd9"
    file.seek(0)
    return io.BytesIO(file.read() + b"\xff\x00" * 8) if unfinished else file


def _read[Result](file: IO[bytes], use: Callable[[ImageFile.ImageFile], Result]) -> Result:
    try:
        return use(_open(file))
    except TooLargeError:
        raise
    except ValueError, ImageError:
        # Pillow refuses a whole PNG for a profile or a comment that is large or damaged.
        file.seek(0)
        if file.read(len(_PNG_SIGNATURE)) != _PNG_SIGNATURE:
            raise
    return use(_open(_without_metadata(file)))


def _without_metadata(png: IO[bytes]) -> IO[bytes]:
    """A PNG of only those chunks, from the file's position on, that decide its pixels."""
    kept = [_PNG_SIGNATURE]
    while head := png.read(8):
        length = int.from_bytes(head[:4]) + 4  # with its checksum
        if head[4:] in _PNG_PIXEL_CHUNKS:
            kept += head, png.read(length)
        else:
            png.seek(length, os.SEEK_CUR)
    return io.BytesIO(b"".join(kept))


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    start = file.read(12)
    file.seek(0)
    if not start:
        raise ImageError("the file is empty; copy it again")
    formats: tuple[str, ...] = _FORMATS
    if start[4:8] == b"ftyp" and start[8:] in _HEIF_BRANDS:
        with needs_extra("heic", "reading HEIC"):
            import pi_heif
        pi_heif.register_heif_opener()
        formats += ("HEIF",)
    try:
        # Pillow warns from 89 megapixels; the limit here is MAX_PIXELS.
        with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
            image = Image.open(file, formats=formats)
    except Image.DecompressionBombError:
        raise _too_large("the image") from None
    except UnidentifiedImageError:
        raise ImageError("not an image that can be read; save it as JPEG or PNG") from None
    _check_size(*image.size)
    return image


def _too_large(what: str) -> TooLargeError:
    return TooLargeError(f"{what} is over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(f"{width}×{height}")
    if not width * height:
        raise ImageError("the image has no pixels")


def _orientation(image: Image.Image) -> int:
    # The PNG plug-in's own getexif decodes the whole picture to look for a late chunk.
    value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def _from_array(array: NDArray[Any]) -> Pixels:
    if array.dtype != np.uint8:
        raise ImageError(f"its type is {array.dtype}; give RGB values from 0 to 255 as uint8")
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise ImageError(f"its shape is {array.shape}; give H×W, or H×W×C with C of 1, 3 or 4")
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[1] > 4 and array.shape[2] == 4:
        raise ImageError(f"its shape {array.shape} could be C×H×W or H×W×C; give a PIL image")
    _check_size(array.shape[1], array.shape[0])
    return to_rgb(array)


def _decode(image: Image.Image) -> Pixels:
    # Both Pillow and OpenCV turn a TIFF upright themselves when they load it from its file.
    turns_itself = image.format == "TIFF"
    orientation = 1 if turns_itself else _orientation(image)
    if (deep := _deep_colour(image)) is not None:
        pixels = to_eight_bits(deep)
    elif image.mode.startswith(("I", "F")):
        pixels = to_eight_bits(np.asarray(image))
    else:
        pixels = _in_strips(image)
    return turn_upright(to_rgb(pixels), orientation)


def _in_strips(image: Image.Image) -> Pixels:
    """8-bit samples as RGB. A large image goes strip by strip, as each step makes a copy."""
    mode = "RGBA" if image.has_transparency_data else "RGB"

    def converted(part: Image.Image) -> Pixels:
        return to_rgb(np.asarray(part if part.mode == mode else part.convert(mode)))

    image.load()  # a TIFF's size may change with this
    (width, height), rows = image.size, max(1, _STRIP_PIXELS // image.width)
    if rows >= height:
        return converted(image)
    pixels = np.empty((height, width, 3), np.uint8)
    for top in range(0, height, rows):
        pixels[top : top + rows] = converted(image.crop((0, top, width, min(top + rows, height))))
    return pixels


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    return (
        image.format in ("PNG", "TIFF")
        and image.mode in ("RGB", "RGBA")
        and any(";16" in str(tile.args) for tile in image.tile)
    )


def _deep_colour(image: Image.Image) -> NDArray[Any] | None:
    """The samples of a 16-bit colour PNG or TIFF, of which Pillow would keep the high byte."""
    if not (isinstance(image, ImageFile.ImageFile) and image.fp and _has_deep_colour(image)):
        return None
    image.fp.seek(0)
    samples = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError("its 16-bit samples do not decode")
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]]

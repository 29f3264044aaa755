"""Writing pictures, and naming drawn copies."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from lookonce.files import SIGNATURE, check_replaceable, replacing

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
_JPEG_LONGEST_SIDE = 65_500


def picture_name(name: Path) -> Path:
    """The name for a drawn copy: the same for JPEG and PNG, and with `.jpg` added otherwise."""
    return name if name.suffix.lower() in PICTURE_SUFFIXES else name.with_name(f"{name.name}.jpg")


def write_picture(picture: Image.Image, path: Path, sync: bool = True) -> None:
    """Write a PNG or a JPEG, by the suffix. It carries none of its source's metadata."""
    check_replaceable(path)
    too_long = max(picture.size) > _JPEG_LONGEST_SIDE
    with replacing(path, sync) as partial:
        if too_long or path.suffix.lower() == ".png":
            text = PngImagePlugin.PngInfo()
            text.add_text("Comment", SIGNATURE)
            picture.save(partial, "PNG", compress_level=3, pnginfo=text)
        else:
            picture.save(partial, "JPEG", quality=90, subsampling=0, comment=SIGNATURE)

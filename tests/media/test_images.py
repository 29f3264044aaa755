import io
import struct
import warnings
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from lookonce.errors import ImageError, TooLargeError
from lookonce.media.images import IMAGE_SUFFIXES, read_header, read_image
from lookonce.media.pixels import resize
from lookonce.media.sources import find_inputs


@pytest.fixture
def picture():
    y, x = np.mgrid[:48, :64]
    return np.dstack([x * 255 // 63, y * 5, 200 - x - y]).astype(np.uint8)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def blank_png(width, height, rows=True):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    body = zlib.compress(bytes((width // 8 + 1) * height * rows), 1)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", body) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(picture, kind, orientation, tmp_path):
    stored = Image.fromarray(picture)
    stored.getexif()[0x0112] = orientation
    path = tmp_path / "picture"
    path.write_bytes(encoded(Image.fromarray(picture), kind, exif=stored.getexif()))
    upright = np.asarray(ImageOps.exif_transpose(stored))
    with Image.open(path) as lazy, Image.open(path) as loaded:
        loaded.load()
        for source in (path, path.read_bytes(), lazy, loaded, ImageOps.exif_transpose(loaded)):
            assert difference(read_image(source), upright) < 3
    header = read_header(path)
    assert (header.height, header.width, header.orientation) == (*upright.shape[:2], orientation)


@pytest.mark.real_data
def test_real_photos_in_every_orientation(data):
    first, *rest = (read_image(data / f"exif_orientation/Portrait_{i}.jpg") for i in range(9))
    assert max(difference(first, other) for other in rest) < 4  # each has its number painted on


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bit_files_are_scaled_by_the_bits_in_use(picture, suffix, bits, channels):
    expected = picture if channels > 1 else picture[..., [0, 0, 0]]
    deep = np.rint(expected[..., ::-1] / 255 * (2**bits - 1)).astype(np.uint16)
    deep = np.dstack([deep, np.full(deep.shape[:2], 65535, np.uint16)])[..., :channels]
    file = cv2.imencode(suffix, deep)[1].tobytes()
    assert np.array_equal(read_image(file), expected)
    assert np.array_equal(read_image(Image.open(io.BytesIO(file))), expected)


def deep_scene(background, thing):
    samples = np.random.default_rng(0).integers(background, background + 20, (60, 80), np.uint16)
    samples[20:24, 30:34] = thing
    return samples


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("hot", [np.s_[0, 0], np.s_[5:7, 5:7], np.s_[::7, ::9], np.s_[:, 50]])
@pytest.mark.parametrize(
    ("background", "thing", "levels"), [(1000, 4000, (63, 249)), (51_300, 52_100, (2, 255))]
)
def test_deep_pictures_keep_their_contrast_despite_hot_pixels(
    suffix, hot, background, thing, levels
):
    samples = deep_scene(background, thing)
    samples[hot], samples[41, 41] = 65_535, 0
    pixels = read_image(cv2.imencode(suffix, samples)[1].tobytes())
    assert (np.median(pixels), pixels[22, 32, 0]) == pytest.approx(levels, abs=2)


@pytest.mark.parametrize("place", ["profile", "comment", "late comment", "checksum"])
def test_a_png_is_read_whatever_its_metadata(picture, place, tmp_path):
    info = PngImagePlugin.PngInfo()
    info.add_text("note", "x" * (9 if place == "checksum" else 2**21), zip=True)
    options = {"icc_profile": bytes(2**21)} if place == "profile" else {"pnginfo": info}
    file = encoded(Image.fromarray(picture), "PNG", **options)
    if place == "late comment":
        start, end = file.index(b"zTXt") - 4, file.index(b"IDAT") - 4
        file = file[:start] + file[end:-12] + file[start:end] + file[-12:]
    (tmp_path / "a.png").write_bytes(
        file.replace(b"note", b"nope") if place == "checksum" else file
    )
    assert np.array_equal(read_image(tmp_path / "a.png"), picture)
    assert read_header(tmp_path / "a.png").width == 64


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("at_least", [None, 8])
def test_a_jpeg_is_decoded_once(options, at_least, monkeypatch):
    decoders, real = [], Image._getdecoder
    monkeypatch.setattr(Image, "_getdecoder", lambda *args: decoders.append(args) or real(*args))
    for seed in range(20):
        noise = np.random.default_rng(seed).integers(0, 1 + 12 * seed, (40, 56, 3), np.uint8)
        file = encoded(Image.fromarray(noise), "JPEG", **options)
        whole, *cut = (read_image(file[:end], at_least=at_least) for end in (None, -1, -2))
        assert np.array_equal([whole, whole], cut)
    assert [arguments[1] for arguments in decoders].count("jpeg") == 60


def test_float_pictures(picture):
    grey = picture[..., 0]
    assert np.array_equal(read_image(Image.fromarray(np.float32(grey / 255)))[..., 1], grey)
    with pytest.raises(ImageError, match="negative"):
        read_image(Image.fromarray(np.float32(grey) - 9))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *[(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGBA")],
        *[("RGB", kind) for kind in ("BMP", "TIFF", "WEBP", "AVIF", "PPM")],
        ("P", "GIF"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
    ],
)
def test_other_modes_and_formats_read_as_their_rgb_copy(picture, mode, kind):
    image = Image.fromarray(picture).convert(mode)
    assert difference(read_image(encoded(image, kind)), np.asarray(image.convert("RGB"))) < 3


def test_an_mpo_gives_its_first_picture(picture):
    second = [Image.new("RGB", (64, 48))]
    file = encoded(Image.fromarray(picture), "MPO", save_all=True, append_images=second)
    assert difference(read_image(file), picture) < 3


def test_transparency_is_flattened_on_white():
    pixels = np.array([[(0, 0, 0, 0), (0, 100, 200, 255), (0, 0, 0, 128)]], np.uint8)
    expected = [[[255, 255, 255], [0, 100, 200], [127, 127, 127]]]
    assert read_image(pixels).tolist() == expected
    assert read_image(encoded(Image.fromarray(pixels), "PNG")).tolist() == expected
    assert read_image(encoded(Image.new("P", (1, 1)), "PNG", transparency=0)).min() == 255


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((8, 8, 3), np.float32), "float32"),
        (np.zeros((8, 8), np.uint16), "uint16"),
        (np.zeros((3, 8, 8), np.uint8), r"\(3, 8, 8\)"),
        (np.zeros((1, 8, 8, 3), np.uint8), r"\(1, 8, 8, 3\)"),
        (np.zeros((0, 8, 3), np.uint8), "no pixels"),
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        ([[1, 2]], "give a path"),
        ("absent.jpg", "absent.jpg: No such file"),
    ],
)
def test_what_is_not_a_picture_is_refused_by_name(source, message):
    with pytest.raises(ImageError, match=message):
        read_image(source)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(progressive):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    file = encoded(Image.fromarray(noise), "JPEG", progressive=progressive)
    assert progressive or np.array_equal(read_image(file[:-2]), read_image(file))
    assert np.array_equal(read_image(file + b"trailing bytes"), read_image(file))
    for length in range(100, len(file) - 20, 37):
        with pytest.raises(ImageError):
            read_image(file[:length])


def test_the_pixel_limit(tmp_path):
    for side in (13_100, 30_000):
        with pytest.raises(TooLargeError, match="170 megapixels"):
            read_image(blank_png(side, side, rows=False))
    (tmp_path / "large.png").write_bytes(blank_png(12_000, 8_400))
    with warnings.catch_warnings(action="error"):
        assert read_header(tmp_path / "large.png").width == 12_000


def test_a_folders_unreadable_formats_are_named(tmp_path, caplog):
    for name in ("a.jp2", "b.jpg", "c.NEF", "notes.txt"):
        (tmp_path / name).touch()
    assert [each.path.name for each in find_inputs(str(tmp_path), IMAGE_SUFFIXES)] == ["b.jpg"]
    assert "a.jp2 and 1 more" in caplog.text


def test_shrinking_does_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 255
    assert np.abs(resize(stripes, 100, 100) - 127.5).max() < 1

"""`decoding_bytes` is what the server's bound on memory rests on."""

import io
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from lookonce.media import images

SIZE = 3000, 2000
# A process of its own for each file, forked after the imports.
MEASURE = r"""
import os, re, sys
from pathlib import Path
from lookonce.errors import ImageError
from lookonce.media.images import decoding_bytes, read_image

def status(key):
    return 1024 * int(re.search(key + r":\s+(\d+)", Path("/proc/self/status").read_text())[1])

for path in Path(sys.argv[1]).iterdir():
    for at_least in (None, 320) if path.suffix == ".jpg" else (None,):
        if not os.fork():
            content, before = path.read_bytes(), status("VmRSS")
            bound = decoding_bytes(content, path.name, at_least)
            try:
                read_image(content, at_least=at_least)
            except ImageError:
                assert path.stem == "cut"
            print(path.name, status("VmHWM") - before, bound, flush=True)
            os._exit(0)
        os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_kind_of_file_takes_more_than_its_bound(tmp_path):
    clear, turned = Image.new("RGBA", SIZE, (9, 9, 9, 99)), Image.Exif()
    turned[0x0112] = 7
    clear.save(tmp_path / "clear.png", compress_level=1)
    clear.save(tmp_path / "turned.png", compress_level=1, exif=turned)
    clear.save(tmp_path / "clear.webp", lossless=True, method=0)
    clear.save(tmp_path / "one-strip.tif", compression="packbits", strip_size=2**30)
    Image.new("CMYK", SIZE).save(tmp_path / "progressive.jpg", progressive=True)
    Image.new("RGB", SIZE).save(whole := tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:-5000])
    cv2.imwrite(str(tmp_path / "deep.png"), np.full((*SIZE, 4), 999, np.uint16))
    lines = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path], text=True)
    rows = [line.split() for line in lines.splitlines()]
    assert len(rows) == 11
    library_code = 8e6
    assert [row for row in rows if int(row[1]) > int(row[2]) + library_code] == []


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "1"])
def test_strips_give_the_pixels_of_the_whole(mode, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (37, 20, 4), np.uint8)
    Image.fromarray(noise).convert(mode).save(file := io.BytesIO(), "PNG")
    whole = images.read_image(file.getvalue())
    monkeypatch.setattr(images, "_STRIP_PIXELS", 100)
    assert np.array_equal(images.read_image(file.getvalue()), whole)

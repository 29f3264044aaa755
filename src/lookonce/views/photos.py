"""Detecting in many photos, and writing a copy of each with its boxes drawn."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from lookonce.inference.detector import Detector
from lookonce.inference.records import Result
from lookonce.media.writing import write_picture
from lookonce.prefetch import prefetch
from lookonce.views.drawing import draw


def annotate_photos(
    photos: Sequence[Path], detector: Detector, outs: Sequence[Path]
) -> Generator[Result, None, None]:
    """`detector.stream(photos)`, each result once its drawn copy is at its path in `outs`."""

    def write(job: tuple[Result, Path]) -> Result:
        result, out = job
        if result.pixels is not None:
            write_picture(draw(result.pixels, result.detections), out)
        return replace(result, pixels=None)

    with closing(detector.stream(photos, pixels=True)) as results:
        yield from prefetch(write, zip(results, outs, strict=True), detector.model.threads)

"""What `detect` and `track` write: drawn or blurred copies, and crops."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from lookonce.cli.console import notice
from lookonce.cli.jobs import Job, input_paths
from lookonce.errors import LookonceError
from lookonce.inference.blurring import blurred, for_blurring, with_margin
from lookonce.inference.detector import Detector
from lookonce.inference.records import Result
from lookonce.inference.video import DetectedFrame
from lookonce.media.pixels import Pixels
from lookonce.media.writing import write_picture
from lookonce.prefetch import prefetch
from lookonce.views.crops import CropWriter
from lookonce.views.drawing import draw_in_place


@dataclass(frozen=True)
class Outputs:
    """The options that say what pictures are made. `shown` is whether a page shows them."""

    blur: bool
    labels: bool
    scores: bool
    crops: CropWriter | None
    shown: bool

    def detect_photos(self, jobs: Sequence[Job], detector: Detector) -> Generator[Result]:
        """Each photo's result, once its files are written. Its pixels are those to show."""
        photos = input_paths(jobs)
        if not (self.crops or self.shown or jobs[0].out):
            yield from detector.stream(photos)
            return

        def write(item: tuple[Job, Result]) -> Result:
            job, result = item
            pixels, found = result.pixels, result.detections
            if pixels is None:
                return result
            if self.blur:
                pixels, found = blurred(pixels, with_margin(found.boxes)), detector.narrow(found)
            if self.crops:
                self.crops.write(pixels, found, job.name)
            if job.out or self.shown:
                pixels = self.draw(DetectedFrame(pixels, 0, 0, detections=found))
            if job.out:
                write_picture(Image.fromarray(pixels), job.out)
            return replace(result, detections=found, pixels=pixels)

        finder = for_blurring(detector) if self.blur else detector
        with closing(finder.stream(photos, pixels=True)) as results:
            yield from prefetch(write, zip(jobs, results, strict=True), detector.model.threads)

    def draw(self, frame: DetectedFrame) -> Pixels:
        """A frame's picture. One that is blurred gets no boxes."""
        if self.blur:
            return frame.pixels
        pixels = frame.pixels.copy()
        draw_in_place(pixels, frame.detections, labels=self.labels, scores=self.scores)
        return pixels

    def report(self) -> None:
        if self.crops:
            count = self.crops.count
            notice(f"wrote {count} crop{'s' * (count != 1)} in {self.crops.folder}")


def check_blur(blur: bool, out: Path | None, crops: Path | None, show: bool) -> None:
    if blur and crops:
        raise LookonceError("--crops would save what --blur hides; use one at a time")
    if blur and not (out or show):
        raise LookonceError("--blur makes copies; say where they go with --out")


def crop_writer(folder: Path | None, jobs: Iterable[Job]) -> CropWriter | None:
    return CropWriter(folder, input_paths(jobs)) if folder else None

"""Hiding objects in photos and video. Every choice here errs towards covering too much."""

import math
from collections.abc import Generator, Iterable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lookonce.boxes import Floats, areas, intersections, iou
from lookonce.detections import Detections
from lookonce.inference.detector import Detector
from lookonce.inference.postprocess import MAX_DETECTIONS
from lookonce.inference.video import DetectedFrame, detect_frames
from lookonce.media.images import ImageSource, held, name_of, read_image
from lookonce.media.pixels import Pixels, cut_out
from lookonce.video.frames import Frame

CONF_SHARE, CALIBRATED_CONF_SHARE = 0.5, 0.1
"""Objects are blurred down to this share of a detector's threshold. Calibration spreads scores
apart, so that the same faint objects lie much further below it."""
MARGIN = 0.05
"""On each side, as a share of a box's width or height."""
HOLD_SECONDS = 0.5
HOLD_FRAMES = 2
"""An object that is no longer found stays blurred until both of those have passed."""

_CELLS = 5  # across a square box; a face that fills it gets no more
_MIN_CELL_PIXELS = 8
_STILL_COVERED = 0.9


def blur(image: ImageSource, found: Detector | Detections, *, bgr: bool = False) -> Image.Image:
    """An upright copy of `image` with objects blurred, and a margin around them.

        lookonce.blur("street.jpg", lookonce.load(classes=["person"])).save("blurred.jpg")

    Given a detector, it also blurs objects that score well under the detector's threshold.
    """
    name, image = name_of(image), held(image, bgr=bgr)
    if isinstance(found, Detector):
        found = for_blurring(found)(image, name=name)
    return Image.fromarray(blurred(read_image(image, name), with_margin(found.boxes)))


def conf_share(detector: Detector) -> float:
    return CALIBRATED_CONF_SHARE if detector.description.calibrated else CONF_SHARE


def for_blurring(detector: Detector, share: float | None = None) -> Detector:
    """A detector that finds what `detector` does, and fainter objects too."""
    cap = max(detector.max_detections, MAX_DETECTIONS)
    return detector.with_conf_scaled(share or conf_share(detector)).with_options(max_detections=cap)


def with_margin(boxes: Floats, margin: float = MARGIN) -> Floats:
    reach = margin * (boxes[:, 2:] - boxes[:, :2])
    return np.hstack([boxes[:, :2] - reach, boxes[:, 2:] + reach])


def blurred(pixels: Pixels, boxes: Floats) -> Pixels:
    """A copy in which each box holds only a few averages, so that no filter brings detail back."""
    pixels = pixels.copy()
    for part in cut_out(pixels, boxes[np.argsort(-areas(boxes))]):
        height, width = part.shape[:2]
        cell = max(_MIN_CELL_PIXELS, math.sqrt(width * height) / _CELLS)
        cells = max(1, round(width / cell)), max(1, round(height / cell))
        part[:] = cv2.resize(cv2.resize(part, cells, interpolation=cv2.INTER_AREA), (width, height))
    return pixels


def blur_frames(
    frames: Iterable[Frame], detector: Detector, share: float = 1.0
) -> Generator[DetectedFrame]:
    """The stage that finds and blurs: `detect_frames`, with the objects hidden in the pixels.

    So are faint ones, and those that a frame has just lost. Its detections are `detector`'s own,
    or with `share`, go down to that share of its threshold.
    """
    hidden, given = for_blurring(detector), detector.with_conf_scaled(share)
    recent = _RecentBoxes()
    for frame in detect_frames(frames, for_blurring(detector, min(share, conf_share(detector)))):
        boxes = recent.cover(replace(frame, detections=hidden.narrow(frame.detections)))
        pixels = blurred(frame.pixels, boxes)
        yield replace(frame, pixels=pixels, detections=given.narrow(frame.detections))


class _RecentBoxes:
    """Boxes with their velocities, and the time and the number of the frame that had them."""

    def __init__(self) -> None:
        self._boxes, self._velocities = np.empty((0, 4)), np.empty((0, 2))
        self._seen = np.empty((0, 2))
        self._frames = 0
        self._size: tuple[int, int] | None = None

    def cover(self, frame: DetectedFrame) -> Floats:
        """What to blur: the frame's boxes, and the paths of earlier ones that those do not hide."""
        self._frames += 1
        scale = np.divide(frame.size, self._size or frame.size)
        self._boxes, self._velocities = self._boxes * np.tile(scale, 2), self._velocities * scale
        self._size = frame.size
        boxes, now = frame.detections.boxes, (frame.time, self._frames)
        ages, hiding = now - self._seen, with_margin(boxes)
        velocities = self._velocities_of(boxes, ages[:, :1])

        lost = (ages <= (HOLD_SECONDS, HOLD_FRAMES)).any(axis=1) & ~_inside(self._boxes, hiding)
        moved = self._velocities[lost] * ages[lost, :1]
        paths = self._boxes[lost] + np.hstack([moved.clip(max=0), moved.clip(min=0)])
        self._boxes = np.vstack([boxes, self._boxes[lost]])
        self._velocities = np.vstack([velocities, self._velocities[lost]])
        self._seen = np.vstack([np.tile(now, (len(boxes), 1)), self._seen[lost]])
        return np.vstack([hiding, with_margin(paths)])

    def _velocities_of(self, boxes: Floats, seconds: Floats) -> Floats:
        """Each box's, in pixels a second, from the earlier box that it overlaps most."""
        if not len(self._boxes):
            return np.zeros((len(boxes), 2))
        overlaps = iou(boxes, self._boxes)
        earlier = overlaps.argmax(axis=1)
        shifts = boxes - self._boxes[earlier]
        # Only what both edges do is motion; the rest is a box that changes its size.
        motion = np.median([shifts[:, :2], shifts[:, 2:], np.zeros((len(boxes), 2))], axis=0)
        velocities: Floats = motion / np.maximum(seconds[earlier], 1e-3)
        velocities[overlaps.max(axis=1) == 0] = 0
        return velocities


def _inside(boxes: Floats, others: Floats) -> NDArray[np.bool_]:
    """(N,), whether one of `others` hides nearly all of each box."""
    shared = intersections(boxes, others)
    return np.asarray((shared >= _STILL_COVERED * areas(boxes)[:, None]).any(axis=1))

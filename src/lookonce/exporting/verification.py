"""Checking that an export gives what its source gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx

from lookonce.boxes import Floats, to_centres
from lookonce.errors import ModelError, first_line
from lookonce.exporting.layouts import CONFIDENCE
from lookonce.inference.detector import Detector
from lookonce.inference.postprocess import MAX_DETECTIONS, postprocess
from lookonce.inference.preprocess import preprocess
from lookonce.media.images import read_image
from lookonce.media.pixels import Pixels, resize
from lookonce.runtime.model import SAMPLE_PHOTO, Model
from lookonce.runtime.session import open_session

# How far an export may be from its source: in pixels, in score, and in the input's grey levels.
BOX_TOLERANCE, SCORE_TOLERANCE, LEVEL_TOLERANCE = 0.05, 1e-3, 2
_GUESSES = 30


def verify(graph: bytes, layout: str, source: Model) -> None:
    """Refuse a serialised export unless it gives what `source` gives, on pictures of 3 shapes."""
    photo = read_image(SAMPLE_PHOTO)
    colours = np.random.default_rng(0).integers(0, 2, (5, 3, 3), np.uint8) * np.uint8(255)
    pictures = photo, resize(photo, 1920, 1080), resize(colours, 203, 351)
    agrees = _nms_agrees if layout == "nms" else _candidates_agree
    try:
        onnx.checker.check_model(graph)
        agreed = agrees(graph, source, pictures)
    except Exception as error:  # ONNX Runtime's exceptions share no base of their own
        cause = first_line(error)
        raise ModelError(
            f"the {layout} export does not run ({cause}); nothing was written"
        ) from error
    if not agreed:
        raise ModelError(f"the {layout} export differs from its source; nothing was written")


def _candidates_agree(graph: bytes, source: Model, pictures: Sequence[Pixels]) -> bool:
    session = open_session(graph)
    for pixels in pictures:
        images, _ = preprocess(pixels, source.description)
        boxes, scores = source.run(images)
        if session.get_outputs()[0].name == "output0":
            rows = session.run(None, {"images": images})[0][0].T
            boxes, theirs = to_centres(boxes), (rows[:, :4], rows[:, 4:])
        else:
            theirs = tuple(each[0] for each in session.run(["boxes", "scores"], {"images": images}))
        if not (
            _near(theirs[0], boxes, BOX_TOLERANCE) and _near(theirs[1], scores, SCORE_TOLERANCE)
        ):
            return False
    return True


def _nms_agrees(graph: bytes, source: Model, pictures: Sequence[Pixels]) -> bool:
    """Stage by stage, since a rounding early on may tip a box over a threshold later."""
    opened = onnx.load_model_from_string(graph)
    stages = ["images", "boxes", "scores"]
    opened.graph.output.extend(v for v in opened.graph.value_info if v.name in stages)
    opened.graph.input.append(onnx.helper.make_tensor_value_info(CONFIDENCE, 1, [1]))
    session, detector = open_session(opened.SerializeToString()), Detector(source)
    for pixels in pictures:
        own_rows, images, boxes, scores = session.run(["detections", *stages], {"image": pixels})
        expected_images, transform = preprocess(pixels, source.description)
        if not _near(images, expected_images, (LEVEL_TOLERANCE + 0.01) / 255):
            return False
        own_boxes, own_scores = source.run(images)
        if not (
            _near(boxes[0], own_boxes, BOX_TOLERANCE)
            and _near(scores[0], own_scores, SCORE_TOLERANCE)
        ):
            return False
        # The model may know nothing in these pictures, so its faintest guesses are tried too.
        faint = np.sort(scores, axis=None)[-_GUESSES:][:1]
        (faint_rows,) = session.run(["detections"], {"image": pixels, CONFIDENCE: faint})
        for conf, rows in ((detector.conf, own_rows), (faint.item(), faint_rows)):
            options = replace(detector.options, conf=conf)
            found, _ = postprocess(boxes[0], scores[0], transform, options)
            expected = np.column_stack([found.boxes, found.scores, found.class_ids])
            if not _near(_in_order(rows), _in_order(expected), SCORE_TOLERANCE):
                return False
    return True


def _in_order(rows: Floats) -> Floats:
    """Rows of equal score may come in any order; at the cap, they may be any of them."""
    if len(rows) == MAX_DETECTIONS:
        rows = rows[rows[:, 4] > rows[-1, 4]]
    return rows[np.lexsort(rows.T)]


def _near(values: Floats, expected: Floats, tolerance: float) -> bool:
    return values.shape == expected.shape and np.allclose(values, expected, 1e-3, tolerance)

"""What a detector has found so far, a line for each picture, so that a stopped run can resume."""

import hashlib
import json
import logging
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from lookonce.detections import Detections
from lookonce.inference.detector import Detector
from lookonce.inference.records import Result
from lookonce.progress import Progress

log = logging.getLogger(__name__)


def identity(file: Path) -> str:
    """Changes whenever the file does."""
    status = file.stat()
    return f"{file} {status.st_size} {status.st_mtime_ns}"


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def detect_all(
    detector: Detector, paths: Sequence[Path], work: Path, progress: Progress
) -> dict[Path, Result]:
    """Each picture's result. What the same detector has noted in `work` is not done again."""
    settings = zlib.crc32(detector.model.graph), detector.description, detector.options
    file = work / f"{digest(*settings, detector.tile)}.jsonl"
    keys = {path: identity(path) for path in paths}
    noted = _read(file, detector.classes)
    results = {path: noted[key] for path, key in keys.items() if key in noted}
    if results:
        log.info("resuming: %d of %d images are labelled already", len(results), len(paths))
    left = [path for path in paths if path not in results]
    with file.open("a") as journal, closing(detector.stream(left)) as stream:
        for done, (path, result) in enumerate(zip(left, stream, strict=True), 1):
            results[path], found = result, result.detections
            if result.error:
                log.warning("%s", result.error)
            else:
                arrays = found.boxes.tolist(), found.scores.tolist(), found.class_ids.tolist()
                # A line starts with its break, so that one that was cut short spoils no other.
                journal.write(f"\n{json.dumps([keys[path], result.size, *arrays])}")
                journal.flush()
            progress(done / len(left), f"labelled {len(results)} of {len(paths)} images")
    return results


def _read(file: Path, classes: tuple[str, ...]) -> dict[str, Result]:
    noted = {}
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):
            key, (width, height), boxes, scores, class_ids = json.loads(line)
            noted[key] = Result(key, Detections(boxes, scores, class_ids, classes), (width, height))
    return noted

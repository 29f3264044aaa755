"""From photos, videos and cameras to a model-labelled dataset."""

import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from lookonce.datasets import Dataset, Problem, StrPath, check_destination, write_dataset
from lookonce.datasets.converting import as_written
from lookonce.errors import LookonceError
from lookonce.files import write_output
from lookonce.inference.detector import Detector, load
from lookonce.inference.postprocess import MAX_CAP
from lookonce.labelling.doubt import DOUBT_SHARE, labelled
from lookonce.labelling.gathering import Gatherer, Source, find_sources
from lookonce.labelling.journal import detect_all
from lookonce.labelling.splitting import split
from lookonce.progress import Progress
from lookonce.runtime.model import DEFAULT_MODEL, GRAPH_FILE, RUN_MODEL_FOLDER, ModelSource
from lookonce.views.review import review_page

REVIEW_FILE = "review.html"
WORK_FOLDER = ".label.partial"

log = logging.getLogger(__name__)


def label(
    sources: Source | Iterable[Source],
    out: StrPath,
    model: Detector | ModelSource = None,
    *,
    classes: Sequence[str] | None = None,
    max_images: int | None = None,
    to: str = "coco",
    every: float | None = None,
    progress: Progress = lambda done, status: None,
) -> Dataset:
    """Run `model` over photos, videos, streams or webcams, and write a dataset to the folder `out`.

        dataset = lookonce.label("yard.mp4", "yard", "detr", classes=["person", "car"])
        lookonce.train(dataset, "run")

    classes: label only these. By default, all that the model finds.
    max_images: by default, every photo and 300 varied frames.
    to: any format that `convert` writes.
    every: look at one frame in this many seconds.

    A `Detector` brings its own thresholds, size and tiling. A run that was stopped goes on from
    where it was. What could not be read is in the result's `problems`.
    """
    out = check_destination(to, out)
    if max_images is not None and max_images < 1:
        raise LookonceError(f"`max_images=` is {max_images}; give 1 or more")
    detector = (model if isinstance(model, Detector) else load(model)).with_options(classes=classes)
    one = isinstance(sources, str | os.PathLike | int)
    photos, videos = find_sources([sources] if one else list(sources))  # type: ignore
    work = out / WORK_FOLDER
    work.mkdir(parents=True, exist_ok=True)
    gatherer = Gatherer(work, every, progress)
    splits = split(gatherer.gather(photos, videos, max_images))
    # With no cap, since an object that it cut would be taught as background.
    eager = detector.with_conf_scaled(DOUBT_SHARE).with_options(max_detections=MAX_CAP)
    results = detect_all(eager, [*splits["train"], *splits["val"]], work, progress)
    failed = [Problem(path, None, str(r.error), True) for path, r in results.items() if r.error]
    if len(failed) == len(results):
        shutil.rmtree(work)
        with suppress(OSError):
            out.rmdir()
        raise LookonceError("there is no picture to label; check the sources")

    seen = {i for r in results.values() for i in detector.narrow(r.detections).class_ids.tolist()}
    if not seen:
        raise LookonceError(
            "the model is sure of no object in these pictures; try `tile=` for small objects, "
            "a lower `conf=` or another model"
        )
    wanted = set(detector.options.class_map)
    class_ids = sorted(wanted - {-1} if -1 in wanted else seen)
    pictures = {
        name: [
            labelled(p, results[p], detector.options, class_ids)
            for p in paths
            if not results[p].error
        ]
        for name, paths in splits.items()
    }
    by = _name_of(detector)
    samples = {k: [replace(each.sample, labelled_by=by) for each in v] for k, v in pictures.items()}
    dataset = Dataset.from_samples([detector.classes[i] for i in class_ids], **samples)
    written = as_written(dataset, to)
    page = review_page(written, [*pictures["train"], *pictures["val"]], out.name)
    for loss in write_dataset(dataset, to, out, progress=progress):
        log.info("%s", loss)
    write_output(out / REVIEW_FILE, page)
    shutil.rmtree(work)
    placed = {k: [replace(s, path=out / s.path) for s in v] for k, v in written.splits.items()}
    problems = gatherer.problems + failed
    return replace(written, source=out, format=to, splits=placed, problems=problems)


def _name_of(detector: Detector) -> str:
    """What to call the model, with no more of its path than that takes."""
    path = detector.model.path
    if source := detector.description.notes.get("source"):
        return str(source)
    if path is None:
        return f"a {detector.description.family} model"
    if path.parent == DEFAULT_MODEL.resolve():
        return "lookonce's default model"
    parts = (part for part in reversed(path.parts) if part not in (GRAPH_FILE, RUN_MODEL_FOLDER))
    return next(parts)

"""The page on a model-labelled dataset, which shows its least certain images first."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from lookonce.boxes import Floats
from lookonce.datasets import Dataset, Sample, provenance
from lookonce.views.page import page
from lookonce.views.report import images, markup

SHOWN_IMAGES = 48

_SIDE = 1024
_STYLE = """
.review { display: grid; gap: 0 0.75rem;
  grid-template-columns: repeat(auto-fill, minmax(min(32rem, 100%), 1fr)); }
.review figure { min-width: 0; display: grid; align-content: space-between; }
.review .worst:focus { grid-column: 1 / -1; }
.review .worst:focus svg { max-height: 90vh; }
.review svg { cursor: zoom-in; } .review .worst:focus svg { cursor: auto; }
.review .missed rect { stroke-dasharray: 5 3; }
.wide { max-width: 36rem; }
"""


@dataclass(frozen=True)
class Labelled:
    """An image's labels, their (N,) scores, and how much it would gain from a person's look."""

    sample: Sample
    scores: Floats
    uncertainty: float


def review_page(dataset: Dataset, pictures: Sequence[Labelled], title: str) -> str:
    """`pictures` are the dataset's samples, in order, with paths at which they can be read now."""
    samples = [sample for members in dataset.splits.values() for sample in members]
    sizes = " and ".join(f"{len(members):,} in {name}" for name, members in dataset.splits.items())
    pairs = zip(pictures, samples, strict=True)
    shown = heapq.nlargest(SHOWN_IMAGES, pairs, key=lambda pair: pair[0].uncertainty)
    figures = (_figure(each, sample.path.as_posix(), dataset.classes) for each, sample in shown)
    rows = [(escape(name), *counts) for name, *counts in class_counts(dataset)]
    body = f"""<h1>{escape(title)}</h1>
<p>These images, {sizes}, are <strong>model-labelled</strong>,
by {escape(dataset.labelled_by or "a model")}.
A score against them measures agreement with that model. Once a person has corrected them, delete
<code>{provenance.FILE}</code>.</p>
{markup.table(("class", "objects", "doubtful"), rows)}
<h2>Least certain first</h2>
<p>{len(shown)} of {len(samples):,} images. Click one to enlarge it, and point at a box for its
score. Look also for objects with no box: training takes those for background.</p>
<p class="key"><span class="object">object</span> <span class="missed">doubtful</span>
Training takes a doubtful box for neither an object nor background.</p>
<div class="review">{"".join(figures)}</div>"""
    return page(f"{title}: model-labelled", body, style=markup.STYLE + images.STYLE + _STYLE)


def class_counts(dataset: Dataset) -> list[tuple[str, str, str]]:
    """Each class's name, objects and doubtful boxes, as text."""
    samples = [sample for members in dataset.splits.values() for sample in members]
    class_ids = np.concatenate([sample.class_ids for sample in samples])
    doubtful = np.concatenate([sample.crowd for sample in samples])
    sure, unsure = (
        np.bincount(class_ids[rows], minlength=len(dataset.classes))
        for rows in (~doubtful, doubtful)
    )
    return [(name, f"{sure[i]:,}", f"{unsure[i]:,}") for i, name in enumerate(dataset.classes)]


def _figure(picture: Labelled, name: str, classes: Sequence[str]) -> str:
    sample = picture.sample
    marks = [
        (box, f"{classes[class_id]} {score:.2f}", "missed" if doubtful else "object")
        for box, class_id, score, doubtful in zip(
            sample.boxes, sample.class_ids, picture.scores, sample.crowd, strict=True
        )
    ]
    scale = _SIDE / max(sample.width, sample.height)
    size = sample.width * scale, sample.height * scale
    image = f'<image width="{size[0]:.1f}" height="{size[1]:.1f}" {images.link(sample, size)}/>'
    doubts = int(sample.crowd.sum())
    return (
        f'<figure class="worst" tabindex="0"><figcaption><b>{escape(name)}</b>: '
        f"{len(marks) - doubts} sure, {doubts} doubtful</figcaption>"
        f"{images.panel('labels', image, marks, size, scale)}</figure>"
    )

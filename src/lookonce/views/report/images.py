"""The report's worst images, with the truth beside the prediction."""

import heapq
import math
from collections.abc import Sequence
from html import escape

import numpy as np
from PIL import Image

from lookonce.boxes import Floats
from lookonce.datasets import Sample
from lookonce.errors import ImageError
from lookonce.media.images import read_image
from lookonce.metrics.error_analysis import ImageErrors
from lookonce.views.page import image_uri
from lookonce.views.placing import LabelSpace
from lookonce.views.report.analysis import Analysis

WORST_IMAGES = 12
_SIDE = 640
_MAX_BOXES, _MAX_LABELS = 300, 15

STYLE = """
.worst { margin-top: 1.5rem; }
.worst > div { display: grid; gap: 0.5rem; margin-top: 0.3rem;
  grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr)); }
.worst figcaption b { color: var(--ink); }
.worst svg { width: 100%; max-height: 28rem; background: #2a2e33; border-radius: 0.4rem; }
.worst rect { fill: none; stroke: currentColor; stroke-width: 2;
  vector-effect: non-scaling-stroke; }
.worst text { fill: currentColor; stroke: #000; stroke-width: 3.5; stroke-linejoin: round;
  paint-order: stroke; font-weight: 600; }
.right { color: #4be37f; } .wrong { color: #ff6b61; } .missed { color: #ffd23f; }
.ignored { color: #c9ced4; } .ignored rect { stroke-dasharray: 5 4; } .object { color: #6cc4ff; }
.key span { background: #2a2e33; padding: 0.1rem 0.5rem; border-radius: 0.3rem;
  white-space: nowrap; }
"""

Mark = tuple[Floats, str, str]
"""A box, its text, and its class in the style sheet."""


def section(analysis: Analysis) -> str:
    def badness(image: ImageErrors) -> int:
        return image.counts.total() - analysis.missed_as_lacking(image)

    worst = heapq.nlargest(WORST_IMAGES, filter(badness, analysis.images), key=badness)
    if not worst:
        but = ", but for classes that the model lacks" if analysis.lacking else ""
        return f"<h2>Worst images</h2><p>No image has an error at this threshold{but}.</p>"
    return (
        "<h2>Worst images</h2><p>Those with the most errors. Look for wrong and missing labels "
        'here too. Point at a box for its name.</p><p class="key">First the truth: '
        '<span class="object">object</span> <span class="missed">missed</span> '
        '<span class="ignored">difficult or crowd</span></p><p class="key">Then the prediction: '
        '<span class="right">correct</span> <span class="wrong">wrong</span> '
        '<span class="ignored">ignored</span></p>'
    ) + "".join(_figure(image, number) for number, image in enumerate(worst))


def _figure(image: ImageErrors, number: int) -> str:
    sample, found = image.sample, image.found
    looks = ["object" if required else "ignored" for required in sample.required]
    for row in image.missed:
        looks[row] = "missed"
    names = [found.classes[class_id] for class_id in sample.class_ids]
    truths = list(zip(sample.boxes, names, looks, strict=True))
    predictions = []
    for box, name, value, kind in zip(
        found.boxes, found.labels, found.scores, image.kinds, strict=True
    ):
        look = {"correct": "right", "ignored": "ignored"}.get(kind, "wrong")
        predictions.append((box, f"{name} {value:.2f}" + f", {kind}" * (look == "wrong"), look))

    scale = _SIDE / max(sample.width, sample.height)
    size = sample.width * scale, sample.height * scale
    href = link(sample, size)
    note = "" if href else " (the image could not be read)"
    picture = f'<image id="image-{number}" width="{size[0]:.1f}" height="{size[1]:.1f}" {href}/>'
    counts = ", ".join(f"{count} {kind}" for kind, count in image.counts.most_common())
    return (
        f'<figure class="worst"><figcaption><b>{escape(sample.path.name)}</b>: {counts}{note}'
        f"</figcaption><div>{panel('truth', picture, truths, size, scale)}"
        + panel("prediction", f'<use href="#image-{number}"/>', predictions, size, scale)
        + "</div></figure>"
    )


def link(sample: Sample, size: tuple[float, float]) -> str:
    """The attribute that holds a picture at that size; nothing if it cannot be read."""
    try:
        pixels = read_image(sample.path, at_least=math.ceil(min(size)))
    except ImageError:
        return ""
    return f'href="{image_uri(Image.fromarray(pixels), round(max(size)))}"'


def panel(
    title: str, picture: str, marks: Sequence[Mark], size: tuple[float, float], scale: float
) -> str:
    """An SVG of `picture`, which is markup, with boxes. The first few show their text."""
    marks = sorted(marks, key=lambda mark: mark[2] not in ("wrong", "missed"))[:_MAX_BOXES]
    font = 14 * max(size[0] / 560, size[1] / 450)
    boxes: list[str] = []
    texts: list[str] = []
    scaled, height = np.reshape([mark[0] for mark in marks], (-1, 4)) * scale, round(1.2 * font)
    corners = scaled.round().astype(np.int64)
    space = LabelSpace((round(size[0]), round(size[1])), corners, height)
    for (_, text, look), (x1, y1, x2, y2), box in zip(marks, scaled, corners, strict=True):
        shape = f'x="{x1:.1f}" y="{y1:.1f}" width="{abs(x2 - x1):.1f}" height="{abs(y2 - y1):.1f}"'
        boxes.append(
            f'<g class="{look}"><title>{escape(text)}</title>'
            f'<rect {shape} pointer-events="all"/></g>'
        )
        width = round(0.6 * font * len(text)) + 4
        if len(texts) < _MAX_LABELS and (place := space.take(box.tolist(), width, height)):
            x, y = place[0] + 2, place[1] + 0.9 * font
            fitted = f'textLength="{width - 4}" lengthAdjust="spacingAndGlyphs"'
            texts.append(f'<text class="{look}" x="{x}" y="{y:.1f}" {fitted}>{escape(text)}</text>')
    return (
        f'<svg viewBox="0 0 {size[0]:.1f} {size[1]:.1f}" font-size="{font:.1f}" role="img" '
        f'aria-label="{title}">{picture}{"".join(boxes[::-1] + texts)}</svg>'
    )

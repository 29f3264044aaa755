"""One self-contained page on how well a detector did, and where it went wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from lookonce.datasets import Sample, StrPath
from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.files import check_replaceable, write_output
from lookonce.metrics import coco, voc
from lookonce.metrics.error_analysis import KINDS, Verdict, judge
from lookonce.metrics.evaluation import Scores, percent, score
from lookonce.views.charts import Line, chart
from lookonce.views.curves import Log, training_charts
from lookonce.views.page import page
from lookonce.views.report import confusion as report_confusion
from lookonce.views.report import images as report_images

MOST_CURVES = 24
_THRESHOLD_WITHOUT_HITS = 0.25
_METRICS = {
    "coco": "COCO's metric: AP averaged over IoU thresholds from 0.50 to 0.95",
    "voc": "VOC's metric: the area under the precision curve, at an IoU of 0.5",
    "voc07": "VOC 2007's metric: precision at 11 recalls, at an IoU of 0.5",
}
_STYLE = """
h1, figcaption, td:first-child { overflow-wrap: anywhere; }
.tiles, .grid, .beside { display: grid; gap: 0.75rem; margin-top: 1rem; }
.tiles { grid-template-columns: repeat(auto-fit, minmax(8rem, 1fr)); }
.grid { grid-template-columns: repeat(auto-fill, minmax(min(17rem, 100%), 1fr)); }
.beside { grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 1rem 2rem;
  align-items: start; }
.tiles div, .chart { background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.tiles div { padding: 0.7rem 1rem; }
.tiles b { display: block; font-size: 1.8rem; line-height: 1.2; }
.chart svg { display: block; width: 100%; height: auto; }
.wide { overflow-x: auto; margin-top: 0.75rem; }
.wide > table { width: 100%; }
td:first-child { min-width: 6rem; }
.bar { display: block; min-width: 5rem; height: 0.6rem; border-radius: 0.3rem;
  background: linear-gradient(90deg, var(--accent) var(--share), var(--line) var(--share)); }
"""


def write_report(
    path: StrPath,
    samples: Sequence[Sample],
    found: Sequence[Detections],
    classes: tuple[str, ...],
    *,
    title: str,
    metric: str = "voc",
    training_log: Log = (),
) -> None:
    """Score detections, and write the page on them."""
    scores = score(samples, found, classes, metric)
    write_scores(path, scores, title=title, training_log=training_log)


def check_path(path: StrPath) -> None:
    """Refuse a name that is no web page's, or a file's that lookonce did not write."""
    if Path(path).suffix.lower() not in (".html", ".htm") or Path(path).is_dir():
        raise LookonceError(f"{path}: a report is one web page; give a file that ends in .html")
    check_replaceable(Path(path))


def write_scores(
    path: StrPath, scores: Scores, *, title: str = "Detection report", training_log: Log = ()
) -> None:
    """Write the page on what `lookonce.evaluate` returned."""
    check_path(path)
    curves = voc.curves(scores.samples, scores.found, len(scores.classes))
    threshold, f1 = voc.best_threshold(curves) or (_THRESHOLD_WITHOUT_HITS, 0)
    verdicts = [judge(*each, threshold) for each in zip(scores.samples, scores.found, strict=True)]
    named = dict(zip(scores.classes, curves, strict=True))
    overall = voc.pooled(curves)
    sections = [
        _summary(title, scores, overall, threshold, f1),
        _mistakes(verdicts, overall, threshold),
        _per_class(scores, named, threshold),
        _precision_recall(scores, named),
        report_confusion.section(verdicts, scores.classes),
        report_images.section(verdicts),
    ]
    if charts := training_charts(training_log):
        sections.append(f"<h2>Training</h2>{_grid(charts)}")
    style = _STYLE + report_confusion.STYLE + report_images.STYLE
    write_output(Path(path), page(title, "\n".join(sections), style=style))


def _summary(title: str, scores: Scores, overall: voc.Curve, threshold: float, f1: float) -> str:
    precision, recall = overall.above(threshold)
    tiles = {"mAP": percent(scores.map), "AP50": percent(scores.map50)}
    if not scores.figures:
        del tiles["mAP"]
    tiles |= {"best threshold": f"{threshold:.3g}" if f1 else "none", "F1 there": percent(f1)}
    tiles |= {"precision": percent(precision), "recall": percent(recall)}
    lost = f" <strong>Images left out by errors: {scores.left_out}.</strong>"
    cells = (f'<div><b>{v}</b><span class="muted">{k}</span></div>' for k, v in tiles.items())
    markup = (
        f"<h1>{escape(title)}</h1><p>{scores.images:,} images and {overall.truths:,} objects, "
        f"scored by {_METRICS[scores.metric]}. Scores are in percent.{lost * bool(scores.left_out)}"
        f'</p><div class="tiles">{"".join(cells)}</div>'
    )
    if not scores.figures:
        return markup
    rows = [(coco.FIGURES[key], percent(value)) for key, value in scores.figures.items()]
    halves = _table(("Average precision", ""), rows[:6]) + _table(("Average recall", ""), rows[6:])
    return f'{markup}<div class="beside">{halves}</div>'


def _mistakes(verdicts: Sequence[Verdict], overall: voc.Curve, threshold: float) -> str:
    counts: Counter[str] = sum((verdict.mistakes for verdict in verdicts), Counter())
    most = max(counts.values(), default=1)
    rows = [
        (f'{kind}<br><span class="muted">{meaning}</span>', _bar(counts[kind] / most), counts[kind])
        for kind, meaning in KINDS.items()
    ]
    # Scores from other tools need not lie within 0 to 1.
    right = float(max(1, overall.scores.max(initial=0)))
    named = {"precision": overall.precision, "recall": overall.recall, "F1": overall.f1}
    lines = [Line(overall.scores.clip(0), values, name) for name, values in named.items()]
    trade = chart("By threshold", lines, across="score threshold", right=right, mark=threshold)
    return (
        f"<h2>Errors by kind</h2><p>At a score threshold of {threshold:.3g} and an IoU of 0.5, "
        "as are all counts on this page. The best threshold is the one with the highest F1.</p>"
        f'<div class="beside" id="errors">{_table(("kind", "", "count"), rows)}'
        f'<div class="chart">{trade}</div></div>'
    )


def _per_class(scores: Scores, curves: dict[str, voc.Curve], threshold: float) -> str:
    rows = []
    for name in _weakest_first(scores):
        ap = scores.per_class[name]
        ap50 = [scores.per_class50[name]] if scores.figures else []
        shares = ap, *ap50, *curves[name].above(threshold)
        rows.append((escape(name), scores.truths[name], _bar(ap), *map(percent, shares)))
    averages = ("AP", "AP50") if scores.figures else ("AP",)
    table = _table(("class", "objects", "", *averages, "precision", "recall"), rows)
    return (
        f'<h2>AP by class</h2><p>The weakest class comes first.</p><div id="classes">{table}</div>'
    )


def _precision_recall(scores: Scores, curves: dict[str, voc.Curve]) -> str:
    charts = []
    for name in _weakest_first(scores)[:MOST_CURVES]:
        curve = curves[name]
        # Each hit adds a step of recall, at the best precision from there on.
        recalls = np.repeat(np.append(0, curve.recall[curve.hits]), 2)[1:]
        precisions = np.append(np.repeat(curve.envelope[curve.hits], 2), 0)
        charts.append(chart(name, [Line(recalls, precisions)], across="recall"))
    cut = f" These are the {MOST_CURVES} weakest." if len(scores.per_class) > MOST_CURVES else ""
    return (
        "<h2>Precision against recall</h2>"
        f"<p>The best precision at each recall, at an IoU of 0.5.{cut}</p>{_grid(charts)}"
    )


def _weakest_first(scores: Scores) -> list[str]:
    return sorted(scores.per_class, key=scores.per_class.__getitem__)


def _bar(share: float) -> str:
    return f'<span class="bar" style="--share: {share:.1%}"></span>'


def _grid(charts: Iterable[str]) -> str:
    cells = "".join(f'<div class="chart">{each}</div>' for each in charts)
    return f'<div class="grid">{cells}</div>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are markup."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>'

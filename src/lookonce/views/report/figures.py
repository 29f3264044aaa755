"""The report's sections of figures and charts."""

from collections import Counter
from html import escape

import numpy as np

from lookonce.metrics import coco
from lookonce.metrics.calibration import BINS, MIN_JUDGED_SCORE, reliability
from lookonce.metrics.error_analysis import KINDS
from lookonce.metrics.evaluation import percent
from lookonce.views.charts import Line, chart
from lookonce.views.report.analysis import Analysis
from lookonce.views.report.markup import bar, grid, table

MAX_CURVES = 24
_METRICS = {
    "coco": "COCO's metric: AP averaged over IoU thresholds from 0.50 to 0.95",
    "voc": "VOC's metric: the area under the precision curve, at an IoU of 0.5",
    "voc07": "VOC 2007's metric: precision at 11 recalls, at an IoU of 0.5",
}


def summary(analysis: Analysis) -> str:
    scores, overall = analysis.scores, analysis.overall
    threshold, f1 = analysis.threshold, analysis.f1
    precision, recall = overall.above(threshold)
    tiles = {"mAP": percent(scores.map), "AP50": percent(scores.map50)}
    if not scores.figures:
        del tiles["mAP"]
    tiles |= {"best threshold": f"{threshold:.3g}" if f1 else "none", "F1 there": percent(f1)}
    tiles |= {"precision": percent(precision), "recall": percent(recall)}
    lost = f" <strong>Images left out by errors: {scores.left_out}.</strong>"
    cells = (f'<div><b>{v}</b><span class="muted">{k}</span></div>' for k, v in tiles.items())
    markup = (
        f"<p>{scores.images:,} images and {overall.truths:,} objects, "
        f"scored by {_METRICS[scores.metric]}. Scores are in percent.{lost * bool(scores.left_out)}"
        f'</p><div class="tiles">{"".join(cells)}</div>'
    )
    if scores.labelled_by:
        markup += (
            "<p>The truth is <strong>model-labelled</strong>, so these scores measure agreement "
            f"with {escape(scores.labelled_by)}.</p>"
        )
    if analysis.lacking and analysis.weakest_first:
        known = np.mean([scores.per_class[name] for name in analysis.weakest_first])
        markup += (
            f'<p id="lacking">The model lacks {len(analysis.lacking)} of the '
            f"{len(scores.per_class)} classes. They score 0, and their objects count as errors. "
            f"Over the rest, the mean AP is {percent(float(known))}.</p>"
        )
    if not scores.figures:
        return markup
    rows = [(coco.FIGURES[key], percent(value)) for key, value in scores.figures.items()]
    halves = table(("Average precision", ""), rows[:6]) + table(("Average recall", ""), rows[6:])
    return f'{markup}<div class="beside">{halves}</div>'


def errors_by_kind(analysis: Analysis) -> str:
    overall, threshold = analysis.overall, analysis.threshold
    counts: Counter[str] = sum((image.counts for image in analysis.images), Counter())
    meanings, largest = dict(KINDS), max(counts.values(), default=1)
    if lacking := sum(map(analysis.missed_as_lacking, analysis.images)):
        meanings["missed"] += f"; {lacking} are of classes that the model lacks"
    rows = [
        (f'{kind}<br><span class="muted">{text}</span>', bar(counts[kind] / largest), counts[kind])
        for kind, text in meanings.items()
    ]
    # Scores from other tools need not lie within 0 to 1.
    right = float(overall.scores.max(initial=1))
    named = {"precision": overall.precision, "recall": overall.recall, "F1": overall.f1}
    lines = [Line(overall.scores.clip(0), values, name) for name, values in named.items()]
    trade = chart("By threshold", lines, across="score threshold", right=right, mark=threshold)
    return (
        f"<h2>Errors by kind</h2><p>At a score threshold of {threshold:.3g} and an IoU of 0.5, "
        "as are all counts on this page. The best threshold is the one with the highest F1.</p>"
        f'<div class="beside" id="errors">{table(("kind", "", "count"), rows)}'
        f'<div class="chart">{trade}</div></div>'
    )


def calibration(analysis: Analysis) -> str:
    """The reliability diagram. Scores from other tools that are not from 0 to 1 have none."""
    scores = analysis.overall.scores
    if not len(scores) or scores.min() < 0 or scores.max() > 1:
        return ""
    bins = reliability(analysis.overall)
    rows = [
        (f"{edge:.1f} to {edge + 1 / BINS:.1f}", f"{count:,}", percent(mean), percent(right))
        for edge, count, mean, right in zip(
            bins.edges, bins.counts, bins.scores, bins.precisions, strict=True
        )
    ]
    lines = [Line(bins.scores, bins.precisions, "found"), Line([0, 1], [0, 1], "ideal")]
    diagram = chart("Share that is right", lines, across="score", dots=True)
    error = ""
    if bins.error is not None:
        error = (
            f" From a score of {MIN_JUDGED_SCORE} up, the mean gap (the expected calibration "
            f"error) is {percent(bins.error)} points."
        )
    return (
        "<h2>Reliability</h2><p>With calibrated scores, eight in ten of the detections that score "
        f'0.8 are right.{error}</p><div class="beside" id="reliability">'
        f"{table(('score', 'detections', 'mean score', 'right'), rows)}"
        f'<div class="chart">{diagram}</div></div>'
    )


def ap_by_class(analysis: Analysis) -> str:
    scores, rows = analysis.scores, []
    for name in analysis.weakest_first:
        ap = scores.per_class[name]
        ap50 = [scores.per_class50[name]] if scores.figures else []
        shares = ap, *ap50, *analysis.curves[name].above(analysis.threshold)
        rows.append((escape(name), scores.truths[name], bar(ap), *map(percent, shares)))
    averages = ("AP", "AP50") if scores.figures else ("AP",)
    for name in analysis.lacking:
        mark = '<span class="muted">not in the model</span>'
        rows.append((escape(name), scores.truths[name], mark, *["-"] * (len(averages) + 2)))
    markup = table(("class", "objects", "", *averages, "precision", "recall"), rows)
    return f'<h2>AP by class</h2><p>The weakest comes first.</p><div id="classes">{markup}</div>'


def precision_recall(analysis: Analysis) -> str:
    charts, names = [], analysis.weakest_first
    for name in names[:MAX_CURVES]:
        curve = analysis.curves[name]
        # Each hit adds a step of recall, at the best precision from there on.
        recalls = np.repeat(np.append(0, curve.recall[curve.hits]), 2)[1:]
        precisions = np.append(np.repeat(curve.envelope[curve.hits], 2), 0)
        charts.append(chart(name, [Line(recalls, precisions)], across="recall"))
    cut = f" These are the {MAX_CURVES} weakest." if len(names) > MAX_CURVES else ""
    return (
        "<h2>Precision against recall</h2>"
        f"<p>The best precision at each recall, at an IoU of 0.5.{cut}</p>{grid(charts)}"
    )

"""One self-contained page on how well a detector did, and where it went wrong."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

from lookonce.datasets import Sample, StrPath
from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.files import check_replaceable, write_output
from lookonce.metrics.evaluation import Scores, score
from lookonce.views.curves import Log, training_charts
from lookonce.views.page import page
from lookonce.views.report import confusion, figures, images, markup
from lookonce.views.report.analysis import Analysis, analyse

SECTIONS: tuple[Callable[[Analysis], str], ...] = (
    figures.summary,
    figures.errors_by_kind,
    figures.calibration,
    figures.ap_by_class,
    figures.precision_recall,
    confusion.section,
    images.section,
)
"""The page, in order. Each gives markup."""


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
    analysis = analyse(scores)
    sections = [f"<h1>{escape(title)}</h1>", *(section(analysis) for section in SECTIONS)]
    if charts := training_charts(training_log):
        sections.append(f"<h2>Training</h2>{markup.grid(charts)}")
    style = markup.STYLE + confusion.STYLE + images.STYLE
    write_output(Path(path), page(title, "\n".join(sections), style=style))

"""The report's confusion matrix."""

from collections import Counter
from html import escape

from lookonce.metrics.error_analysis import Confusion
from lookonce.views.report.analysis import Analysis

MAX_CLASSES = 30
_OTHERS, _AMONG_OTHERS, _LACKING = "other classes", "another of those", "not in the model"
_UNDETECTED = {"loose box": "found loosely", "missed": "missed"}
_UNPAIRED = {
    "wrong class": "extra wrong class",
    "loose box": "loose box",
    "duplicate": "duplicate",
    "background": "background",
}

STYLE = """
#confusion { width: auto; font-size: 0.85rem; }
#confusion td { min-width: 2.4rem; height: 2rem; padding: 0 0.3rem; text-align: center;
  border: 1px solid var(--line);
  background: color-mix(in srgb, var(--tint, transparent) var(--share, 0%), var(--card)); }
#confusion th { border: 0; font-weight: 500; text-align: right; vertical-align: middle; }
#confusion th span { display: inline-block; max-inline-size: 11rem; overflow: hidden;
  white-space: nowrap; text-overflow: ellipsis; vertical-align: middle; }
#confusion th[scope=col] { padding: 0.4rem 0; text-align: center; vertical-align: bottom; }
#confusion th[scope=col] span { writing-mode: vertical-rl; rotate: 180deg; }
"""


def section(analysis: Analysis) -> str:
    counts: Confusion = Counter()
    for image in analysis.images:
        counts.update(image.confusion)
    groups = _groups(counts, analysis)
    cells: Confusion = Counter()
    for (truth, found), count in counts.items():
        row, column = groups.get(truth, truth), groups.get(found, found)
        cells[row, _AMONG_OTHERS if row == column and truth != found else column] += count
    classes = analysis.scores.classes
    names = {
        key: escape(classes[key]) if isinstance(key, int) else f"<i>{key}</i>"
        for key in groups.values()
    }
    columns = {key: name for key, name in names.items() if key != _LACKING}
    if _OTHERS in columns:
        columns[_AMONG_OTHERS] = f"<i>{_AMONG_OTHERS}</i>"
    columns |= {kind: f"<i>{name}</i>" for kind, name in _UNDETECTED.items()}
    rows = names | {kind: f"<i>{name}</i>" for kind, name in _UNPAIRED.items()}

    head = "".join(f'<th scope="col"><span>{n}</span></th>' for n in [*columns.values(), "total"])
    lines = [f'<tr><th class="muted">true ↓ detected →</th>{head}</tr>']
    for truth, name in rows.items():
        total = sum(cells[truth, found] for found in columns)
        line = "".join(_cell(cells[truth, found], total, truth == found) for found in columns)
        lines.append(f'<tr><th scope="row"><span>{name}</span></th>{line}<td>{total}</td></tr>')
    missed = sum(count for (_, found), count in counts.items() if found == "missed")
    extra = sum(count for (truth, _), count in counts.items() if truth == "wrong class")
    wrong = sum(image.counts["wrong class"] for image in analysis.images)
    return (
        "<h2>Confusion matrix</h2><p>A class's row shows what became of each of its objects. The "
        "last four rows hold the detections that took no object.</p>"
        f'<p id="sums">It holds the same errors as the table above. The {missed} missed are that '
        "column, and loose boxes, duplicates and background are those rows' totals. Of the "
        f"{wrong} with a wrong class, {wrong - extra} lie between two classes, and {extra} are "
        "extra: on an object that was detected already, or that does not count.</p>"
        f'<div class="wide"><table id="confusion">{"".join(lines)}</table></div>'
    )


def _groups(counts: Confusion, analysis: Analysis) -> dict[int | str, int | str]:
    """Each class's row, in order: its own for those with the most errors, or else a shared one."""
    errors: Counter[int] = Counter()
    for (truth, found), count in counts.items():
        errors.update({c: count * (truth != found) for c in (truth, found) if isinstance(c, int)})
    scores = analysis.scores
    lacking = [class_id for class_id in errors if scores.classes[class_id] in scores.lacking]
    known = [class_id for class_id, _ in errors.most_common() if class_id not in lacking]
    groups: dict[int | str, int | str] = {each: each for each in sorted(known[:MAX_CLASSES])}
    groups.update((each, _OTHERS) for each in known[MAX_CLASSES:])
    groups.update((each, _LACKING) for each in lacking)
    return groups


def _cell(count: int, total: int, right: bool) -> str:
    if not count:
        return "<td></td>"
    tint = (
        f"--tint: var(--{'good' if right else 'bad'}); --share: {0.08 + 0.42 * count / total:.0%}"
    )
    return f'<td style="{tint}">{count}</td>'

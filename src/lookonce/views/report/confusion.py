"""The report's confusion matrix."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from lookonce.metrics.error_analysis import Verdict

MOST_CLASSES = 30
_OTHERS = -1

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


def section(verdicts: Sequence[Verdict], classes: Sequence[str]) -> str:
    counts: Counter[tuple[int | None, int | None]] = Counter()
    for verdict in verdicts:
        counts.update(verdict.confusion)
    mistakes: Counter[int] = Counter()
    for (truth, found), count in counts.items():
        mistakes.update(
            {key: count * (truth != found) for key in (truth, found) if key is not None}
        )
    shown = sorted(class_id for class_id, _ in mistakes.most_common(MOST_CLASSES))
    names: dict[int | None, str] = {class_id: escape(classes[class_id]) for class_id in shown}
    if len(mistakes) > MOST_CLASSES:
        names[_OTHERS] = "<i>other classes</i>"
    names[None] = "<i>nothing</i>"
    cells: Counter[tuple[int | None, ...]] = Counter()
    for pair, count in counts.items():
        cells[tuple(key if key in names else _OTHERS for key in pair)] += count

    head = "".join(f'<th scope="col"><span>{name}</span></th>' for name in names.values())
    rows = [f'<tr><th class="muted">true ↓ detected →</th>{head}</tr>']
    for truth, name in names.items():
        total = sum(cells[truth, found] for found in names)
        row = "".join(_cell(cells[truth, found], total, truth == found) for found in names)
        rows.append(f'<tr><th scope="row"><span>{name}</span></th>{row}</tr>')
    return (
        "<h2>Confusion matrix</h2><p>Each row is a true class, and shows what its objects were "
        "detected as. The last row holds the detections that took no object.</p>"
        f'<div class="wide"><table id="confusion">{"".join(rows)}</table></div>'
    )


def _cell(count: int, total: int, right: bool) -> str:
    if not count:
        return "<td></td>"
    tint = (
        f"--tint: var(--{'good' if right else 'bad'}); --share: {0.08 + 0.42 * count / total:.0%}"
    )
    return f'<td style="{tint}">{count}</td>'

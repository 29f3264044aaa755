"""How a run's losses and validation score moved."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lookonce.views.charts import HEIGHT, WIDTH, Line, chart

Log = Sequence[Mapping[str, Any]]
"""The rows of a run's metrics log: each has `images_seen`, and `loss` by term or `val_map50`."""

_COLUMNS = 3


def training_curves(log: Log) -> str:
    """A whole SVG file, with a chart of each loss term and one of the validation score."""
    charts = training_charts(log, in_grid=True)
    width = WIDTH * min(max(len(charts), 1), _COLUMNS)
    height = HEIGHT * math.ceil(max(len(charts), 1) / _COLUMNS)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" color="#1c2024">'
        f'<rect width="{width}" height="{height}" fill="#fff"/>{"".join(charts)}</svg>\n'
    )


def training_charts(log: Log, in_grid: bool = False) -> list[str]:
    """Those charts one by one, for a page to lay out."""
    series: dict[str, dict[int, float]] = {}
    for row in log:
        for term, value in row.get("loss", {}).items():
            series.setdefault(f"{term} loss", {})[row["images_seen"]] = value
    scores = {row["images_seen"]: row["val_map50"] for row in log if "val_map50" in row}
    if scores := {seen: value for seen, value in scores.items() if value is not None}:
        series["validation AP50"] = scores
    right = max((row["images_seen"] for row in log), default=0) or 1
    charts = []
    for index, (title, values) in enumerate(series.items()):
        down, across = divmod(index, _COLUMNS) if in_grid else (0, 0)
        line = Line(sorted(values), [values[seen] for seen in sorted(values)])
        place = across * WIDTH, down * HEIGHT
        charts.append(
            chart(
                title, [line], across="images seen", right=right, top=None, dots=True, place=place
            )
        )
    return charts

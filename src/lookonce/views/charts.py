"""Line charts as SVG, which take their ink from the page around them."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lookonce.boxes import Floats

WIDTH, HEIGHT = 360, 230
COLOURS = ("#2f7fd1", "#e07b1a", "#2e9e5b")
_LEFT, _TOP, _RIGHT, _BOTTOM = 44, 30, WIDTH - 16, HEIGHT - 40
_MAX_POINTS = 300
_MAX_DOTS = 30
_MAX_TITLE = 44


@dataclass(frozen=True)
class Line:
    xs: ArrayLike
    ys: ArrayLike
    name: str = ""


def chart(
    title: str,
    lines: Sequence[Line],
    *,
    across: str,
    right: float = 1,
    top: float | None = 1,
    mark: float | None = None,
    dots: bool = False,
    place: tuple[int, int] = (0, 0),
) -> str:
    """An `<svg>` whose axes run from 0 to `right` and `top`; a `top` of None fits the lines.

    `mark` is an x to draw a rule at, and `place` is the chart's corner inside an outer `<svg>`.
    """
    points = [_finite(line) for line in lines]
    top = top or _ticks(max(float(each[:, 1].max(initial=0)) for each in points) or 1)[-1]
    scale = np.array([(_RIGHT - _LEFT) / right, (_TOP - _BOTTOM) / top])
    short = title if len(title) <= _MAX_TITLE else f"{title[: _MAX_TITLE - 1]}…"
    parts = [
        _text(_LEFT, 18, short, "start", 'font-size="13" font-weight="600"'),
        _text((_LEFT + _RIGHT) / 2, HEIGHT - 8, across),
    ]
    for value in _ticks(top):
        y = _BOTTOM + value * scale[1]
        parts += [_rule(_LEFT, y, _RIGHT, y), _text(_LEFT - 6, y + 4, _brief(value), "end")]
    for value in (tick for tick in _ticks(right) if tick <= right):
        x = _LEFT + value * scale[0]
        parts += [_rule(x, _TOP, x, _BOTTOM), _text(x, _BOTTOM + 15, _brief(value))]
    if mark is not None:
        x = _LEFT + mark * scale[0]
        parts.append(_rule(x, _TOP, x, _BOTTOM, 'opacity=".7" stroke-dasharray="4 3"'))
    legend = _RIGHT - sum(7 * len(line.name) + 10 for line in lines)
    for line, each, colour in zip(lines, points, COLOURS, strict=False):
        pixels = _thinned(each) * scale + (_LEFT, _BOTTOM)
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in pixels)
        stroke = f'stroke="{colour}" stroke-width="2" stroke-linejoin="round"'
        parts.append(f'<polyline points="{path}" fill="none" {stroke}/>')
        if dots and len(pixels) <= _MAX_DOTS:
            parts += [
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in pixels
            ]
        if line.name:
            legend += 7 * len(line.name) + 10
            parts.append(_text(legend, 18, line.name, "end", f'fill="{colour}" font-weight="600"'))
    return (
        f'<svg x="{place[0]}" y="{place[1]}" width="{WIDTH}" height="{HEIGHT}" role="img" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="system-ui, sans-serif" font-size="11" '
        f'fill="currentColor"><title>{html.escape(title)}</title>{"".join(parts)}</svg>'
    )


def _finite(line: Line) -> Floats:
    points = np.column_stack([np.asarray(line.xs, float), np.asarray(line.ys, float)])
    return np.compress(np.isfinite(points).all(axis=1), points, axis=0)


def _thinned(points: Floats) -> Floats:
    """No more points than the chart can show, spread evenly along the line."""
    if len(points) <= _MAX_POINTS:
        return points
    steps = abs(np.diff(points, axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-12)
    length = np.append(0, steps.sum(axis=1).cumsum())
    return points[np.unique(length.searchsorted(np.linspace(0, length[-1], _MAX_POINTS)))]


def _ticks(highest: float) -> list[float]:
    """Round numbers from 0 to the first that is not below `highest`."""
    power = 10 ** math.floor(math.log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5.001 * power * factor >= highest)
    return [step * count for count in range(math.ceil(highest / step - 1e-9) + 1)]


def _brief(value: float) -> str:
    unit, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return f"{value / unit:g}{suffix}"


def _text(
    x: float, y: float, text: str, anchor: str = "middle", look: str = 'opacity=".75"'
) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {look}>{html.escape(text)}</text>'


def _rule(x1: float, y1: float, x2: float, y2: float, look: str = 'opacity=".14"') -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="currentColor" {look}/>'

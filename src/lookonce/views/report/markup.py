"""The tables, bars and grids that the report's sections are made of."""

from collections.abc import Iterable, Sequence

STYLE = """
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


def bar(share: float) -> str:
    return f'<span class="bar" style="--share: {share:.1%}"></span>'


def grid(charts: Iterable[str]) -> str:
    cells = "".join(f'<div class="chart">{each}</div>' for each in charts)
    return f'<div class="grid">{cells}</div>'


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are markup."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>'

"""Self-contained HTML pages: one file, that loads nothing and runs only its own script."""

import base64
import hashlib
import html
import io
import json
from pathlib import Path

from PIL import Image

LABELS_SCRIPT = Path(__file__).with_name("labels.js")
"""Places labels on a picture, for every page that draws boxes."""

BASE_STYLE = """
:root {
  color-scheme: light dark;
  --paper: #fbfaf7; --card: #ffffff; --ink: #1c2024; --muted: #5a626b; --line: #dcdad3;
  --accent: #0b5cad; --good: #17703c; --bad: #b3261e;
}
@media (prefers-color-scheme: dark) {
  :root {
    --paper: #14171a; --card: #1d2125; --ink: #e8eaed; --muted: #a2abb4; --line: #363c43;
    --accent: #7db8f5; --good: #6fd394; --bad: #f59a92;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  max-width: 74rem; margin: 0 auto; padding: 1.5rem 1.25rem 4rem;
  background: var(--paper); color: var(--ink);
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: break-word;
}
h1 { font-size: 1.9rem; line-height: 1.2; margin: 0.5rem 0; }
h2 { font-size: 1.35rem; line-height: 1.25; margin: 2.5rem 0 0.5rem; }
h3 { font-size: 1rem; margin: 1.25rem 0 0.25rem; }
p { max-width: 48rem; margin: 0.5rem 0; }
a { color: var(--accent); }
code { font: 0.92em ui-monospace, monospace; }
img, svg, canvas { max-width: 100%; }
figure { margin: 0; }
figcaption, .muted { color: var(--muted); font-size: 0.9rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.6rem; border-bottom: 1px solid var(--line); text-align: right; }
th:first-child, td:first-child { text-align: left; }
button, select, input { font: inherit; accent-color: var(--accent); }
:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px; }
"""


def image_uri(picture: Image.Image, longest: int) -> str:
    """`picture` as a JPEG data URI with no metadata, shrunk until no side passes `longest`."""
    small = picture.convert("RGB")
    small.info.clear()
    small.thumbnail((longest, longest))
    file = io.BytesIO()
    small.save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def page(title: str, body: str, *, style: str = "", script: str = "", data: object = None) -> str:
    """A whole document. `title` is text; `body` is markup, so users' text in it must be escaped.

    `script` runs after the body, and finds `data` (plain values, all finite) in the constant
    `DATA`. No other script can run, event attributes included, and images must be data URIs.
    """
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
    policy += "; form-action 'none'"
    scripts = ""
    if script:
        script = f'const DATA = JSON.parse(document.getElementById("data").textContent);\n{script}'
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy += f"; script-src 'sha256-{digest}'"
        # With no "<", nothing in the data can close its element or open a comment.
        values = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        scripts = (
            f'<script type="application/json" id="data">{values}</script>\n'
            f'<script type="module">{script}</script>\n'
        )
    document = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title>
<style>{BASE_STYLE}{style}</style>
</head>
<body>
{body}
{scripts}</body>
</html>
"""
    # A file's name may hold bytes that are not UTF-8; they are spelt out.
    return document.encode(errors="backslashreplace").decode()

"""How results look in Jupyter."""

import html

from lookonce.detections import Detections
from lookonce.errors import ImageError
from lookonce.inference.records import Result
from lookonce.media.images import name_of
from lookonce.views.drawing import draw
from lookonce.views.page import image_uri

MAX_ROWS = 20
PICTURE_SIDE = 800

_FORMATS = {"score": ".2f", "x1": ".0f", "y1": ".0f", "x2": ".0f", "y2": ".0f"}


def detections_html(found: Detections) -> str:
    """A table of the first objects."""
    if not len(found):
        return "<p>Nothing found.</p>"
    columns = found[:MAX_ROWS].columns()
    cells = [
        [html.escape(format(value, _FORMATS.get(name, ""))) for value in values]
        for name, values in columns.items()
    ]
    head = "".join(f"<th>{name}</th>" for name in columns)
    rows = "".join(
        f"<tr><th>{index}</th><td>{'</td><td>'.join(row)}</td></tr>"
        for index, row in enumerate(zip(*cells, strict=True))
    )
    more = f"<p>And {len(found) - MAX_ROWS:,} more.</p>" if len(found) > MAX_ROWS else ""
    return f"<table><thead><tr><th></th>{head}</tr></thead><tbody>{rows}</tbody></table>{more}"


def result_html(result: Result) -> str:
    """The picture with its boxes, and their table."""
    try:
        uri = image_uri(draw(result.image, result.detections), PICTURE_SIDE)
        picture = f'<img src="{uri}" alt="{html.escape(name_of(result.source))}">'
    except ImageError as error:  # it may have been moved since
        picture = f"<p>{html.escape(str(error))}</p>"
    return picture if result.error else picture + detections_html(result.detections)

"""How long work tells its caller how far it is."""

import html
import math
import sys
import time
from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share of the work that is done, from 0 to 1, and a line of status."""

_REDRAW_SECONDS = 0.25


def notebook_bar() -> Progress | None:
    """A bar under the running cell, with the time left; or None outside Jupyter."""
    ipython = sys.modules.get("IPython")
    if not ipython or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    handle = ipython.display.DisplayHandle()
    first: tuple[float, float] | None = None  # a resumed run does not start from 0
    drawn = -math.inf

    def update(done: float, status: str) -> None:
        nonlocal first, drawn
        now = time.monotonic()
        if done < 1 and now - drawn < _REDRAW_SECONDS:
            return
        if first and first[1] < done < 1:
            left = round((now - first[0]) * (1 - done) / (done - first[1]))
            status += f", {left // 60}:{left % 60:02} left"
        bar = f'<progress value="{done:.3f}"></progress> {done:.0%}, {html.escape(status)}'
        (handle.update if first else handle.display)(ipython.display.HTML(bar))
        first, drawn = first or (now, done), now

    return update

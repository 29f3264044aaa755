"""Letting Python exit while a daemon thread still waits for a silent stream.

A waiting FFmpeg asks PyAV every tenth of a second whether to give up, and PyAV takes the GIL to
answer. While Python is shutting down, that stops the thread. Once it has shut down, that crashes
the process. So the shutdown is made to last until every such thread has asked.
"""

import atexit
import threading
import time
from collections.abc import Callable
from functools import cache

_PAUSE_SECONDS = 0.3

# What the main thread keeps here is let go during the shutdown, even if this module never is.
_kept = threading.local()


class _Pause:
    # By then, a module's names may be gone.
    def __del__(
        self, sleep: Callable[[float], None] = time.sleep, seconds: float = _PAUSE_SECONDS
    ) -> None:
        sleep(seconds)


@cache
def outlast_waiting_threads() -> None:
    """Call this before FFmpeg is given a timeout."""

    @atexit.register
    def pause_later() -> None:
        if threading.active_count() > 1:  # all but daemons have been joined
            _kept.pause = _Pause()

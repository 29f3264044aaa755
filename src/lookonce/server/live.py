"""The page of `--show`: each source's newest picture and counts, and a way to draw regions."""

import base64
import io
import itertools
import json
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from PIL import Image

from lookonce.inference.records import Result
from lookonce.inference.video import DetectedFrame
from lookonce.media.images import name_of, read_image
from lookonce.media.pixels import Pixels, resize
from lookonce.server.access import check_key
from lookonce.server.middleware import guarded_app
from lookonce.server.running import Server
from lookonce.server.settings import Settings
from lookonce.tracking import Counter
from lookonce.views.counts import describe_counts, describe_labels
from lookonce.views.video import Draw, draw_frame

PAGE = Path(__file__).parent / "live_page"
MAX_SIDE = 1280
LINGER_SECONDS = 10.0
"""At the end, how long a page that has never been opened has to fetch the last pictures."""
_OPEN_PAGE_SECONDS = 1.0
_MAX_PAUSE_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Panel:
    version: int
    facts: dict[str, Any]
    pixels: Pixels

    @cached_property
    def picture(self) -> str:
        """A JPEG as a data URL. It is made only if a page asks."""
        height, width = self.pixels.shape[:2]
        scale = min(1, MAX_SIDE / max(width, height))
        small = resize(self.pixels, max(1, round(width * scale)), max(1, round(height * scale)))
        Image.fromarray(small).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


class LivePage:
    """A page on loopback, at `url`, under the server's access rules. Threads may share one.

        with LivePage() as page:
            for frame in page.show(detect_video(source, detector)):
                ...

    port: 0 takes any that is free.
    api_key: what the page must be given before it shows anything.
    """

    def __init__(self, port: int = 0, api_key: str | None = None) -> None:
        self._port, self._settings = port, Settings(api_key)
        self.url = ""
        self._panels: dict[int | str, _Panel] = {}
        self._versions = itertools.count(1)
        self._lock = threading.Lock()
        self._running = ExitStack()
        self._opened = self._ended = False
        self._end_seen = threading.Event()

    def show[AnyFrame: DetectedFrame](
        self,
        frames: Iterable[AnyFrame],
        draw: Callable[[AnyFrame], Pixels] = draw_frame,
        counter: Counter | None = None,
        number: int | None = None,
    ) -> Generator[AnyFrame]:
        """The stage that shows: `frames` as they are, a recording's no faster than it plays.

        counter: whose counts, lines and zones go with the pictures.
        number: the source's place among several, from 1, for the options that the page gives.
        """
        began = None
        for frame in frames:
            if not frame.live:
                on_time = time.monotonic() - frame.time
                began = min(began or on_time, on_time + _MAX_PAUSE_SECONDS)
                time.sleep(max(0, began - on_time))
            self._put(frame, draw(frame), counter, number)
            yield frame

    def show_photo(self, result: Result, draw: Draw = draw_frame) -> None:
        """Show one of `detector.stream`'s results for a moment."""
        pixels, name = read_image(result.image), name_of(result.source)
        frame = DetectedFrame(pixels, 0, 0, source=name, detections=result.detections)
        self._put(frame, draw(frame))
        time.sleep(_MAX_PAUSE_SECONDS)

    def _put(
        self,
        frame: DetectedFrame,
        pixels: Pixels,
        counter: Counter | None = None,
        number: int | None = None,
    ) -> None:
        regions = (*counter.lines, *counter.zones) if counter else ()
        counts = describe_counts(counter, now=True) if counter else []
        facts = {
            "number": number,
            "source": frame.source,
            "time": frame.time,
            "size": frame.size,
            "counts": [("in view", describe_labels(frame.detections.labels)), *counts],
            "regions": [{"kind": r.kind, "name": r.name, "points": r.points} for r in regions],
        }
        key = number or (frame.source if frame.live else "files")
        with self._lock:
            self._panels[key] = _Panel(next(self._versions), facts, pixels)

    def _state(self, after: int) -> dict[str, Any]:
        """The panels that have changed since the version `after`."""
        with self._lock:
            ended, self._opened = self._ended, True
            panels = {key: panel for key, panel in self._panels.items() if panel.version > after}
        state = {
            "version": max((panel.version for panel in panels.values()), default=after),
            "panels": [{"key": k, **p.facts, "picture": p.picture} for k, p in panels.items()],
            "ended": ended,
        }
        if ended:
            self._end_seen.set()
        return state

    def _app(self) -> FastAPI:
        app = guarded_app(self._settings)

        @app.get("/")
        async def page() -> Response:
            return FileResponse(PAGE / "index.html")

        @app.get("/state")
        def state(request: Request, after: int = 0) -> Response:
            check_key(request, self._settings)
            # ASCII, since a file's name may not be valid Unicode.
            return Response(json.dumps(self._state(after)), media_type="application/json")

        app.mount("/page", StaticFiles(directory=PAGE))
        return app

    def __enter__(self) -> Self:
        server = Server(self._app(), "127.0.0.1", self._port, self._settings)
        self.url = self._running.enter_context(server).url
        log.info("showing on %s", self.url)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._running:
            self._ended = True
            if self._opened:
                self._end_seen.wait(_OPEN_PAGE_SECONDS)
            elif self._panels and not failure:
                self._end_seen.wait(LINGER_SECONDS)

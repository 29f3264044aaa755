"""Taking in a picture, within limits on its size, its time and the memory of all together."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from fastapi import HTTPException, Request

from lookonce.server.access import check_key, has_key
from lookonce.server.forms import Form
from lookonce.server.settings import Settings

STALLED_SECONDS = 5


def busy() -> HTTPException:
    return HTTPException(503, "the server is busy; try again shortly", {"Retry-After": "1"})


@dataclass(eq=False)
class _Share:
    """What one request holds. `timeout` is there while its body is still arriving."""

    has_key: bool
    timeout: asyncio.Timeout | None = None
    size: int = 0
    last_heard: float = 0

    def may_be_dropped(self, now: float) -> bool:
        stalled = now - self.last_heard > STALLED_SECONDS
        return self.timeout is not None and self.size > 0 and (stalled or not self.has_key)


class Uploads:
    """The room is counted in bytes rather than requests, so idle clients keep nobody out.

    DeepStack's key is a field, which may even follow the picture, so an upload is taken in before
    it has shown the key. It gives way when the room is full, as does one that has stalled.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._shares: set[_Share] = set()

    @property
    def held(self) -> int:
        """The bytes of all uploads in hand."""
        return sum(share.size for share in self._shares)

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[Form]:
        """The whole body of a request that has the key. Its bytes count until the block ends."""
        self._check_size(int(request.headers.get("content-length", 0)))
        share = _Share(has_key(request, self._settings))
        self._shares.add(share)
        try:
            with closing(Form(request)) as form:
                await self._read(request, form, share)
                check_key(request, self._settings, form.fields.get("api_key"))
                yield form
        finally:
            self._shares.discard(share)

    async def _read(self, request: Request, form: Form, share: _Share) -> None:
        settings = self._settings
        try:
            async with asyncio.timeout(settings.upload_seconds) as share.timeout:
                async for chunk in request.stream():
                    share.size, share.last_heard = share.size + len(chunk), time.monotonic()
                    self._check_size(share.size)
                    form.write(chunk)
                    share.has_key = has_key(request, settings, form.fields.get("api_key"))
                    self._make_room(share)
        except TimeoutError:
            if share not in self._shares:
                raise busy() from None
            late = f"the upload took over {settings.upload_seconds:g} s; send it again"
            raise HTTPException(408, late) from None
        share.timeout = None

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_upload_bytes:
            limit = f"{self._settings.max_upload_mb:g} MB"
            raise HTTPException(413, f"the upload is over the limit of {limit}; shrink it")

    def _make_room(self, share: _Share) -> None:
        if share not in self._shares:  # it was dropped with a chunk on its way
            raise busy()
        while self.held > self._settings.uploads_held * self._settings.max_upload_bytes:
            others = [each for each in self._shares if each.may_be_dropped(share.last_heard)]
            dropped = min(others, key=lambda each: (each.has_key, each.last_heard), default=share)
            if dropped is share:
                raise busy()
            self._shares.remove(dropped)
            if dropped.timeout and not dropped.timeout.expired():
                dropped.timeout.reschedule(0)

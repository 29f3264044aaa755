"""Taking in a picture, within limits on its size, its time and the memory of all together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import HTTPException, Request
from starlette.types import Message

from lookonce.server.settings import Settings


@dataclass(frozen=True)
class Upload:
    """A file's bytes, the name that it came with, and the request's query and form fields."""

    content: bytes
    name: str
    fields: dict[str, str]


def busy() -> HTTPException:
    return HTTPException(503, "the server is busy; try again shortly", {"Retry-After": "1"})


class Uploads:
    """`held` counts bytes rather than requests, so that idle clients cannot keep others out."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.held = 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[Upload]:
        """The form's `image`, or else the whole body. Its bytes count until the block ends."""
        settings, size = self._settings, 0

        def check(length: int) -> None:
            if length > settings.max_upload_bytes:
                raise HTTPException(
                    413, f"the upload is over the limit of {settings.max_upload_mb:g} MB; shrink it"
                )

        async def counted() -> Message:
            nonlocal size
            message = await request.receive()
            more = len(message.get("body", b""))
            size, self.held = size + more, self.held + more
            check(size)
            if self.held > settings.uploads_held * settings.max_upload_bytes:
                raise busy()
            return message

        check(int(request.headers.get("content-length", 0)))
        try:
            yield await _read(Request(request.scope, counted), settings.upload_seconds)
        finally:
            self.held -= size


async def _read(request: Request, seconds: float) -> Upload:
    fields = dict(request.query_params)
    try:
        async with asyncio.timeout(seconds):
            if not request.headers.get("content-type", "").lower().startswith("multipart/"):
                return Upload(await request.body(), "image", fields)
            async with request.form(max_files=1, max_fields=16) as form:
                fields |= {name: value for name, value in form.items() if isinstance(value, str)}
                image = form.get("image")
                if image is None or isinstance(image, str):
                    raise HTTPException(400, "send the picture itself, as a file named 'image'")
                return Upload(await image.read(), image.filename or "image", fields)
    except TimeoutError:
        raise HTTPException(408, f"the upload took over {seconds:g} s; send it again") from None

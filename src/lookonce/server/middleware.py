"""What happens around every request: the check of its origin, its headers and its metrics."""

import asyncio
import time
from contextlib import suppress

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookonce.server.access import check_origin
from lookonce.server.metrics import Metrics
from lookonce.server.settings import Settings

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src blob: data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LINGER_SECONDS = 10
_CLIENT_LEFT = 499  # nginx's status for that; only ever counted


async def refusal(_: Request, error: Exception) -> JSONResponse:
    """Every error has DeepStack's form, since Frigate reads each answer as JSON."""
    assert isinstance(error, HTTPException)
    return JSONResponse({"success": False, "error": error.detail}, error.status_code, error.headers)


class Envelope:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, unread = time.perf_counter(), True

        def count(status: int) -> None:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - began)

        async def take() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def give(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                count(message["status"])
            elif unread and not message.get("more_body"):
                # Many clients read nothing until they have sent everything. Closing on them
                # would turn a clear refusal into a broken pipe, so the rest is thrown away first.
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LINGER_SECONDS):
                        while unread:
                            await take()
                message = {"type": "http.response.body"}
            await send(message)

        request = Request(scope)
        try:
            check_origin(request, self._settings)
            await self._app(scope, take, give)
        except HTTPException as error:
            await (await refusal(request, error))(scope, take, give)
        except ClientDisconnect:
            count(_CLIENT_LEFT)

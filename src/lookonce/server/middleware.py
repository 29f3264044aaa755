"""What happens around every request: the check of its origin, headers, errors and the log."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from urllib.parse import quote

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookonce.server.access import check_origin
from lookonce.server.settings import Settings

Observer = Callable[[str, int, float], None]
"""Told each request's route, status and seconds."""

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LINGER_SECONDS = 10
_CLIENT_LEFT = 499  # nginx's status for that; only ever counted

log = logging.getLogger(__name__)


def guarded_app(settings: Settings, observer: Observer | None = None) -> FastAPI:
    """An application with no routes yet, which refuses other sites and gives errors as JSON.

    A route that needs the key calls `access.check_key`.
    """
    # FastAPI's viewers of the OpenAPI document load their scripts from other sites.
    app = FastAPI(title="lookonce", version=version("lookonce"), docs_url=None, redoc_url=None)
    app.add_middleware(Middleware, settings=settings, observer=observer)
    app.add_exception_handler(HTTPException, _refuse)
    return app


def error_response(status: int, why: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Every error has DeepStack's form, since Frigate reads each answer as JSON."""
    return JSONResponse({"success": False, "error": why}, status, headers)


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return error_response(error.status_code, error.detail, error.headers)


class Middleware:
    def __init__(self, app: ASGIApp, settings: Settings, observer: Observer | None) -> None:
        self._app, self._settings, self._observer = app, settings, observer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, began = Request(scope), time.perf_counter()
        unread, started = True, False

        async def take() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def give(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                MutableHeaders(scope=message).update(_HEADERS)
                self._record(request, message["status"], began)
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

        try:
            check_origin(request, self._settings)
            return await self._app(scope, take, give)
        except ClientDisconnect:
            return self._record(request, _CLIENT_LEFT, began)
        except HTTPException as error:
            response = await _refuse(request, error)
        except Exception:
            if started:
                raise
            log.exception("a request failed")
            response = error_response(500, "the server failed; its log has the cause")
        await response(scope, take, give)

    def _record(self, request: Request, status: int, began: float) -> None:
        seconds = time.perf_counter() - began
        if self._observer:
            self._observer(getattr(request.scope.get("route"), "path", "other"), status, seconds)
        if self._settings.log_requests:
            # The query is left out, as it may hold the key.
            asked = f"{request.method} {quote(request.scope['path'])}"[:200]
            client = request.client.host if request.client else "-"
            log.info("%s %s %d %.0f ms", quote(client, ":"), asked, status, 1000 * seconds)

"""Limits that uvicorn lacks: a time to send headers in, and a cap that keeps nobody out."""

import asyncio
import sys
import time

from uvicorn.protocols.http.h11_impl import H11Protocol

from lookonce.server.middleware import error_response
from lookonce.server.settings import Settings


def limited_protocol(settings: Settings) -> type[H11Protocol]:
    """uvicorn's HTTP protocol, within `upload_seconds` and `max_connections`."""
    max_connections = min(settings.max_connections, _max_open_files() // 2)

    class Connection(H11Protocol):
        _timer: asyncio.TimerHandle | None = None
        _last_heard = 0.0

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            # To refuse the newcomer would let idle clients keep out all others.
            if len(connections) >= max_connections:
                dropped = min(connections, key=Connection._rank)
                connections.remove(dropped)
                dropped.transport.abort()
            connections.add(self)
            self._await_headers()

        def data_received(self, data: bytes) -> None:
            self._last_heard = time.monotonic()
            super().data_received(data)

        def on_response_complete(self) -> None:
            super().on_response_complete()
            self._await_headers()

        def connection_lost(self, exc: Exception | None) -> None:
            connections.discard(self)
            if self._timer:
                self._timer.cancel()
            super().connection_lost(exc)

        @property
        def _in_request(self) -> bool:
            return self.cycle is not None and not self.cycle.response_complete

        def _rank(self) -> tuple[bool, bool, float]:
            """The lowest goes first: with no key, not waiting for an answer, longest silent."""
            has_key = self.scope is not None and self.scope["state"].get("has_key", False)
            return has_key, self._in_request and not self.cycle.more_body, self._last_heard

        def _await_headers(self) -> None:
            self._last_heard = time.monotonic()
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(settings.upload_seconds, self._time_out)

        def _time_out(self) -> None:
            if self._in_request:
                return  # the headers came, and `uploads` times the body
            if not self.transport.is_closing():
                why = f"the request took over {settings.upload_seconds:g} s; send it again"
                response = error_response(408, why, {"Connection": "close"})
                headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
                self.transport.write(
                    b"HTTP/1.1 408 Request Timeout\r\n%s\r\n%s" % (headers, response.body)
                )
            self.transport.abort()

    connections: set[Connection] = set()
    return Connection


def _max_open_files() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit

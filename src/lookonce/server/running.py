"""Listening, and running an application on a thread of its own."""

import ipaddress
import logging
import socket
import threading
from typing import Self

import numpy as np
import uvicorn
from starlette.types import ASGIApp

from lookonce.errors import LookonceError
from lookonce.inference.detector import Detector
from lookonce.server.app import create_app
from lookonce.server.connections import limited_protocol
from lookonce.server.settings import Settings

_ACCEPTED_AT_ONCE = 16

log = logging.getLogger("lookonce.server")


def serve(
    detector: Detector,
    host: str = "127.0.0.1",
    port: int = 8000,
    settings: Settings | None = None,
    *,
    background: bool = False,
) -> "Server":
    """Answer requests until Ctrl-C or SIGTERM. It works inside a running event loop too.

    With `background`, return at once, as a notebook needs:

        server = lookonce.serve(lookonce.load(), port=0, background=True)
        print(server.url)
        server.stop()
    """
    settings = settings or Settings()
    if settings.log_requests:
        log.setLevel(logging.INFO)
        if not log.hasHandlers():
            log.addHandler(logging.StreamHandler())
    detector(np.zeros((320, 320, 3), np.uint8), conf=1)  # the first run is the slowest
    server = Server(create_app(detector, settings), host, port, settings)
    log.info("serving on %s", server.url)
    if not background:
        with server:
            server.wait()
    return server


class Server:
    """Serves `app` at `url` from now until `stop`, or the end of a `with` block."""

    def __init__(self, app: ASGIApp, host: str, port: int, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            http=limited_protocol(settings),
            backlog=_ACCEPTED_AT_ONCE,
            log_level="warning",  # uvicorn's line for each request could hold a key
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        listener = listen(host, port, settings)
        address, port = listener.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._uvicorn = _Uvicorn(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()
        # Asked to stop while it starts, uvicorn would skip its shutdown and log a traceback.
        while self._thread.is_alive() and not self._uvicorn.serving:
            self._thread.join(0.005)

    def wait(self) -> None:
        """Block until Ctrl-C or SIGTERM, which take their usual effect once the server is down."""
        with self._uvicorn.capture_signals():
            while self._thread.is_alive():
                self._thread.join(0.5)  # Windows delivers no signal during a wait

    def stop(self) -> None:
        """Finish the requests in hand, and close the port."""
        self._uvicorn.should_exit = True
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Server({self.url!r})"


class _Uvicorn(uvicorn.Server):
    serving = False

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # asyncio has one number for the kernel's queue and for how many it accepts in one go. Few
        # in one go keep a burst from using up the open files before the cap on connections acts.
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)

    async def main_loop(self) -> None:
        self.serving = True
        await super().main_loop()


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    """A listening socket. Port 0 takes any that is free."""
    try:
        places = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
        family, _, _, _, address = min(places)  # IPv4, where a name has both
        if settings.local_only and not ipaddress.ip_address(address[0]).is_loopback:
            raise LookonceError(
                f"{host}: other machines could use this server; set `api_key=`, "
                "or `no_auth=` to let anyone in"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise LookonceError(f"{host}:{port}: {cause}; choose another `host=` or `port=`") from error
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

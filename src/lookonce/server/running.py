"""Listening, and running the application until Ctrl-C."""

import ipaddress
import logging
import socket

import numpy as np
import uvicorn

from lookonce.errors import LookonceError
from lookonce.inference.detector import Detector
from lookonce.server.app import create_app
from lookonce.server.settings import Settings

log = logging.getLogger(__name__)


def listen(host: str, port: int, settings: Settings) -> socket.socket:
    """A listening socket. Port 0 takes any that is free."""
    try:
        places = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM, 0, socket.AI_PASSIVE)
        family, _, _, _, address = min(places)  # IPv4, where a name has both
        if settings.local_only and not ipaddress.ip_address(address[0]).is_loopback:
            raise LookonceError(
                f"{host}: other machines could use this server; set --api-key or "
                "LOOKONCE_API_KEY, or pass --no-auth to let anyone in"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise LookonceError(f"{host}:{port}: {cause}; choose another --host or --port") from error
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server_for(detector: Detector, settings: Settings) -> uvicorn.Server:
    """A server to `run` on the sockets from `listen`."""
    detector(np.zeros((320, 320, 3), np.uint8), conf=1)  # the first run is the slowest
    config = uvicorn.Config(
        create_app(detector, settings),
        log_level="warning",  # a line for each request could hold a key
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def serve(
    detector: Detector, host: str = "127.0.0.1", port: int = 8000, settings: Settings | None = None
) -> None:
    """Answer requests until Ctrl-C or SIGTERM."""
    settings = settings or Settings()
    server = server_for(detector, settings)
    with listen(host, port, settings) as listener:
        address, port = listener.getsockname()[:2]
        log.info("serving on http://%s:%d", f"[{address}]" if ":" in address else address, port)
        server.run([listener])

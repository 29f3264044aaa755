"""Who is answered: keys, and the ways in which other sites' pages could use a visitor's browser."""

import ipaddress
import re
import secrets
from functools import lru_cache

from fastapi import HTTPException, Request

from lookonce.server.settings import Settings


def check_origin(request: Request, settings: Settings) -> None:
    """Refuse a request that a page of another site made a browser send."""
    host = request.headers.get("host", "localhost")
    # A site can point its own name at 127.0.0.1 (DNS rebinding), but the name stays in Host.
    if settings.local_only and not _is_local(host):
        raise HTTPException(
            403, "without an API key, this server answers only to localhost; give it one"
        )
    if request.method in ("GET", "HEAD"):
        return  # with no CORS headers, another site cannot read the answer
    if site := request.headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none")
    else:
        foreign = request.headers.get("origin", f"//{host}").partition("//")[2] != host
    if foreign:
        raise HTTPException(403, "requests from other sites' pages are refused")


@lru_cache(maxsize=16)
def _is_local(host: str) -> bool:
    host = re.sub(r":\d*$", "", host).strip("[]").lower()
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def has_key(request: Request, settings: Settings, field: str | None = None) -> bool:
    """Whether the key is in a header or in the form's `field`, or none is needed."""
    if settings.api_key is None:
        return True
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offers = token if scheme.lower() == "bearer" else None, request.headers.get("x-api-key"), field
    shown = any(
        offer and offer.isascii() and secrets.compare_digest(offer.strip(), settings.api_key)
        for offer in offers
    )
    request.state.has_key = shown  # for `connections`, which drops such clients last
    return shown


def check_key(request: Request, settings: Settings, field: str | None = None) -> None:
    """Refuse a request unless it `has_key`."""
    if not has_key(request, settings, field):
        raise HTTPException(
            401,
            "the API key is wrong or missing; send the header 'Authorization: Bearer KEY'",
            {"WWW-Authenticate": "Bearer"},
        )

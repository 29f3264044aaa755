"""Fetching a photo from the HTTP address that a caller gave."""

import base64
import http.client
import re
import string
import time
import urllib.error
import urllib.request
from typing import TypeGuard
from urllib.parse import quote, unquote_to_bytes, urlsplit

from lookonce.errors import ImageError, LookonceError
from lookonce.media.addresses import address_of

MAX_BYTES = 200_000_000
TIMEOUT_SECONDS = 30.0

_ADDRESS = re.compile(r"https?://", re.IGNORECASE)


def is_address(source: object) -> TypeGuard[str]:
    """Only a `str` can be one. Paths found in folders and datasets, and uploads, never are."""
    return isinstance(source, str) and _ADDRESS.match(source) is not None


def address_name(address: str) -> str:
    """What may be shown of an address, which can hold a password or a token."""
    try:
        return str(address_of(address))
    except LookonceError:
        return "an address"


def download(address: str) -> bytes:
    """The body of the answer. No error quotes the address."""
    address_of(address)  # refuses one whose password could be taken for its host
    deadline = time.monotonic() + TIMEOUT_SECONDS
    try:
        with urllib.request.urlopen(_request(address), timeout=TIMEOUT_SECONDS) as answer:
            return _body(answer, deadline)
    except urllib.error.HTTPError as error:
        error.close()
        raise ImageError(f"the server answered {error.code}; check the address") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        cause = getattr(reason, "strerror", None) or type(reason).__name__
        raise ImageError(f"cannot be fetched ({cause}); check the address") from None


def _request(address: str) -> urllib.request.Request:
    parts = urlsplit(address.strip())
    login, _, host = parts.netloc.rpartition("@")
    path, query = (quote(part, string.punctuation) for part in (parts.path, parts.query))
    url = parts._replace(netloc=host, path=path, query=query).geturl()
    request = urllib.request.Request(url, headers={"User-Agent": "lookonce"})
    if login:  # a redirect does not take it along
        basic = base64.b64encode(unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {basic}")
    return request


def _body(answer: http.client.HTTPResponse, deadline: float) -> bytes:
    if answer.headers.get_content_maintype() in ("multipart", "video"):
        raise ImageError("is a video; give it to detect_video")
    body = bytearray()
    while chunk := answer.read1(1 << 20):
        body += chunk
        if len(body) > MAX_BYTES:
            raise ImageError(f"is over the limit of {MAX_BYTES // 10**6} MB; download it first")
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(body)

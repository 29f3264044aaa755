"""Who may use a server, and how much it takes on."""

import math
from dataclasses import dataclass, field

from lookonce.errors import LookonceError

MEGABYTE = 1_000_000
_POSITIVE = (
    "max_upload_mb",
    "workers",
    "uploads_held",
    "upload_seconds",
    "max_decode_mb",
    "max_connections",
)


@dataclass(frozen=True)
class Settings:
    """api_key: what clients must send. Without one, only this machine's programs are answered.

    no_auth: answer anyone, without a key.
    max_upload_mb: the largest request. All requests together may hold `uploads_held` times that.
    max_queue: how many uploaded pictures may wait for a worker.
    workers: how many pictures are decoded and detected at once. By default, the cores plus one.
    upload_seconds: the time that a client has to send a request's headers, and again its body.
    max_decode_mb: the memory for decoding large pictures. They wait for their share of it.
    max_connections: past this many, a new connection takes the place of the least deserving.
    log_requests: log a line for each request, to the logger `lookonce.server`.
    """

    api_key: str | None = field(default=None, repr=False)
    no_auth: bool = False
    max_upload_mb: float = 64
    max_queue: int = 32
    workers: int | None = None
    uploads_held: int = 4
    upload_seconds: float = 60
    max_decode_mb: float = 900
    max_connections: int = 256
    log_requests: bool = False

    def __post_init__(self) -> None:
        key = self.api_key
        if key is not None and not (key and all("!" <= letter <= "~" for letter in key)):
            raise LookonceError(
                "the API key must be ASCII letters, digits or signs, with no spaces"
            )
        if key and self.no_auth:
            raise LookonceError("an API key is set, and `no_auth=` waives it; choose one")
        if self.max_queue < 0:
            raise LookonceError(f"`max_queue=` is {self.max_queue}; give 0 or more")
        for name in _POSITIVE:
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise LookonceError(f"`{name}=` is {value}; give a number above 0")

    @property
    def local_only(self) -> bool:
        return not (self.api_key or self.no_auth)

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_mb * MEGABYTE)

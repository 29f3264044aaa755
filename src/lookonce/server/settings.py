"""Who may use a server, and how much it takes on."""

from dataclasses import dataclass, field

from lookonce.errors import LookonceError

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Settings:
    """api_key: what clients must send. Without one, only this machine's programs are answered.

    no_auth: answer anyone, without a key.
    max_upload_mb: the largest request. All requests together may hold `uploads_held` times that.
    max_queue: how many uploaded pictures may wait for a worker.
    workers: how many pictures are decoded and detected at once.
    upload_seconds: the time that a client has to send its request.
    """

    api_key: str | None = field(default=None, repr=False)
    no_auth: bool = False
    max_upload_mb: float = 64
    max_queue: int = 32
    workers: int = 2
    uploads_held: int = 4
    upload_seconds: float = 60

    def __post_init__(self) -> None:
        key = self.api_key
        if key is not None and not (key and all("!" <= letter <= "~" for letter in key)):
            raise LookonceError(
                "the API key must be ASCII letters, digits or signs, with no spaces"
            )
        if key and self.no_auth:
            raise LookonceError("an API key is set, and --no-auth waives it; choose one")
        if not (0 < self.max_upload_mb < float("inf") and self.workers > 0 <= self.max_queue):
            raise LookonceError("the upload limit and the number of workers must be above 0")

    @property
    def local_only(self) -> bool:
        return not (self.api_key or self.no_auth)

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_mb * MEGABYTE)

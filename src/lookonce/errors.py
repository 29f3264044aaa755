"""Expected failures. Each message is one line: the file, the cause, and what to do.

A message names an argument as `name=`, in backquotes, and the command line prints that as its flag.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class LookonceError(Exception):
    """A failure that the user can fix."""


class ImageError(LookonceError):
    """An image that cannot be read."""


class TooLargeError(ImageError):
    """An image past the pixel limit."""


class ModelError(LookonceError):
    """A model that cannot be loaded, or cannot do what was asked."""


class ProviderError(ModelError):
    """An execution provider that cannot run a model."""


class DatasetError(LookonceError):
    """A dataset that cannot be opened or used."""


class TrainingError(LookonceError):
    """A run that cannot start or go on."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LookonceError(
            f"{purpose} needs {error.name}, which is not installed: install lookonce with its "
            f"[{extra}] extra (in a checkout: pip install '.[{extra}]')"
        ) from error


def first_line(error: Exception) -> str:
    """A library's reason for failing, short enough to quote in a one-line message."""
    return str(error).strip().partition("\n")[0]


def some_of(items: Sequence[object], limit: int = 80) -> str:
    """The first `limit` of them for a message, and how many more there are."""
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more

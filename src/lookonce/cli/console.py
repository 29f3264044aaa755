"""Results go to stdout; progress and notices go to stderr. Users' text is never markup."""

import json
import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar
from rich.table import Table

from lookonce.progress import Progress

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_LOGGED_PROGRESS_SECONDS = 30
_OTHER_FLAGS = {"start": "--from", "overrides": "--set", "api_key": "--api-key or LOOKONCE_API_KEY"}


def printable(text: str) -> str:
    """`text` with control characters and undecodable bytes spelt out, to be safe in a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    out.print(printable(text), soft_wrap=True)


def notice(text: str) -> None:
    """The library's messages name an argument as `name=`, which is a flag here."""
    text = re.sub(r"`(\w+)=`", lambda match: flag(match[1]), text)
    err.print(printable(text), soft_wrap=True)


def flag(argument: str) -> str:
    """A Python argument as the command line spells it."""
    return _OTHER_FLAGS.get(argument, "--" + argument.replace("_", "-"))


def say_json(value: object) -> None:
    print(f"{json.dumps(value)}\n", end="", flush=True)  # one write, as threads may share it


def say_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], footer: Sequence[str] = ()
) -> None:
    """A table whose first column holds names, and the rest numbers."""
    table = Table(box=None, pad_edge=False, show_footer=bool(footer))
    for index, heading in enumerate(headings):
        last = footer[index] if footer else ""
        table.add_column(heading, last, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    out.print(table)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


def show_logs() -> None:
    logger = logging.getLogger("lookonce")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Progress]:
    """Yield a function to tell how far the work is, from 0 to 1, with a line of status.

    A terminal gets a bar with the time left; a log file gets a line now and then.
    """
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    live = shown and err.is_terminal
    with Bar(
        *columns, console=err, transient=True, disable=not live, redirect_stdout=out.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=1)
        logged = time.monotonic()

        def update(done: float, status: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, description=status)
            if shown and not live and time.monotonic() - logged >= _LOGGED_PROGRESS_SECONDS:
                logged = time.monotonic()
                left = timedelta(seconds=bar.tasks[0].time_remaining or 0)
                notice(f"{done:.0%}, {status}, {left} left")

        yield update

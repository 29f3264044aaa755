"""The command line. Each command parses, calls the library, and prints."""

import io
import signal
import sys
from typing import Annotated

import typer

import lookonce
from lookonce.cli import (
    anchors,
    bench,
    check,
    convert,
    detect,
    evaluate,
    explain,
    export,
    label,
    pull,
    serve,
    track,
    train,
)
from lookonce.cli.console import notice, say, show_logs
from lookonce.errors import LookonceError

app = typer.Typer(
    help="Find objects in pictures, and learn new ones, on a CPU.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("detect")(detect.command)
app.command("track")(track.command)
app.command("pull")(pull.command)
app.command("label")(label.command)
app.command("train")(train.command)
app.command("eval")(evaluate.command)
app.command("check")(check.command)
app.command("convert")(convert.command)
app.command("anchors")(anchors.command)
app.command("explain")(explain.command)
app.command("export")(export.command)
app.command("serve")(serve.command)
app.command("bench")(bench.command)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"lookonce {lookonce.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit with 0, with 1 if some input failed, or with 2 if the command could not run."""
    show_logs()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a code page lacks most characters
    # Unwinding removes half-written files, which the default action would leave.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(prog_name="lookonce")
    except LookonceError as error:
        notice(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        notice(f"error: {f'{error.filename}: {error.strerror}' if error.filename else error}")
        sys.exit(2)

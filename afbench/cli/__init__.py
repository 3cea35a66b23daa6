"""The command line: options in, text out. Its imports are lazy, so that each command loads only what it needs."""

import atexit
import gc
import io
import sys

import typer

from afbench import __version__
from afbench.cli import probing, reading, running
from afbench.errors import InputError, say

app = typer.Typer(
    help="Benchmark neural-network activation functions.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(running.run)
app.command()(reading.table)
app.command()(reading.compare)
app.command()(reading.report)
app.command()(reading.status)
app.command()(reading.drop)
app.command("list")(probing.list_names)
app.command()(probing.inspect)
app.command()(probing.speed)
app.command()(running.download)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"afbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def _skip_last_collection() -> None:
    """At its end, Python would search all of torch for garbage. Triton needs that search, or it reports a leak."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    atexit.register(_skip_last_collection)
    for stream in (sys.stdout, sys.stderr):  # PYTHONIOENCODING may name a code page without ±, × and α
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="afbench")
    except (InputError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)

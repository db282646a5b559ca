"""The `lingerstone` command."""

import contextlib
import io
import signal
import sys
import warnings

import click

from lingerstone._version import __version__
from lingerstone.helpers import signals
from lingerstone.helpers.errors import InputError, printable, users_traceback

from .collect import collect
from .measuring import evaluate, suite, tournament
from .play import play
from .replay import replay
from .training import exploit, sweep, train

HELP_FLAGS = {"help_option_names": ["-h", "--help"], "show_default": True}


@click.group(commands=[train, evaluate, suite, tournament, exploit, sweep, collect, play, replay])
@click.version_option(__version__)
def lingerstone() -> None:
    """Train, measure and watch agents for Linger Longer and Rolling Stone."""


def main(arguments: list[str] | None = None, command: str | None = None) -> None:
    """Run the command line, or just one of its commands. Bad input exits with status 2."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        with signals.stoppable(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            _run(lingerstone.commands[command] if command else lingerstone, arguments)
    except signals.Stopped as stop:
        sys.exit(128 + stop.signal_number)
    except MemoryError:
        _say("Error: out of memory; ask for fewer games, deals or samples at once")
        sys.exit(2)
    except (InputError, OSError) as error:
        _say(f"{users_traceback(error)}Error: {error}")
        sys.exit(2)


def _run(command: click.Command, arguments: list[str] | None) -> None:
    try:
        command.main(arguments, **HELP_FLAGS)  # type: ignore[call-overload]
    except SystemExit as end:  # click makes any interruption into status 1
        if signals.heard() and (end.code or signals.heard() == signal.SIGTERM):
            sys.exit(128 + signals.heard())
        raise


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # the log too may be on a full disk
        click.echo("\n".join(map(printable, text.splitlines())), err=True)

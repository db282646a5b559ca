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

from .checks import CheckedCommand
from .collect import collect
from .compile import compile_all
from .measuring import evaluate, suite, tournament, verify
from .play import play
from .replay import replay
from .training import exploit, sweep, train

COMMANDS = (
    train,
    evaluate,
    suite,
    verify,
    tournament,
    exploit,
    sweep,
    collect,
    play,
    replay,
    compile_all,
)
BAD_INPUT_STATUS = 2
SIGNAL_STATUS = 128  # a shell adds the signal's number to this


@click.group(commands=[CheckedCommand.of(command) for command in COMMANDS])
@click.version_option(__version__)
def lingerstone() -> None:
    """Train, measure and watch agents for Linger Longer and Rolling Stone."""


def main(arguments: list[str] | None = None, command: str | None = None) -> None:
    """Run the command line, or just one of its commands. Bad input exits with status 2."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal may lack the suits' symbols
    try:
        with signals.stoppable(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _run(lingerstone.commands[command] if command else lingerstone, arguments)
    except signals.Stopped as stop:
        sys.exit(SIGNAL_STATUS + stop.signal_number)
    except MemoryError:
        _say("Error: out of memory; ask for fewer games, deals or samples at once")
        sys.exit(BAD_INPUT_STATUS)
    except (InputError, OSError) as error:
        _say(f"{users_traceback(error)}Error: {error}")
        sys.exit(BAD_INPUT_STATUS)


def _run(command: click.Command, arguments: list[str] | None) -> None:
    try:
        command.main(arguments, help_option_names=["-h", "--help"], show_default=True)
    except SystemExit as end:
        # Click turns any interruption into status 1. A command that ends well on Ctrl-C, as
        # `play` does, keeps its status 0.
        heard = signals.heard()
        if heard and (end.code or heard != signal.SIGINT):
            sys.exit(SIGNAL_STATUS + heard)
        raise


def _show_warning(message: Warning | str, *_where: object, **_how: object) -> None:
    _say(f"Warning: {message}")


def _say(text: str) -> None:
    lines = [printable(line) for line in text.splitlines()]
    with contextlib.suppress(OSError):  # the log too may be on a full disk
        click.echo("\n".join(lines), err=True)

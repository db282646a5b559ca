"""The `lingerstone` command."""

import io
import signal
import sys

import click

from lingerstone._version import __version__
from lingerstone.helpers.errors import InputError, printable

from .measuring import evaluate, tournament
from .play import play
from .replay import replay
from .training import exploit, sweep, train

HELP_FLAGS = {"help_option_names": ["-h", "--help"], "show_default": True}


@click.group(commands=[train, evaluate, tournament, exploit, sweep, play, replay])
@click.version_option(__version__)
def lingerstone() -> None:
    """Train, measure and watch agents for Linger Longer and Rolling Stone."""


class _Terminated(BaseException):
    """Not a SystemExit, which inside a user's agent counts as that agent's fault."""


def _terminate(_number: int, _frame: object) -> None:
    raise _Terminated


def main(arguments: list[str] | None = None, command: str | None = None) -> None:
    """Run the command line, or just one of its commands. Bad input exits with status 2."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        (lingerstone.commands[command] if command else lingerstone).main(arguments, **HELP_FLAGS)  # type: ignore[call-overload]
    except (InputError, OSError) as error:
        click.echo("\n".join(map(printable, f"Error: {error}".splitlines())), err=True)
        sys.exit(2)
    except _Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)

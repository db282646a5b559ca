"""Checks on a whole command line, which every command gets before it does any work."""

import copy
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from lingerstone.evaluation.results.suite import SuiteResults
from lingerstone.evaluation.results.sweep import CURVES_CHART, SweepResults
from lingerstone.evaluation.results.tournament import TournamentResults
from lingerstone.helpers.errors import InputError, brief
from lingerstone.reporting.export import PLOT_FORMS, check_target, form_of

SAVE_TARGETS = "save"  # the key in click's `context.meta` for the files that --save names
FOLDER_OPTIONS = ("out", "resume")

# What a command writes in its folder, under a name that --save would also take.
OWN_FILES = {
    "train": ["results.json"],
    "exploit": ["results.json", "exploit.json"],
    "suite": SuiteResults.names_in_folder(),
    "tournament": TournamentResults.names_in_folder(),
    "sweep": [*SweepResults.names_in_folder(), f"sweep{CURVES_CHART}.png", "results.json"],
}


class CheckedCommand(click.Command):
    """A command that drops no option in silence, and finds clashes between its outputs first."""

    @classmethod
    def of(cls, command: click.Command) -> "CheckedCommand":
        return cls(
            command.name, callback=command.callback, params=command.params, help=command.help
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self._refuse_repeated_options(ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        _refuse_clashing_outputs(str(self.name), ctx.meta.get(SAVE_TARGETS, []), ctx.params)
        return super().invoke(ctx)

    def _refuse_repeated_options(self, context: click.Context, arguments: list[str]) -> None:
        """Refuse two values for an option that takes one. Click would keep only the last.

        To see every value, this parses the arguments as if every option could be repeated.
        """
        single = [one for one in self.params if isinstance(one, click.Option) and not one.multiple]
        parameters = [_repeatable(one) if one in single else one for one in self.params]
        parser = click.Command(self.name, params=parameters).make_parser(context)
        values_by_name, _, _ = parser.parse_args(list(arguments))
        for option in single:
            values = list(dict.fromkeys(values_by_name.get(option.name, [])))
            if len(values) > 1:
                raise InputError(
                    f"{option.opts[0]} takes one value, but was given twice: "
                    f"{brief(values[0])} and {brief(values[1])}"
                )


def _repeatable(option: Any) -> click.Option:
    twin = copy.copy(option)
    twin.multiple = True
    return twin


def check_second_plots(ending: str) -> list[Path]:
    """Check the files that will go beside each plot of --save, with this ending to their names."""
    targets = click.get_current_context().meta.get(SAVE_TARGETS, [])
    plots = [target for target in targets if form_of(target) in PLOT_FORMS]
    return [check_target(plot.with_stem(plot.stem + ending)) for plot in plots]


def _refuse_clashing_outputs(
    command: str, targets: Sequence[Path], options: Mapping[str, Any]
) -> None:
    """Refuse a file for --save that the same command would have taken by the time it is saved."""
    if command == "sweep":
        targets = [*targets, *check_second_plots(CURVES_CHART)]
    folders = [Path(options[name]).resolve() for name in FOLDER_OPTIONS if options.get(name)]
    other_files = [options["record"].resolve()] if options.get("record") else []

    for target in targets:
        path = target.resolve()
        clashes = (
            any(path.is_relative_to(other) or other.is_relative_to(path) for other in other_files)
            or any(folder.is_relative_to(path) for folder in folders)
            or (path.name in OWN_FILES.get(command, ()) and _is_in_own_folder(path, folders))
        )
        if clashes:
            raise InputError(
                f"cannot save to {target}: this command also writes there; choose another name"
            )
        other_files.append(path)


def _is_in_own_folder(path: Path, folders: Sequence[Path]) -> bool:
    """Whether a file is in the folder that was named or, if none was, in one that may be chosen."""
    if folders:
        # A sweep has a results.json in the folder of each run.
        in_a_run = path.name == "results.json" and "seed=" in path.parent.name
        return (path.parent.parent if in_a_run else path.parent) in folders
    if path.parent.parent == Path("runs").resolve():
        is_numbered = re.fullmatch(r".+-\d+", path.parent.name) is not None
        return is_numbered and not path.parent.exists()
    return Path("sweeps").resolve() in path.parent.parents

"""What the public functions share: reading their arguments, and the `Run` that they return."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .envs.games.rules import Rules, keyword_rules
from .evaluation.results.reading import results_from
from .helpers import files
from .helpers.errors import InputError
from .helpers.validation import plain_keys
from .reporting.grids import as_text

Location = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Run:
    """What `train`, `exploit`, `suite`, `tournament` and `sweep` return. It prints as tables.

    It can be used as the path of its folder, so a training run goes wherever an agent goes.

    Attributes:
        folder: Where its files are.
        results: What its JSON file holds. `run["key"]` is short for `run.results["key"]`.
    """

    folder: Path
    results: dict[str, Any]

    def save(self, path: Location) -> None:
        """Write a new `.csv`, `.tex` or `.json` file, or a plot as `.svg`, `.pdf` or `.png`.

        A sweep's learning curves go beside its plot, with `-curves` added to the name.
        """
        results_from(self.results).save(path)

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    def __getitem__(self, key: str) -> Any:
        return self.results[key]

    def __hash__(self) -> int:
        return hash(self.folder)

    def __repr__(self) -> str:
        tables = as_text(results_from(self.results).grids())
        return f"{tables}In {self.folder}"


def rules_from(game: str, rules: Mapping[str, Any] | None, options: Mapping[str, Any]) -> Rules:
    """Combine a public function's `rules` dict with its keyword `options`, and check them."""
    if not isinstance(rules, Mapping | None):
        raise InputError("rules must be a dict of options, such as env.rules.options")
    in_dict = {} if rules is None else rules
    return keyword_rules(game, plain_keys([*in_dict.items(), *options.items()]))


def optional_path(given: Any) -> Path | None:
    return None if given is None else files.checked_path(given)

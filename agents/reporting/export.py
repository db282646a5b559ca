"""Results as files for a paper: CSV, LaTeX, JSON and plots."""

import csv
import importlib.util
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, printable, require_extra

from .grids import Grid, Stored, grids_of

PLOT_FORMS = ("png", "svg", "pdf")
FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"}
_LATEX |= {letter: f"{{{letter}}}" for letter in "[]*`'"}  # else an argument, or half a ligature
_LATEX |= {
    letter: f"\\text{name}{{}}"
    for letter, name in zip(
        "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"), strict=True
    )
}


def as_csv(document: Stored) -> str:
    """A row for each result, with plain numbers."""
    rows = [dict(_flattened(row)) for row in _rows(document)]
    writer = csv.DictWriter(text := io.StringIO(), [*{key: 0 for row in rows for key in row}])
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _rows(document: Stored) -> list[Stored]:
    kind = document["kind"]
    if kind == "sweep":
        return [
            {"settings": point["label"], "against": against, "win_rate": rate, "par": point["par"]}
            | {"seeds": len(point["seeds"]), "at_limit": point["at_limit"][against]}
            for point in document["points"]
            for against, rate in point["win_rates"].items()
        ]
    rows = document.get("results", [])
    if kind == "comparison":
        rows = [row for p in document["comparisons"] for row in (p | p["first"], p["second"])]
    elif kind == "exploit":
        rows = [{"method": name} | one for name, one in document["methods"].items()]
    elif kind == "tournament":
        rows = [one | {"rating": document["ratings"].get(one["agent"], {})} for one in rows]
    elif kind == "suite":
        total = {key: document[key] for key in ("agent", "win_rate", "at_limit")}
        rows = [*rows, total | {"against": "whole test split"}]
    table = {"game": document["game"], "players": document["rules"]["players"]}
    return [table | {"seed": document["seed"], **row} for row in rows]


def _flattened(row: Stored) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict) and "mean" in value:
            yield key, value["mean"]
            yield from ((f"{key}_{end}", value[end]) for end in ("low", "high"))
        elif not isinstance(value, dict | list):
            yield key, value


def _inert(value: Any) -> Any:
    """A spreadsheet takes a leading apostrophe to mean text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def as_latex(grids: Sequence[Grid]) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for grid in (grid for grid in grids if grid.rows):
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (grid.header, *grid.rows))
        lines += [r"\begin{table}", r"\centering"]
        lines += [rf"\caption{{{_latex(' '.join([f'{grid.title}.', *grid.notes]))}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}", r"\toprule", header]
        lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def _latex(text: str) -> str:
    letters = printable(text.replace("\n", " "))
    return "".join(_LATEX.get(letter, letter) for letter in letters).replace("--", "-{}-{}")


_TEXT_FORMS: dict[str, Any] = {
    "csv": as_csv,
    "tex": lambda document: as_latex(grids_of(document)),
    "json": lambda document: json.dumps(document, indent=2) + "\n",
}


def check_target(given: object) -> Path:
    """So that a bad name is refused before the work, and not after it."""
    path = files.checked_path(given)
    if _form(path) not in (*_TEXT_FORMS, *PLOT_FORMS):
        endings = ", ".join(f".{form}" for form in (*_TEXT_FORMS, *PLOT_FORMS))
        raise InputError(f"cannot tell what to write to {path}; end its name in one of {endings}")
    if _form(path) in PLOT_FORMS:
        require_extra("train", "a plot", "matplotlib")
    if blocking := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"cannot write {path}: {blocking} is a file, not a folder")
    files.require_new(path)
    return path


def save(document: Stored, given: object) -> list[Path]:
    """To a new file, in the form that its name ends in. A second plot goes beside the first."""
    contents = _contents(document, check_target(given))
    for path in contents:
        files.require_new(path)
    for path, content in contents.items():
        with files.create(path) as file:
            file.write(content)
    return list(contents)


def fill_folder(document: Stored, folder: Path, plot: str) -> None:
    """With all that a folder of results has. Without matplotlib there is no plot."""
    names = [f"{document['kind']}.{form}" for form in _TEXT_FORMS]
    for name in reversed([plot] * bool(importlib.util.find_spec("matplotlib")) + names):
        for path, content in _contents(document, folder / name).items():
            files.replace(path, content)


def _contents(document: Stored, path: Path) -> dict[Path, bytes]:
    if _form(path) in _TEXT_FORMS:
        return {path: _TEXT_FORMS[_form(path)](document).encode(errors="replace")}
    if not document.get("points", True):
        return {}  # a sweep in which every run failed
    from .plots import plots_of

    plots = plots_of(document, _form(path))
    return {path.with_stem(path.stem + f"-{n}" * bool(n)): plot for n, plot in plots.items()}


def _form(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")

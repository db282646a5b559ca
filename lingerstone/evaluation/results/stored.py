"""What every kind of result has in common: its JSON, and being saved in each form.

A kind is a frozen dataclass whose fields are the keys of its JSON. To add a key, add a field with
a default, so that older files still open. To add a kind, subclass `StoredResults` or
`ResultsAtTable`, and list it in `reading.py`.
"""

import abc
import contextlib
import dataclasses
import functools
import importlib.metadata
import importlib.util
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import pydantic

from lingerstone._version import __version__
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.validation import require_version
from lingerstone.reporting.charts import Chart
from lingerstone.reporting.export import PLOT_FORMS, check_target, form_of
from lingerstone.reporting.grids import Grid, as_paragraph
from lingerstone.reporting.latex import as_latex
from lingerstone.reporting.spreadsheets import Row, as_csv

from .estimate import Estimate

VERSION = 1  # of the JSON. Adding a key does not change it.
LIBRARIES = ("numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")
MAIN_CHART = ""

Part = TypeVar("Part")


def versions() -> dict[str, str]:
    """Return the versions of Lingerstone, Python and the libraries that results depend on."""
    return {"lingerstone": __version__, "python": platform.python_version(), **_installed()}


@functools.cache
def _installed() -> dict[str, str]:
    found = {}
    for name in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def as_json(part: Any) -> Any:
    """Turn any part of a result into dicts, lists and plain values.

    A field is left out if it is `None` and that is its default.
    """
    if isinstance(part, Estimate):
        return part._asdict()
    if isinstance(part, Rules):
        return part.options
    if dataclasses.is_dataclass(part):
        return {
            one.name: as_json(getattr(part, one.name))
            for one in dataclasses.fields(part)
            if getattr(part, one.name) is not None or one.default is not None
        }
    if isinstance(part, Mapping):
        return {key: as_json(value) for key, value in part.items()}
    if isinstance(part, tuple | list):
        return [as_json(item) for item in part]
    return part


def from_json(part_type: type[Part], plain: Any) -> Part:
    """Undo `as_json`, checking every field against its annotation."""
    try:
        return _adapter(part_type).validate_python(plain)  # type: ignore[arg-type]
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"these results are damaged at {where}: {first['msg']}") from None


_adapter = functools.cache(pydantic.TypeAdapter)


def read_json(path: Path) -> dict[str, Any]:
    """Return what a results file holds, unless a later release wrote it."""
    try:
        return parse_json(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def parse_json(content: bytes, name: object) -> dict[str, Any]:
    try:
        stored = json.loads(content)
        require_version(stored, VERSION, "results file")
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {name}: {error}") from None
    return stored


def distinct(notes: Sequence[str]) -> list[str]:
    """Drop repeats, and keep the order."""
    return list(dict.fromkeys(notes))


@dataclass(frozen=True, kw_only=True)
class StoredResults(abc.ABC):
    """All that one command found, as its JSON file holds it.

    Attributes:
        notes: Cautions about the results as a whole.
        versions: Of the software that made them.
        other_keys: Whatever else the JSON had, such as a user's own keys. It is written back.
    """

    kind: ClassVar[str]  # its name in the JSON
    file_name: ClassVar[str | None] = None  # if its files in a folder are not named for its kind
    plot_name: ClassVar[str | None] = None  # if its plot in a folder has another name than that

    notes: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=versions)
    other_keys: dict[str, Any] = field(default_factory=dict)

    # What each kind provides.

    @abc.abstractmethod
    def grids(self) -> list[Grid]:
        """Return the tables for the terminal, LaTeX and pages."""

    @abc.abstractmethod
    def csv_rows(self) -> list[Row]:
        """Return a row for each win rate, with its rules and its cautions."""

    @abc.abstractmethod
    def charts(self) -> dict[str, Chart]:
        """Return the `MAIN_CHART`, and any others by the ending that their files' names get."""

    @abc.abstractmethod
    def cautions(self) -> list[str]:
        """Return what a reader must know to trust the figures, starting with how they were made.

        These go under every plot, and into the caption of every LaTeX table.
        """

    def cautions_on_charts(self) -> list[str]:
        """Return the cautions for the plots, in case they show other figures than the tables."""
        return self.cautions()

    @classmethod
    def _fields_from(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Return the JSON with a key for each field. A kind mends its older files here."""
        return stored

    # To and from JSON.

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `to_dict`, for what this release or any earlier one wrote."""
        given = {key: value for key, value in stored.items() if key not in ("version", "kind")}
        try:
            given = cls._fields_from(given)
        except (LookupError, TypeError) as error:
            raise InputError(f"these results are damaged: {error!r}") from None
        names = {one.name for one in dataclasses.fields(cls)}
        other_keys = {key: value for key, value in given.items() if key not in names}
        return from_json(cls, given | {"other_keys": other_keys})

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.from_dict(read_json(path))

    def to_dict(self) -> dict[str, Any]:
        content = as_json(self)
        if not self.notes:
            del content["notes"]
        other_keys = content.pop("other_keys")
        software = content.pop("versions")
        return {**self._heading(), **content, **other_keys, "versions": software}

    def _heading(self) -> dict[str, Any]:
        return {"version": VERSION, "kind": self.kind}

    def write(self, path: Path) -> None:
        """Write the JSON, in place of any file of that name."""
        files.replace(path, self.as_text("json"))

    # Saving in every form.

    def save(self, given: object) -> list[Path]:
        """Write a new file in the form that its name ends in, and return all that were written.

        Any plot after the first goes beside it.
        """
        target = check_target(given)
        contents = self._contents(target)
        if not contents:
            raise InputError(f"cannot write {target}: these results have nothing to plot")
        for path in contents:
            files.require_new(path)
        for path, content in contents.items():
            with files.create(path) as file:
                file.write(content)
        return list(contents)

    @classmethod
    def names_in_folder(cls) -> list[str]:
        """Return the files of a folder of results. Without matplotlib there is no plot."""
        stem = cls.file_name or cls.kind
        names = [f"{stem}.{form}" for form in ("csv", "tex", "json")]
        if importlib.util.find_spec("matplotlib"):
            names.insert(0, f"{cls.plot_name or stem}.png")
        return names

    def folder_contents(self) -> dict[str, bytes]:
        """Return each of `names_in_folder`. The JSON is last, so it marks the end."""
        each = [self._contents(Path(name)) for name in self.names_in_folder()]
        return {path.name: content for one in each for path, content in one.items()}

    def fill_folder(self, folder: Path) -> None:
        for name, content in self.folder_contents().items():
            files.replace(folder / name, content)

    def _contents(self, target: Path) -> dict[Path, bytes]:
        form = form_of(target)
        if form not in PLOT_FORMS:
            return {target: self.as_text(form).encode(errors="replace")}

        from lingerstone.reporting.plots import plot  # matplotlib is optional, and slow

        caption = as_paragraph(self.cautions_on_charts())
        return {
            target.with_stem(target.stem + ending): plot(chart, form, caption)
            for ending, chart in self.charts().items()
        }

    def as_text(self, form: str) -> str:
        """Return the file of the form `csv`, `tex` or `json`."""
        if form == "csv":
            return as_csv(self.csv_rows())
        if form == "tex":
            return as_latex(self.grids(), self.cautions())
        return json.dumps(self.to_dict(), indent=2) + "\n"


@dataclass(frozen=True, kw_only=True)
class ResultsAtTable(StoredResults):
    """Results that were all played under one set of rules.

    Attributes:
        rules: In the JSON, these are the keys `game` and `rules`.
        seed: That chose the deals.
    """

    rules: pydantic.InstanceOf[Rules]
    seed: int

    @classmethod
    def _fields_from(cls, stored: dict[str, Any]) -> dict[str, Any]:
        game = stored.pop("game")
        return stored | {"rules": make_rules(game, stored["rules"])}

    def _heading(self) -> dict[str, Any]:
        return super()._heading() | {"game": self.rules.game}

    def _csv_row(self, figures: Row, notes: Sequence[str] = ()) -> Row:
        """Add to some figures all that says how they were made, and every note on them."""
        every_note = distinct([*figures.get("notes", ()), *notes, *self.notes])
        return {
            "game": self.rules.game,
            "players": self.rules.players,
            "seed": self.seed,
            **{column: value for column, value in figures.items() if column != "notes"},
            "rules": str(self.rules),
            "notes": as_paragraph(every_note),
        }

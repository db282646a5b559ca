"""Finding where the files of a suite differ from what they should be, in figures and not in words.

A note, a caption or a label may be worded otherwise by the release that wrote it, and a table may
then be folded otherwise. So of such text only the numbers count, in their order. All else in the
JSON and the CSV is data, and must be the same but for rounding.
"""

import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lingerstone.helpers.errors import InputError, brief

ROUNDING = 1e-9  # by which a figure may differ, as with another version of SciPy
MISSING = "missing"
_NUMBER_IN_TEXT = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?")
_NUMBER_IN_CSV = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]\d+)?")


class Difference(NamedTuple):
    """A place in a file, with words for what it has there and for what it should have."""

    where: str
    given: str
    right: str


def in_json(given: Any, right: Any, where: str = "") -> Iterator[Difference]:
    if isinstance(given, list) and isinstance(right, list):
        given, right = dict(enumerate(given)), dict(enumerate(right))
    if isinstance(given, dict) and isinstance(right, dict):
        for key in right | given:
            inner = f"{where}[{key}]" if isinstance(key, int) else f"{where}.{key}".lstrip(".")
            if key in given and key in right:
                yield from in_json(given[key], right[key], inner)
            elif key in given:
                yield Difference(inner, brief(given[key]), MISSING)
            else:
                yield Difference(inner, MISSING, brief(right[key]))
    elif re.search(r"\bnotes(\[\d+\])?$", where) and isinstance(given, str):
        place = f"a figure in {where}"
        yield from _in_order(_numbers(given, place), _numbers(str(right), place))
    elif given != right and not _are_close(given, right):
        yield Difference(where, brief(given), brief(right))


def _are_close(first: Any, second: Any) -> bool:
    are_floats = isinstance(first, float) and isinstance(second, float)
    return are_floats and math.isclose(first, second, rel_tol=0, abs_tol=ROUNDING)


def in_csv(given: str, right: str) -> Iterator[Difference]:
    """Rows are numbered as a spreadsheet numbers them."""
    rows = itertools.zip_longest(_csv_rows(given), _csv_rows(right))
    for number, (row, right_row) in enumerate(rows, start=2):
        for one in in_json(row or {}, right_row or {}):
            yield one._replace(where=f"{one.where} of row {number}")


def _csv_rows(text: str) -> list[dict[str, Any]]:
    try:
        lines = [row for row in csv.reader(text.splitlines()) if row]
    except csv.Error as error:
        raise InputError(f"suite.csv cannot be read: {error}") from None
    if not lines:
        return []
    header, *rows = lines
    if len(set(header)) < len(header) or any(len(row) != len(header) for row in rows):
        raise InputError("suite.csv does not have one cell for each column in each row")
    return [dict(zip(header, map(_csv_value, row), strict=True)) for row in rows]


def _csv_value(cell: str) -> str | float:
    """A spreadsheet saves `0.0` as `0`, and `True` as `TRUE`."""
    if _NUMBER_IN_CSV.fullmatch(cell):
        return float(cell)
    return cell.title() if cell in ("TRUE", "FALSE") else cell


def in_latex(given: str, right: str) -> Iterator[Difference]:
    for both in zip(_latex_figures(given), _latex_figures(right), strict=True):
        yield from _in_order(*both)


class _Figure(NamedTuple):
    text: str
    where: str


def _latex_figures(text: str) -> tuple[list[_Figure], ...]:
    """Return the figures of the cells, those in the cells' brackets, and those of the captions.

    No folding changes any of these lists. It may move an interval to the line under its mean, or
    go on in a further table with the same caption.
    """
    means: list[_Figure] = []
    intervals: list[_Figure] = []
    captions: list[_Figure] = []
    last_caption: list[str] = []
    for number, line in enumerate(text.replace(r"\allowbreak{}", "").splitlines(), start=1):
        place = f"a figure on line {number}"
        if r"\caption" in line:
            if _NUMBER_IN_TEXT.findall(line) != last_caption:
                captions += _numbers(line, place)
            last_caption = _NUMBER_IN_TEXT.findall(line)
        else:
            _label, *cells = re.split(r"(?<!\\)&", line)
            for cell in cells:
                mean, _, interval = cell.partition("(")
                means += _numbers(mean, place)
                intervals += _numbers(interval, place)
    return means, intervals, captions


def _numbers(text: str, where: str) -> list[_Figure]:
    return [_Figure(number, where) for number in _NUMBER_IN_TEXT.findall(text)]


def _in_order(given: Sequence[_Figure], right: Sequence[_Figure]) -> Iterator[Difference]:
    for one, other in itertools.zip_longest(given, right, fillvalue=_Figure(MISSING, "")):
        if one.text != other.text:
            yield Difference(one.where or other.where, one.text, other.text)

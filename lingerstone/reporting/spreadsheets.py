"""Rows of figures as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from lingerstone.helpers.errors import printable

# A spreadsheet runs a cell that starts with one of these, in its usual or its full-width form.
FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
CURVE = "_by_deal_number"  # how the name of a curve ends

Row = Mapping[str, Any]  # from a column's name to a value as it stands in JSON


def as_csv(rows: Sequence[Row]) -> str:
    """Return the rows with plain numbers. A cell is empty where its row lacks that column.

    An estimate takes three columns, such as `win_rate`, `win_rate_low` and `win_rate_high`. A
    curve by deal number has an estimate for each deal, such as `win_rate_in_deal_2`. Other dicts
    and lists are left out.
    """
    flat_rows = [_flattened(row) for row in rows]
    columns = dict.fromkeys(column for row in flat_rows for column in row)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns))
    writer.writeheader()
    writer.writerows(flat_rows)
    return text.getvalue()


def _flattened(row: Row) -> dict[str, Any]:
    cells = {}
    for column, value in row.items():
        if isinstance(value, dict) and "mean" in value:
            cells[column] = value["mean"]
            cells[f"{column}_low"] = value["low"]
            cells[f"{column}_high"] = value["high"]
        elif column.endswith(CURVE) and len(value) > 1:
            name = column.removesuffix(CURVE)
            numbered = enumerate(value, start=1)
            cells |= _flattened({f"{name}_in_deal_{number}": one for number, one in numbered})
        elif isinstance(value, str):
            cells[column] = _never_a_formula(value)
        elif not isinstance(value, dict | list):
            cells[column] = value
    return cells


def _never_a_formula(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean that the cell is text."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text

"""Grids as LaTeX tables that fit the page of an `article`, and need no package but booktabs.

A grid that is too wide has its cells folded. One that is still too large goes on in further tables.
Sizes are in points, and are estimated from the letters.
"""

import itertools
import re
import textwrap
from collections.abc import Iterable, Sequence

from lingerstone.helpers.errors import printable

from .grids import Grid, as_paragraph

ESCAPES = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    # Without braces these could be read as an argument of `\\`, or as half of a ligature.
    **{letter: "{" + letter + "}" for letter in "[]*`'"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}

PAGE_HEIGHT = 500  # that is left by the rules and the space around the caption
LINE_HEIGHT = 12
CAPTION_LETTERS_A_LINE = 65
FEWEST_LINES = 10  # in a table, however long its caption is
COLUMN_GAP = 8
PAGE_WIDTH = 345 + COLUMN_GAP  # the last column needs no gap
LETTER_WIDTHS = {r"[ .,:;()'ijlft-]": 3.1, r"[0-9a-ln-vx-z]": 4.5, r"[%+=mwA-LN-VX-Z]": 7.1, ".": 9}

# The most letters on a line of a cell, and whether an interval goes under its mean.
FOLDS = ((80, False), (36, False), (18, False), (24, True), (12, True))
MEAN_AND_INTERVAL = r"([-+\d.%]+) (\([-+\d.]+ to [-+\d.]+\))"
LONGEST_WORD = 30  # in a caption. A longer one, such as a path, may be broken.

Cell = list[str]  # its lines
Row = list[Cell]


def as_latex(grids: Sequence[Grid], cautions: Sequence[str] = ()) -> str:
    """Return a `table` for each grid that has rows.

    Every caption gets all the `cautions`, because a paper may take any one of the tables alone.
    """
    tables = [table for grid in grids if grid.rows for table in _tables(grid, cautions)]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *tables])


def _tables(grid: Grid, cautions: Sequence[str]) -> list[str]:
    own_caption = as_paragraph([grid.title, *grid.notes])
    caption = as_paragraph([own_caption, *(one for one in cautions if one not in own_caption)])
    for letters, stacked in FOLDS:
        header, *rows = _folded(grid, letters, stacked)
        widths = [_width(column) for column in zip(header, *rows, strict=True)]
        if sum(widths) <= PAGE_WIDTH:
            break

    caption_lines = len(caption) // CAPTION_LETTERS_A_LINE + 1
    lines = max(FEWEST_LINES, PAGE_HEIGHT // LINE_HEIGHT - caption_lines - _height(header))
    tables: list[str] = []
    for others in _in_groups(enumerate(widths[1:], start=1), PAGE_WIDTH - widths[0]):
        for numbers in _in_groups(enumerate(map(_height, rows)), lines):
            chosen = [header, *(rows[number] for number in numbers)]
            cells = [[row[column] for column in (0, *others)] for row in chosen]
            tables.append(_table(f"Continued. {caption}" if tables else caption, cells))
    return tables


def _folded(grid: Grid, letters: int, stacked: bool) -> list[Row]:
    """Return the header and the rows. A heading is folded to the width of what is under it."""

    def fold(text: str, letters: int) -> Cell:
        text = printable(text.replace("\n", " "))
        if estimate := re.fullmatch(MEAN_AND_INTERVAL, text):
            return list(estimate.groups()) if stacked else [text]
        return textwrap.wrap(text, letters)

    rows = [[fold(text, letters) for text in row] for row in grid.rows]
    header = []
    for heading, cells in zip(grid.header, zip(*rows, strict=True), strict=True):
        longest_word = max(map(len, heading.split()), default=1)
        narrowest = max([min(longest_word, letters), *map(len, itertools.chain(*cells))])
        header.append(fold(heading, narrowest if stacked else letters))
    return [header, *rows]


def _width(column: Sequence[Cell]) -> float:
    def of_letter(letter: str) -> float:
        return next(width for kind, width in LETTER_WIDTHS.items() if re.match(kind, letter))

    lines = set(itertools.chain(*column))
    return COLUMN_GAP + max((sum(map(of_letter, line)) for line in lines), default=0)


def _height(row: Row) -> int:
    return max(map(len, row))


def _in_groups(sizes: Iterable[tuple[int, float]], room: float) -> list[list[int]]:
    """Return the numbers of some columns or rows, in as few groups as have room for their sizes."""
    groups: list[list[int]] = []
    left = 0.0
    for number, size in sizes:
        if not groups or size > left:
            groups.append([])
            left = room
        groups[-1].append(number)
        left -= size
    return groups


def _table(caption: str, header_and_rows: Sequence[Row]) -> str:
    header, *rows = header_and_rows
    pieces = re.split(rf"(\S{{{LONGEST_WORD}}})", printable(caption))
    between_rows = "\n\\addlinespace[2pt]\n" if any(_height(row) > 1 for row in rows) else "\n"
    lines = [
        r"\begin{table}",
        r"\centering\sloppy",
        r"\caption{" + r"\allowbreak{}".join(map(_escaped, pieces)) + "}",
        rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{COLUMN_GAP // 2}pt}}",
        r"\begin{tabular}{@{}l" + "r" * (len(header) - 1) + "@{}}",
        r"\toprule",
        _row(header),
        r"\midrule",
        between_rows.join(map(_row, rows)),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Row) -> str:
    lines = itertools.zip_longest(*cells, fillvalue="")
    return "\n".join(" & ".join(map(_escaped, line)) + r" \\" for line in lines)


def _escaped(text: str) -> str:
    escaped = "".join(ESCAPES.get(letter, letter) for letter in text)
    escaped = re.sub("^  ", r"\\enspace ", escaped)  # a row that is part of the one above
    return escaped.replace("--", "-{}-{}")  # two hyphens would become a dash

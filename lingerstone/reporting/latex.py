"""Grids as LaTeX tables."""

from collections.abc import Sequence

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


def as_latex(grids: Sequence[Grid], cautions: Sequence[str] = ()) -> str:
    """Return a `table` for each grid that has rows.

    Every caption gets all the `cautions`, because a paper may take any one of the tables alone.
    """
    tables = [_table(grid, cautions) for grid in grids if grid.rows]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *tables])


def _table(grid: Grid, cautions: Sequence[str]) -> str:
    own_caption = as_paragraph([grid.title, *grid.notes])
    unsaid = [caution for caution in cautions if caution not in own_caption]
    caption = as_paragraph([own_caption, *unsaid])
    alignment = "l" + "r" * (len(grid.header) - 1)
    lines = [
        r"\begin{table}",
        r"\centering",
        r"\caption{" + _escaped(caption) + "}",
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        _row(grid.header),
        r"\midrule",
        *map(_row, grid.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    one_line = printable(text.replace("\n", " "))
    escaped = "".join(ESCAPES.get(letter, letter) for letter in one_line)
    return escaped.replace("--", "-{}-{}")  # two hyphens would become a dash

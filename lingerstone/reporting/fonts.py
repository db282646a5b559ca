"""Making a user's text fit to be drawn in a plot, whatever letters it has."""

import functools
import warnings

import matplotlib
from matplotlib.font_manager import fontManager, get_font

DEFAULT_FAMILY = "DejaVu Sans"  # it comes with matplotlib
REGULAR_WEIGHT = 400


def shortened(name: str, most: int) -> str:
    """Return a drawable name of at most so many letters. The end of a path says the most."""
    if len(name) > most:
        name = "…" + name[-(most - 1) :]
    return drawable(name)


def drawable(text: str) -> str:
    """Return the text with a code point in place of each letter that no installed font has.

    Any other font that the text needs is added to matplotlib's settings, so call this inside the
    `rc_context` of the figure that is being drawn.
    """
    letters = []
    for letter in text:
        family = _family_with(letter)
        if family is None:
            warnings.warn(
                "no installed font has some letters of a name, so the plot shows their code points",
                stacklevel=1,
            )
            letters.append(f"<{ord(letter):04X}>")
        else:
            _fall_back_on(family)
            letters.append(letter)
    return "".join(letters)


def _fall_back_on(family: str) -> None:
    families = matplotlib.rcParams["font.family"]
    if family not in families:
        matplotlib.rcParams["font.family"] = [*families, family]


@functools.cache
def _family_with(letter: str) -> str | None:
    """Find a font family that has this letter, preferring the default one."""
    regular_fonts = [
        font
        for font in fontManager.ttflist
        if font.style == "normal"
        and font.weight == REGULAR_WEIGHT
        and "Last Resort" not in font.name  # that font has a box for every letter
    ]
    regular_fonts.sort(key=lambda font: (font.name != DEFAULT_FAMILY, font.name))
    for font in regular_fonts:
        if get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None

"""Cutting up the text that names agents: `name:a=1,b=2`, tables with `+`, and lists with commas.

A path may hold any of those signs, so a text that is the path of something stays whole.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from lingerstone.helpers.errors import InputError, brief

MAX_SPEC_LENGTH = 10_000
_SETTING = r"\s*[\w.-]+\s*="  # how `key=value` begins
_PLUS_BETWEEN_AGENTS = r"(?<!\d[eE])\+|\+(?!\d)"  # any plus but the one in a number such as 1e+6
# A lookahead whose text ends in its rivals, so that a + after it might add another of those.
_ENDS_IN_RIVALS = (
    r"(?i)lookahead\s*:.*\brivals\s*=(?!\s*(\[|told\b))(?!.*,\s*(policy|samples|critic)\s*=)"
)


def existing_path(text: str) -> Path | None:
    """The file or folder that a text names, if there is one."""
    try:
        path = os.path.expanduser(text)
        return Path(path) if text and os.path.exists(path) else None
    except ValueError:  # the text has a null character
        return None


def split_settings(text: str) -> tuple[str, list[tuple[str, str]]]:
    """`name:a=1,b=2` becomes `("name", [("a", "1"), ("b", "2")])`."""
    if len(text) > MAX_SPEC_LENGTH:
        raise InputError(f"an agent's spec is over the limit of {MAX_SPEC_LENGTH:,} characters")
    colon = None if existing_path(text) else re.search(f":(?={_SETTING})", text)
    if not colon:
        return text, []
    pairs = []
    for setting in re.split(f",(?={_SETTING})", text[colon.end() :]):
        key, _, value = setting.partition("=")
        pairs.append((key.strip(), value.strip(" ,")))
    return text[: colon.start()], pairs


def split_table(text: str) -> list[str]:
    """`basic+random` is a table of two agents."""
    head, _ = split_settings(text)
    if "+" in head and existing_path(head):
        return [text]
    return [part.strip() for part in re.split(_PLUS_BETWEEN_AGENTS, text)]


def refuse_unclear_table(text: str) -> None:
    """`lookahead:rivals=a+b+c` could be three agents, or one with three rivals."""
    if any(re.match(_ENDS_IN_RIVALS, member) for member in split_table(text)[:-1]):
        raise InputError(
            f"in {brief(text)}, a + could join the lookahead's rivals or the seats of the table. "
            "Put its rivals in brackets, as in lookahead:rivals=[a,b,c] or lookahead:rivals=[a]+b+c"
        )


def split_specs(text: str) -> list[str]:
    """`basic, random` names two opponents, each of which may be a table."""
    if existing_path(text):
        return [text]
    return rejoin_settings([part.strip() for part in text.split(",")])


def rejoin_settings(parts: Iterable[str]) -> list[str]:
    """Mend specs that were cut at their own commas, as in `name:a=1,b=2` or `samples=1,000`."""
    specs: list[str] = []
    for part in parts:
        follows_settings = bool(specs) and "=" in specs[-1]
        continues_them = re.match(rf"{_SETTING}|\d{{3}}$", part)
        if follows_settings and (continues_them or _is_open(specs[-1])) and not existing_path(part):
            specs[-1] += f",{part}"
        else:
            specs.append(part)
    return specs


def _is_open(spec: str) -> bool:
    """Whether the last value is a list or a quoted text that has not been closed."""
    if re.search(r"=\s*\[", spec) and spec.count("[") > spec.count("]"):
        return True
    value = spec.rpartition("=")[2]
    return value.startswith(("'", '"')) and value.count(value[0]) == 1

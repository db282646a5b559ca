"""Configs of version 1, whose losses and opponents had their arguments read by other rules.

There `1,500` was always one number, and `no`, `inf`, `1e-30`, `[1,2]` and `'a'` were all text. No
other spelling would give every class what it got then, so a config that has such an argument stays
at version 1, and is read by those rules.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lingerstone.agents.neural.files import CLASS_NAME
from lingerstone.agents.spec_text import split_settings, split_table
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import is_list
from lingerstone.helpers.validation import read_number
from lingerstone.helpers.yaml_files import read_argument

VERSION = 2
_WORDS_IN_VERSION_1 = {"true": True, "false": False, "none": None, "null": None}


def read_argument_of_version_1(
    _key: str, text: str, parameter: inspect.Parameter | None = None
) -> Any:
    """What `read_argument` is to later versions."""
    if parameter and parameter.annotation in (str, "str"):
        return text
    number = read_number(text)
    if isinstance(number, str):
        return _WORDS_IN_VERSION_1.get(text.lower(), text)
    if number and not 1e-29 <= abs(number) < 1e30:
        return text
    return float(number) if "." in text else number


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings of version 1 become those of the present version, if they mean the same there."""
    if read_number(settings.get("version")) != 1:
        return settings
    names = _texts_in([settings.get(key) for key in ("loss", "opponents", "evaluation")])
    values = [
        text.rpartition("=")[2]  # it may be inside a lookahead's `policy`
        for name in names
        for spec in split_table(name)
        if re.search(f"{CLASS_NAME}:", spec)
        for _key, text in split_settings(spec)[1]
    ]
    return settings | {"version": VERSION} if all(map(_reads_alike, values)) else settings


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts_in([*value, *value.values()])
    elif is_list(value):
        for item in value:
            yield from _texts_in(item)


def _reads_alike(text: str) -> bool:
    try:
        return repr(read_argument("", text)) == repr(read_argument_of_version_1("", text))
    except InputError:
        return False

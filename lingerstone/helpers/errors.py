"""The error for bad input, and the checks that several modules share."""

import difflib
import importlib.util
import operator
import sys
import traceback
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_NOT_THE_USERS = ("lingerstone.", "importlib", "torch.nn.modules.module")


class InputError(ValueError):
    """Something that the user gave cannot be used. The message says what and why."""


class UnexpectedKeywordError(InputError, TypeError):
    """Also what Python raises for an argument that a function does not have."""


class MissingExtraError(InputError, ImportError):
    """Also what Python raises for a library that is not installed."""


class UsersCodeError(InputError):
    """The user's own code is at fault. If it raised an exception, that is this one's cause."""


def users_traceback(error: BaseException) -> str:
    """Where the user's code raised, without our frames or those of the import system."""
    if told := getattr(error, "users_traceback", None):  # by the worker process that saw it
        return told
    cause = error.__cause__
    if not isinstance(error, UsersCodeError) or cause is None:
        return ""
    if isinstance(cause, UsersCodeError):
        return users_traceback(cause)
    frames = cause.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        frames = frames.tb_next
    if frames is None and not isinstance(cause, SyntaxError):
        return ""
    return "".join(traceback.format_exception(type(cause), cause, frames))


def brief(value: object) -> str:
    """A value as an error message quotes it."""
    if isinstance(value, int) and value.bit_length() > 200:
        return "a huge number"
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def printable(text: str) -> str:
    """A user's text without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def unknown(kind: str, given: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among `choices`."""
    choices = list(choices)
    close = difflib.get_close_matches(str(given)[:80].lower(), choices, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return f"unknown {kind} {brief(given)}{hint}; choose from: {', '.join(choices)}"


def plain_name(text: Any) -> Any:
    """`Rolling Stone` and `rolling-stone` both become `rolling_stone`."""
    return "_".join(text.lower().replace("-", " ").split()) if isinstance(text, str) else text


def one_of(kind: str, given: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    name = plain_name(given)
    if not isinstance(name, str) or name not in choices:
        raise InputError(unknown(kind, given, choices))
    return name


def whole_number(name: str, given: Any, low: int, high: int) -> int:
    try:
        number = (
            int(given) if isinstance(given, float) and given.is_integer() else operator.index(given)
        )
    except TypeError:
        number = None
    if number is None or isinstance(given, bool) or not low <= number <= high:
        raise InputError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {brief(given)}"
        )
    return number


def flag(name: str, given: object) -> bool:
    if isinstance(given, str) or np.ndim(given) or given not in (0, 1):  # type: ignore[arg-type]
        raise InputError(f"{name} must be True or False, not {brief(given)}")
    return bool(given)


def checked_dict(name: str, given: object) -> dict[str, Any]:
    """A copy; of `None`, an empty one."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name} must be a dict, not {brief(given)}")
    return dict(given or {})


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        if sys.modules.get(module) is None and importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f"{purpose} needs {module}; install the '{extra}' extra: "
                f"pip install '.[{extra}]' in a clone"
            )

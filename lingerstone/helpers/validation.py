"""Pydantic, set up to read values as people type them and to explain refusals."""

import contextlib
import math
import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypeVar

import numpy as np
import pydantic

from .errors import InputError, brief, one_of, plain_name, unknown, whole_number

_WITH_THOUSANDS_COMMAS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_MAX_EXPONENT = 30  # `1e999999999` is a few letters of text, but would be a gigantic `int`
_MAX_PROBLEMS_SHOWN = 3
_WORDS_FOR_VALUES = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(("none", "null"), None),
    ".inf": math.inf,
    "-.inf": -math.inf,
    ".nan": math.nan,
}


def read_number(value: Any) -> Any:
    """Text such as `"1e6"`, `"1,000"` or `"0.5"`, or a NumPy scalar, as a Python number.

    Text gives an `int` if it is whole. Anything else comes back as it is, for the caller to refuse.
    """
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, str):
        return value
    if _WITH_THOUSANDS_COMMAS.fullmatch(value):
        value = value.replace(",", "")
    try:
        number = Decimal(value)  # a float would round a large seed
    except InvalidOperation:
        return value
    if not number.is_finite():
        return value
    if abs(number.adjusted()) >= _MAX_EXPONENT:
        return float(number)
    return int(number) if number == int(number) else float(number)


def read_value(text: str) -> Any:
    """An argument for a user's own code: the flag, `None` or number that it looks like, or text."""
    if text.lower() in _WORDS_FOR_VALUES:
        return _WORDS_FOR_VALUES[text.lower()]
    if _WITH_THOUSANDS_COMMAS.fullmatch(text.lstrip("+-").partition(".")[0]):
        if ",0" not in text:  # `2,048` is never meant as 2 and 48
            raise InputError(
                f"{brief(text)} could be one number or several; write a number without commas, a "
                "list in [brackets], or text in quotes"
            )
        text = text.replace(",", "")
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        real = float(text)
        is_whole = real.is_integer() and "." not in text  # `1e6` is, but `2.0` is meant as a float
        return read_number(text) if is_whole else real
    return text


def real_number(name: str, value: Any, low: float, high: float) -> float:
    """The argument called `name` as a number from `low` to `high` inclusive. Text will do."""
    number = read_number(value)
    is_number = isinstance(number, int | float) and not isinstance(number, bool)
    if not is_number or not low <= number <= high:
        problem = f"must be a number from {low:,} to {high:,}, not {brief(value)}"
        raise InputError(f"{name} {problem}".strip())
    return number


# The next three annotate fields of `Settings`, as in `games: Annotated[int, whole(1, 4096)]`.
# Their messages name no field, because `validate` puts the field's key in front.


def whole(low: int, high: int, *words: str) -> pydantic.PlainValidator:
    """The field is a whole number from `low` to `high` inclusive, or else one of `words`."""
    wanted = f"a whole number from {low:,} to {high:,}"
    if words:
        wanted = f"{', '.join(words)}, or else {wanted}"

    def read(value: Any) -> int | str:
        if isinstance(value, str) and plain_name(value) in words:
            return plain_name(value)
        number = read_number(value)
        try:
            return whole_number("", number, low, high)
        except InputError:
            raise InputError(f"must be {wanted}, not {brief(number)}") from None

    return pydantic.PlainValidator(read)


def real(low: float, high: float) -> pydantic.PlainValidator:
    """The field is a number from `low` to `high` inclusive."""
    return pydantic.PlainValidator(lambda value: real_number("", value, low, high))


def choice(*names: str) -> pydantic.PlainValidator:
    """The field is one of these names."""
    return pydantic.PlainValidator(lambda value: one_of("value", value, names))


Flag = Annotated[bool, pydantic.BeforeValidator(read_number)]


def plain_keys(settings: Mapping[Any, Any] | list[tuple[Any, Any]]) -> dict[Any, Any]:
    """A dict of these settings or pairs, with each key in its plain spelling and none repeated."""
    pairs = settings if isinstance(settings, list) else settings.items()
    plain: dict[Any, Any] = {}
    for key, value in pairs:
        name = plain_name(key)
        if name in plain:
            raise InputError(f"the key {brief(key)} is repeated")
        plain[name] = value
    return plain


def require_version(stored: Any, newest: int, kind: str) -> None:
    """Refuse what was read from a file unless it is a dict whose `version` is 1 to `newest`."""
    version = read_number(stored.get("version")) if isinstance(stored, dict) else None
    if isinstance(version, bool) or not isinstance(version, int | float) or version < 1:
        raise InputError(f"not a Lingerstone {kind}: it has no format version")
    if version > newest:
        raise InputError(
            f"{kind} format version {brief(version)} is newer than this release reads ({newest}); "
            "upgrade Lingerstone"
        )


class Settings(pydantic.BaseModel):
    """A frozen group of settings that refuses unknown keys by name."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, settings: Any) -> Any:
        if settings is None:
            return {}
        if not isinstance(settings, Mapping):
            raise InputError(f"expected keys and values, not {brief(settings)}")
        settings = plain_keys(settings)
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in settings:
            if key not in keys:
                raise InputError(unknown("key", key, keys))
        return settings


Model = TypeVar("Model", bound=pydantic.BaseModel)


def validate(model: type[Model], settings: object, where: str = "") -> Model:
    """Make a `model` from a user's settings. A refusal begins with `where`, such as a file name."""
    try:
        return model.model_validate(settings)
    except pydantic.ValidationError as error:
        problems = "; ".join(_explain(problem) for problem in error.errors()[:_MAX_PROBLEMS_SHOWN])
        raise InputError(f"{where}: {problems}" if where else problems) from None


def _explain(problem: Any) -> str:
    """One of pydantic's error dicts in our words, as `dotted.key: reason`."""
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        reason = "is missing"
    elif problem["type"].startswith("bool"):
        reason = f"must be true or false, not {brief(problem['input'])}"
    else:
        reason = f"{problem['msg'].lower()}, not {brief(problem['input'])}"
    key = ".".join(map(str, problem["loc"]))
    return f"{key}: {reason}" if key else reason

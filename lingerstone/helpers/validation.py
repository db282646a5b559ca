"""Pydantic, set up to read values as people type them and to explain refusals."""

import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypeVar

import numpy as np
import pydantic

from .errors import InputError, brief, one_of, plain_name, unknown, whole_number


def read_number(value: Any) -> Any:
    """`"1e6"`, `"1,000"` and `4.0` as numbers. Anything else comes back as it is."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str):
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value):
            value = value.replace(",", "")
        try:
            number = Decimal(value)
        except InvalidOperation:
            return value
        if number.is_finite() and abs(number.adjusted()) < 30:
            return int(number) if number == int(number) else float(number)
    return value


def read_value(text: str) -> Any:
    """A value for a user's own code, of whatever kind it looks like."""
    words = {"true": True, "false": False, "none": None, "null": None}
    value = words.get(text.lower(), read_number(text))
    return float(value) if "." in text and isinstance(value, int) else value


def whole(low: int, high: int, *words: str) -> pydantic.PlainValidator:
    """Annotates a whole number within limits, or one of `words`."""

    def read(value: Any) -> int | str:
        if isinstance(value, str) and plain_name(value) in words:
            return plain_name(value)
        name = "".join(f"{word}, " for word in words) + ("or else " if words else "")
        try:
            return whole_number("it", read_number(value), low, high)
        except InputError as error:
            raise InputError(str(error).replace("it must be ", f"must be {name}", 1)) from None

    return pydantic.PlainValidator(read)


def real_number(name: str, value: Any, low: float, high: float) -> float:
    number = read_number(value)
    if isinstance(number, bool) or not isinstance(number, int | float) or not low <= number <= high:
        problem = f"must be a number from {low:,} to {high:,}, not {brief(value)}"
        raise InputError(f"{name} {problem}".strip())
    return number


def real(low: float, high: float) -> pydantic.PlainValidator:
    return pydantic.PlainValidator(lambda value: real_number("", value, low, high))


def choice(*names: str) -> pydantic.PlainValidator:
    return pydantic.PlainValidator(lambda value: one_of("value", value, names))


Flag = Annotated[bool, pydantic.BeforeValidator(read_number)]


def plain_keys(settings: Mapping[Any, Any] | list[tuple[Any, Any]]) -> dict[Any, Any]:
    plain: dict[Any, Any] = {}
    for key, value in settings if isinstance(settings, list) else settings.items():
        name = plain_name(key)
        if name in plain:
            raise InputError(f"the key {brief(key)} is repeated")
        plain[name] = value
    return plain


def require_version(stored: Any, newest: int, kind: str) -> None:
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
    try:
        return model.model_validate(settings)
    except pydantic.ValidationError as error:
        problems = "; ".join(_explain(problem) for problem in error.errors()[:3])
        raise InputError(f"{where}: {problems}" if where else problems) from None


def _explain(problem: Any) -> str:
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

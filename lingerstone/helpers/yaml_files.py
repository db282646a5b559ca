"""Reading and writing settings as YAML, from files and from `--set KEY=VALUE`.

Values are read as text, and each setting converts its own (see `validation.py`). YAML's own
guesses would surprise users: it takes `1e6` for a word, and `010` for 8. The exception is
whatever lies under `arguments`, which goes straight to a user's class. There a value in quotes is
text, and any other is of the type that it looks like.
"""

import inspect
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from .errors import InputError, brief, plain_name
from .validation import read_value

MAX_CHARACTERS = 64 * 1024
MAX_DEPTH = 8
ARGUMENTS = "arguments"
USERS_KEYS = ("opponents", ARGUMENTS)  # under these, keys are the user's and stay as typed
NULLS = ("", "~", "null", "none")
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"

ArgumentReader: TypeAlias = Callable[[str, str, inspect.Parameter | None], Any]  # as read_argument

_LIST_OR_QUOTED = re.compile(r"\[.*\]|'.*'|\".*\"")
_THOUSANDS_CUT_IN_TWO = re.compile(r"\d{1,3},0\d\d")  # `2,048` is never meant as 2 and 48


def read_yaml(path: Path) -> dict[str, Any]:
    """The settings in a file. Every error names the file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"it is larger than the limit of {MAX_CHARACTERS:,} characters")
        settings = parse_yaml(text)
        if not isinstance(settings, dict):
            raise InputError(
                "expected lines of the form `key: value`, such as `game: linger_longer`"
            )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it again in that encoding") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return settings


def parse_yaml(text: str, under: Sequence[str] = ()) -> Any:
    """The value that the text holds. `under` is the path of keys at which that value will go."""
    text = text.replace(NO_BREAK_SPACE, " ")  # as in text copied from a web page
    try:
        _check_depth_and_aliases(text)
        root = yaml.compose(text, yaml.BaseLoader)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tabs = " (indent with spaces, not tabs)" if "\\t" in str(error.problem) else ""
        raise InputError(f"not valid YAML{line}: {error.problem}{tabs}") from None
    except (yaml.YAMLError, ValueError, OverflowError):  # the last two from escapes like \UFFFFFFFF
        raise InputError("not a text file") from None
    return None if root is None else _read_node(root, under)


def read_argument(key: str, text: str, parameter: inspect.Parameter | None = None) -> Any:
    """The value of `key=text` in a spec such as `mine:Agent:sizes=[64,64],quick=no`.

    It is read as it would be under `arguments`, unless its `parameter` is for text. But a path may
    hold any of YAML's signs, so only a list or quoted text is parsed as YAML.
    """
    if parameter and parameter.annotation in (str, "str"):
        return text
    try:
        is_yaml = _LIST_OR_QUOTED.fullmatch(text)
        value = parse_yaml(text, [ARGUMENTS]) if is_yaml else read_value(text)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
    is_a_word = parameter and isinstance(parameter.default, str) and isinstance(value, bool)
    return text if is_a_word else value  # as with `mode=off`, where the default is "on"


def _check_depth_and_aliases(text: str) -> None:
    """Refuse the two things by which a small file could use up the stack or the memory."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            raise InputError("YAML aliases are not supported; share settings with `extends`")
        if depth > MAX_DEPTH:
            raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")


def _read_node(node: yaml.Node, under: Sequence[str]) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return _read_scalar(node, under)
    if isinstance(node, yaml.SequenceNode):
        return _read_list(node, under)
    return _read_mapping(node, under)


def _read_scalar(node: yaml.ScalarNode, under: Sequence[str]) -> Any:
    is_quoted = node.style is not None
    if not is_quoted and node.value.lower() in NULLS:
        return None
    if ARGUMENTS not in under:
        return node.value.strip()
    try:
        return node.value if is_quoted else read_value(node.value)
    except InputError as error:
        raise InputError(f"{under[-1]}: {error}") from None


def _read_list(node: yaml.Node, under: Sequence[str]) -> list[Any]:
    for before, item in itertools.pairwise(node.value):
        only_a_comma_between = item.start_mark.index == before.end_mark.index + 1
        typed = f"{before.value},{item.value}"
        if only_a_comma_between and _THOUSANDS_CUT_IN_TWO.fullmatch(typed):
            raise InputError(f"commas part the items of a list, so write {typed} without its own")
    return [_read_node(item, under) for item in node.value]


def _read_mapping(node: yaml.Node, under: Sequence[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key_node, value_node in node.value:
        line = key_node.start_mark.line + 1
        if not isinstance(key_node, yaml.ScalarNode):
            raise InputError(f"line {line}: a list or a mapping cannot be a key")
        key = _spelling_of(key_node.value, under)
        is_a_label = key.startswith("0") and len(key) > 1 and value_node.value  # as in `08: x`
        if ARGUMENTS in under and key.isdigit() and key_node.style is None and not is_a_label:
            raise InputError(
                f"line {line}: the key {key} would arrive as text; put it in quotes, or if you "
                "meant a list, put that in [brackets]"
            )
        if key in settings:
            raise InputError(f"line {line}: the key {brief(key)} is repeated")
        settings[key] = _read_node(value_node, [*under, key])
    return settings


def _spelling_of(key: str, under: Sequence[str]) -> str:
    """One of our keys in its plain spelling, or one of the user's as it was typed."""
    if any(parent in USERS_KEYS for parent in under):
        return key.strip()
    return plain_name(key)


def key_path(dotted: str) -> list[str]:
    """Split a dotted key: `PPO.learning-rate` gives `["ppo", "learning_rate"]`."""
    path: list[str] = []
    for key in dotted.split("."):
        path.append(_spelling_of(key, path))
    return path


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """Read the values of `--set`: `["a.b=1", "c=2"]` gives `{"a.b": "1", "c": "2"}`."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        typed_key, equals, text = assignment.partition("=")
        path = key_path(typed_key)
        if not equals or "" in path or len(path) > MAX_DEPTH:
            raise InputError(f"expected key=value, such as players=5, not {brief(assignment)}")
        key = ".".join(path)
        if key in settings:
            raise InputError(f"the key {brief(key)} is set twice")
        try:
            settings[key] = parse_yaml(text, path)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    return settings


class _Quoted(str):
    """Text that is written in quotes, so that it is not read back as a number, a flag or null."""


class _Dumper(yaml.SafeDumper):
    """A subclass, so that teaching it `_Quoted` changes nothing for other users of PyYAML."""

    def represent_quoted(self, text: _Quoted) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style='"')


_Dumper.add_representer(_Quoted, _Dumper.represent_quoted)


def to_yaml(settings: Any) -> str:
    """The settings as text that `parse_yaml` reads back."""
    marked = _quote_text(settings, in_arguments=False)
    text = yaml.dump(marked, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    return text.replace(NO_BREAK_SPACE, r"\_")  # its escape, since it is always within quotes


def _quote_text(value: Any, in_arguments: bool) -> Any:
    """A copy in which every text that could be taken for something else is `_Quoted`."""
    if isinstance(value, dict):
        return {
            _quote_text(key, False): _quote_text(item, in_arguments or key == ARGUMENTS)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_quote_text(item, in_arguments) for item in value]
    if not isinstance(value, str):
        return value
    is_unclear = value.lower() in NULLS or value.isdigit() or NO_BREAK_SPACE in value
    return _Quoted(value) if in_arguments or is_unclear else value

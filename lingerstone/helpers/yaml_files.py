"""Reading YAML settings as people save them, within limits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from .errors import InputError, brief, plain_name
from .files import encoding_of
from .validation import read_value

MAX_BYTES = 64 * 1024
MAX_DEPTH = 8
ARGUMENTS = "arguments"
USERS_KEYS = ("opponents", "arguments")  # under these, keys are the user's and stay as typed
NULLS = ("", "~", "null", "none")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        # Only comments and paths could be in another encoding, and a mangled path is reported.
        settings = parse_yaml(content.decode(encoding_of(content), errors="replace"))
        if not isinstance(settings, dict):
            raise InputError(
                "expected lines of the form `key: value`, such as `game: linger_longer`"
            )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return settings


def parse_yaml(text: str, under: Sequence[str] = ()) -> Any:
    """Values stay text for their settings to read: YAML takes `1e6` for a word, `010` for 8."""
    text = text.replace("\xa0", " ")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
                event, yaml.CollectionEndEvent
            )
            if depth > MAX_DEPTH:
                raise InputError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
            if isinstance(event, yaml.AliasEvent):
                raise InputError("YAML aliases are not supported; share settings with `extends`")
        root = yaml.compose(text, yaml.BaseLoader)
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tabs = " (indent with spaces, not tabs)" if "\\t" in str(error.problem) else ""
        raise InputError(f"not valid YAML{line}: {error.problem}{tabs}") from None
    except (yaml.YAMLError, ValueError, OverflowError):  # these two from escapes such as \UFFFFFFFF
        raise InputError("not a text file") from None
    return None if root is None else _value(root, under)


def _value(node: yaml.Node, under: Sequence[str]) -> Any:
    """`under` is the path of keys that leads here."""
    if isinstance(node, yaml.ScalarNode):
        if node.style is None and node.value.lower() in NULLS:
            return None
        if ARGUMENTS in under:  # no setting of ours will read these, so quotes are all there is
            return read_value(node.value) if node.style is None else node.value
        return node.value.strip()
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, under) for item in node.value]
    settings: dict[str, Any] = {}
    for key_node, value_node in node.value:
        key, line = _value(key_node, ()), key_node.start_mark.line + 1
        key = key if set(under) & set(USERS_KEYS) else plain_name(key)
        if not isinstance(key, str):
            raise InputError(f"line {line}: {brief(key)} cannot be a key")
        if key in settings:
            raise InputError(f"line {line}: the key {brief(key)} is repeated")
        settings[key] = _value(value_node, [*under, key])
    return settings


class _Quoted(str):
    """Text that must not be read back as anything else."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def to_yaml(settings: Any) -> str:
    def quoted(value: Any, users: bool) -> Any:
        if isinstance(value, dict):
            return {key: quoted(item, users or key == ARGUMENTS) for key, item in value.items()}
        if isinstance(value, list):
            return [quoted(item, users) for item in value]
        return _Quoted(value) if users and isinstance(value, str) else value

    return yaml.dump(quoted(settings, False), None, _Dumper, sort_keys=False, allow_unicode=True)


def key_path(dotted: str) -> list[str]:
    path: list[str] = []
    for part in dotted.split("."):
        path.append(part.strip() if set(path) & set(USERS_KEYS) else plain_name(part))
    return path


def parse_assignments(assignments: tuple[str, ...] | list[str]) -> dict[str, Any]:
    """`--set a.b=1 --set c=2` as {"a.b": "1", "c": "2"}."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        key = ".".join(key_path(key))
        if not equals or not all(key.split(".")) or key.count(".") >= MAX_DEPTH:
            raise InputError(f"expected key=value, such as players=5, not {brief(assignment)}")
        if key in settings:
            raise InputError(f"the key {brief(key)} is set twice")
        try:
            settings[key] = parse_yaml(text, key.split("."))
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    return settings

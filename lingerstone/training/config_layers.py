"""Gathering a config's settings from its layers: the files that it extends, itself, and overrides.

Everything here works on nested dicts. Their values are read and checked later, by `settings.py`.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lingerstone import configs
from lingerstone.envs.games.rules import before_new_preset
from lingerstone.helpers.errors import InputError, plain_name, unknown
from lingerstone.helpers.seeds import is_list
from lingerstone.helpers.yaml_files import ARGUMENTS, USERS_KEYS, key_path, read_yaml

from .config_versions import upgraded

SHIPPED = Path(configs.__file__).parent
MAX_PARENTS = 3  # that one file may extend
MAX_GENERATIONS = 6  # of files that extend files


def settings_of_file(name: str) -> dict[str, Any]:
    """The settings of a file or a shipped config, with all that it inherits."""
    return _read_with_parents(find_config(name, Path()), descendants=())


def settings_of_dict(given: Mapping[str, Any]) -> dict[str, Any]:
    """The same for a dict, which extends files as if it were one in the current folder."""
    return _add_parents(_unfolded(given), Path("config"), descendants=())


def with_overrides(settings: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply overrides such as `{"rules.players": 5}`, in their order."""
    for key, value in overrides.items():
        settings = _merged(settings, _unfolded({key: value}))
    return settings


def find_config(name: str, folder: Path) -> Path:
    """The file at this path from `folder`, or else the shipped config of this name."""
    local = folder / os.path.expanduser(name)
    if os.path.isfile(local):
        return local
    if os.path.isfile(local / "config.yaml"):
        raise InputError(f"{local} is a run folder; use --resume, or name its config.yaml")

    shipped = sorted(path.relative_to(SHIPPED).as_posix() for path in SHIPPED.rglob("*.yaml"))
    stem = Path(name).as_posix().lower().removesuffix(".yaml").removesuffix(".yml")
    if f"{stem}.yaml" in shipped:
        return SHIPPED / f"{stem}.yaml"
    runnable = [known for known in shipped if not known.startswith("base/")]
    raise InputError(f"there is no file {local}, and {unknown('shipped config', name, runnable)}")


def _read_with_parents(path: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    """`descendants` is the chain of files whose `extends` has led to this one."""
    if path.resolve() in descendants or len(descendants) > MAX_GENERATIONS:
        raise InputError(
            f"{path}: `extends` goes round in a circle, or deeper than {MAX_GENERATIONS} files"
        )
    return _add_parents(read_yaml(path), path, descendants)


def _add_parents(
    settings: dict[str, Any], path: Path, descendants: tuple[Path, ...]
) -> dict[str, Any]:
    """Lay the settings of the file at `path` over those of the files that it extends."""
    parents = settings.pop("extends", None) or []
    if not is_list(parents):
        parents = [parents]
    if len(parents) > MAX_PARENTS or not all(isinstance(parent, str) for parent in parents):
        raise InputError(f"{path}: `extends` must name up to {MAX_PARENTS} config files")

    inherited: dict[str, Any] = {}
    for parent in parents:
        parent_path = find_config(parent, path.parent)
        if parent_path.resolve() == path.resolve():
            # A user's own linger4.yaml may extend the shipped one.
            parent_path = find_config(parent, SHIPPED)
        of_parent = _read_with_parents(parent_path, (*descendants, path.resolve()))
        inherited = _merged(inherited, of_parent)
    return upgraded(_merged(inherited, settings))


def _unfolded(settings: Mapping[Any, Any]) -> dict[str, Any]:
    """`{"PPO.clip": 0.1}` as `{"ppo": {"clip": 0.1}}`.

    The keys under `opponents` and `arguments` are the user's own, so they stay as they were typed.
    """
    unfolded: dict[str, Any] = {}
    for dotted_key, value in settings.items():
        keys = key_path(str(dotted_key))
        if "opponents" in keys[:-1]:
            raise InputError("give a pool whole, as in opponents={basic: 0.7, counter: 0.3}")
        branch = value
        if isinstance(value, Mapping):
            is_the_users = any(key in USERS_KEYS for key in keys)
            branch = dict(value) if is_the_users else _unfolded(value)
        for key in reversed(keys):
            branch = {key: branch}
        unfolded = _merged(unfolded, branch)
    return unfolded


def _merged(base: Any, changes: Any, game: object = None) -> Any:
    """`changes` laid over `base`, key by key. `game` is the one that an outer level has named."""
    if not isinstance(base, dict):
        return changes
    if changes is None:  # a heading such as `ppo:` with nothing under it
        return base
    if not isinstance(changes, dict):
        return changes

    game = changes.get("game", base.get("game", game))
    merged = _still_inherited(base, changes, game)
    for key, value in changes.items():
        if key == ARGUMENTS and value is not None:
            merged[key] = _merged_arguments(merged.get(key), value)
        else:
            merged[key] = _merged(merged.get(key), value, game)
    return merged


def _merged_arguments(base: Any, changes: Any) -> Any:
    """The same for a user's arguments, among which null is a value and no key is special."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged_arguments(base.get(key), value) for key, value in changes.items()}


def _still_inherited(base: dict[str, Any], changes: dict[str, Any], game: object) -> dict[str, Any]:
    """A copy of `base`, less what these changes make obsolete."""
    kept = dict(base)
    in_both = base.keys() & changes.keys()
    if "preset" in in_both and plain_name(base["preset"]) != plain_name(changes["preset"]):
        kept = dict(before_new_preset(game, kept))
    if "class" in in_both and base["class"] != changes["class"]:
        kept.pop("arguments", None)  # they were the other class's
    if "opponents" in in_both:
        del kept["opponents"]  # a pool is replaced whole
    return kept

"""The names of our own agents, and keeping them apart from a user's files and folders."""

import contextlib
import os
from pathlib import Path

from lingerstone.helpers.errors import InputError, plain_name

from .adaptive.agent import AdaptiveSearch
from .neural.files import AGENT_FILE, SWEEP_FILE, read_agent_file
from .neural.pretrained import SHIPPED
from .population.styles import BY_NAME
from .scripted.policies import SCRIPTED
from .search.agent import FlatSearch, TreeSearch

SEARCHES = {search.kind: search for search in (FlatSearch, TreeSearch, AdaptiveSearch)}
BUILT_IN = (
    *SCRIPTED,
    *SEARCHES,
    "lookahead",
    "scout",
    *SHIPPED,
    "watcher",
    "population",
    "strangers",
)
OTHER_SPECS = "a style such as ducker, a run folder, an agent file, or package.module:name"


def is_built_in(name: str) -> bool:
    """Whether one of our agents or styles has this name, in any spelling."""
    name = plain_name(name)
    return name in BUILT_IN or name in BY_NAME or name == "stranger"


def spec_of_path(path: os.PathLike[str]) -> str:
    """A path as text that cannot be taken for a built-in name."""
    text = os.fsdecode(path)
    return f"./{text}" if is_built_in(text) else text


def refuse_if_ambiguous(name: str) -> None:
    """Refuse a built-in name if the current folder has a run, sweep or agent file of that name."""
    with contextlib.suppress(OSError):  # the folder may have been removed, or not be readable
        for entry in os.listdir():
            if plain_name(entry) == plain_name(name) and _holds_agents(Path(entry)):
                raise InputError(
                    f"{name} is both a built-in agent and a saved one in the current folder. "
                    f"Write ./{entry} for the saved one, or rename that to use the built-in one"
                )


def _holds_agents(place: Path) -> bool:
    if place.is_dir():
        return (place / AGENT_FILE).is_file() or (place / SWEEP_FILE).is_file()
    try:
        read_agent_file(place)
    except InputError:
        return False
    return True


def refuse_as_out(out: object) -> None:
    """Refuse a bare built-in name for the folder of a run or a sweep."""
    if isinstance(out, str) and is_built_in(out.rstrip("/")):
        raise InputError(
            f"{out} is the name of a built-in agent, which a saved one here would make ambiguous. "
            f"Choose another, such as runs/{out}, or write ./{out} if you mean it"
        )

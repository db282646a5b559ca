"""Finding the run folder or the agent file that a spec points to."""

from pathlib import Path

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import plain_name
from lingerstone.helpers.yaml_files import read_yaml

from .names import is_built_in, refuse_if_ambiguous
from .neural.files import AGENT_FILE, CONFIG_FILE
from .neural.pretrained import SHIPPED, shipped_file
from .spec_text import existing_path, split_settings
from .watcher import agent as watcher


def class_named_in(place: Path) -> str | None:
    """The network's class, as a run folder's config names it. A bare file is not trusted to."""
    if not (place / CONFIG_FILE).is_file():
        return None
    network = read_yaml(place / CONFIG_FILE).get("network")
    return network.get("class") if isinstance(network, dict) else None


def file_in(place: Path) -> Path:
    return place / AGENT_FILE if place.is_dir() else place


def place_of(spec: str) -> Path | None:
    """The run folder or file that a spec points to, if it points to one."""
    head, _ = split_settings(spec)
    return existing_path(head)


def network_file(spec: str, rules: Rules) -> Path | None:
    """The agent file that a spec points to, or that of a shipped network at this table."""
    head, _ = split_settings(spec)
    if is_built_in(head):
        refuse_if_ambiguous(head)
        if plain_name(head) == "watcher":
            return watcher.FILE
        return shipped_file(plain_name(head), rules) if plain_name(head) in SHIPPED else None
    place = existing_path(head)
    return file_in(place) if place else None

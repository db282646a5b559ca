"""Whether an agent has trained against an opponent, however either of them was named.

A run stores the *players* of its opponents' identities, which `envs/players/identity.py` describes.
Where only their specs are known, the players are worked out from those.

A family's strangers include near copies of its named styles. So an agent that has trained against
them all counts as having met those styles, and each single stranger of the family too.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from lingerstone.agents.names import BUILT_IN, is_built_in, spec_of_path
from lingerstone.agents.neural.files import read_agent_file
from lingerstone.agents.population.made import PLAIN_STYLE
from lingerstone.agents.population.strangers import family_identity
from lingerstone.agents.population.styles import BY_NAME, FAMILIES, Family, Style, family_of
from lingerstone.agents.saved import network_file
from lingerstone.agents.spec_text import split_settings, split_specs, split_table
from lingerstone.agents.specs import built_in, make_bot
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.identity import TrainingRecord, identity_of, training_record_of
from lingerstone.envs.players.users_bots import as_bot, is_agent
from lingerstone.helpers.errors import InputError, plain_name

_FAMILY_IDENTITIES = frozenset(map(family_identity, FAMILIES))
_STRANGERS_PREFIXES = {f"stranger:{family.key}": family for family in FAMILIES}


def has_met(bot: Bot, opponent: Bot, rules: Rules) -> bool:
    """Whether the bot is known to have trained against this opponent."""
    record = training_record_of(bot, rules)
    if record is None:
        return False
    if record.players is None:
        names = [os.path.normpath(one) for one in _specs(record.opponents) if isinstance(one, str)]
        if os.path.normpath(opponent.name) in names:
            return True
    met = _identities_in(record, rules)
    return bool(met) and any(_is_among(one, met) for one in identity_of(opponent, rules).players)


def _is_among(identity: str, met: set[str]) -> bool:
    """Whether an agent that has met these identities has met that one."""
    if identity in met:
        return True
    if identity in _FAMILY_IDENTITIES:  # any one of its strangers will do
        families_met = {_strangers_family(one) for one in met}
        return any(family and family_identity(family) == identity for family in families_met)
    family = family_of(identity) if identity in BY_NAME else _strangers_family(identity)
    return family is not None and family_identity(family) in met


def _strangers_family(identity: str) -> Family | None:
    """The family of a single stranger, or None if this is anybody else."""
    prefix, _, number = identity.partition("=")
    return _STRANGERS_PREFIXES.get(prefix) if number.isdigit() else None


def is_on_record(bot: Bot, rules: Rules) -> bool:
    """Whether we know all that the bot has trained against.

    We do not if any opponent was a user's own code, which could be playing as anybody inside.
    Nor do we if one was made by `make_style` from the parts that test styles are made of.
    """
    record = training_record_of(bot, rules)
    return record is not None and all(map(_is_recognised, _identities_in(record, rules)))


def _is_recognised(identity: str) -> bool:
    if identity in BUILT_IN or identity in BY_NAME or identity in _FAMILY_IDENTITIES:
        return True
    is_stranger = _strangers_family(identity) is not None
    return is_stranger or identity.startswith(("weights ", PLAIN_STYLE))


def _identities_in(record: TrainingRecord, rules: Rules) -> set[str]:
    if record.players is not None:
        return set(record.players)
    return set(identities_of_names(record.opponents, rules))


def identities_of_names(opponents: Any, rules: Rules) -> list[str]:
    """The identities of any specs, tables or pool.

    The names may come from somebody else's file, so nothing that they name is imported.
    """
    found: list[str] = []
    for spec in _specs(opponents):
        if isinstance(spec, str):
            found += _identities_of_name(spec, rules)
        else:
            found += identity_of(as_bot(spec), rules).players
    return found


def _identities_of_name(spec: str, rules: Rules) -> Iterable[str]:
    try:
        head, _ = split_settings(spec)
        if not is_built_in(head):
            path = network_file(spec, rules)
            return [read_agent_file(path).identity if path else head]
        if plain_name(head) == "lookahead":  # whose policy may be a user's code
            return ["lookahead"]
        return identity_of(make_bot(built_in(spec)), rules).players
    except InputError:
        return [spec]


def _specs(opponents: Any) -> list[Any]:
    """Each text or agent in some opponents, however they are grouped."""
    if isinstance(opponents, os.PathLike):
        return [spec_of_path(opponents)]
    if isinstance(opponents, str):
        return [spec for table in split_specs(opponents) for spec in split_table(table) if spec]
    if is_agent(opponents):
        return [opponents]
    if isinstance(opponents, Mapping):  # a pool, in which a weight of 0 is never drawn
        opponents = [table for table, weight in opponents.items() if weight != 0]
    if isinstance(opponents, Style):
        return [opponents.name]
    if isinstance(opponents, Iterable):
        return [spec for group in opponents for spec in _specs(group)]
    return [str(opponents)]

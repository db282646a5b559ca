"""Which runs count as the seeds of a method.

An interval over seeds takes each run as an independent sample of training. Snapshots of one run are
no such thing, and nor are copies, two runs of one seed, or a run and its continuation.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from lingerstone.agents.neural.files import read_agent_file
from lingerstone.agents.saved import network_file
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.identity import training_record_of
from lingerstone.helpers.errors import InputError

Config: TypeAlias = Mapping[str, Any]


def config_of(bot: Bot, rules: Rules) -> Config | None:
    """Return the config that the agent's network was trained by, if that is on record."""
    record = training_record_of(bot, rules)
    return record.config if record else None


def require_independent(runs: Sequence[Bot], rules: Rules) -> None:
    """Refuse runs whose configs show that they are not independent."""
    on_record = [(bot.name, config) for bot in runs if (config := config_of(bot, rules))]
    ancestors = [list(_ancestors(config, rules)) for _, config in on_record]
    for first, second in itertools.permutations(range(len(on_record)), 2):
        (name, config), (other_name, other) = on_record[first], on_record[second]
        if config.get("seed") == other.get("seed"):
            reason = f"both were trained with seed {config.get('seed')}"
        elif _run_of(config) in ancestors[second]:
            reason = f"{other_name} began from the weights of {name}"
        elif other.get("init") and not config.get("init"):  # a folder may have moved since
            reason = f"only {other_name} began from trained weights, those of {other['init']}"
        else:
            continue
        raise InputError(
            f"{name} and {other_name} cannot count as two seeds of one method: {reason}. "
            "Give one agent from each seed, or set these two side by side with compare"
        )


def _run_of(config: Config) -> Config:
    """Return what all the agents of one run have in common, even if it was extended."""
    return {**config, "steps": None}


def _ancestors(config: Config, rules: Rules) -> Iterator[Config]:
    """Yield the run that this one began from, the one that that began from, and so on."""
    followed = set()
    while isinstance(init := config.get("init"), str) and init not in followed:
        followed.add(init)
        try:
            path = network_file(init, rules)
            config = read_agent_file(path).config if path else {}
        except InputError:  # it need not be there any more
            return
        yield _run_of(config)

"""The public functions that measure agents."""

from collections.abc import Mapping
from typing import Any, Unpack

from .agents.evaluation.results import Comparison, Result, measure, measure_pair
from .agents.specs import Spec
from .envs.games.rules import OptionsBesideDeals, Rules, make_rules
from .helpers.errors import InputError
from .helpers.validation import plain_keys


def evaluate(
    agent: Spec,
    game: str,
    against: Spec = "basic",
    deals: int = 5000,
    seed: int = 0,
    *,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Result:
    """Play `agent` against a table of `against`, on each deal from every seat.

    `deals` is how many to play. For the rule of that name, give `rules={"deals": 3}`.
    """
    return measure(agent, against, _rules(game, rules, options), deals, seed)[0]


def compare(
    first: Spec,
    second: Spec,
    game: str,
    against: Spec = "basic",
    deals: int = 5000,
    seed: int = 0,
    *,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Comparison:
    """Evaluate two agents on the same deals, with an interval on the difference."""
    return measure_pair(first, second, against, _rules(game, rules, options), deals, seed)


def _rules(game: str, rules: Mapping[str, Any] | None, options: Mapping[str, Any]) -> Rules:
    if not isinstance(rules, Mapping | None):
        raise InputError("rules must be a dict of options, such as env.rules.options")
    return make_rules(game, plain_keys([*(rules or {}).items(), *options.items()]))

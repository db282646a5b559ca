"""What a protocol of the benchmark must say: which parts to play, and how to sum them up.

Any change to a protocol's figures takes a new number. That means any change to its seed, its deals,
its tables, or the styles that sit at them.
"""

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from lingerstone.agents.opponents import Opponents
from lingerstone.agents.population.agent import StyleAgent
from lingerstone.agents.population.styles import BY_NAME, names_in
from lingerstone.agents.specs import Recipe
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot

from .duplicate import Played
from .fixtures import Fixture, Part, Rivals, Sitting
from .intervals import Strata, estimate_share, share_across_tables, unpaired_difference
from .meetings import has_met, is_on_record
from .results.estimate import Estimate
from .results.suite import SuiteResults
from .results.suite_parts import SCORE, TRAINING, UNIFORM

STANDARD_SEED = 0
WORST_STYLES_NAMED = 3
NO_GAIN = Estimate(0.0, 0.0, 0.0)  # from memory, for an agent that cannot use its past

Sittings: TypeAlias = Mapping[Sitting, Played]
"""All that one agent has played."""


@dataclass(frozen=True)
class Samples:
    """The samples behind one agent's win rates. Those of two agents in a suite pair up.

    Attributes:
        measures: By the win rate's name. `SCORE` is always among them.
        curves: For some of those names, the samples of each deal number.
        forgetful: Those of the score when the agent is made to forget, if it was.
    """

    measures: Mapping[str, Strata]
    curves: Mapping[str, Sequence[Strata]] = field(default_factory=dict)
    forgetful: Strata | None = None


class Protocol(abc.ABC):
    """A protocol, with the settings of one suite. Making one refuses any that are bad.

    Attributes:
        rules: Those that are played by.
        deals: How many episodes are played at the table of each named test style.
        seed: Chooses the deals.
        own_split: A user's opponents, if they stand in for the test split.
        standard: Whether all of these are the protocol's own.
    """

    number: ClassVar[int]
    in_series: ClassVar[bool]  # or else each deal is played from every seat

    deals: int
    standard: bool

    def __init__(self, rules: Rules, seed: int, opponents: Opponents | None) -> None:
        self.rules = rules
        self.seed = seed
        self.own_split = None if opponents is None else Rivals.of(opponents, rules, seed)

    @abc.abstractmethod
    def parts(self, bot: Bot, forgetful_too: bool, so_far: Sittings | None = None) -> list[Part]:
        """Return all that this agent is to play, in the best order.

        `so_far` is what it played in the last round, if there was one. Nothing depends on any other
        agent, so a score is the same in every suite that the agent is entered in.
        """

    def needs_more(self, so_far: Sittings) -> bool:
        """Whether an agent's score is not yet precise enough, so that it takes another round."""
        return False

    @abc.abstractmethod
    def samples(self, bot: Bot, played: Sittings) -> Samples:
        """Return what is needed to compare this agent with another, or to average over seeds."""

    @abc.abstractmethod
    def results(self, bot: Bot, played: Sittings) -> SuiteResults:
        """Time the agent's moves, and return all its figures."""

    def notes_on(self, bot: Bot) -> list[str]:
        """Return the cautions on the agent at this table, such as its training for other rules."""
        return bot.check_fit(self.rules)

    @abc.abstractmethod
    def test_opponents(self) -> list[Bot]:
        """Return all those that the agent should not have met in training."""

    def test_styles_met(self, bot: Bot) -> tuple[str, ...] | None:
        """Return those that it trained against, or `None` if it may have, without a record."""
        met = tuple(one.name for one in self.test_opponents() if has_met(bot, one, self.rules))
        if met or is_on_record(bot, self.rules):
            return met
        return None

    @property
    def setting(self) -> dict[str, Any]:
        """The fields that say how a result was played, but for whether it is standard."""
        return {
            "rules": self.rules,
            "seed": self.seed,
            "protocol": self.number,
            "opponents": self.own_split.name if self.own_split else None,
            "par": 1 / self.rules.players,
        }

    def _common_fields(
        self, bot: Bot, wins: Mapping[str, Strata], styles: Mapping[Fixture, np.ndarray]
    ) -> dict[str, Any]:
        """Return the fields that are worked out alike under every protocol.

        `wins` has the samples of each measure, and `styles` those at the table of each named style.
        """
        worst_first = sorted(styles, key=lambda style: styles[style].mean())
        across_styles = share_across_tables(list(styles.values())) if len(styles) > 1 else None
        return self.setting | {
            "agent": bot.name,
            "uniform_win_rate": estimate_share(wins[UNIFORM]),
            "win_rate_across_styles": across_styles,
            "worst": tuple(style.against for style in worst_first[:WORST_STYLES_NAMED]),
            "training_win_rate": estimate_share(wins[TRAINING]),
            "gap": unpaired_difference(wins[TRAINING], wins[SCORE]),
            "trained_on_test_styles": self.test_styles_met(bot),
        }

    def _fixture(self, make: Callable[..., Bot], setting: Any, split: str) -> Fixture:
        """Return a table of `make(setting, seed)`, which is one of our agents.

        A spec would not do: it would give way to a user's run folder of the same name.
        """
        rivals = Rivals.of([Recipe(functools.partial(make, setting))], self.rules, self.seed)
        family = BY_NAME[setting].family if make is StyleAgent else None
        return Fixture(rivals.name, split, rivals, family)

    def _named_styles(self, split: str) -> list[Fixture]:
        """Return a table of each named test style."""
        return [self._fixture(StyleAgent, name, split) for name in names_in("test")]


def share_at_limit(tables: Sequence[Played]) -> float:
    at_limit = sum(int(table.outcomes.deals_at_limit.sum()) for table in tables)
    played = sum(int(table.outcomes.deals_played.sum()) for table in tables)
    return at_limit / played

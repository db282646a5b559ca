"""The tables of a suite, and the parts that they are cut into to be played as jobs.

A part's deals and rivals follow from the suite's seed, its table's name and its number. So no
figure depends on how many workers there are, or on which parts were played before a stop.
"""

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lingerstone.agents.names import is_built_in
from lingerstone.agents.opponents import Opponents, going_left, pool_name, weighted
from lingerstone.agents.spec_text import split_settings
from lingerstone.agents.specs import Recipe, make_bot, recipe_for
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.in_copies import with_own_luck
from lingerstone.envs.players.seating import Lineup, Pool, draw_tables
from lingerstone.helpers.errors import plain_name
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.seeds import derive_seed

from .duplicate import Conditions, Played, play_deals


@dataclass(frozen=True, eq=False)
class Rivals:
    """Whom the agent may meet at one table.

    Attributes:
        members: Every agent that may sit there.
        bots: One made from each, to ask for names and notes. Jobs make their own.
        lineups: int64 `[lineups, players - 1]`: which member takes each place, going left.
        weights: float `[lineups]`: how often each is drawn, in proportion.
        mixed: Whether each place draws a lineup of its own, and takes that one's member for it.
    """

    members: tuple[Recipe, ...]
    bots: tuple[Bot, ...]
    lineups: np.ndarray
    weights: np.ndarray
    mixed: bool = False

    @classmethod
    def of(cls, opponents: Opponents, rules: Rules, seed: int) -> "Rivals":
        """Read a pool, and refuse any member that cannot play. A list is never taken as a table."""
        numbers: dict[object, int] = {}
        members: list[Recipe] = []
        lineups = []
        weights = []
        for table, weight in weighted(opponents):
            if weight == 0:
                continue
            specs = going_left(table, rules.players)
            keys = [spec if isinstance(spec, str) else id(spec) for spec in specs]
            for key, spec in zip(keys, specs, strict=True):
                if key not in numbers:
                    numbers[key] = len(members)
                    members.append(recipe_for(spec))
            lineups.append([numbers[key] for key in keys])
            weights.append(weight)

        bots = [_make_rival(member, seed, number) for number, member in enumerate(members)]
        for bot in bots:
            bot.check_fit(rules)
        return cls(tuple(members), tuple(bots), np.array(lineups), np.array(weights))

    @property
    def pool(self) -> Pool:
        return [
            Lineup.going_left([self.bots[number] for number in lineup], weight)
            for lineup, weight in zip(self.lineups, self.weights.tolist(), strict=True)
        ]

    @property
    def name(self) -> str:
        return pool_name(self.pool)

    def as_specs(self) -> tuple[tuple[tuple[str | None, ...], float], ...]:
        """Return each lineup with its weight. A member is `None` unless a name alone makes it."""
        texts = [member.text if member.file is None else None for member in self.members]
        specs = [text if text and is_plainly_built_in(text) else None for text in texts]
        tables = [tuple(specs[number] for number in lineup) for lineup in self.lineups]
        return tuple(zip(tables, self.weights.tolist(), strict=True))

    def alone(self, lineup: int) -> "Rivals":
        """Return the rivals of a table at which this lineup always plays."""
        return Rivals(self.members, self.bots, self.lineups[[lineup]], self.weights[[lineup]])

    def draw(self, episodes: int, seed: int) -> np.ndarray:
        """int64 `[episodes, players - 1]`: the member at each place in each episode."""
        random = np.random.default_rng(seed)
        return draw_tables(self.lineups, self.weights, episodes, random, self.mixed)


def is_plainly_built_in(spec: str) -> bool:
    """Whether it names an agent of ours, and nothing else. A lookahead may name a user's code."""
    name, _ = split_settings(spec)
    return is_built_in(name) and plain_name(spec.partition(":")[0]) != "lookahead"


def _make_rival(member: Recipe, seed: int, number: int) -> Bot:
    return make_bot(member, derive_seed(seed, "against", number))


@dataclass(frozen=True, eq=False)
class Fixture:
    """One table of a protocol.

    Attributes:
        against: Its name, which no other table of the suite has.
        split: The group of tables that it counts in, such as `test`.
        rivals: Who sits there.
        family: That of its style, if it has just one.
    """

    against: str
    split: str
    rivals: Rivals
    family: str | None = None


class Role(enum.Enum):
    """Who plays the measured seat, and how."""

    AGENT = "agent"
    FORGETFUL = "agent, made to forget"
    OWN = "the table's own agent"


class Sitting(NamedTuple):
    """All the episodes that are played at one table in one role."""

    fixture: Fixture
    role: Role = Role.AGENT


class Part(NamedTuple):
    """So many episodes of a sitting, which make one job. `purpose` chooses their deals."""

    sitting: Sitting
    purpose: str
    episodes: int

    def key(self, agent: int) -> str:
        """Name the part, as played by the suite's agent of this number.

        What a table's own agent plays is the same for all, so it counts as the first's.
        """
        fixture, role = self.sitting
        return f"{0 if role is Role.OWN else agent}; {role.name}; {fixture.split}; {self.purpose}"


def job_for(
    part: Part, agent: Recipe, rules: Rules, seed: int, conditions: Conditions, keep_cards: bool
) -> Job[Played]:
    """Return the job that plays a part. Its role says whether the agent is made to forget."""
    fixture, role = part.sitting
    rivals = fixture.rivals
    if len(rivals.lineups) == 1:
        lineups = rivals.lineups
        lineup_of_episode = None
    else:
        drawn = rivals.draw(part.episodes, derive_seed(seed, part.purpose, "rivals"))
        lineups, lineup_of_episode = np.unique(drawn, axis=0, return_inverse=True)
        lineup_of_episode = lineup_of_episode.ravel()
    numbers = np.unique(lineups).tolist()  # only these members need be sent to a worker
    order = _Order(
        rules=rules,
        seed=seed,
        purpose=part.purpose,
        episodes=part.episodes,
        conditions=replace(conditions, forget=role is Role.FORGETFUL),
        keep_cards=keep_cards and role is not Role.OWN,
        numbers=numbers,
        lineups=lineups,
        lineup_of_episode=lineup_of_episode,
    )
    player = rivals.members[0] if role is Role.OWN else agent
    arguments = (player, *(rivals.members[number] for number in numbers))
    return Job(f"against {fixture.against}", functools.partial(_play, order), arguments)


@dataclass(frozen=True, kw_only=True)
class _Order:
    """All that a job needs beside the agents, which must be arguments of their own to be copied."""

    rules: Rules
    seed: int
    purpose: str
    episodes: int
    conditions: Conditions
    keep_cards: bool
    numbers: Sequence[int]  # of the members that the job is given, in order
    lineups: np.ndarray
    lineup_of_episode: np.ndarray | None


def _play(order: _Order, agent: Recipe, *members: Recipe, on_progress: OnProgress) -> Played:
    luck = derive_seed(order.seed, order.purpose, "luck")
    bot = with_own_luck(make_bot(agent, derive_seed(order.seed, "agent")), luck)
    rivals = {
        number: with_own_luck(_make_rival(member, order.seed, number), luck, number)
        for number, member in zip(order.numbers, members, strict=True)
    }
    pool = [Lineup.going_left([rivals[number] for number in one]) for one in order.lineups.tolist()]
    return play_deals(
        bot,
        pool,
        order.rules,
        order.episodes,
        order.seed,
        order.purpose,
        order.conditions,
        lineups=order.lineup_of_episode,
        keep_cards=order.keep_cards,
        on_progress=on_progress,
    )

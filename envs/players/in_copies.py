"""Giving each seat of each game its own copy of a user's agent that has `act`.

Such an agent may keep anything on itself, as it could in its owner's own loop. So the copy is the
seat's memory: it is made at the seat's first turn, and dropped with the episode. The user's own
object is never asked. Two things can go beyond what a copy holds:

    Something large, such as weights.   The agent *rehearses* one made-up game. Whatever large part
                                        that leaves unchanged is shared by all the copies.
    A connection, or a global.          It can serve only one game at a time. A global counts as a
                                        connection if one seat's game changes another's cards by it.
"""

import contextlib
import copy
import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.probes import global_generators

from .bots import Bot, Turns
from .copying import (
    LARGE,
    Template,
    is_parameter,
    is_tensor,
    is_weights,
    luck_kept,
)
from .marks import Mark, marks_of
from .memory import Memory
from .outside_state import outside_state, outside_variables
from .rehearsal import (
    MOST_TURNS_REHEARSED,
    Rehearsal,
    large_parts,
    made_up_game,
    template_of,
    tried_template,
)
from .users_bots import UsersBot

TURNS_COMPARED = 32  # at least, to see whether one seat's game changes another's cards

# By the `id` of each connection, the game that began last with it.
_latest_game: dict[int, object] = {}


def seated(bot: Bot, rules: Rules) -> Bot:
    """The bot to put in seats. Every place that asks an agent for cards goes through this.

    An agent with a memory, or with only `act_batch`, has said that one object serves many games.
    So has one whose `act_batch` proves to leave it as it was.
    """
    if not isinstance(bot, UsersBot) or bot.has_memory or not bot.has_own_act:
        return bot
    if rules not in bot.as_seated:
        agent = bot.original
        outside = outside_variables(agent, [type(agent)])
        with global_generators(None), luck_kept((agent, outside)):  # so rehearsing moves no figure
            is_shared = bot.takes_batches and not Rehearsal(bot, rules, in_batches=True).changed
            bot.as_seated[rules] = bot if is_shared else InCopies(bot, rules)
    return bot.as_seated[rules]


def seated_in_samples(bot: Bot, rules: Rules) -> Bot:
    """The same for a search, which spares an agent that keeps nothing all its earlier turns."""
    bot = seated(bot, rules)
    if isinstance(bot, InCopies) and not bot.bot.takes_batches and bot.keeps_nothing():
        return bot.bot
    return bot


def with_own_luck(bot: Bot, *purpose: int) -> Bot:
    """The bot for one of several jobs, which would otherwise all replay its generators' streams."""
    if isinstance(bot, UsersBot):
        with contextlib.suppress(Exception):  # one that cannot be copied carries its streams on
            template = Template(bot.original, is_weights)
            if template.generators:
                twin = copy.copy(bot)
                twin.original, twin.as_seated = template.copy(*purpose), {}
                return twin
    return bot


def has_a_connection(bot: Bot, rules: Rules) -> bool:
    """Whether a part of it cannot be copied, so that it must never meet a deal twice."""
    bot = seated(bot, rules)
    return isinstance(bot, InCopies) and bool(bot.connections)


def refusal_of_several_seats(bot: Bot, rules: Rules) -> InputError | None:
    """What its second seat would say, if it can have only one."""
    bot = seated(bot, rules)
    return bot.refusal() if isinstance(bot, InCopies) and bot.connections else None


@dataclasses.dataclass
class _Copy:
    """A row of memory, once its seat has had a turn. Until then the row is a seed."""

    agent: Any
    weights: list[Any]  # what it shares with the other copies
    game: object = None  # stands for its game, if it has a connection

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Copy":
        return dataclasses.replace(self, agent=template_of(self.agent, self.weights).copy())


class _Outside(NamedTuple):
    """What is known of the variables that all the copies of an agent share."""

    variable: str | None = None  # the name of one that the agent may change as it plays
    mixes_games: bool = False  # whether one seat's game then changes the cards of another


class InCopies(Bot):
    """A user's agent, whose memory is a copy of itself.

    Attributes:
        connections: Whatever it holds that can serve only one seat of one game at a time.
    """

    takes_batches = False
    asked_when_forced = True
    has_memory = True

    def __init__(self, bot: UsersBot, rules: Rules, outside: _Outside | None = None) -> None:
        self.bot = bot
        self.name = bot.name
        self.scores_are = bot.scores_are
        self.home_rules = bot.home_rules
        self._rules = rules
        self._keeps_nothing: bool | None = None
        self.connections: list[Any] = []
        self._find_weights()
        self._outside = outside or (_Outside() if self.connections else self._look_outside())
        if self._outside.mixes_games:
            self.connections = [bot.original]
        if self.connections:
            bot.notes.add(
                f"{self._why_not_copied()}, so it plays one game at a time, without duplicate play"
            )

    @property
    def agent(self) -> Any:
        return self.bot.agent

    def check_fit(self, rules: Rules) -> list[str]:
        return self.bot.check_fit(rules)

    def reseeded(self, seed: int) -> Bot:
        twin = self.bot.reseeded(seed)
        assert isinstance(twin, UsersBot)
        return self if twin is self.bot else InCopies(twin, self._rules, self._outside)

    def first_memory(self, seeds: np.ndarray) -> Memory:
        return seeds.tolist()

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        views = list(turns.views)
        copies = self._copies(views, memory)
        cards = [
            self.bot.ask(one.agent, view, None, turns.strict)[0]
            for view, one in zip(views, copies, strict=True)
        ]
        return np.array(cards, np.int64), copies

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        copies = self._copies([view], memory)
        return self.bot.ask(copies[0].agent, view, None)[0], copies

    def opinion(self, view: View, memory: Memory) -> dict[Card, float]:
        [one] = self._copies([view], memory)
        return self.bot.ask_for_scores(one.agent, view.asked_with(skips_forced=False), None)

    def _copies(self, views: list[View], memory: Memory) -> list[_Copy]:
        """The copy for each view. A new one is of the agent as its owner has it now."""
        copies = list(memory)
        template = None
        for index, row in enumerate(memory):
            if isinstance(row, int):
                template = template or self._fresh_template()
                copies[index] = self._begin(template, row, views[index])
        if self.connections:
            for one in copies:
                if any(_latest_game.get(id(held)) is not one.game for held in self.connections):
                    raise self.refusal()
        return copies

    def _begin(self, template: Template, seed: int, view: View) -> _Copy:
        one = _Copy(template.copy(seed, view.seat, view.deal), self._weights)
        if self.connections:
            one.game = object()
            _latest_game.update((id(held), one.game) for held in self.connections)
        return one

    def _fresh_template(self) -> Template:
        template = template_of(self.bot.original, self._weights)
        if template.size > 2 * self._size + LARGE:  # its owner has given it new weights
            return self._find_weights()
        return template

    def _find_weights(self) -> Template:
        has_large_parts = bool(large_parts(self.bot.original))
        self._weights = Rehearsal(self.bot, self._rules).unchanged if has_large_parts else []
        template = tried_template(self.bot.original, self.bot.original, self._weights)
        self._size = template.size
        self.connections = template.connections or self.connections
        self._weights += template.connections
        return template

    # What its copies cannot keep apart.

    def refusal(self) -> InputError:
        """The error for a place that needs an agent with a connection in several seats at once."""
        advice = (
            "If that keeps nothing about a game, give the agent a __deepcopy__ method that returns "
            "a copy which shares it; or else one that opens a new one"
        )
        if self._outside.mixes_games:
            advice = "Keep what it knows of a game on self instead"
        return InputError(
            f"{self._why_not_copied()}, so it can have only one seat of one game at a time, and "
            f"here it needs more. {advice}"
        )

    def _why_not_copied(self) -> str:
        if self._outside.mixes_games:
            variable = self._outside.variable
            return f"the agent {self.name} plays by {variable}, which all its seats and games share"
        held = self.connections[0]
        what = "itself" if held is self.bot.original else f"its {type(held).__name__}"
        return f"the agent {self.name} cannot copy {what}"

    @property
    def plays_alone(self) -> bool:
        """Whether a measurement must give it one game at a time."""
        return bool(self.connections or self._outside.variable)

    def _look_outside(self) -> _Outside:
        """If its code can reach a variable that its copies share, rehearse to see what it does."""
        agent = self.bot.original
        template = template_of(agent, self._weights)
        code = [type(agent), *template.shared]
        before = outside_state(agent, code)
        if not before:
            return _Outside()
        # A variable that has grown by an earlier rehearsal would not grow by the same deals again.
        first_deal = sum(mark.size for mark in before.values())
        game = made_up_game(self.bot, template.copy(), self._rules, first_deal, seat=0)
        changed = set()
        for turns in (2, MOST_TURNS_REHEARSED):  # since it may end as it began
            list(itertools.islice(game, turns))
            changed |= {name for name, _ in outside_state(agent, code).items() ^ before.items()}
        suspects = sorted(changed) or [name for name, mark in before.items() if not mark.is_whole]
        if not suspects:
            return _Outside()
        turns = 0
        for deal in range(first_deal, first_deal + TURNS_COMPARED):
            alone = self._rehearse(template, (deal, 0))
            if alone != self._rehearse(template, (deal, 0)):
                self.bot.notes.add(
                    f"the agent {self.name} may change {suspects[0]}, which all its seats and "
                    "games share; if it chooses its cards by that, keep it on self instead"
                )
                break  # since its cards vary anyway, nothing can be told from them
            if alone != self._rehearse(template, (deal, 0), (deal, 1), (deal + 1, 0)):
                return _Outside(suspects[0], mixes_games=True)
            turns += len(alone)
            if turns >= TURNS_COMPARED:
                break
        return _Outside(suspects[0])

    def _rehearse(self, template: Template, *games: tuple[int, int]) -> list[Card | None]:
        """Let copies take turns in made-up games, each a deal and a seat. Give the first's cards.

        What the others draw from the global generators makes no difference to the first.
        """
        copies = [template.copy() for _ in games]
        first, *others = (
            made_up_game(self.bot, agent, self._rules, *game)
            for agent, game in zip(copies, games, strict=True)
        )
        cards: list[Card | None] = []
        with global_generators(0):
            while not cards or cards[-1] is not None:
                with global_generators(None):
                    for game in others:
                        next(game, None)
                cards.append(next(first, None))
        return cards

    def shared_arrays(self) -> list[Mark]:
        """The marks of the arrays that its copies share, to see whether they stay as they are."""
        arrays = [one for one in self._weights if isinstance(one, np.ndarray) or is_tensor(one)]
        return marks_of([one for one in arrays if not is_parameter(one)])

    def keeps_nothing(self) -> bool:
        """Whether a few made-up games leave it as it was, but for drawing random numbers."""
        if self._keeps_nothing is None:
            self._keeps_nothing = not self.connections and not any(
                Rehearsal(self.bot, self._rules, number).changed
                for number in range(self._rules.players)
            )
        return self._keeps_nothing

"""Giving each seat of each game its own copy of a user's agent that has `act`.

Such an agent may keep anything on itself, as it could in its owner's own loop. So the copy is the
seat's memory: it is made at the seat's first turn, and dropped with the episode. The user's own
object is never asked. Two things can go beyond what a copy holds:

    Something large, such as weights.   The agent *rehearses* one made-up game. Whatever large part
                                        that leaves unchanged is shared by all the copies.
    A connection, or a global.          It can serve only one game at a time. See `plays_alone`.
"""

import contextlib
import copy
import dataclasses
import random
import types
from typing import Any

import numpy as np

from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game, View
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import derive_seed

from .agents import AgentError
from .bots import Bot, Turns
from .copying import (
    HUGE,
    LARGE,
    Mark,
    Template,
    base_of,
    contents_of,
    is_parameter,
    is_tensor,
    is_weights,
    marks_of,
)
from .memory import Memory
from .outside_state import outside_state
from .users_bots import UsersBot

MOST_PARTS = 64  # a container with more is taken as a whole
MOST_TURNS_REHEARSED = 40
LARGEST_ARRAY_RESTORED = 2**24  # bytes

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
        is_shared = bot.takes_batches and not _Rehearsal(bot, rules, in_batches=True).changed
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


def refuse_in_several_seats(bot: Bot, rules: Rules) -> None:
    """Say before any game what its second seat would say."""
    bot = seated(bot, rules)
    if isinstance(bot, InCopies) and bot.connections:
        raise bot.refusal()


@dataclasses.dataclass
class _Copy:
    """A row of memory, once its seat has had a turn. Until then the row is a seed."""

    agent: Any
    weights: list[Any]  # what it shares with the other copies
    game: object = None  # stands for its game, if it has a connection

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Copy":
        return dataclasses.replace(self, agent=_template(self.agent, self.weights).copy())


class InCopies(Bot):
    """A user's agent, whose memory is a copy of itself."""

    takes_batches = False
    asked_when_forced = True
    has_memory = True

    def __init__(self, bot: UsersBot, rules: Rules) -> None:
        self.bot = bot
        self.name = bot.name
        self.scores_are = bot.scores_are
        self.home_rules = bot.home_rules
        self._rules = rules
        self._keeps_nothing: bool | None = None
        self._has_played = False
        self._outside_at_first: dict[str, Mark] | None = None
        self._plays_alone: bool | None = None
        self._find_weights()

    @property
    def agent(self) -> Any:
        return self.bot.agent

    def check_fit(self, rules: Rules) -> list[str]:
        return self.bot.check_fit(rules)

    def reseeded(self, seed: int) -> Bot:
        return seated(self.bot.reseeded(seed), self._rules)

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
        self._has_played = True
        one = _Copy(template.copy(seed, view.seat, view.deal), self._weights)
        if self.connections:
            one.game = object()
            _latest_game.update((id(held), one.game) for held in self.connections)
        return one

    def _fresh_template(self) -> Template:
        template = _template(self.bot.original, self._weights)
        if template.size > 2 * self._size + LARGE:  # its owner has given it new weights
            return self._find_weights()
        return template

    def _find_weights(self) -> Template:
        has_large_parts = bool(_large_parts(self.bot.original))
        self._weights = _Rehearsal(self.bot, self._rules).unchanged if has_large_parts else []
        template = _tried_template(self.bot.original, self.bot.original, self._weights)
        self._size = template.size
        self.connections = template.connections
        self._weights += self.connections
        if self.connections:
            self.bot.notes.add(
                f"{self._why_not_copied()}, so it plays one game at a time, without duplicate play"
            )
        return template

    # What its copies cannot keep apart.

    def refusal(self) -> InputError:
        """The error for a place that needs an agent with a connection in several seats at once."""
        return InputError(
            f"{self._why_not_copied()}, so it can have only one seat of one game at a time, and "
            "here it needs more. If that keeps nothing about a game, give the agent a "
            "__deepcopy__ method that returns a copy which shares it; or else one that opens "
            "a new one"
        )

    def _why_not_copied(self) -> str:
        held = self.connections[0]
        what = "itself" if held is self.bot.original else f"its {type(held).__name__}"
        return f"the agent {self.name} cannot copy {what}"

    def plays_alone(self) -> bool:
        """Whether it needs one game at a time. Ask between such games, until it says no.

        If its code can reach any variable that its copies share, then its first game shows whether
        it changes one.
        """
        if self.connections:
            return True
        if self._plays_alone is not None:
            return self._plays_alone
        agent = self.bot.original
        outside = outside_state(agent, [type(agent), *_template(agent, self._weights).shared])
        if self._outside_at_first is None:
            self._outside_at_first = outside
            self._has_played = False
        if outside and not self._has_played:
            return True
        changed = sorted({name for name, _ in outside.items() ^ self._outside_at_first.items()})
        if changed:
            self.bot.notes.add(
                f"the agent {self.name} changes {changed[0]}, which all its seats and games share; "
                "if it chooses its cards by that, keep it on self instead"
            )
        self._plays_alone = bool(changed)
        return self._plays_alone

    def keeps_nothing(self) -> bool:
        """Whether a few made-up games leave it as it was, but for drawing random numbers."""
        if self._keeps_nothing is None:
            self._keeps_nothing = not self.connections and not any(
                _Rehearsal(self.bot, self._rules, number).changed
                for number in range(self._rules.players)
            )
        return self._keeps_nothing


def _template(agent: Any, weights: list[Any]) -> Template:
    shared = set(map(id, weights))
    return Template(agent, lambda part: id(part) in shared)


def _tried_template(agent: Any, holder: Any, weights: list[Any]) -> Template:
    """If making a copy fails in any way, then the whole agent counts as a connection."""
    with contextlib.suppress(Exception):
        template = _template(holder, weights)
        template.copy(0)
        return template
    template = _template(holder, [agent, *(part for part, _ in _large_parts(agent))])
    template.connections = [agent]
    return template


class _Rehearsal:
    """One seat of one made-up game, played by a copy of an agent.

    Attributes:
        changed: Whether the copy ended otherwise than it began.
        unchanged: The large parts of the agent that did not.
    """

    def __init__(
        self, bot: UsersBot, rules: Rules, seat: int = 0, in_batches: bool = False
    ) -> None:
        sized = _large_parts(bot.original)
        parts = [part for part, _ in sized]
        lent = [part for part, size in sized if _is_lent(part, size)]
        agent, copied_parts = _tried_template(bot.original, (bot.original, parts), lent).copy()
        arrays = [one for one in lent if isinstance(one, np.ndarray) and one.flags.writeable]
        backups = [(one, one.copy()) for one in arrays if one.nbytes <= LARGEST_ARRAY_RESTORED]

        before = marks_of([agent, *copied_parts])
        with contextlib.suppress(AgentError):  # a real game will report it
            _play_made_up_game(bot, agent, rules, seat, in_batches)
        after = marks_of([agent, *copied_parts])

        self.changed = before[0] != after[0]
        triples = zip(parts, before[1:], after[1:], strict=True)
        self.unchanged = [part for part, then, now in triples if then == now]
        for array, backup in backups if self.changed else ():
            array[...] = backup


def _play_made_up_game(
    bot: UsersBot, agent: Any, rules: Rules, seat: int, in_batches: bool
) -> None:
    game = Game(rules, derive_seed(seat, "rehearsal"))
    others = random.Random(seat)
    turns = 0
    while not game.is_over and turns < MOST_TURNS_REHEARSED:
        card = others.choice(game.legal)
        if game.player == seat:
            turns += 1
            ask = bot.ask_as_a_batch if in_batches else bot.ask
            answer, _ = ask(agent, game.view(), None, strict=False)
            card = answer if answer in game.legal else card
        game.play(card)


def _is_lent(part: Any, size: int) -> bool:
    """Whether a rehearsal uses this large part itself, and not a copy of it."""
    if is_parameter(part) or isinstance(part, np.ndarray):
        return True
    return size >= HUGE and not _parts_in(part)


def _large_parts(agent: Any) -> list[tuple[Any, int]]:
    """All that is LARGE in an agent, at any depth, with its size in bytes."""
    found = []
    met = {id(agent)}
    level = [agent]
    while level:
        inner = {id(one): one for part in level for one in _parts_in(part) if id(one) not in met}
        met.update(inner)
        parts = list(inner.values())
        sizes = [mark.size for mark in marks_of(parts, read_arrays=False)]
        large = [(part, size) for part, size in zip(parts, sizes, strict=True) if size >= LARGE]
        found += large
        level = [part for part, _ in large]
    return found


def _parts_in(thing: Any) -> list[Any]:
    if isinstance(thing, dict | list | tuple):
        items = thing.values() if isinstance(thing, dict) else thing
        return list(items) if len(items) <= MOST_PARTS else []
    if isinstance(thing, np.ndarray) or is_tensor(thing):
        return [] if base_of(thing) is thing else [base_of(thing)]
    if isinstance(thing, types.FunctionType):
        return [one for cell in thing.__closure__ or () for one in contents_of(cell)]
    state: Any = object.__getstate__(thing)
    groups = state if isinstance(state, tuple) else (state,)  # its __dict__, and its slots
    return [part for group in groups if group for part in group.values()]

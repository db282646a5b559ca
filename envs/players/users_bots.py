"""The door through which a user's agent comes in, and the checking of all that it answers.

This is the only file that looks at which methods and attributes a user's agent has.
"""

import contextlib
import inspect
import itertools
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from lingerstone.envs.core.cards import as_cards, card_id, names
from lingerstone.envs.core.view import refusal
from lingerstone.envs.engine.bits import CARDS, Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View, Views
from lingerstone.helpers.errors import InputError, brief

from .agents import AgentError
from .bots import NO_CARD, Bot, BuiltInAgent, Turns
from .copying import is_tensor
from .identity import Identity, TrainingRecord, identity_of
from .memory import (
    Form,
    Memory,
    each_row,
    form_of,
    join_rows,
    require_form,
    require_rows,
    with_rows_apart,
)


def is_agent(thing: object) -> bool:
    """Whether this is an object, and not a class, that has `act` or `act_batch`."""
    if isinstance(thing, type):
        return False
    return isinstance(thing, Bot) or _has(thing, "act") or _has(thing, "act_batch")


def as_bot(agent: Any) -> Bot:
    """The bot for any agent. A bot comes back as it is."""
    if isinstance(agent, Bot) and not (_replaces(agent, "act") or _replaces(agent, "act_batch")):
        return agent
    if not is_agent(agent):
        raise InputError(f"{brief(agent)} is not an agent: it has no act or act_batch method")
    return UsersBot(agent)


def _has(agent: object, method: str) -> bool:
    return callable(getattr(agent, method, None))


def _replaces(agent: object, method: str) -> bool:
    """Whether a user has changed how one of our agents chooses, as by subclassing TorchAgent."""
    if not isinstance(agent, BuiltInAgent):
        return False
    return getattr(getattr(agent, method), "__func__", None) is not getattr(BuiltInAgent, method)


def _home_rules_of(agent: Any, name: str) -> Rules | None:
    """From the optional attribute `trained_on` of a user's agent."""
    rules = getattr(agent, "trained_on", agent.home_rules if isinstance(agent, Bot) else None)
    if rules is not None and not isinstance(rules, Rules):
        raise InputError(
            f"trained_on of the agent {name} must be Rules, such as env.rules, not {brief(rules)}"
        )
    return rules


class UsersBot(Bot):
    """A user's agent. It is given copies of views alone, and every answer is checked.

    This asks the one object about every game. See `in_copies.py` for those that must not be.

    Attributes:
        original: The user's object.
        has_own_act: Whether it has an `act` that is not ours.
        as_seated: What `seated` has made of it, for each table.
        notes: What was found out about it then.
    """

    def __init__(self, agent: Any) -> None:
        self.original = agent
        self.name = str(getattr(agent, "name", type(agent).__name__))
        self.has_memory = _has(agent, "initial_memory")
        self.home_rules = _home_rules_of(agent, self.name)
        self.scores_are = None
        if _has(agent, "scores"):
            self.scores_are = str(getattr(agent, "scores_are", None) or "score")
        # If a subclass of ours replaces only one of the two methods, that one is how it plays.
        replaces_act, replaces_batch = _replaces(agent, "act"), _replaces(agent, "act_batch")
        self.takes_batches = _has(agent, "act_batch") and (replaces_batch or not replaces_act)
        self.asked_when_forced = not self.takes_batches
        self.has_own_act = replaces_act if isinstance(agent, BuiltInAgent) else _has(agent, "act")
        self.as_seated: dict[Rules, Bot] = {}
        self.notes: set[str] = set()

    @property
    def agent(self) -> Any:
        return self.original

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        if self.takes_batches:
            legal = turns.store.states["legal"][turns.rows]
            return self._ask_batch(self.original, turns.views, legal, memory, turns.strict)
        memories = each_row(memory, len(turns.rows)) if self.has_memory else itertools.repeat(None)
        answers = [
            self.ask(self.original, view, own, turns.strict)
            for view, own in zip(turns.views, memories, strict=False)
        ]
        cards = np.array([card for card, _ in answers], np.int64)
        if not self.has_memory:
            return cards, None
        with _blaming(f"agent {self.name} gave a bad memory from act"):
            return cards, join_rows([own for _, own in answers])

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        ask = self.ask_as_a_batch if self.takes_batches else self.ask  # as in an arena
        return ask(self.original, view, memory)

    def opinion(self, view: View, memory: Memory) -> dict[Card, float]:
        return self.ask_for_scores(self.original, view.asked_with(self.takes_batches), memory)

    def first_memory(self, seeds: np.ndarray) -> Memory:
        if not self.has_memory:
            return None
        return initial_memory_of(self.original, self.name, seeds)

    def check_fit(self, rules: Rules) -> list[str]:
        inherited = self.original.check_fit(rules) if isinstance(self.original, Bot) else []
        return [*inherited, *sorted(self.notes)]

    def identity(self, rules: Rules) -> Identity:
        inherited = (
            identity_of(self.original, rules).players if isinstance(self.original, Bot) else ()
        )
        return Identity((identity_of_code(type(self.original)), *inherited), self.name)

    def training_record(self, rules: Rules) -> TrainingRecord | None:
        return declared_training_record(self.original)

    def _with(self, memory: Memory) -> tuple[Memory, ...]:
        """The arguments that follow the view in a call to the agent."""
        return (memory,) if self.has_memory else ()

    # In each of these, `agent` is the original or a copy of it.

    def ask_for_scores(self, agent: Any, view: View, memory: Memory) -> dict[Card, float]:
        """What its `scores` gives for the legal cards."""
        try:
            scores = agent.scores(view, *self._with(memory))
        except (Exception, SystemExit) as error:
            raise self._blame(view, f"raised {_kind_of(error)} in scores(): {error}") from error
        is_mapping = isinstance(scores, Mapping)
        if not is_mapping or not all(isinstance(scores.get(card), Real) for card in view.legal):
            raise self._blame(view, "must return from scores() a number for each legal card, by id")
        return {card: float(scores[card]) for card in view.legal}

    def ask_as_a_batch(
        self, agent: Any, view: View, memory: Memory, strict: bool = True
    ) -> tuple[Card, Memory]:
        """Its card for one view, through `act_batch`."""
        if len(view.legal) == 1:
            return view.legal[0], memory
        views, legal = Views.of(view, skips_forced=True), view.stored().states["legal"]
        cards, memory = self._ask_batch(agent, views, legal, memory, strict)
        return cards.item(), memory

    def ask(
        self, agent: Any, view: View, memory: Memory, strict: bool = True
    ) -> tuple[Card, Memory]:
        """Its card, through `act`. Unless `strict`, an illegal one becomes NO_CARD."""
        legal = view.legal
        form = form_of(memory) if self.has_memory else None  # now, since it may change in place
        try:
            answer = agent.act(view, memory) if self.has_memory else agent.act(view)
        except (Exception, SystemExit) as error:
            raise self._blame(view, f"raised {_kind_of(error)}: {error}") from error
        if self.has_memory:
            answer, memory = self._split(answer, "act", form, rows=1)
        try:
            card = card_id(answer)
        except InputError as error:
            if strict:
                raise self._blame(view, f"gave no card: {error}") from None
            return NO_CARD, memory
        if card in legal:
            return card, memory
        if strict:
            raise self._blame(view, f"broke the rules: {refusal(view, card)}")
        return NO_CARD, memory

    def _ask_batch(
        self, agent: Any, views: Views, legal: np.ndarray, memory: Memory, strict: bool = True
    ) -> tuple[np.ndarray, Memory]:
        """`legal` is the engine's own card sets, since the agent could write into its masks."""
        form = form_of(memory) if self.has_memory else None
        try:
            answer = agent.act_batch(views, *self._with(memory))
        except (Exception, SystemExit) as error:
            failure = f"agent {self.name} raised {_kind_of(error)} in act_batch: {error}"
            raise AgentError(failure) from error
        if self.has_memory:
            answer, memory = self._split(answer, "act_batch", form, rows=len(views))
        with _blaming(f"agent {self.name} gave no cards from act_batch"):
            cards = as_cards(_with_names_read(answer, strict), len(views))

        is_card = (cards >= 0) & (cards < CARDS)
        is_legal = is_card & (((legal >> np.where(is_card, cards, 0)) & 1) == 1)
        if is_legal.all():
            return cards, memory
        if not strict:
            return np.where(is_legal, cards, NO_CARD), memory
        index = int(is_legal.argmin())
        view, card = views[index], cards.item(index)
        why = refusal(view, card) if is_card[index] else f"{card} is not a card"
        raise self._blame(view, f"broke the rules in view {index} of {len(views)}: {why}")

    def _split(self, answer: Any, method: str, form: Form, rows: int) -> tuple[Any, Memory]:
        """What an agent with memory played, and its next memory, checked."""
        if not isinstance(answer, tuple) or len(answer) != 2:
            played = "card" if method == "act" else "cards"
            raise AgentError(
                f"agent {self.name} has initial_memory, so {method} must return "
                f"({played}, memory), not {brief(answer)}"
            )
        try:
            require_rows(answer[1], rows)
            require_form(answer[1], form)
        except InputError as error:
            failure = f"agent {self.name} gave a bad memory from {method}: {error}"
            raise AgentError(failure) from None
        return answer

    def _blame(self, view: View, what: str) -> AgentError:
        """An error that names the agent, and gives enough of the position to try it again."""
        played: list[Card] = []
        for event in view.history:
            if event.kind == "deal":
                played = []
            elif event.kind == "play":
                played += event.cards
        return AgentError(
            f"agent {self.name} {what}\n"
            f"  position: {view.rules}; deal {view.deal + 1}, dealt by player_{view.dealer}\n"
            f"  player_{view.seat} holds: {names(view.hand)}\n"
            f"  on the table: {names(card for _, card in view.trick) or 'nothing'}\n"
            f"  played so far: {names(played) or 'nothing'}"
        )


def _with_names_read(answer: Any, strict: bool) -> Any:
    """An answer from `act_batch` as ids, if it has any text or None in it.

    Unless `strict`, whatever in it is not a card becomes NO_CARD.
    """
    if is_tensor(answer) or (isinstance(answer, np.ndarray) and answer.dtype.kind in "iuf"):
        return answer
    try:
        items = np.asarray(answer, object)  # which leaves an id among names as a number
    except (TypeError, ValueError, RuntimeError):
        return answer  # for `as_cards` to refuse
    if items.ndim != 1 or not any(item is None or isinstance(item, str) for item in items):
        return items.tolist()
    cards = np.full(len(items), NO_CARD)
    for index, item in enumerate(items):
        try:
            cards[index] = card_id(item)
        except InputError as error:
            if strict:
                raise InputError(f"in view {index} of {len(items)}, {error}") from None
    return cards


def initial_memory_of(owner: Any, name: str, seeds: np.ndarray) -> Memory:
    """Call a user's `initial_memory(n)`, with `seeds` if it names them, and check what it gives."""
    try:
        if "seeds" in inspect.signature(owner.initial_memory).parameters:
            memory = owner.initial_memory(len(seeds), seeds=seeds)
        else:
            memory = owner.initial_memory(len(seeds))
    except (Exception, SystemExit) as error:
        failure = f"agent {name} raised {_kind_of(error)} in initial_memory: {error}"
        raise AgentError(failure) from error
    with _blaming(f"agent {name} gave a bad memory from initial_memory({len(seeds)})"):
        require_rows(memory, len(seeds))
    return with_rows_apart(memory)


def declared_training_record(agent: Any) -> TrainingRecord | None:
    """From the optional attribute `trained_against` of a user's agent."""
    opponents = getattr(agent, "trained_against", None)
    return None if opponents is None else TrainingRecord(opponents)


def identity_of_code(made_by: Any) -> str:
    """A user's agent is known by the class or function that made it."""
    return f"{getattr(made_by, '__module__', '')}:{getattr(made_by, '__qualname__', '')}"


@contextlib.contextmanager
def _blaming(failure: str) -> Iterator[None]:
    """Turn one of our checks' refusals into the agent's error."""
    try:
        yield
    except InputError as error:
        raise AgentError(f"{failure}: {error}") from None


def _kind_of(error: BaseException) -> str:
    return type(error).__name__

"""What the environments need from whoever plays in them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import Protocol

import numpy as np

from lingerstone.envs.batched import kernels as many
from lingerstone.envs.games.rules import Rules, copy_states
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed

from .cards import card_id, names
from .game import View, refusal

FIRST_ROW = np.zeros(1, np.int64)


class Agent(Protocol):
    def act(self, view: View) -> int: ...


class AgentError(InputError):
    """An agent raised an exception or chose a card that it may not play."""


class BatchAgent(ABC):
    """An agent that needs no history, and so can play many of the engine's states at once.

    In a batch its random choices come from each game's own stream, so that a game's result
    depends on that game's seed alone.
    """

    name: str

    def __init__(self, seed: int) -> None:
        self._seeds = np.random.default_rng(checked_seed(seed))

    @abstractmethod
    def choose(self, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A card for the seat to move in each of these rows."""

    def take_turns(self, states: np.ndarray, rows: np.ndarray, seats: np.ndarray) -> None:
        """Play once in each row, and optionally on while one of `seats[row]` is to move."""
        many.play_cards(states, rows, self.choose(states, rows))

    def check_fit(self, rules: Rules) -> list[str]:
        """Refuse a table that this agent cannot play, and return remarks on one that it can."""
        return []

    def act(self, view: View) -> int:
        require_turn(view)
        self.check_fit(view.rules)
        state = copy_states(view._state)
        state["player_stream"] = self._seeds.bit_generator.random_raw()
        return int(self.choose(state, FIRST_ROW)[0])


def require_turn(view: View) -> None:
    if not isinstance(view, View):
        raise InputError(
            f"an agent acts on a View, as from env.view(), not a {type(view).__name__}"
        )
    if not view._read("legal"):
        why = "the game is over" if view.is_over else f"player_{view.player} is to move"
        raise InputError(f"player_{view.seat} cannot act: {why}")


def name_of(agent: Agent) -> str:
    return str(getattr(agent, "name", type(agent).__name__))


def check_fit(agent: Agent, rules: Rules) -> list[str]:
    if isinstance(agent, str) or not callable(getattr(agent, "act", None)):
        raise InputError(f"{agent!r} is not an agent: it has no act(view) method")
    return agent.check_fit(rules) if isinstance(agent, BatchAgent) else []


def ask(agent: Agent, view: View) -> int:
    """The agent's card, checked. A failure names the agent and the position."""
    try:
        answer = agent.act(view)
    except (Exception, SystemExit) as error:
        raise _blame(agent, view, f"raised {type(error).__name__}: {error}") from error
    try:
        card = card_id(answer)
    except InputError as error:
        raise _blame(agent, view, f"gave no card: {error}") from None
    if not view._read("legal") >> card & 1:
        raise _blame(agent, view, f"broke the rules: {refusal(view, card)}")
    return card


def opinion(agent: Agent, view: View) -> dict[int, float]:
    """The agent's `scores(view)`; without that method, 1 for the legal card that it picks."""
    if not hasattr(agent, "scores"):
        choice = ask(agent, view)
        return {card: float(card == choice) for card in view.legal}
    try:
        scores = agent.scores(view)
    except (Exception, SystemExit) as error:
        raise _blame(agent, view, f"raised {type(error).__name__} in scores(): {error}") from error
    if not isinstance(scores, Mapping) or not all(
        isinstance(scores.get(card), Real) for card in view.legal
    ):
        raise _blame(agent, view, "must return from scores() a number for each legal card, by id")
    return {card: float(scores[card]) for card in view.legal}


def _blame(agent: Agent, view: View, what: str) -> AgentError:
    played = [event.cards[0] for event in view._events(view.deal) if event.kind == "play"]
    return AgentError(
        f"agent {name_of(agent)} {what}\n"
        f"  position: {view.rules}; deal {view.deal + 1}, dealt by player_{view.dealer}\n"
        f"  player_{view.seat} holds: {names(view.hand)}\n"
        f"  on the table: {names(card for _, card in view.trick) or 'nothing'}\n"
        f"  played so far: {names(played) or 'nothing'}"
    )

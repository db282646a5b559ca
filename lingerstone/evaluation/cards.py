"""Keeping the cards that an agent plays in some games, and playing them again without the agent.

The *cards* of some games are bytes. The first is 1 if the agent was asked even when it had only one
legal card, and else 0. Two halves of equal length follow. Each has a byte for every turn at which
the agent was asked, game after game, and one more at the end of each game.

    choices   Which of the legal cards it played, counting from the lowest id; or ILLEGAL; or END.
    draws     How many numbers it drew from the game's stream. Our compiled agents take their luck
              from the same stream as their rivals, who would play otherwise if it stood elsewhere.
"""

import numpy as np

from lingerstone.envs.core import kernels
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import CARDS, Card
from lingerstone.envs.engine.streams import GOLDEN_GAMMA
from lingerstone.envs.objects import View
from lingerstone.envs.players.asking import BotInManyGames
from lingerstone.envs.players.bots import NO_CARD, Bot, PolicyAddress, Turns
from lingerstone.envs.players.memory import SUBJECT, Memory
from lingerstone.helpers.errors import InputError

ILLEGAL = 254  # its answer was not a legal card
END = 255
_GAMMAS_INVERSE = np.uint64(pow(int(GOLDEN_GAMMA), -1, 2**64))  # a draw adds one gamma to a stream
_EVERY_CARD = np.arange(CARDS)


class CardKeeper(BotInManyGames):
    """Asks the agent as usual, and notes each answer.

    `episodes` is int64 `[rows]`, and is kept up to date by its owner: the game that each row has.
    """

    def __init__(self, bot: Bot, forgets: bool, illegal: str, episodes: np.ndarray) -> None:
        super().__init__(bot, forgets, illegal, SUBJECT)
        self._episodes = episodes
        no_turns = np.zeros(0, np.int64)
        self._turns_noted = [(no_turns, no_turns, no_turns, no_turns.astype(np.uint64))]

    def cards(self, store: GameStore, rows: np.ndarray, threads: int = 1) -> np.ndarray:
        streams = store.states["player_stream"][:, 0]
        before = streams[rows]
        cards = super().cards(store, rows, threads)
        legal = store.states["legal"][rows]
        self._turns_noted.append((self._episodes[rows], legal, cards, streams[rows] - before))
        return cards

    def finish(self, games: int) -> bytes:
        """Return the cards, and count the answers by them, so that a replay counts the same."""
        episodes, legal, cards, moved = map(np.concatenate, zip(*self._turns_noted, strict=True))
        choices = np.where(cards == NO_CARD, ILLEGAL, np.bitwise_count(legal & ((1 << cards) - 1)))
        draws = moved * _GAMMAS_INVERSE
        self.answers = len(cards)
        self.illegal_answers = int(np.count_nonzero(cards == NO_CARD))
        turns = np.stack([choices.astype(np.uint8), draws.astype(np.uint8)])
        ends = np.repeat(np.array([[END], [0]], np.uint8), games, axis=1)
        by_game = np.argsort(np.concatenate([episodes, np.arange(games)]), kind="stable")
        return bytes([self.bot.asked_when_forced]) + np.hstack([turns, ends])[:, by_game].tobytes()


class AskedFromPython(Bot):
    """A compiled agent whose cards are to be kept. It is asked just when a kernel would ask it."""

    needs_history = False
    asked_when_forced = True

    def __init__(self, bot: Bot, policy: PolicyAddress) -> None:
        self.name = bot.name
        self._bot = bot
        self._policy = policy

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        return kernels.ask_policy(turns.store.states, turns.rows, *self._policy), memory

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        return self._bot.choose_one(view, memory)


class Replay(Bot):
    """Plays kept cards, and refuses any that do not fit the games.

    Attributes:
        had_a_connection: Whether the agent had, and so was given a deal of its own for each game.
        episodes: As for `CardKeeper`. Whatever seats this bot sets it.
    """

    name = "the kept cards"
    needs_history = False
    episodes: np.ndarray

    def __init__(self, cards: bytes, games: int, illegal: str, had_a_connection: bool) -> None:
        if len(cards) % 2 == 0 or cards.count(END, 1, len(cards) // 2 + 1) != games:
            raise InputError(f"they are not those of {games:,} games")
        self._allows_illegal = illegal != "raise"
        self.had_a_connection = had_a_connection
        self.asked_when_forced = bool(cards[0])
        self._choices, self._draws = np.frombuffer(cards, np.uint8)[1:].reshape(2, -1)
        ends = np.flatnonzero(self._choices == END)
        self._next = np.concatenate([[0], ends[:-1] + 1])  # the place of each game's next turn

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        states = turns.store.states
        episodes = self.episodes[turns.rows]
        places = self._next[episodes]
        self._next[episodes] = places + 1
        choices = self._choices[places]
        legal = states["legal"][turns.rows]
        is_illegal = (choices == ILLEGAL) & self._allows_illegal
        fits = is_illegal | (choices < np.bitwise_count(legal))
        if not fits.all():
            raise InputError(f"game {episodes[~fits].min() + 1} lacks a legal card for a turn")
        states["player_stream"][turns.rows, 0] += self._draws[places] * GOLDEN_GAMMA
        legal_so_far = np.cumsum((legal[:, None] >> _EVERY_CARD) & 1, axis=1)
        cards = (legal_so_far > choices[:, None]).argmax(axis=1)
        return np.where(is_illegal, NO_CARD, cards), memory

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        raise NotImplementedError("a view does not say which of the games it is of")

"""What one seat knows of a game."""

from typing import TYPE_CHECKING

import numpy as np

from lingerstone.envs.engine import log, news
from lingerstone.envs.engine.bits import RANKS
from lingerstone.envs.engine.state import STATE
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed, derive_seed

from .cards import NAMES, SUIT_WORDS, members, names
from .events import NO_PAST, Event, Past, plan_words, seen_deals
from .evidence import sample_packs
from .public_state import PublicState
from .store import MAX_GAMES, GameStore, Seen

if TYPE_CHECKING:
    from lingerstone.envs.batched.batch import Batch

    from .game import Game

MAX_SAMPLED_PLAYS = 200_000_000


class View(PublicState):
    """What one seat knows, and no more. It keeps no link to the game that it came from."""

    def __init__(
        self, rules: Rules, seat: int, state: bytes, past: Past, recent: np.ndarray
    ) -> None:
        self.rules, self._seat, self._state = rules, seat, state
        self._past, self._recent = past, recent

    @classmethod
    def of(cls, rules: Rules, seat: int, seen: Seen, index: int) -> "View":
        """Internal: one of the views in `seen`, sharing nothing with the others."""
        state = bytes(seen.states[index * STATE.itemsize : (index + 1) * STATE.itemsize])
        recent = seen.words[seen.starts[index] : seen.starts[index + 1]].copy()
        return cls(rules, seat, state, seen.pasts.get(index, NO_PAST), recent)

    def seen(self) -> Seen:
        """Internal: the reverse of `of`."""
        starts = np.array([0, len(self._recent)], np.int64)
        return Seen(bytearray(self._state), self._recent, starts, {0: self._past})

    def log(self) -> np.ndarray:
        """Internal: the seat's log of the whole episode."""
        return np.concatenate([self._past.seen, self._recent])

    def stored(self, copies: int = 1) -> GameStore:
        """Internal: the engine's state with its hidden parts blank, and no history."""
        return GameStore(self.rules, bytearray(self._state) * copies)

    @property
    def seat(self) -> int:
        """Whose view it is."""
        return self._seat

    @property
    def hand(self) -> tuple[int, ...]:
        """The cards that this seat holds."""
        return members(self._read_each("hands")[self.seat])

    @property
    def observation(self) -> np.ndarray:
        """int8 `[size]`, as the environments give it. See `observation_slices`."""
        return self.stored().observe(self.seat)["observation"]

    @property
    def action_mask(self) -> np.ndarray:
        """int8 `[52]`: 1 for each legal card, and all 0 unless this seat is to move."""
        return self.stored().observe(self.seat)["action_mask"]

    @property
    def history(self) -> tuple[Event, ...]:
        """Everything that this seat has seen in the episode, oldest first."""
        events = self._past.events_through(self._recent)
        return (*events, Event("forfeit", self.player)) if self.ending == "forfeited" else events

    def sample(self, seed: int | None = None) -> "Game":
        """A game that this seat cannot tell from the real one, uniform over the deck orders.

        Args:
            seed: Fixes the sample, and the decks and reshuffles still to come in it.
        """
        from .game import Game  # which imports this module

        return Game.on(self._sample(1, seed))

    def sample_batch(self, num_games: int, seed: int | None = None) -> "Batch":
        """A batch of samples at this position, without autoreset, to write a search with.

        Every seat is the caller's. `batch.current()` and `batch.views()` give the position.

        Args:
            num_games: How many samples, up to 1,000,000.
            seed: Fixes them, and the decks and reshuffles still to come in them.
        """
        from lingerstone.envs.batched.batch import batch_of  # the one import against the layers

        seed, size = checked_seed(seed), whole_number("num_games", num_games, 1, MAX_GAMES)
        if size * len(self.log()) > MAX_SAMPLED_PLAYS:
            raise InputError(
                f"these samples would hold over {MAX_SAMPLED_PLAYS:,} plays; take fewer"
            )
        return batch_of(self._sample(size, seed), seed)

    def sample_starts(self, size: int, seed: int, seen: np.ndarray) -> tuple[GameStore, np.ndarray]:
        """Internal: samples of the last deals of its log as they began, and the cards to replay."""
        deals, plans = list(seen_deals(seen)), []
        for number, deal in enumerate(deals):
            past_seed = derive_seed(seed, "past", number)
            orders, _ = sample_packs(self.rules, self.seat, deal, past_seed, size)
            plans += [plan_words(number, pack, order) for pack, order in enumerate(orders)]
        room = len(seen) + len(plans) * log.ENTRY_WORDS
        future_seed = derive_seed(seed, "future")
        store = GameStore.dealt(
            self.rules, size, future_seed, deals[0].dealer, plans, room, deals[0].setup
        )
        return store, seen[seen & log.NOT_A_PLAY == 0] & news.CARD_BITS

    def _sample(self, size: int, seed: int | None) -> GameStore:
        store, cards = self.sample_starts(size, checked_seed(seed), self.log())
        store.replay(cards)
        if self.ending == "forfeited":
            store.forfeit()
        return store

    def __repr__(self) -> str:
        return f"<View of player_{self.seat}: {self.rules}; holding {names(self.hand)}>"


def why_not(view: View, card: int) -> str:
    """Which rule stops the seat to move from playing this card."""
    if card not in view.hand:
        return "it is not in the hand"
    if not view.trick:
        return "the first lead must be a trump"
    led = view.trick[0][1] // RANKS
    if view.legal[0] // RANKS == led:
        return f"{SUIT_WORDS[led]} were led, and a player who can follow suit must"
    return f"a player with no {SUIT_WORDS[led]} must play a trump"


def refusal(view: View, card: int) -> str:
    if view.is_over:
        return f"cannot play {NAMES[card]}: the game is over"
    legal = ", ".join(f"{NAMES[card]} ({card})" for card in view.legal)
    problem = f"cannot play {NAMES[card]} ({card}): {why_not(view, card)}"
    return f"player_{view.player} {problem}; legal cards: {legal}"

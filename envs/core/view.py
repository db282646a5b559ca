"""What one seat knows of a game."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lingerstone.envs.engine import log_words, news, seat_log
from lingerstone.envs.engine.bits import RANKS, Card, Seat
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import checked_seed, derive_seed

from .cards import NAMES, SUIT_WORDS, members, names
from .describing import describe
from .events import Event, Past, count_deals, plays_in, seen_deals
from .evidence import sample_packs
from .features import features_of
from .plans import plan_words
from .public_state import PublicState
from .seen import NewPlays, Seen, starts_of_one
from .store import MAX_GAMES, GameStore

if TYPE_CHECKING:
    from lingerstone.envs.batched.batch import Batch

    from .game import Game

MAX_SAMPLED_PLAYS = 200_000_000


class SampleMakers:
    """The functions that turn a store of sampled games into a `Game` or a `Batch`.

    Those two classes hand out views, so their modules import this one, and it cannot import them.
    Instead each of them sets its function on `sample_makers`, as `lingerstone` imports it.
    """

    game: Callable[[GameStore], "Game"]
    batch: Callable[[GameStore, int], "Batch"]  # it also takes a seed, for any later reset


sample_makers = SampleMakers()


class View(PublicState):
    """What one seat knows, and no more. It keeps no link to the game that it came from."""

    _skips_forced = False  # whether the seat's forced plays are made without asking it

    def __init__(
        self,
        rules: Rules,
        seat: Seat,
        state: bytes,
        past: Past,
        recent: np.ndarray,
        skips_forced: bool = False,
    ) -> None:
        self.rules = rules
        self._seat = seat
        self._state = state
        self._past = past
        self._recent = recent
        self._skips_forced = skips_forced

    @classmethod
    def of(
        cls, rules: Rules, seat: Seat, seen: Seen, index: int, skips_forced: bool = False
    ) -> "View":
        """Internal: one of the views in `seen`, as a copy from which no other can be reached."""
        recent = seen.recent_of(index).copy()
        return cls(rules, seat, seen.state_of(index), seen.past_of(index), recent, skips_forced)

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
    def features(self) -> np.ndarray:
        """float32 `[4, columns]`: one row of `Views.features`."""
        return features_of(self.rules, self.stored().states, np.array([self.seat]))[0]

    @property
    def history(self) -> tuple[Event, ...]:
        """Everything that this seat has seen in the episode, oldest first."""
        events = self._past.events_through(self._recent)
        if self.ending == "forfeited":
            return (*events, Event("forfeit", self.player))
        return events

    @property
    def new_plays(self) -> int:
        """How many of the history's last `play` events came since this seat was last asked.

        They include the card that it chose then, and any forced plays made for it since. The
        first time that it is asked, they are all the plays so far.
        """
        return self._since_last_asked().counts.item()

    @property
    def first_ask(self) -> bool:
        """Internal: whether this seat has not been asked for any card in this history."""
        return self._since_last_asked().first_ask.item()

    @property
    def skips_forced(self) -> bool:
        """Internal: whether `new_plays` takes the seat's forced plays to be made without asking."""
        return self._skips_forced

    def _since_last_asked(self) -> NewPlays:
        return self.seen().new_plays(np.array([self.seat], np.int64), self._skips_forced)

    def describe(self) -> str:
        """What this seat knows, as plain text for a person or a language model.

        It gives the rules in brief, the position, and this deal's plays, of which a very long deal
        keeps only the latest. If the seat is to move, the last line names its legal cards. The
        wording may change between releases, so read the view's other members from code.
        """
        return describe(self)

    def sample(self, seed: int | None = None) -> "Game":
        """A game that this seat cannot tell from the real one, uniform over the deck orders.

        Args:
            seed: Fixes the sample, and the decks and reshuffles still to come in it.
        """
        return sample_makers.game(self._sample(1, checked_seed(seed)))

    def sample_batch(self, num_games: int, seed: int | None = None) -> "Batch":
        """A batch of samples at this position, without autoreset, to write a search with.

        Every seat is the caller's. `batch.current()` and `batch.views()` give the position.

        Args:
            num_games: How many samples, up to 1,000,000.
            seed: Fixes them, and the decks and reshuffles still to come in them.
        """
        seed = checked_seed(seed)
        size = whole_number("num_games", num_games, 1, MAX_GAMES)
        if size * len(self.log()) > MAX_SAMPLED_PLAYS:
            raise InputError(
                f"these samples would hold over {MAX_SAMPLED_PLAYS:,} plays; take fewer"
            )
        return sample_makers.batch(self._sample(size, seed), seed)

    def _sample(self, size: int, seed: int) -> GameStore:
        store, cards = self.sample_starts(size, seed, self.log())
        store.replay(cards)
        if self.ending == "forfeited":
            store.forfeit()
        if self.is_over and self._deals_forgotten() > 0:
            # The samples began from the final totals, and so have counted the last payoffs twice.
            self._copy_fields(store, "totals", "deals_at_limit", "status", "winners")
        return store

    def sample_starts(self, size: int, seed: int, seen: np.ndarray) -> tuple[GameStore, np.ndarray]:
        """Internal: sample the deals in `seen`, which is this seat's log or the last deals of it.

        Returns:
            A store of `size` games, each at the start of the first of those deals; and the cards
            that bring them all to the present position when they are replayed, int64 `[plays]`.
        """
        forgotten = self._deals_forgotten()
        store, cards = sample_deal_starts(self.rules, self.seat, seen, size, seed, forgotten)
        if forgotten > 0:  # no replay will earn those deals' results
            self._copy_fields(store, "totals", "deals_at_limit")
        return store, cards

    def _deals_forgotten(self) -> int:
        """How many of the match's deals came before the first one in this view's log."""
        if self.deal == 0:
            return 0
        return self.deal + 1 - count_deals(self.log())

    def _copy_fields(self, store: GameStore, *fields: str) -> None:
        """Give every game in the store this view's value of these public fields."""
        state = self.stored().states
        for field in fields:
            store.states[field] = state[field]

    def this_deal_only(self) -> "View":
        """Internal: the same position, with a history that begins at the current deal."""
        return View.of(self.rules, self.seat, self.seen().this_deal_only(), 0, self._skips_forced)

    def asked_with(self, skips_forced: bool) -> "View":
        """Internal: the same view, for a seat whose forced plays are, or are not, made for it."""
        return View.of(self.rules, self.seat, self.seen(), 0, skips_forced)

    def seen(self) -> Seen:
        """Internal: the reverse of `of`."""
        pasts = {0: self._past} if len(self._past.seen) else {}
        return Seen(bytearray(self._state), self._recent, starts_of_one(self._recent), pasts)

    def log(self) -> np.ndarray:
        """Internal: int64, a copy of the seat's whole log. See `engine/seat_log.py`.

        It has no FORCED flags. Searches derive their seeds from these words, so a word that
        carried any more would change what they play.
        """
        words = np.concatenate([self._past.seen, self._recent])
        words[seat_log.is_play(words)] &= ~log_words.FORCED
        return words

    def stored(self, copies: int = 1) -> GameStore:
        """Internal: a store of copies of the state, with its hidden parts blank and no history."""
        return GameStore(self.rules, bytearray(self._state) * copies)

    def __repr__(self) -> str:
        return f"<View of player_{self.seat}: {self.rules}; holding {names(self.hand)}>"


def sample_deal_starts(
    rules: Rules, seat: Seat, seen: np.ndarray, size: int, seed: int, first_deal: int = 0
) -> tuple[GameStore, np.ndarray]:
    """`View.sample_starts` for any deals of a seat's log, numbered from `first_deal`."""
    deals = list(seen_deals(seen))
    plans = []
    for number, deal in enumerate(deals):
        packs, _ = sample_packs(rules, seat, deal, derive_seed(seed, "past", number), size)
        for shuffle, orders in enumerate(packs):
            plans.append(plan_words(first_deal + number, shuffle, orders))
    store = GameStore.dealt(
        rules,
        size,
        derive_seed(seed, "future"),
        dealer=deals[0].dealer,
        plans=plans,
        room=len(seen) + len(plans) * log_words.ENTRY_WORDS,
        setup=deals[0].setup,
        first_deal=first_deal,
    )
    return store, np.asarray(news.card_of(plays_in(seen)))


def why_not(view: View, card: Card) -> str:
    """The rule that stops the seat to move, whose view this is, from playing an illegal card."""
    if card not in view.hand:
        return "it is not in the hand"
    if not view.trick:
        return "the first lead must be a trump"
    _, lead = view.trick[0]
    led = lead // RANKS
    if view.legal[0] // RANKS == led:
        return f"{SUIT_WORDS[led]} were led, and a player who can follow suit must"
    return f"a player with no {SUIT_WORDS[led]} must play a trump"


def refusal(view: View, card: Card) -> str:
    """The message for an illegal card: whose it was, why it is illegal, and what is legal."""
    if view.is_over:
        return f"cannot play {NAMES[card]}: the game is over"
    choices = ", ".join(f"{NAMES[legal]} ({legal})" for legal in view.legal)
    problem = f"cannot play {NAMES[card]} ({card}): {why_not(view, card)}"
    return f"player_{view.player} {problem}; legal cards: {choices}"

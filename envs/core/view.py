"""What one seat knows of a game."""

from typing import Self

import numpy as np

from lingerstone.envs.engine import log_words, news, seat_log
from lingerstone.envs.engine.bits import RANKS, Card, Seat
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import derive_seed

from .cards import NAMES, SUIT_WORDS, members, names
from .events import Event, Past, count_deals, plays_in, seen_deals
from .evidence import sample_packs
from .features import features_of
from .forecasts.of_views import forecasts_of
from .plans import plan_words
from .public_state import PublicState
from .seen import NewPlays, Seen, starts_of_one
from .store import GameStore

MAX_SAMPLED_PLAYS = 200_000_000


class ViewBase(PublicState):
    """All of a `View` but its samples and its text. See `envs/objects.py`."""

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
    ) -> Self:
        """Internal: one of the views in `seen`, as a copy from which no other can be reached."""
        recent = seen.recent_of(index).copy()
        return cls(rules, seat, seen.state_of(index), seen.past_of(index), recent, skips_forced)

    @classmethod
    def in_row(cls, store: GameStore, row: int, seat: Seat | None = None) -> Self:
        """Internal: a seat's view of one game in a store; by default that of the seat to move."""
        if seat is None:
            seat = store.states["player"].item(row)
        seen = store.censor(np.array([row], np.int64), np.array([seat], np.int64))
        return cls.of(store.rules, seat, seen, 0)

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
    def forecasts(self) -> np.ndarray:
        """float32 `[4, columns]`: one row of `Views.forecasts`."""
        return forecasts_of(self.rules, self.seen(), np.array([self.seat]))[0]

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

    def _sample(self, size: int, seed: int) -> GameStore:
        """A store of so many games that this seat cannot tell from the real one."""
        if size * len(self.log()) > MAX_SAMPLED_PLAYS:
            raise InputError(
                f"these samples would hold over {MAX_SAMPLED_PLAYS:,} plays; take fewer"
            )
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

    def this_deal_only(self) -> Self:
        """Internal: the same position, with a history that begins at the current deal."""
        return self.of(self.rules, self.seat, self.seen().this_deal_only(), 0, self._skips_forced)

    def asked_with(self, skips_forced: bool) -> Self:
        """Internal: the same view, for a seat whose forced plays are, or are not, made for it."""
        return self.of(self.rules, self.seat, self.seen(), 0, skips_forced)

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


def why_not(view: ViewBase, card: Card) -> str:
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


def refusal(view: ViewBase, card: Card) -> str:
    """The message for an illegal card: whose it was, why it is illegal, and what is legal."""
    if view.is_over:
        return f"cannot play {NAMES[card]}: the game is over"
    choices = ", ".join(f"{NAMES[legal]} ({legal})" for legal in view.legal)
    problem = f"cannot play {NAMES[card]} ({card}): {why_not(view, card)}"
    return f"player_{view.player} {problem}; legal cards: {choices}"

"""Reading logs in Python: a seat's as events or as deals, and a game's own as whole deals.

Here `seen` is always a seat's log (see `engine/seat_log.py`), and `words` a game's own (see
`engine/log_words.py`). Both are int64 arrays.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.engine import log_words, news, seat_log
from lingerstone.envs.engine.bits import Card, Seat, Suit
from lingerstone.envs.engine.news import News
from lingerstone.envs.engine.state import MAX_PLAYERS, NONE_SHOWN
from lingerstone.envs.games.rules import Rules

from .cards import members
from .setups import Setup

NO_WORDS = np.zeros(0, np.int64)
_LONGEST_TRICK = MAX_PLAYERS


class Event(NamedTuple):
    """One thing that a seat saw.

    Attributes:
        kind: `deal`, `trump`, `play`, `trick`, `pick_up`, `reshuffle`, `draw`, `out`, `limit`,
            `win` or `forfeit`.
        seat: Who dealt, played, took, drew, dropped out, won or forfeited.
        cards: The viewer's hand, the card shown or played, the trick, or the viewer's own draw.
    """

    kind: str
    seat: int | None = None
    cards: tuple[int, ...] = ()


class Play(NamedTuple):
    """The fields of one play's news, as `engine/news.py` describes them."""

    card: Card
    seat: Seat
    taker: Seat
    drawn: Card
    dropped: tuple[Seat, ...]
    lacked: tuple[Suit, ...]
    winners: tuple[Seat, ...]


# Two tables, which save making the same small tuples for every play of every history.
_MEMBERS = [members(small_set) for small_set in range(news.SEAT_SET_BITS + 1)]
_CARD_AND_SEAT = news.played(news.CARD_BITS, news.SEAT_BITS, next_player=0)
_PLAY_EVENTS = [
    Event("play", news.seat_of(fields), (news.card_of(fields),))
    for fields in range(_CARD_AND_SEAT + 1)
]


def unpack(happened: News) -> Play:
    return Play(
        news.card_of(happened),
        news.seat_of(happened),
        news.taker_of(happened),
        news.drawn_of(happened),
        _MEMBERS[news.dropped_of(happened)],
        _MEMBERS[news.lacked_of(happened)],
        _MEMBERS[news.winners_of(happened)],
    )


def events_in(seen: np.ndarray, first: int = 0) -> Iterator[Event]:
    """The events of a seat's log from word `first` on, which may be in the middle of a trick."""
    lead_in = min(first, _LONGEST_TRICK)  # earlier words, from which that trick is read
    words = seen[first - lead_in :].tolist()
    for index in range(lead_in, len(words)):
        word = words[index]
        if seat_log.is_play(word):
            yield _PLAY_EVENTS[word & _CARD_AND_SEAT]
            if word & (news.TRICK_ENDED | news.DEAL_OVER):
                lead = index - log_words.place_of(word)
                yield from _consequences(words[lead : index + 1])
        elif seat_log.is_deal(word):
            yield Event("deal", seat_log.dealer_of(word), members(seat_log.hand_of(word)))
            shown = seat_log.shown_of(word)
            if shown != NONE_SHOWN:
                yield Event("trump", None, (shown,))


def _consequences(trick: list[News]) -> Iterator[Event]:
    """The events that followed the last of these plays, which ended the trick or the deal."""
    happened = trick[-1]
    taker = news.taker_of(happened)
    if happened & news.TRICK_ENDED:
        kind = "trick" if happened & news.TRICK_WON else "pick_up"
        yield Event(kind, taker, tuple(map(news.card_of, trick)))
    if happened & news.RESHUFFLED:
        yield Event("reshuffle")
    if happened & news.DREW:
        drawn = news.drawn_of(happened)
        yield Event("draw", taker, () if drawn == news.UNSEEN else (drawn,))
    for seat in _MEMBERS[news.dropped_of(happened)]:
        yield Event("out", seat)
    if happened & news.AT_LIMIT:
        yield Event("limit")
    for seat in _MEMBERS[news.winners_of(happened)]:
        yield Event("win", seat)


class Past:
    """The older part of a seat's log. Its views share it, so a long episode costs them no more.

    It also remembers its events once they have been asked for, and hands them on when extended.
    """

    def __init__(
        self, seen: np.ndarray, words_read: int = 0, events: tuple[Event, ...] = ()
    ) -> None:
        seen.flags.writeable = False
        self.seen = seen
        self._known = (words_read, events)  # one attribute, so that threads see the two agree

    def extended(self, more: np.ndarray) -> "Past":
        """A new past, with these words after this one's."""
        words_read, events = self._known
        return Past(np.concatenate([self.seen, more]), words_read, events)

    @functools.cached_property
    def from_last_deal(self) -> "Past":
        """A past that begins at the last deal of this one."""
        return Past(last_deal(self.seen).copy())

    def events_through(self, recent: np.ndarray) -> tuple[Event, ...]:
        """The events of this past, followed by those of the words that come after it."""
        words_read, events = self._known
        if words_read < len(self.seen):
            events += tuple(events_in(self.seen, words_read))
            self._known = (len(self.seen), events)
        lead_in = self.seen[-_LONGEST_TRICK:]
        return events + tuple(events_in(np.concatenate([lead_in, recent]), len(lead_in)))


NO_PAST = Past(np.zeros(0, np.int64))


class SeenDeal(NamedTuple):
    """One deal of a seat's log.

    Searches derive their seeds from this, so a change to its fields would change what they play.

    Attributes:
        dealer: The seat that dealt.
        hand: The seat's cards as they were dealt.
        shown: The card that named trumps, or NONE_SHOWN.
        news: The news of each play, as the seat saw it.
        setup: What was public, if the deal began in progress.
    """

    dealer: Seat
    hand: tuple[Card, ...]
    shown: Card
    news: tuple[News, ...]
    setup: Setup | None


def seen_deals(seen: np.ndarray) -> Iterator[SeenDeal]:
    """Each deal of a seat's log, oldest first."""
    for deal in deal_logs(seen):
        heading = int(deal[0])
        plays = plays_in(deal)
        has_setup_words = 1 + len(plays) < len(deal)
        yield SeenDeal(
            dealer=seat_log.dealer_of(heading),
            hand=members(seat_log.hand_of(heading)),
            shown=seat_log.shown_of(heading),
            news=tuple(log_words.news_of(plays).tolist()),
            setup=Setup.among(deal) if has_setup_words else None,
        )


def deal_logs(seen: np.ndarray) -> list[np.ndarray]:
    """The words of each deal of a seat's log, oldest first."""
    return np.split(seen, _deal_starts(seen))[1:]


def last_deal(seen: np.ndarray) -> np.ndarray:
    """The words of a seat's log from its last deal on."""
    return seen[_deal_starts(seen)[-1] :]


def count_deals(seen: np.ndarray) -> int:
    return len(_deal_starts(seen))


def plays_in(seen: np.ndarray) -> Any:
    """The words of a seat's log that are plays."""
    return seen[seat_log.is_play(seen)]


def _deal_starts(seen: np.ndarray) -> np.ndarray:
    return np.flatnonzero(seat_log.is_deal(seen))


class RecordedDeal(NamedTuple):
    """One deal with nothing hidden.

    Attributes:
        dealer: The seat that dealt.
        deck: Top card first.
        plays: The cards played, in order.
        reshuffles: Each new stock, top card first.
    """

    dealer: int
    deck: tuple[int, ...]
    plays: tuple[int, ...]
    reshuffles: tuple[tuple[int, ...], ...]

    @property
    def setup(self) -> Setup | None:
        """Internal: what was public, if the deal began in progress."""
        return None

    def hand(self, rules: Rules, seat: int) -> list[int]:
        """The cards that a seat began with, ascending."""
        if self.setup is not None:
            return sorted(self.deck[self.setup.places(seat)])
        first = (seat - self.dealer - 1) % rules.players
        return sorted(self.deck[first : rules.players * rules.hand_size : rules.players])


class SetUpDeal(RecordedDeal):
    """A deal that began in progress.

    Users unpack a deal into its four fields, so the setup is an attribute and not a fifth field.
    """

    setup: Any = None

    @classmethod
    def of(cls, deal: RecordedDeal, setup: Setup) -> "SetUpDeal":
        """The deal with this setup. Its hands are sorted, so that equal positions compare equal."""
        hands = [deal.deck[setup.places(seat)] for seat in range(len(setup.sizes))]
        deck = setup.deck_of(hands, setup.stock_in(deal.deck))
        made = cls(deal.dealer, deck, deal.plays, deal.reshuffles)
        made.setup = setup
        return made

    def __eq__(self, other: Any) -> bool:
        same_fields = super().__eq__(other) is True  # and not NotImplemented
        return same_fields and self.setup == getattr(other, "setup", None)

    def __ne__(self, other: Any) -> bool:
        return not self == other

    __hash__ = RecordedDeal.__hash__


def recorded_deals(words: np.ndarray) -> tuple[RecordedDeal, ...]:
    """Each deal of a game's own log, oldest first."""
    starts = np.flatnonzero(log_words.kind_of(words) == log_words.DEAL).tolist()
    stops = [*starts[1:], len(words)]
    deals = [_recorded_deal(words[start:stop]) for start, stop in zip(starts, stops, strict=True)]
    setup = Setup.among(words)
    if setup is not None:
        deals[0] = SetUpDeal.of(deals[0], setup)
    return tuple(deals)


def _recorded_deal(words: np.ndarray) -> RecordedDeal:
    """Read the words of one deal, from its heading on."""
    plays = []
    reshuffles = []
    for index, word in enumerate(words.tolist()):
        kind = log_words.kind_of(word)
        if kind == log_words.PLAY:
            plays.append(news.card_of(word))
        elif kind == log_words.STOCK:
            reshuffles.append(_order_at(words, index))
    dealer = log_words.dealer_of(words.item(0))
    return RecordedDeal(dealer, _order_at(words, 0), tuple(plays), tuple(reshuffles))


def _order_at(words: np.ndarray, entry: int) -> tuple[Card, ...]:
    """The cards of the entry whose heading is `words[entry]`, top card first."""
    octets = words[entry + 1 : entry + log_words.ENTRY_WORDS].view(np.uint8).reshape(-1, 8)
    cards = octets[:, : log_words.CARDS_IN_A_WORD].tobytes()
    return tuple(cards[: log_words.size_of(words.item(entry))])

"""Reading a log in Python: as events, as the deals that a seat saw, and as whole deals."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.engine import log, news
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.envs.games.rules import Rules

from .cards import members
from .setups import Setup

NO_WORDS = np.zeros(0, np.int64)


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
    """The engine's news of one play, unpacked."""

    card: int
    seat: int
    taker: int
    drawn: int
    dropped: tuple[int, ...]
    lacked: tuple[int, ...]
    winners: tuple[int, ...]


def unpack(happened: int) -> Play:
    return Play(
        happened >> news.CARD & news.CARD_BITS,
        happened >> news.SEAT & news.SEAT_BITS,
        happened >> news.TAKER & news.SEAT_BITS,
        happened >> news.DRAWN & news.CARD_BITS,
        _SMALL_SETS[happened >> news.DROPPED & news.SEAT_SET_BITS],
        _SMALL_SETS[happened >> news.LACKED & news.SUIT_SET_BITS],
        _SMALL_SETS[happened >> news.WINNERS & news.SEAT_SET_BITS],
    )


_SMALL_SETS = [members(bits) for bits in range(news.SEAT_SET_BITS + 1)]
_PLAYS = [Event("play", bits >> news.SEAT, (bits & news.CARD_BITS,)) for bits in range(1 << 9)]


class SeenDeal(NamedTuple):
    """One deal of a seat's log. Search seeds itself from these values, so they stay."""

    dealer: int
    hand: tuple[int, ...]  # as dealt
    shown: int  # the card that named trumps, or -1
    news: tuple[int, ...]
    setup: Setup | None


def seen_deals(seen: np.ndarray) -> Iterator[SeenDeal]:
    for part in np.split(seen, np.flatnonzero(seen & log.SEEN_DEAL))[1:]:
        happened = part[part & log.NOT_A_PLAY == 0] & (1 << log.PLACE) - 1
        setup = Setup.among(part) if len(happened) < len(part) - 1 else None
        yield SeenDeal(*_dealt(int(part[0])), tuple(happened.tolist()), setup)


def last_deal(seen: np.ndarray) -> np.ndarray:
    return seen[np.flatnonzero(seen & log.SEEN_DEAL)[-1] :]


def _dealt(word: int) -> tuple[int, tuple[int, ...], int]:
    hand = members(word & (1 << CARDS) - 1)
    return word >> log.SEEN_DEALER & news.SEAT_BITS, hand, (word >> log.SEEN_SHOWN & 63) - 1


def events_in(seen: np.ndarray, first: int = 0) -> Iterator[Event]:
    """The events of a seat's log from word `first` on, which may be in mid-trick."""
    lead_in = min(first, MAX_PLAYERS)
    words = seen[first - lead_in :].tolist()
    for index in range(lead_in, len(words)):
        word = words[index]
        if word & log.SEEN_DEAL:
            dealer, hand, shown = _dealt(word)
            yield Event("deal", dealer, hand)
            if shown >= 0:
                yield Event("trump", None, (shown,))
        if word & log.NOT_A_PLAY:
            continue
        yield _PLAYS[word & 511]
        if word & (news.TRICK_WON | news.PICKED_UP | news.DEAL_OVER):
            yield from _consequences(words[index - (word >> log.PLACE) : index + 1])


def _consequences(trick: list[int]) -> Iterator[Event]:
    happened, play = trick[-1], unpack(trick[-1])
    if happened & (news.TRICK_WON | news.PICKED_UP):
        cards = tuple(word & news.CARD_BITS for word in trick)
        yield Event("trick" if happened & news.TRICK_WON else "pick_up", play.taker, cards)
    if happened & news.RESHUFFLED:
        yield Event("reshuffle")
    if happened & news.DREW:
        yield Event("draw", play.taker, () if play.drawn == news.UNSEEN else (play.drawn,))
    yield from (Event("out", seat) for seat in play.dropped)
    if happened & news.AT_LIMIT:
        yield Event("limit")
    yield from (Event("win", seat) for seat in play.winners)


class Past:
    """The older part of a seat's log. Its views share it, so a long episode costs them no more."""

    def __init__(self, seen: np.ndarray, read: int = 0, events: tuple[Event, ...] = ()) -> None:
        self.seen, self._known = seen, (read, events)
        seen.flags.writeable = False

    def extended(self, seen: np.ndarray) -> "Past":
        return Past(np.concatenate([self.seen, seen]), *self._known)

    def events_through(self, recent: np.ndarray) -> tuple[Event, ...]:
        read, events = self._known
        if read < len(self.seen):
            events += tuple(events_in(self.seen, read))
            self._known = len(self.seen), events
        lead_in = self.seen[-MAX_PLAYERS:]
        return events + tuple(events_in(np.concatenate([lead_in, recent]), len(lead_in)))


NO_PAST = Past(NO_WORDS[:])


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
        if self.setup:
            return sorted(self.deck[self.setup.places(seat)])
        first = (seat - self.dealer - 1) % rules.players
        return sorted(self.deck[first : rules.players * rules.hand_size : rules.players])


class SetUpDeal(RecordedDeal):
    """One that began in progress. People unpack a deal's four fields, so this is no fifth."""

    setup: Any = None

    @classmethod
    def of(cls, deal: RecordedDeal, setup: Setup) -> "SetUpDeal":
        hands = [deal.deck[setup.places(seat)] for seat in range(len(setup.sizes))]
        made = cls(*deal._replace(deck=setup.deck_of(hands, setup.stock_in(deal.deck))))
        made.setup = setup
        return made

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) is True and self.setup == getattr(other, "setup", None)

    def __ne__(self, other: Any) -> bool:
        return not self == other

    __hash__ = RecordedDeal.__hash__


def recorded_deals(words: np.ndarray) -> tuple[RecordedDeal, ...]:
    """From a game's own log."""
    octets = words.view(np.uint8).reshape(-1, 8)
    deals: list[tuple[int, tuple[int, ...], list[int], list[tuple[int, ...]]]] = []
    for index, word in enumerate(words.tolist()):
        kind = word >> log.KIND
        if kind == log.PLAY:
            deals[-1][2].append(word & news.CARD_BITS)
        elif kind in (log.DEAL, log.STOCK):
            order = tuple(octets[index + 1 : index + log.ENTRY_WORDS, :7].tobytes()[: word & 255])
            if kind == log.DEAL:
                deals.append((word >> log.DEALER & 255, order, [], []))
            else:
                deals[-1][3].append(order)
    first, *later = (
        RecordedDeal(who, deck, (*plays,), (*stocks,)) for who, deck, plays, stocks in deals
    )
    return SetUpDeal.of(first, setup) if (setup := Setup.among(words)) else first, *later


def plan_words(deal: int, reshuffle: int, orders: np.ndarray) -> np.ndarray:
    """For each row of `orders`, the entry that chooses it as a deck (0) or a reshuffled stock."""
    games, size = orders.shape
    cards = np.zeros((games, log.ORDER_WORDS * 7), np.uint8)
    cards[:, :size] = orders
    octets = np.full((games, log.ENTRY_WORDS, 8), log.ORDER, np.uint8)
    octets[:, 1:, :7] = cards.reshape(games, -1, 7)
    words = octets.view(np.int64)[:, :, 0]
    words[:, 0] = log.PLAN << log.KIND | (deal * 256 + reshuffle) << log.PLANNED_FOR | size
    return words

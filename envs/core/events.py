"""What happened in a deal, as one seat saw it."""

from collections.abc import Iterator
from typing import NamedTuple

from lingerstone.envs.engine import news

from .cards import members


class Event(NamedTuple):
    """One thing that a seat saw. docs/environments.md lists the kinds."""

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


def hide_draw(happened: int, seat: int) -> int:
    """The news as `seat` hears it."""
    if happened & news.DREW and happened >> news.TAKER & news.SEAT_BITS != seat:
        return happened | news.UNSEEN << news.DRAWN
    return happened


class SeenDeal(NamedTuple):
    dealer: int
    hand: tuple[int, ...]  # as dealt
    shown: int  # the card that named trumps, or -1
    news: tuple[int, ...]

    def events(self) -> Iterator[Event]:
        yield Event("deal", self.dealer, self.hand)
        if self.shown >= 0:
            yield Event("trump", None, (self.shown,))
        trick: list[int] = []
        for happened in self.news:
            play = unpack(happened)
            trick.append(play.card)
            yield Event("play", play.seat, (play.card,))
            if happened & (news.TRICK_WON | news.PICKED_UP):
                yield Event(
                    "trick" if happened & news.TRICK_WON else "pick_up", play.taker, tuple(trick)
                )
                trick = []
            if happened & news.RESHUFFLED:
                yield Event("reshuffle")
            if happened & news.DREW:
                yield Event("draw", play.taker, () if play.drawn == news.UNSEEN else (play.drawn,))
            yield from (Event("out", seat) for seat in play.dropped)
            if happened & news.AT_LIMIT:
                yield Event("limit")
            yield from (Event("win", seat) for seat in play.winners)

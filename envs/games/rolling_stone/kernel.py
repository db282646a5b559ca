"""Rolling Stone: what follows once a card is on the table."""

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import (
    CARDS,
    SUITS,
    Card,
    Seat,
    SeatSet,
    count,
    next_seat,
    only,
    suit_cards,
)
from lingerstone.envs.engine.dealing import start_trick
from lingerstone.envs.engine.jit import inline
from lingerstone.envs.engine.news import News
from lingerstone.envs.engine.scoring import NOBODY, finish_deal, truncate
from lingerstone.envs.engine.state import FEWEST_CARDS, TRUNCATE, State


@inline
def after_play(state: State, seat: Seat, _card: Card) -> News:
    """A last card wins. Otherwise the next seat follows or picks up, or the trick is complete."""
    if not state.hands[seat]:
        return finish_deal(state, only(seat))
    happened = 0
    if state.waiting:
        state.player = next_seat(state.waiting, seat)
        state.legal = state.hands[state.player] & suit_cards(state.led)
        if not state.legal:
            happened = pick_up(state, state.player)
    else:
        happened = news.trick_won_by(state.taker)
        state.gone |= state.trick
        start_trick(state, state.taker)
    if state.plays == state.max_plays:
        happened |= stop_at_limit(state)
    return happened


@inline
def pick_up(state: State, seat: Seat) -> News:
    """The seat cannot follow, so it takes the trick into its hand, and leads."""
    happened = news.picked_up_by(seat) | news.seen_to_lack(only(state.led))
    state.shown_out[(seat * SUITS + state.led) & 31] = 1  # the mask spares a test for a negative
    state.hands[seat] |= state.trick
    state.known[seat] |= state.trick
    state.hand_sizes[seat] += count(state.trick)
    start_trick(state, seat)
    return happened


@inline
def stop_at_limit(state: State) -> News:
    """End a deal that has reached `max_plays`, in the way that the rule `at_limit` says."""
    state.deals_at_limit += 1
    if state.at_limit == TRUNCATE:
        return news.AT_LIMIT | truncate(state)
    winners = shortest_hands(state) if state.at_limit == FEWEST_CARDS else NOBODY
    return news.AT_LIMIT | finish_deal(state, winners)


@inline
def shortest_hands(state: State) -> SeatSet:
    seats = NOBODY
    fewest = CARDS
    for seat in range(state.players):
        if state.hand_sizes[seat] < fewest:
            seats = NOBODY
            fewest = state.hand_sizes[seat]
        if state.hand_sizes[seat] == fewest:
            seats |= only(seat)
    return seats

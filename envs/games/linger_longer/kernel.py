"""Linger Longer: what follows once a card is on the table."""

import numpy as np

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import (
    SUITS,
    Card,
    Seat,
    Suit,
    count,
    has,
    next_seat,
    only,
    select,
    suit_cards,
    suit_of,
)
from lingerstone.envs.engine.dealing import shuffle_into_deck, start_trick
from lingerstone.envs.engine.jit import cold, inline
from lingerstone.envs.engine.news import News
from lingerstone.envs.engine.scoring import finish_deal
from lingerstone.envs.engine.state import MAX_PLAYERS, STOCK_CARD, State


@inline
def after_play(state: State, seat: Seat, card: Card) -> News:
    """Finish the trick if everybody has played to it, or else pass the turn."""
    happened = note_what_is_lacking(state, seat, suit_of(card))
    if not state.waiting:
        return happened | finish_trick(state)
    state.player = next_seat(state.waiting, seat)
    hand = state.hands[state.player]
    following = hand & suit_cards(state.led)
    compulsory_trumps = (hand & suit_cards(state.trump)) if state.must_trump else 0
    if_void = compulsory_trumps if compulsory_trumps else hand
    state.legal = select(following != 0, following, if_void)
    return happened


@inline
def note_what_is_lacking(state: State, seat: Seat, suit: Suit) -> News:
    """A seat that plays this suit shows that it lacks any suit that it had to play instead."""
    off_suit = suit != state.led
    happened = show_out(state, seat, state.led, off_suit)
    if state.must_trump or state.trump_lead:
        opening_lead = state.plays == 1
        had_to_trump = (state.must_trump and off_suit) or (state.trump_lead and opening_lead)
        # The rules' flags are integers. Without `bool`, numba would compile `show_out` twice.
        lacks_trumps = bool(had_to_trump) and suit != state.trump
        happened |= show_out(state, seat, state.trump, lacks_trumps)
    return happened


@inline
def show_out(state: State, seat: Seat, suit: Suit, lacking: bool) -> News:
    """If `lacking`, note that the seat has none of the suit now. Otherwise change nothing."""
    # Arithmetic, because a branch here is mispredicted half the time.
    entry = np.uint64(seat * SUITS + suit)  # unsigned, to spare a test for a negative index
    state.shown_out[entry] |= lacking
    state.draws_since[entry] *= not lacking
    return news.seen_to_lack(lacking << suit)


@inline
def finish_trick(state: State) -> News:
    """The winner draws, seats with no cards drop out, and the last seat left wins the deal."""
    winner = state.taker & 7  # the mask spares numba its tests for a negative index
    happened = news.trick_won_by(winner)
    state.gone |= state.trick
    if state.stock_top == state.stock_end and state.reshuffle:
        reshuffle(state)
        happened |= news.RESHUFFLED
    if state.stock_top < state.stock_end:
        happened = news.with_draw(happened, draw(state, winner))

    holding_cards = 0
    for seat in range(MAX_PLAYERS):  # a constant, so that all the hands are tested at once
        holding_cards |= (state.hands[seat] != 0) << seat  # arithmetic, as in `show_out`
    holding_cards &= state.active  # which leaves out the seats that this table does not have
    still_in = holding_cards if holding_cards else only(winner)
    happened |= news.dropped_out(state.active & ~still_in)
    state.active = still_in

    leader = winner if has(still_in, winner) else next_seat(still_in, winner)
    start_trick(state, leader)
    if count(still_in) == 1:
        happened |= finish_deal(state, still_in)
    return happened


@cold
def reshuffle(state: State) -> None:
    """Make a new stock of the played cards. A card turned up for trumps stays out."""
    set_aside = only(state.shown) if state.trump_rule == STOCK_CARD else 0
    shuffle_into_deck(state, state.gone & ~set_aside)
    state.gone = set_aside


@inline
def draw(state: State, seat: Seat) -> Card:
    """Give the seat the top card of the stock, and return that card."""
    card = state.deck[state.stock_top]
    state.stock_top += 1
    state.hands[seat] |= only(card)
    state.hand_sizes[seat] += 1
    for entry in range(seat * SUITS, (seat + 1) * SUITS):
        state.draws_since[entry] += state.shown_out[entry]  # 1 for each suit that it has lacked
    return card

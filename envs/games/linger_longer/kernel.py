"""Linger Longer: what follows once a card is on the table."""

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import SUITS, count, either, next_seat, suit_cards, suit_of
from lingerstone.envs.engine.dealing import shuffle_into_deck, start_trick
from lingerstone.envs.engine.jit import inline, keep_apart, outline
from lingerstone.envs.engine.scoring import finish_deal
from lingerstone.envs.engine.state import STOCK_CARD, State


@inline
def after_play(g: State, seat: int, card: int) -> int:
    happened = note_what_is_lacking(g, seat, suit_of(card))
    if not g.waiting:
        return happened | finish_trick(g)
    g.player = next_seat(g.waiting, seat)
    hand = g.hands[g.player]
    following = hand & suit_cards(g.led)
    trumps = hand & suit_cards(g.trump) if g.must_trump else 0
    otherwise = trumps if trumps else hand
    g.legal = either(following != 0, following, otherwise)
    return happened


@inline
def note_what_is_lacking(g: State, seat: int, suit: int) -> int:
    off_suit = suit != g.led
    happened = show_out(g, seat, g.led, off_suit)
    if g.must_trump or g.trump_lead:
        had_to_trump = (g.must_trump and off_suit) or (g.trump_lead and g.plays == 1)
        happened |= show_out(g, seat, g.trump, had_to_trump and suit != g.trump)
    return happened


@inline
def show_out(g: State, seat: int, suit: int, lacking: bool) -> int:
    # Arithmetic, because a branch here is mispredicted half the time.
    g.shown_out[seat * SUITS + suit] |= lacking
    g.draws_since[seat * SUITS + suit] *= not lacking
    return lacking << suit + news.LACKED


@inline
def finish_trick(g: State) -> int:
    winner = g.taker
    happened = news.TRICK_WON | winner << news.TAKER
    g.gone |= g.trick
    if g.stock_top == g.stock_end and g.reshuffle:
        reshuffle(g)
        happened |= news.RESHUFFLED
    if g.stock_top < g.stock_end:
        happened |= news.DREW | draw(g, winner) << news.DRAWN

    holding = 0
    for seat in range(g.players):
        holding |= (g.hands[seat] != 0) << seat
    still_in = holding if holding else 1 << winner
    happened |= (g.active ^ still_in) << news.DROPPED
    g.active = still_in
    start_trick(g, winner if still_in >> winner & 1 else next_seat(still_in, winner))
    if count(still_in) == 1:
        happened |= finish_deal(g, still_in)
    return happened


@outline
def reshuffle(g: State) -> None:
    keep_apart()
    set_aside = 1 << g.shown if g.trump_rule == STOCK_CARD else 0
    shuffle_into_deck(g, g.gone ^ set_aside)
    g.gone = set_aside


@inline
def draw(g: State, seat: int) -> int:
    card = g.deck[g.stock_top]
    g.stock_top += 1
    g.hands[seat] |= 1 << card
    g.hand_sizes[seat] += 1
    for entry in range(seat * SUITS, (seat + 1) * SUITS):
        g.draws_since[entry] += g.shown_out[entry]
    return card

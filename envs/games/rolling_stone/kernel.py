"""Rolling Stone: what follows once a card is on the table."""

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import CARDS, SUITS, count, next_seat, suit_cards
from lingerstone.envs.engine.dealing import start_trick
from lingerstone.envs.engine.jit import inline
from lingerstone.envs.engine.scoring import finish_deal, truncate
from lingerstone.envs.engine.state import State


@inline
def after_play(g: State, seat: int, _card: int) -> int:
    if not g.hands[seat]:
        return finish_deal(g, 1 << seat)
    happened = 0
    if g.waiting:
        g.player = next_seat(g.waiting, seat)
        g.legal = g.hands[g.player] & suit_cards(g.led)
        if not g.legal:
            happened = news.PICKED_UP | g.player << news.TAKER | 1 << g.led + news.LACKED
            pick_up(g, g.player)
    else:
        happened = news.TRICK_WON | g.taker << news.TAKER
        g.gone |= g.trick
        start_trick(g, g.taker)
    if g.plays == g.max_plays:
        g.deals_at_limit += 1
        happened |= news.AT_LIMIT
        happened |= finish_deal(g, shortest_hands(g)) if g.fewest_cards else truncate(g)
    return happened


@inline
def pick_up(g: State, seat: int) -> None:
    g.shown_out[seat * SUITS + g.led] = 1
    g.hands[seat] |= g.trick
    g.known[seat] |= g.trick
    g.hand_sizes[seat] += count(g.trick)
    start_trick(g, seat)


@inline
def shortest_hands(g: State) -> int:
    seats, fewest = 0, CARDS
    for seat in range(g.players):
        if g.hand_sizes[seat] < fewest:
            seats, fewest = 0, g.hand_sizes[seat]
        if g.hand_sizes[seat] == fewest:
            seats |= 1 << seat
    return seats

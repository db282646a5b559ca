"""Playing one card, in either game."""

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import above, either, suit_cards, suit_of
from lingerstone.envs.engine.jit import inline
from lingerstone.envs.engine.state import State

from .dispatch import for_each_game
from .linger_longer import kernel as linger_longer
from .rolling_stone import kernel as rolling_stone

after_play = for_each_game(
    linger_longer=linger_longer.after_play, rolling_stone=rolling_stone.after_play
)


@inline
def beating(g: State) -> int:
    """Every card that would take over the trick as it stands, once a card has been led."""
    trumps = 0 if suit_of(g.best) == g.trump else suit_cards(g.trump)
    return above(g.best) | trumps


@inline
def play(g: State, card: int) -> int:
    """Play a legal card and return the news. The next deal of a match is not dealt."""
    seat, leading = g.player, g.trick == 0
    takes_over = leading | (beating(g) >> card & 1 != 0)
    g.best = either(takes_over, card, g.best)
    g.taker = either(takes_over, seat, g.taker)
    g.led = either(leading, suit_of(card), g.led)
    g.hands[seat] ^= 1 << card
    g.known[seat] &= ~(1 << card)
    g.hand_sizes[seat] -= 1
    g.trick |= 1 << card
    g.played[seat] = card
    g.waiting ^= 1 << seat
    g.plays += 1
    happened = after_play(g, seat, card)
    return happened | card << news.CARD | seat << news.SEAT | g.player << news.NEXT_PLAYER

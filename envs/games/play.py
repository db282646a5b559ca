"""Playing one card, in any game.

`play` does what all trick-taking games share: it moves the card from the hand to the table, and
works out who is winning the trick. Then it calls the game's own `after_play(state, seat, card)`,
which must do one of these, and return the news of what it did:

- Pass the turn, by setting `state.player` and `state.legal`. `state.waiting` has the seats that
  are yet to play to the trick.
- End the trick. Move `state.trick` somewhere, such as into `state.gone`, and call `start_trick`
  for the next leader. `state.taker` is the seat with the best card.
- End the deal, with `finish_deal`.

If the play shows that a seat lacks a suit, it must say so in `state.shown_out` and in the news,
because observations are made from the one, and sampled games from the other.
"""

import importlib

from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import (
    Card,
    CardSet,
    above,
    has,
    only,
    select,
    suit_cards,
    suit_of,
)
from lingerstone.envs.engine.jit import inline
from lingerstone.envs.engine.news import News
from lingerstone.envs.engine.state import State

from .dispatch import for_each_game
from .registry import GAMES

DYNAMIC_IMPORTS = "*/kernel.py"  # tells the cache of compiled code what the next line loads
_KERNELS = {game: importlib.import_module(f".{game}.kernel", __package__) for game in GAMES}

after_play = for_each_game(**{game: kernel.after_play for game, kernel in _KERNELS.items()})


@inline
def beating(state: State) -> CardSet:
    """Every card that would take over the trick as it stands, once a card has been led."""
    trumps = 0 if suit_of(state.best) == state.trump else suit_cards(state.trump)
    return above(state.best) | trumps


@inline
def play(state: State, card: Card) -> News:
    """Play a legal card and return the news. The next deal of a match is left to the caller."""
    seat = state.player & 7  # the mask spares numba its tests for a negative index

    # `|` and `select` in place of branches, which would mispredict on every other play.
    leading = state.trick == 0
    takes_over = leading | has(beating(state), card)
    # The taker goes first. LLVM reads it with its neighbours, which stalls if one was just written.
    state.taker = select(takes_over, seat, state.taker)
    state.best = select(takes_over, card, state.best)
    state.led = select(leading, suit_of(card), state.led)

    state.hands[seat] &= ~only(card)
    state.known[seat] &= ~only(card)
    state.hand_sizes[seat] -= 1
    state.trick |= only(card)
    state.played[seat] = card
    state.waiting &= ~only(seat)
    state.plays += 1

    happened = after_play(state, seat, card)
    return happened | news.played(card, seat, state.player)

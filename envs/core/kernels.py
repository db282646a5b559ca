"""Entry points for one game, given as a state array of length one."""

from typing import Any

from lingerstone.envs.engine import dealing, scoring
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.jit import kernel
from lingerstone.envs.engine.observation import forget_hidden, write_mask, write_observation
from lingerstone.envs.engine.state import PLAYING, Array
from lingerstone.envs.engine.streams import FOR_NEXT_EPISODE, random_member, substream
from lingerstone.envs.games.play import play

REFUSED = -1


@kernel
def start(state: Array, seed: Any) -> int:
    """Deal the first deal, and return the seed of the episode after this one."""
    dealing.start_episode(state[0], seed)
    return substream(seed, FOR_NEXT_EPISODE)


@kernel
def play_if_legal(state: Array, card: int) -> int:
    if not (0 <= card < CARDS and state[0].legal >> card & 1):
        return REFUSED
    return play(state[0], card)


@kernel
def observe(state: Array, seat: int, observation: Array, mask: Array) -> None:
    write_observation(state[0], seat, observation)
    write_mask(state[0], seat, mask)


@kernel
def next_deal(state: Array) -> None:
    dealing.next_deal(state[0])


@kernel
def deal_deck(state: Array) -> None:
    dealing.deal_deck(state[0])


@kernel
def redraw(state: Array, seat: int, stock: Array) -> None:
    """Take back the draw that `seat` has just made, put the stock in this order, draw again."""
    g = state[0]
    g.hands[seat] ^= 1 << g.deck[g.stock_top - 1] ^ 1 << stock[0]
    for depth in range(len(stock)):
        g.deck[g.stock_top - 1 + depth] = stock[depth]
    if g.status == PLAYING:
        g.legal = g.hands[seat]


@kernel
def forfeit(state: Array) -> None:
    scoring.forfeit(state[0])


@kernel
def random_legal(state: Array) -> int:
    return random_member(state[0].player_stream, state[0].legal)


@kernel
def censor(state: Array, seat: int) -> None:
    forget_hidden(state[0], seat)

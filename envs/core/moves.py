"""Playing and dealing with the log kept. Every play that is logged goes through `move`."""

from lingerstone.envs.engine import log, news
from lingerstone.envs.engine.bits import CARDS, Card, count, has
from lingerstone.envs.engine.dealing import next_deal
from lingerstone.envs.engine.jit import cold, inline
from lingerstone.envs.engine.log import Span
from lingerstone.envs.engine.log_words import play_word
from lingerstone.envs.engine.news import News
from lingerstone.envs.engine.state import BETWEEN_DEALS, Array, State
from lingerstone.envs.games.play import play


@inline
def is_legal(state: State, card: int) -> bool:
    """Whether the seat to move may play this number, which need not be a card at all."""
    return 0 <= card < CARDS and has(state.legal, card)


@inline
def move(state: State, span: Span, words: Array, card: Card, deal_on: bool) -> News:
    """Play a legal card, log it if history is kept, and return the news.

    With `deal_on`, a play that ends one deal of a match also makes the next. The span must have
    room; see `log.lacks_room`.
    """
    trick_before = state.trick
    choices = state.legal
    happened = play(state, card)
    if len(words):
        if happened & news.RESHUFFLED:
            happened = log.note_reshuffle(state, span, words, happened)
        log.append(span, words, play_word(happened, count(trick_before), count(choices) == 1))
    if deal_on and state.status == BETWEEN_DEALS:
        deal_next(state, span, words)
    return happened


@cold
def deal_next(state: State, span: Span, words: Array) -> None:
    """Make the next deal of a match, and log it if history is kept."""
    next_deal(state)
    if len(words):
        log.note_deal(state, span, words)

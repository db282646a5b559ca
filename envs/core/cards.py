"""Cards and suits: their ids, their names, and the many ways in which users write them."""

import functools
import operator
import re
from collections.abc import Iterable, Mapping, Set
from itertools import product
from typing import Any

import numpy as np

from lingerstone.envs.engine.bits import CARDS, RANKS, SUITS, Card, Suit
from lingerstone.helpers.errors import InputError, brief

RANK_LETTERS = "23456789TJQKA"
SUIT_LETTERS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
SUIT_WORDS = ("clubs", "diamonds", "hearts", "spades")
NAMES = tuple(rank + suit for suit in SUIT_LETTERS for rank in RANK_LETTERS)  # by card id

_RANK_WORDS = "two three four five six seven eight nine ten jack queen king ace".split()  # noqa: SIM905
_HOLLOW_SUIT_SYMBOLS = "♧♢♡♤"
_SELECTORS = "\ufe0e\ufe0f"  # invisible marks that ask for a symbol as text, or as an emoji
_IGNORED_IN_NAMES = re.compile(rf"[\s{_SELECTORS}_-]")
_IDS = {name: card for card, name in enumerate(NAMES)}
_INT64 = np.dtype(np.int64)


def _rank_spellings(rank: int) -> list[str]:
    spellings = [RANK_LETTERS[rank].lower(), _RANK_WORDS[rank]]
    if RANK_LETTERS[rank] == "T":
        spellings.append("10")
    return spellings


def _suit_spellings(suit: Suit) -> list[str]:
    plural = SUIT_WORDS[suit]
    symbols = [SUIT_SYMBOLS[suit], _HOLLOW_SUIT_SYMBOLS[suit]]
    return [SUIT_LETTERS[suit].lower(), *symbols, plural, plural.removesuffix("s")]


def _card_spellings() -> dict[str, Card]:
    """Every way to write each card, in lower case and without spaces."""
    spellings = {}
    for card in range(CARDS):
        suit, rank = divmod(card, RANKS)
        for rank_text, suit_text in product(_rank_spellings(rank), _suit_spellings(suit)):
            spellings[f"{rank_text}{suit_text}"] = card
            spellings[f"{rank_text}of{suit_text}"] = card
            spellings[f"{suit_text}{rank_text}"] = card
    return spellings


_SPELLINGS = _card_spellings()


def card_id(card: Any) -> int:
    """The id of a card given as an id or by name: `AS`, `10d`, `q♥`, `ace of spades`."""
    if isinstance(card, str):
        found = _IDS.get(card)
        if found is None:
            found = _SPELLINGS.get(_IGNORED_IN_NAMES.sub("", card.lower()))
        if found is not None:
            return found
    elif not isinstance(card, bool):
        try:
            number = operator.index(card)
        except TypeError:
            pass
        else:
            if 0 <= number < CARDS:
                return number
    raise InputError(
        f"{brief(card)} is not a card: give an id from 0 to 51, or a name such as AS or 10d"
    )


def card_name(card: int) -> str:
    """A card's name: its rank and then its suit, from `2C` through `TD` to `AS`."""
    return NAMES[card_id(card)]


def suit_id(suit: Any) -> Suit:
    """The id of a suit given as an id from 0 to 3, or by name: `H`, `♥`, `hearts`."""
    if isinstance(suit, str):
        ace = _SPELLINGS.get("a" + suit.lower().strip(_SELECTORS))
        if ace is not None:
            return ace // RANKS
    elif not isinstance(suit, bool) and suit in range(SUITS):
        return int(suit)
    raise InputError(f"{brief(suit)} is not a suit: give 0 to 3, or a name such as H or hearts")


def split_cards(cards: Any) -> list[Any]:
    """The items of a sequence, or the words of a string such as `"AS, 10d q♥"`."""
    if isinstance(cards, str):
        return cards.replace(",", " ").split()
    if not isinstance(cards, Iterable) or isinstance(cards, Mapping | Set):
        raise InputError(f"expected a list of cards, not {brief(cards)}")
    return list(cards)


def distinct_cards(cards: Any, where: str) -> list[Card]:
    """The ids of a user's cards, in order, with a repeat refused. `where` names them in errors."""
    try:
        ids = [card_id(card) for card in split_cards(cards)]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if len(set(ids)) < len(ids):
        repeated = next(card for card in ids if ids.count(card) > 1)
        raise InputError(f"{NAMES[repeated]} is repeated in {where}")
    return ids


def names(cards: Iterable[Card]) -> str:
    """The names of these cards, with spaces between them."""
    return " ".join(NAMES[card] for card in cards)


@functools.lru_cache(maxsize=1024)  # an agent and its checker both ask for the legal cards
def members(bits: int) -> tuple[int, ...]:
    """The cards or seats in one of the engine's sets, ascending."""
    found = []
    bits = int(bits)
    while bits:
        lowest_bit = bits & -bits
        found.append(lowest_bit.bit_length() - 1)
        bits ^= lowest_bit
    return tuple(found)


def as_set(cards: Iterable[int]) -> int:
    """The engine's set of these distinct cards or seats: the reverse of `members`."""
    return sum(1 << card for card in cards)


def as_cards(actions: Any, count: int) -> np.ndarray:
    """A new int64 array of one whole number for each game, whether or not they are legal."""
    if type(actions) is np.ndarray and actions.dtype is _INT64 and actions.shape == (count,):
        return actions.copy()
    try:
        cards = np.asarray(actions.detach().cpu() if hasattr(actions, "detach") else actions)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"expected {count} actions, one a game, not {brief(actions)}") from None
    if cards.shape != (count,):
        raise InputError(f"expected {count} actions, one a game, not shape {cards.shape}")
    if cards.dtype.kind not in "iu":
        raise InputError(f"actions must be integer card ids from 0 to 51, not {cards.dtype} values")
    return cards.astype(np.int64)

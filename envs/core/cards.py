"""Card ids and card names."""

import operator
import re
from collections.abc import Iterable
from typing import Any

from lingerstone.helpers.errors import InputError, brief

RANK_LETTERS = "23456789TJQKA"
SUIT_LETTERS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
SUIT_WORDS = ("clubs", "diamonds", "hearts", "spades")
NAMES = tuple(rank + suit for suit in SUIT_LETTERS for rank in RANK_LETTERS)

_RANK_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_RANK_WORDS += ["jack", "queen", "king", "ace"]
_SELECTORS = "\ufe0e\ufe0f"  # of text or emoji, after a suit's symbol
_IDS = {name: card for card, name in enumerate(NAMES)}


def _spellings() -> dict[str, int]:
    spellings = {}
    for card in range(len(NAMES)):
        suit, rank = divmod(card, 13)
        ranks = [RANK_LETTERS[rank].lower(), _RANK_WORDS[rank], *(["10"] if rank == 8 else [])]
        suits = [SUIT_LETTERS[suit].lower(), SUIT_SYMBOLS[suit], "♧♢♡♤"[suit]]
        for rank_text in ranks:
            for suit_text in (*suits, SUIT_WORDS[suit], SUIT_WORDS[suit][:-1]):
                for joint in ("", "of"):
                    spellings[rank_text + joint + suit_text] = card
                spellings[suit_text + rank_text] = card
    return spellings


_SPELLINGS = _spellings()


def card_id(card: Any) -> int:
    """The id of a card given as an id or by name: `AS`, `10d`, `q♥`, `ace of spades`."""
    if isinstance(card, str):
        found = _IDS.get(card)
        if found is None:
            found = _SPELLINGS.get(re.sub(r"[\s\ufe0e\ufe0f_-]", "", card.lower()))
        if found is not None:
            return found
    elif not isinstance(card, bool):
        try:
            if 0 <= (number := operator.index(card)) < 52:
                return number
        except TypeError:
            pass
    raise InputError(
        f"{brief(card)} is not a card: give an id from 0 to 51, or a name such as AS or 10d"
    )


def card_name(card: int) -> str:
    """`2C` ... `TD` ... `AS`."""
    return NAMES[card_id(card)]


def suit_id(suit: Any) -> int:
    """From 0 to 3, or by name: `H`, `♥`, `hearts`."""
    ace = _SPELLINGS.get(f"a{suit.lower().strip(_SELECTORS)}") if isinstance(suit, str) else None
    if ace is None and (isinstance(suit, str | bool) or suit not in range(4)):
        raise InputError(f"{brief(suit)} is not a suit: give 0 to 3, or a name such as H or hearts")
    return int(suit) if ace is None else ace // 13


def split_cards(cards: Any) -> list[Any]:
    """The items of a sequence, or the words of a string such as `"AS, 10d q♥"`."""
    if isinstance(cards, str):
        return cards.replace(",", " ").split()
    if not isinstance(cards, Iterable) or isinstance(cards, dict | set | frozenset):
        raise InputError(f"expected a list of cards, not {brief(cards)}")
    return list(cards)


def distinct_cards(cards: Any, where: str) -> list[int]:
    """Card ids, in the order given, none of them twice."""
    try:
        ids = [card_id(card) for card in split_cards(cards)]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if len(set(ids)) < len(ids):
        repeated = next(card for card in ids if ids.count(card) > 1)
        raise InputError(f"{NAMES[repeated]} is repeated in {where}")
    return ids


def names(cards: Iterable[int]) -> str:
    return " ".join(NAMES[card] for card in cards)


def members(bits: int) -> tuple[int, ...]:
    """The cards or seats of one of the engine's sets, ascending."""
    found, bits = [], int(bits)
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return tuple(found)


def as_set(cards: Iterable[int]) -> int:
    return sum(1 << card for card in cards)

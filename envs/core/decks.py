"""Cards that a user has chosen, checked against a table's deck."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, brief

from .cards import distinct_cards, names


def checked_deck(rules: Rules, cards: Any, where: str) -> list[int]:
    deck = cards_of(rules, cards, where)
    if len(deck) < len(rules.deck):
        missing = names(sorted(set(rules.deck) - set(deck)))
        raise InputError(
            f"{where} needs {len(rules.deck)} cards but has {len(deck)}; missing: {missing}"
        )
    return deck


def cards_of(rules: Rules, cards: Any, where: str) -> list[int]:
    ids = distinct_cards(cards, where)
    if strangers := sorted(set(ids) - set(rules.deck)):
        raise InputError(
            f"{where} holds {names(strangers)}, but this table "
            f"uses only the top {rules.ranks} ranks"
        )
    return ids


def listed(items: Any, name: str) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Sequence | np.ndarray):
        raise InputError(f"{name} must be a list, not {brief(items)}")
    return list(items)

"""Scripted Rolling Stone styles that no shipped agent has trained on and no search models.

Each plays at random one time in ten, so that a table of them does not go round in circles.
"""

import random

from lingerstone import View


class _Style:
    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)

    def act(self, view: View) -> int:
        legal = view.legal
        if len(legal) == 1 or self._random.random() < 0.1:
            return self._random.choice(legal)
        following = len({card // 13 for card in legal}) == 1 and view.trick
        return self.follow(view, legal) if following else self.lead(view, legal)

    def follow(self, view: View, legal: tuple[int, ...]) -> int:
        return legal[-1]

    def lead(self, view: View, legal: tuple[int, ...]) -> int:
        raise NotImplementedError


def _length(cards: tuple[int, ...], card: int) -> int:
    return sum(other // 13 == card // 13 for other in cards)


class Ducker(_Style):
    """Leads the bottom of its longest suit, and follows low."""

    def follow(self, view: View, legal: tuple[int, ...]) -> int:
        return legal[0]

    def lead(self, view: View, legal: tuple[int, ...]) -> int:
        return max(legal, key=lambda card: (_length(legal, card), -(card % 13)))


class ShortSuit(_Style):
    """Leads the top of its shortest suit, and follows high."""

    def lead(self, view: View, legal: tuple[int, ...]) -> int:
        return min(legal, key=lambda card: (_length(legal, card), -(card % 13)))


class Thrifty(_Style):
    """Leads the suit with the fewest cards left elsewhere, and overtakes as cheaply as it can."""

    def follow(self, view: View, legal: tuple[int, ...]) -> int:
        best = max(card for _, card in view.trick)
        return next((card for card in legal if card > best), legal[0])

    def lead(self, view: View, legal: tuple[int, ...]) -> int:
        accounted = legal + view.gone
        return max(legal, key=lambda card: (_length(accounted, card), -(card % 13)))


STYLES = [f"benchmarks.styles:{style.__name__}" for style in (Ducker, ShortSuit, Thrifty)]

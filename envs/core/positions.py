"""Starting a game from decks or hands that a user has chosen."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError, brief
from lingerstone.helpers.seeds import checked_seed
from lingerstone.helpers.validation import plain_keys

from .cards import distinct_cards, names, split_cards
from .game import Game, Stacking


def make_position(
    game: str,
    hands: Sequence[Any],
    stock: Any = (),
    dealer: int | None = None,
    seed: int = 0,
    **rules: Any,
) -> Game:
    """A game that starts with these hands, one per seat, each a list or string of cards.

    The last card named in the dealer's hand is the one shown for trumps. `stock` is the top of
    the stock; cards not named lie below it, in an order from `seed`.
    """
    held = _listed(hands, "hands")
    sizes = {"players": len(held), "hand_size": len(split_cards(held[0])) if held else None}
    resolved = make_rules(game, sizes | plain_keys(rules))
    return start_game(
        resolved, checked_seed(seed), {"hands": held, "stock": stock, "dealer": dealer}
    )


def start_game(rules: Rules, seed: int, options: Mapping[str, Any] | None) -> Game:
    """A new game under the options of `reset`. PettingZoo requires that others be ignored."""
    if options is None:
        return Game(rules, seed)
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {brief(options)}")
    given = {
        key: options[key] for key in ("deck", "decks", "hands") if options.get(key) is not None
    }
    if len(given) > 1:
        raise InputError(f"give only one of {' and '.join(given)}")
    if options.get("stock") is not None and "hands" not in given:
        raise InputError("stock needs hands as well")
    dealer = options.get("dealer")
    if "hands" in given:
        shuffled = Game(rules, seed, dealer)
        decks = [_deck_dealing(shuffled, given["hands"], options.get("stock"))]
    elif "deck" in given:
        decks = [checked_deck(rules, given["deck"], "the deck")]
    else:
        wanted = _listed(given.get("decks", ()), "decks")[: rules.deals]
        decks = [checked_deck(rules, deck, f"deck {n}") for n, deck in enumerate(wanted, 1)]
    return Game(rules, seed, dealer, [Stacking(deck) for deck in decks])


def checked_deck(rules: Rules, cards: Any, where: str) -> list[int]:
    deck = _cards_of(rules, cards, where)
    if len(deck) < len(rules.deck):
        missing = names(sorted(set(rules.deck) - set(deck)))
        raise InputError(
            f"{where} needs {len(rules.deck)} cards but has {len(deck)}; missing: {missing}"
        )
    return deck


def _cards_of(rules: Rules, cards: Any, where: str) -> list[int]:
    ids = distinct_cards(cards, where)
    if strangers := sorted(set(ids) - set(rules.deck)):
        raise InputError(
            f"{where} holds {names(strangers)}, but this table "
            f"uses only the top {rules.ranks} ranks"
        )
    return ids


def _listed(items: Any, name: str) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Sequence | np.ndarray):
        raise InputError(f"{name} must be a list, not {brief(items)}")
    return list(items)


def _deck_dealing(shuffled: Game, hands: Any, stock: Any) -> list[int]:
    """The deck that deals these hands, with the unnamed cards in their shuffled order."""
    rules = shuffled.rules
    held = [split_cards(hand) for hand in _listed(hands, "hands")]
    if [len(hand) for hand in held] != [rules.hand_size] * rules.players:
        raise InputError(
            f"a deal starts with {rules.players} hands of {rules.hand_size} cards, not hands of "
            f"{[len(hand) for hand in held]}; to reach a later position, play cards from the start"
        )
    leader = shuffled.dealer + 1
    dealt = [card for lap in zip(*held[leader:], *held[:leader], strict=True) for card in lap]
    named = _cards_of(rules, dealt + split_cards(() if stock is None else stock), "the position")
    return named + [card for card in shuffled.deals[0].deck if card not in named]

"""Starting a game from decks or hands that a user has chosen."""

from collections.abc import Mapping
from typing import Any

from lingerstone.envs.games.rules import OPTION_NAMES, Rules, make_rules
from lingerstone.helpers.errors import InputError, brief, checked_dict, unknown

from .cards import split_cards
from .decks import cards_of, checked_deck, listed
from .game import GameBase, Stacking
from .mid_deal import IN_PROGRESS, description_of, game_at

_WAYS_TO_CHOOSE_CARDS = ("deck", "decks", "hands", "position")  # among the options of `reset`
_ONLY_WITH_HANDS = ("stock", *IN_PROGRESS)
_OPTIONS = ("dealer", *_WAYS_TO_CHOOSE_CARDS, *_ONLY_WITH_HANDS)
# PettingZoo's API test sends the first. Minari's `DataCollector` reads the other, and passes it on.
_OTHER_LIBRARIES_OPTIONS = ("options", "minari_autoseed")


def game_with_hands(
    game: str, hands: Any, seed: int, options: Mapping[str, Any], rules: Mapping[str, Any]
) -> GameBase:
    """`make_position`, whose arguments from `stock` to `plays` are the `options`."""
    hands = listed(hands, "hands")
    table = {"players": len(hands)}
    hand_sizes = {len(split_cards(hand)) for hand in hands}
    if len(hand_sizes) == 1 and all(options[key] is None for key in IN_PROGRESS):
        table["hand_size"] = hand_sizes.pop()
    return start_game(make_rules(game, {**table, **rules}), seed, {"hands": hands, **options})


def start_game(rules: Rules, seed: int, options: Mapping[str, Any] | None) -> GameBase:
    """A new game under the `options` of an environment's `reset`."""
    if options is None:
        return GameBase(rules, seed)
    given = _options_given(checked_dict("options", options))
    if "position" in given:
        return game_at(rules, seed, _described(rules, options["position"]))
    if "hands" in given and _is_in_progress(rules, options):
        return game_at(rules, seed, options)

    dealer = options.get("dealer")
    decks = []
    if "hands" in given:
        shuffled = GameBase(rules, seed, dealer)
        decks.append(_deck_that_deals(shuffled, options["hands"], options.get("stock")))
    elif "deck" in given:
        decks.append(checked_deck(rules, options["deck"], "the deck"))
    elif "decks" in given:
        for number, deck in enumerate(listed(options["decks"], "decks")[: rules.deals], start=1):
            decks.append(checked_deck(rules, deck, f"deck {number}"))
    return GameBase(rules, seed, dealer, [Stacking(deck) for deck in decks])


def _options_given(options: Mapping[str, Any]) -> list[str]:
    """The keys that have a value. Any that would have no effect is refused."""
    for key in options:
        if key in ("seat", "opponents", *OPTION_NAMES) and key not in _OPTIONS:
            raise InputError(f"reset cannot choose {key}; give it when you make the environment")
        if key not in (*_OPTIONS, *_OTHER_LIBRARIES_OPTIONS):
            raise InputError(unknown("option of reset", key, _OPTIONS))
    given = [key for key in _OPTIONS if options.get(key) is not None]
    ways = [key for key in given if key in _WAYS_TO_CHOOSE_CARDS]
    if len(ways) > 1:
        raise InputError(f"give only one of {' and '.join(ways)}")
    for key in given:
        if key in _ONLY_WITH_HANDS and "hands" not in given:
            raise InputError(f"{key} needs hands as well")
    if "position" in given and "dealer" in given:
        raise InputError("a position has its own dealer, so give only one of the two")
    return given


def _described(rules: Rules, position: Any) -> dict[str, Any]:
    """A user's `Game`, checked against this table, as the arguments that would make it again."""
    if not isinstance(position, GameBase) or position.is_over:
        raise InputError(f"position must be a Game that is not over, not {brief(position)}")
    if position.rules != rules:
        raise InputError(f"the position is of {position.rules}, but this table is {rules}")
    return description_of(position)


def _is_in_progress(rules: Rules, options: Mapping[str, Any]) -> bool:
    """Whether these options, which give `hands`, describe anything but a fresh deal."""
    sizes = [len(split_cards(hand)) for hand in listed(options["hands"], "hands")]
    if sizes != [rules.hand_size] * rules.players:
        return True
    return any(options.get(key) is not None for key in IN_PROGRESS)


def _deck_that_deals(shuffled: GameBase, hands: Any, stock: Any) -> list[int]:
    """The deck that deals these hands and this top of the stock.

    The dealer, and the order of the cards that are named nowhere, are those of `shuffled`.
    """
    by_seat = [split_cards(hand) for hand in listed(hands, "hands")]
    first_seat = shuffled.dealer + 1
    in_dealing_order = by_seat[first_seat:] + by_seat[:first_seat]
    top_cards = [card for lap in zip(*in_dealing_order, strict=True) for card in lap]
    if stock is not None:
        top_cards += split_cards(stock)
    named = cards_of(shuffled.rules, top_cards, "the position")
    return named + [card for card in shuffled.deals[0].deck if card not in named]

"""Starting a game from decks or hands that a user has chosen."""

from collections.abc import Mapping, Sequence
from typing import Any

from lingerstone.envs.games.rules import OPTION_NAMES, Rules, make_rules
from lingerstone.helpers.errors import InputError, brief, checked_dict, unknown
from lingerstone.helpers.seeds import checked_seed
from lingerstone.helpers.validation import plain_keys

from .cards import split_cards
from .decks import cards_of, checked_deck, listed
from .game import Game, Stacking
from .mid_deal import IN_PROGRESS, description_of, game_at

_WAYS_TO_CHOOSE_CARDS = ("deck", "decks", "hands", "position")  # among the options of `reset`
_ONLY_WITH_HANDS = ("stock", *IN_PROGRESS)
_OPTIONS = ("dealer", *_WAYS_TO_CHOOSE_CARDS, *_ONLY_WITH_HANDS)
# PettingZoo's API test sends the first. Minari's `DataCollector` reads the other, and passes it on.
_OTHER_LIBRARIES_OPTIONS = ("options", "minari_autoseed")


def make_position(
    game: str,
    hands: Sequence[Any],
    stock: Any = (),
    dealer: int | None = None,
    seed: int = 0,
    *,
    to_move: int | None = None,
    trick: Any = None,
    known: Any = None,
    gone: Any = None,
    shown: int | str | None = None,
    shown_out: Any = None,
    plays: int | None = None,
    rules: Mapping[str, Any] | None = None,
    **rule_options: Any,
) -> Game:
    """A game that starts with these hands. Cards go in lists, or in strings such as `"AS 10d"`.

    If the hands are all the same size, and none of the arguments from `to_move` to `plays` is
    given, they are a new deal at a table of that hand size. Anything else is a deal in progress,
    at the table that the rules describe.

    Args:
        game: `linger_longer` or `rolling_stone`.
        hands: One for each seat. In Linger Longer a seat that is out has an empty one.
        stock: The top cards of the stock. Cards that are named nowhere lie below them.
        dealer: The seat that dealt. By default the rules choose it.
        seed: Fixes the order of the rest of the stock, any reshuffles, and later deals.
        to_move: The seat whose turn it is.
        trick: The cards on the table in the order played, or pairs of a seat and its card.
        known: By seat, as a list or dict: the cards that all have seen go into that hand.
        gone: Cards out of play. In Rolling Stone, by default all that are named nowhere.
        shown: The card that named trumps. By default it is the last one named in the dealer's
            hand, or under `stock_card` the first of `stock`.
        shown_out: By seat, as a list or dict: the suits that it has been seen to lack, such as
            `"hearts S"`; or a dict of each with the number of cards that it has drawn since.
        plays: Cards played so far, for the play limit; by default those gone and in the trick.
        rules: Rule options as a dict, such as `env.rules.options`.
        **rule_options: Rule options, such as `scoring="win"`.

    Raises:
        InputError: With the reason, if the position contradicts itself or the rules.
    """
    hands = listed(hands, "hands")
    in_progress = {
        "to_move": to_move,
        "trick": trick,
        "known": known,
        "gone": gone,
        "shown": shown,
        "shown_out": shown_out,
        "plays": plays,
    }
    table = {"players": len(hands)}
    hand_sizes = {len(split_cards(hand)) for hand in hands}
    if len(hand_sizes) == 1 and all(value is None for value in in_progress.values()):
        table["hand_size"] = hand_sizes.pop()
    table |= plain_keys([*checked_dict("rules", rules).items(), *rule_options.items()])
    options = {"hands": hands, "stock": stock, "dealer": dealer, **in_progress}
    return start_game(make_rules(game, table), checked_seed(seed), options)


def start_game(rules: Rules, seed: int, options: Mapping[str, Any] | None) -> Game:
    """A new game under the `options` of an environment's `reset`."""
    if options is None:
        return Game(rules, seed)
    given = _options_given(checked_dict("options", options))
    if "position" in given:
        return game_at(rules, seed, _described(rules, options["position"]))
    if "hands" in given and _is_in_progress(rules, options):
        return game_at(rules, seed, options)

    dealer = options.get("dealer")
    decks = []
    if "hands" in given:
        shuffled = Game(rules, seed, dealer)
        decks.append(_deck_that_deals(shuffled, options["hands"], options.get("stock")))
    elif "deck" in given:
        decks.append(checked_deck(rules, options["deck"], "the deck"))
    elif "decks" in given:
        for number, deck in enumerate(listed(options["decks"], "decks")[: rules.deals], start=1):
            decks.append(checked_deck(rules, deck, f"deck {number}"))
    return Game(rules, seed, dealer, [Stacking(deck) for deck in decks])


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
    if not isinstance(position, Game) or position.is_over:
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


def _deck_that_deals(shuffled: Game, hands: Any, stock: Any) -> list[int]:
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

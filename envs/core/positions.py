"""Starting a game from decks or hands that a user has chosen."""

from collections.abc import Mapping, Sequence
from typing import Any

from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError, brief, checked_dict
from lingerstone.helpers.seeds import checked_seed
from lingerstone.helpers.validation import plain_keys

from .cards import split_cards
from .decks import cards_of, checked_deck, listed
from .game import Game, Stacking
from .mid_deal import IN_PROGRESS, description_of, game_at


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

    Equal hands, with none of the arguments from `to_move` to `plays`, are a new deal at a table of
    that hand size. Anything else is a deal in progress, at the table that the rules describe.

    Args:
        game: `linger_longer` or `rolling_stone`.
        hands: One for each seat. In Linger Longer a seat that is out has an empty one.
        stock: Its top cards. Any named nowhere lie below them, in an order from `seed`.
        dealer: By default as the rules have it.
        seed: Also fixes any reshuffles and later deals.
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
    held, facts = listed(hands, "hands"), (to_move, trick, known, gone, shown, shown_out, plays)
    options = {"hands": held, "stock": stock, "dealer": dealer}
    options |= dict(zip(IN_PROGRESS, facts, strict=True))
    sizes = {len(split_cards(hand)) for hand in held}
    table = {"players": len(held)}
    if len(sizes) == 1 and all(fact is None for fact in facts):
        table["hand_size"] = sizes.pop()
    table |= plain_keys([*checked_dict("rules", rules).items(), *rule_options.items()])
    return start_game(make_rules(game, table), checked_seed(seed), options)


def start_game(rules: Rules, seed: int, options: Mapping[str, Any] | None) -> Game:
    """A new game under the options of `reset`. PettingZoo requires that others be ignored."""
    if options is None:
        return Game(rules, seed)
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {brief(options)}")
    kinds = "deck", "decks", "hands", "position"
    given = {key: options[key] for key in kinds if options.get(key) is not None}
    if len(given) > 1:
        raise InputError(f"give only one of {' and '.join(given)}")
    if options.get("stock") is not None and "hands" not in given:
        raise InputError("stock needs hands as well")
    dealer = options.get("dealer")
    if "position" in given:
        return game_at(rules, seed, _described(rules, given["position"]))
    if "hands" in given and _in_progress(rules, options):
        return game_at(rules, seed, options)
    if "hands" in given:
        shuffled = Game(rules, seed, dealer)
        decks = [_deck_dealing(shuffled, given["hands"], options.get("stock"))]
    elif "deck" in given:
        decks = [checked_deck(rules, given["deck"], "the deck")]
    else:
        wanted = listed(given.get("decks", ()), "decks")[: rules.deals]
        decks = [checked_deck(rules, deck, f"deck {n}") for n, deck in enumerate(wanted, 1)]
    return Game(rules, seed, dealer, [Stacking(deck) for deck in decks])


def _described(rules: Rules, position: Any) -> dict[str, Any]:
    if not isinstance(position, Game) or position.is_over:
        raise InputError(f"position must be a Game that is not over, not {brief(position)}")
    if position.rules != rules:
        raise InputError(f"the position is of {position.rules}, but this table is {rules}")
    return description_of(position)


def _in_progress(rules: Rules, options: Mapping[str, Any]) -> bool:
    sizes = [len(split_cards(hand)) for hand in listed(options["hands"], "hands")]
    dealt = sizes == [rules.hand_size] * rules.players
    return not dealt or any(options.get(key) is not None for key in IN_PROGRESS)


def _deck_dealing(shuffled: Game, hands: Any, stock: Any) -> list[int]:
    """The deck that deals these hands, with the unnamed cards in their shuffled order."""
    rules = shuffled.rules
    held = [split_cards(hand) for hand in listed(hands, "hands")]
    leader = shuffled.dealer + 1
    dealt = [card for lap in zip(*held[leader:], *held[:leader], strict=True) for card in lap]
    named = cards_of(rules, dealt + split_cards(() if stock is None else stock), "the position")
    return named + [card for card in shuffled.deals[0].deck if card not in named]

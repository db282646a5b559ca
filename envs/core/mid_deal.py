"""Reading a user's description of a deal in progress, and refusing one that cannot be.

A description is a dict with the keys that `make_position` documents. The engine can only be set up
at the start of a trick. So any cards on the table go back into their hands, and are then played
again, which checks them by the game's own rules.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lingerstone.envs.engine.bits import RANKS, SUITS, Card, CardSet, Seat
from lingerstone.envs.engine.state import NONE_SHOWN
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError, brief, whole_number
from lingerstone.helpers.seeds import is_list

from .cards import NAMES, SUIT_WORDS, as_set, card_id, members, names, split_cards, suit_id
from .decks import cards_of, listed
from .game import GameBase, Stacking
from .setups import NEVER_OUT, Setup

IN_PROGRESS = ("to_move", "trick", "known", "gone", "shown", "shown_out", "plays")
_MOST_PLAYS = 1_000_000

Trick = list[tuple[Seat, Card]]


class MidDeal(NamedTuple):
    """A position: the deal as it stood before its last trick, that trick, and the seat to move."""

    stacking: Stacking
    trick: Trick
    to_move: Seat


@dataclass
class _Cards:
    """Where the cards of a position lie. The steps of `read_position` move them about."""

    hands: list[list[Card]]
    stock: list[Card]
    gone: list[Card]


def description_of(game: GameBase) -> dict[str, Any]:
    """The description of a game's present position."""
    return {
        "hands": game.hands,
        "stock": game.stock,
        "dealer": game.dealer,
        "to_move": game.player,
        "trick": game.trick,
        "known": game.known,
        "gone": game.gone,
        "shown": game.shown,
        "shown_out": game.shown_out,
        "plays": game.plays,
    }


def game_at(rules: Rules, seed: int, given: Mapping[str, Any]) -> GameBase:
    """A game at the position described. `seed` decides whatever the description leaves open."""
    shuffled = GameBase(rules, seed, given.get("dealer"))
    position = read_position(rules, given, shuffled.dealer, shuffled.deals[0].deck)
    game = GameBase(rules, seed, shuffled.dealer, [position.stacking])
    for cards_down, (seat, card) in enumerate(position.trick, start=1):
        if seat != game.player:
            raise _impossible(f"player_{game.player} must play to the trick before player_{seat}")
        try:
            game.play(card)
        except InputError as error:
            raise _impossible(f"in the trick, {error}") from None
        if len(game.trick) < cards_down:
            raise _impossible(f"player_{game.player} cannot follow, and would have picked up")
    if game.player != position.to_move:
        raise _impossible(
            f"after this trick player_{game.player} is to move, not player_{position.to_move}"
        )
    return game


def read_position(
    rules: Rules, given: Mapping[str, Any], dealer: Seat, spare_order: Sequence[Card]
) -> MidDeal:
    """Read and check a description, all but whether its trick could have been played.

    `spare_order` is the whole deck, in the order for any cards that the description names nowhere.
    """
    if not rules.facts.can_start_in_mid_deal:
        raise InputError(f"{rules.title} can start only from a new deal, with equal hands")
    given = {key: value for key, value in given.items() if value is not None}
    hands = _by_seat(rules, given["hands"], "hands")
    cards = _Cards(
        hands=[cards_of(rules, hand, "a hand") for hand in hands],
        stock=cards_of(rules, given.get("stock", ()), "stock"),
        gone=cards_of(rules, given.get("gone", ()), "gone"),
    )
    trick, to_move = _read_trick(rules, given, cards.hands, dealer)
    known = [
        as_set(cards_of(rules, seen, "known"))
        for seen in _by_seat(rules, given.get("known", {}), "known")
    ]
    shown = _read_shown(rules, given, cards, dealer)
    if rules.trump == "dealer_card" and shown in cards.hands[dealer]:
        # Everybody knows that card, unless it was played, reshuffled and drawn again unseen. Where
        # that can happen, a user who lists the known cards is taken at their word.
        left_to_the_user = rules.reshuffle and "known" in given
        if not left_to_the_user:
            known[dealer] |= 1 << shown
    _check_hands(rules, cards.hands, known)

    for seat, card in trick:
        cards.hands[seat].append(card)
        known[seat] |= 1 << card
    unnamed = _unnamed_cards(rules, cards, spare_order)
    _check_dealers_card(rules, cards, dealer, shown, unnamed)
    _place_unnamed_cards(rules, given, cards, shown, unnamed)

    plays = _read_plays(rules, given, cards, trick)
    shown_out = _by_seat(rules, given.get("shown_out", {}), "shown_out")
    setup = Setup(
        leader=trick[0][0] if trick else to_move,
        plays=plays - len(trick),
        shown=shown,
        gone=as_set(cards.gone),
        sizes=tuple(len(hand) for hand in cards.hands),
        known=tuple(known),
        draws=tuple(_read_draws(rules, suits) for suits in shown_out),
    )
    _check_setup(rules, setup, cards.hands)
    deck = setup.deck_of(cards.hands, cards.stock)
    return MidDeal(Stacking(deck, setup=setup), trick, to_move)


def _impossible(why: str) -> InputError:
    return InputError(f"this position is impossible: {why}")


def _by_seat(rules: Rules, given: Any, name: str) -> list[Any]:
    """An entry for each seat, from a list of them all or a dict of some. A missing one is `()`."""
    if isinstance(given, Mapping):
        chosen = {
            whole_number(f"a seat in {name}", seat, 0, rules.players - 1): entry
            for seat, entry in given.items()
        }
        given = [chosen.get(seat) for seat in range(rules.players)]
    entries = listed(given, name)
    if len(entries) != rules.players:
        raise InputError(f"{name} needs {rules.players} entries, one a seat, not {len(entries)}")
    return [() if entry is None else entry for entry in entries]


def _read_trick(
    rules: Rules, given: Mapping[str, Any], hands: list[list[Card]], dealer: Seat
) -> tuple[Trick, Seat]:
    """The trick, which may be given as cards or as pairs of a seat and a card; and who is next."""
    plays = split_cards(given.get("trick", ()))
    last_seat = rules.players - 1
    has_seats = len(plays) > 0 and all(is_list(play) and len(play) == 2 for play in plays)
    if has_seats:
        seats = [whole_number("a seat in the trick", seat, 0, last_seat) for seat, _ in plays]
        cards = cards_of(rules, [card for _, card in plays], "the trick")
        next_in_turn = _holder_after(hands, seats[-1], skipping=0)
    else:
        seats = []
        cards = cards_of(rules, plays, "the trick")
        next_in_turn = _holder_after(hands, dealer, skipping=len(cards))

    to_move = whole_number("to_move", given.get("to_move", next_in_turn), 0, last_seat)
    if not hands[to_move]:
        raise _impossible(f"player_{to_move} is to move, but has no cards")
    if cards and not has_seats:
        others = [seat for seat in _holders_after(hands, to_move) if seat != to_move]
        if len(others) < len(cards):
            raise _impossible(
                f"too few others hold cards for a trick of {len(cards)}; if some have just played "
                "their last, give the trick as pairs of a seat and a card"
            )
        seats = others[-len(cards) :]
    if len(set(seats)) < len(seats) or to_move in seats:
        raise _impossible("a seat would play twice to the trick")
    return list(zip(seats, cards, strict=True)), to_move


def _holders_after(hands: list[list[Card]], seat: Seat) -> list[Seat]:
    """The seats that hold cards, going once round the table from the left of `seat`."""
    round_the_table = [(seat + step) % len(hands) for step in range(1, len(hands) + 1)]
    return [other for other in round_the_table if hands[other]]


def _holder_after(hands: list[list[Card]], seat: Seat, skipping: int) -> Seat:
    """The next seat after `seat` that holds cards, passing over so many; or 0 if none holds any."""
    holders = _holders_after(hands, seat)
    return holders[skipping % len(holders)] if holders else 0


def _read_shown(rules: Rules, given: Mapping[str, Any], cards: _Cards, dealer: Seat) -> Card:
    """The card that named trumps. If none is given, one is turned up as at the start of a deal."""
    if not rules.trump:
        if "shown" in given:
            raise _impossible("this game has no trumps, so no card is shown")
        return NONE_SHOWN
    if "shown" in given:
        [shown] = cards_of(rules, [card_id(given["shown"])], "shown")
        return shown
    if rules.trump == "stock_card" and cards.stock:
        shown = cards.stock.pop(0)
        cards.gone.append(shown)
        return shown
    if rules.trump == "dealer_card" and cards.hands[dealer]:
        return cards.hands[dealer][-1]
    raise InputError("say which card named trumps, as in shown='7H'")


def _check_hands(rules: Rules, hands: list[list[Card]], known: list[CardSet]) -> None:
    for seat, hand in enumerate(hands):
        not_held = known[seat] & ~as_set(hand)
        if not_held:
            raise _impossible(f"{names(members(not_held))} is known, but not in hand {seat}")
        if rules.facts.first_out_wins and not hand:
            raise _impossible(f"player_{seat} has no cards, and so has already won")


def _unnamed_cards(rules: Rules, cards: _Cards, spare_order: Sequence[Card]) -> list[Card]:
    """The cards that the description puts nowhere. One that it puts in two places is refused."""
    held = [card for hand in cards.hands for card in hand]
    named = cards_of(rules, held + cards.stock + cards.gone, "the position")
    return [card for card in spare_order if card not in named]


def _check_dealers_card(
    rules: Rules, cards: _Cards, dealer: Seat, shown: Card, unnamed: list[Card]
) -> None:
    """Without reshuffles, the card that the dealer showed can never reach anybody else."""
    if rules.trump != "dealer_card" or rules.reshuffle:
        return
    if shown not in cards.hands[dealer] + cards.gone + unnamed:
        raise _impossible(f"{NAMES[shown]} named trumps, so it is with the dealer or gone")


def _place_unnamed_cards(
    rules: Rules, given: Mapping[str, Any], cards: _Cards, shown: Card, unnamed: list[Card]
) -> None:
    """Put them under the stock, if the game has one, or else out of play."""
    if rules.facts.draws_from_stock:
        for card in unnamed:
            if card == shown:  # it was seen, so it cannot be waiting in the stock
                cards.gone.append(card)
            else:
                cards.stock.append(card)
    elif cards.stock:
        raise _impossible("this game has no stock")
    elif unnamed and "gone" in given:
        raise _impossible(f"{names(sorted(unnamed))} is nowhere")
    else:
        cards.gone += unnamed


def _read_plays(rules: Rules, given: Mapping[str, Any], cards: _Cards, trick: Trick) -> int:
    """How many cards have been played, with the trick's. By default, those that are gone."""
    turned_up = 1 if rules.trump == "stock_card" else 0
    usual = max(0, len(cards.gone) - turned_up) + len(trick)
    plays = whole_number("plays", given.get("plays", usual), len(trick), _MOST_PLAYS)
    if rules.max_plays is not None and plays >= rules.max_plays:
        raise _impossible(
            f"after {plays} plays the deal has reached its limit of {rules.max_plays}"
        )
    return plays


def _read_draws(rules: Rules, suits: Any) -> tuple[int, ...]:
    """One seat's entry in `shown_out`, as its draws since it lacked each suit, or NEVER_OUT."""
    if not isinstance(suits, Mapping):
        if isinstance(suits, set | frozenset):
            suits = list(suits)
        elif not (isinstance(suits, str) or is_list(suits)):
            raise InputError(f"shown_out takes a list of suits for each seat, not {brief(suits)}")
        suits = {suit_id(suit): 0 for suit in split_cards(suits)}
    most_tricks = 2 * rules.hand_size - 1
    most_draws = most_tricks if rules.facts.draws_from_stock else 0
    draws = [NEVER_OUT] * SUITS
    for name, since in suits.items():
        suit = suit_id(name)
        draws[suit] = whole_number("draws since", since, 0, most_draws)
    return tuple(draws)


def _check_setup(rules: Rules, setup: Setup, hands: list[list[Card]]) -> None:
    if sum(1 for hand in hands if hand) < 2:
        raise _impossible("only one seat has cards, so the deal is over")
    if rules.trump == "stock_card" and setup.shown not in members(setup.gone):
        raise _impossible(f"{NAMES[setup.shown]} was turned up for trumps, and so is out of play")
    for seat, hand in enumerate(hands):
        if len(hand) > rules.hand_size and not rules.facts.hands_can_grow:
            raise _impossible(
                f"player_{seat} has {len(hand)} cards, counting any in the trick, but a hand here "
                f"never grows past {rules.hand_size}; give hand_size if the table deals more"
            )
        unseen = members(as_set(hand) & ~setup.known[seat])
        _check_shown_out(rules, seat, unseen, setup.draws[seat])


def _check_shown_out(
    rules: Rules, seat: Seat, unseen: Sequence[Card], draws: Sequence[int]
) -> None:
    """Refuse a hand with more unseen cards of the suits that it lacked than it has drawn since."""
    for suit, since in enumerate(draws):
        if since == NEVER_OUT:
            continue
        # These must all have come in its last `since` draws: their suits were lacked no earlier.
        late = [card for card in unseen if NEVER_OUT < draws[card // RANKS] <= since]
        if len(late) > since and any(card // RANKS == suit for card in late):
            remedy = "list it as known" if rules.facts.picks_up_tricks else "give its draws since"
            raise _impossible(
                f"player_{seat} has shown out of {SUIT_WORDS[suit]}, but holds {names(late)}; "
                f"if it came by that later, {remedy}"
            )

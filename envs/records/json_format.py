"""A record's fields to and from one line of JSON. docs/data.md describes the format.

Reading checks the form of a line. `Record` checks its plays against the rules.
"""

import functools
import json
from typing import Annotated, Any

from lingerstone.envs.core.cards import (
    NAMES,
    SUIT_LETTERS,
    card_id,
    distinct_cards,
    members,
    names,
    split_cards,
)
from lingerstone.envs.core.decks import checked_deck
from lingerstone.envs.core.events import RecordedDeal, SetUpDeal
from lingerstone.envs.core.mid_deal import read_position
from lingerstone.envs.core.public_state import ENDINGS
from lingerstone.envs.core.setups import NEVER_OUT, Setup
from lingerstone.envs.engine.state import MAX_PLAYERS, NONE_SHOWN
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.validation import (
    Settings,
    choice,
    plain_keys,
    real,
    require_version,
    validate,
    whole,
)

# A record is written in the oldest version that can hold it, so that old releases can read it.
FIRST_VERSION = 1
WITH_POSITION = 2  # the first deal may begin from a position
VERSION = 3  # it may say which seat is the subject's

_Seat = Annotated[int, whole(0, MAX_PLAYERS - 1)]


class _StoredPosition(Settings):
    hands: Any
    stock: Any = None
    to_move: Any
    known: Any = None
    gone: Any = None
    shown: Any = None
    shown_out: Any = None
    plays: Any = None


class _StoredDeal(Settings):
    dealer: _Seat
    deck: Any = None
    position: _StoredPosition | None = None
    plays: Any
    reshuffles: tuple[Any, ...] = ()


class _StoredResult(Settings):
    ending: Annotated[str, choice(*ENDINGS.values())]
    winners: tuple[_Seat, ...]
    totals: tuple[Annotated[float, real(-1e9, 1e9)], ...]


class _StoredRecord(Settings):
    version: Any
    game: str
    rules: dict[str, Any]
    seats: tuple[str, ...]
    subject: _Seat | None = None
    deals: tuple[_StoredDeal, ...]
    result: _StoredResult


def read_fields(line: str) -> dict[str, Any]:
    """The fields of the `Record` that a line describes, by name."""
    parsed = _parse(line)
    require_version(parsed, VERSION, "record")
    stored = validate(_StoredRecord, parsed)
    rules = _cached_rules(stored.game, json.dumps(stored.rules))
    if len(stored.seats) != rules.players or not stored.deals:
        raise InputError(f"a record needs {rules.players} seat names and at least one deal")
    if stored.subject is not None and stored.subject >= rules.players:
        raise InputError(f"there is no seat {stored.subject} to be the subject's")
    deals = [_read_deal(rules, deal, number) for number, deal in enumerate(stored.deals, 1)]
    return {
        "rules": rules,
        "seats": stored.seats,
        "subject": stored.subject,
        "deals": tuple(deals),
        "ending": stored.result.ending,
        "winners": tuple(sorted(stored.result.winners)),
        "totals": tuple(float(total) for total in stored.result.totals),
    }


def _parse(line: str) -> Any:
    line = line.lstrip("\ufeff")
    try:
        return json.loads(line, object_pairs_hook=plain_keys)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON at column {error.colno} ({error.msg})"
        if line.lstrip().startswith("["):
            problem += "; put each record on a line of its own, and not in a JSON array"
        elif not line.lstrip().startswith("{"):
            problem += "; this is not a record, which is one line that begins with {"
        elif line.count("{") > line.count("}"):
            problem += "; the line seems to be cut off, and a record takes just one line"
        elif line.rstrip().endswith(",") and error.msg == "Extra data":
            problem += "; remove the comma at the end of the line"
        raise InputError(problem) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"not a record: {error}") from None


@functools.lru_cache(maxsize=64)
def _cached_rules(game: str, options_as_json: str) -> Rules:
    """Making rules is slow, and the records of a file mostly share theirs."""
    return make_rules(game, json.loads(options_as_json))


def _read_deal(rules: Rules, stored: _StoredDeal, number: int) -> RecordedDeal:
    """`number` counts the deals from 1."""
    if stored.dealer >= rules.players:
        raise InputError(f"deal {number}: there is no seat {stored.dealer} to deal")
    deck, setup = _read_start(rules, stored, number)
    where = f"a reshuffle of deal {number}"
    stocks = tuple(tuple(distinct_cards(stock, where)) for stock in stored.reshuffles)
    plays = []
    for move, name in enumerate(split_cards(stored.plays), 1):
        try:
            plays.append(card_id(name))
        except InputError as error:
            raise InputError(f"deal {number}, move {move}: {error}") from None
    deal = RecordedDeal(stored.dealer, deck, tuple(plays), stocks)
    return SetUpDeal.of(deal, setup) if setup else deal


def _read_start(
    rules: Rules, stored: _StoredDeal, number: int
) -> tuple[tuple[int, ...], Setup | None]:
    """A deal's deck; and if it begins from a position, what is public about that."""
    if stored.deck is not None and stored.position is None:
        return tuple(checked_deck(rules, stored.deck, f"the deck of deal {number}")), None
    if number > 1:
        raise InputError(f"deal {number} needs a deck")
    if stored.deck is not None or stored.position is None:
        raise InputError("deal 1 needs a deck, or else a position")
    stacking = read_position(rules, dict(stored.position), stored.dealer, rules.deck).stacking
    return tuple(stacking.deck), stacking.setup


def write_fields(
    rules: Rules,
    seats: tuple[str, ...],
    deals: tuple[RecordedDeal, ...],
    ending: str,
    winners: tuple[int, ...],
    totals: tuple[float, ...],
    subject: int | None,
) -> str:
    """The line for a `Record` with these fields. arrays.py relies on the order of its keys."""
    stored: dict[str, Any] = {
        "version": WITH_POSITION if deals[0].setup else FIRST_VERSION,
        "game": rules.game,
        "rules": rules.options,
        "seats": seats,
    }
    if subject is not None:
        stored |= {"version": VERSION, "subject": subject}
    stored["deals"] = [_write_deal(rules, deal) for deal in deals]
    stored["result"] = {"ending": ending, "winners": winners, "totals": totals}
    return json.dumps(stored)


def _write_deal(rules: Rules, deal: RecordedDeal) -> dict[str, Any]:
    stored: dict[str, Any] = {"dealer": deal.dealer}
    if deal.setup:
        stored["position"] = _write_position(rules, deal, deal.setup)
    else:
        stored["deck"] = names(deal.deck)
    stored["plays"] = names(deal.plays)
    if deal.reshuffles:
        stored["reshuffles"] = [names(stock) for stock in deal.reshuffles]
    return stored


def _write_position(rules: Rules, deal: RecordedDeal, setup: Setup) -> dict[str, Any]:
    shown_out = [
        {SUIT_LETTERS[suit]: draws for suit, draws in enumerate(by_suit) if draws != NEVER_OUT}
        for by_suit in setup.draws
    ]
    return {
        "hands": [names(deal.hand(rules, seat)) for seat in range(rules.players)],
        "stock": names(setup.stock_in(deal.deck)),
        "to_move": setup.leader,
        "known": [names(members(cards)) for cards in setup.known],
        "gone": names(members(setup.gone)),
        "shown": None if setup.shown == NONE_SHOWN else NAMES[setup.shown],
        "shown_out": shown_out,
        "plays": setup.plays,
    }

"""Rule options and presets, checked and turned into the engine's terms."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from lingerstone.envs.engine.state import MAX_DEALS, POINT, STATE
from lingerstone.helpers.errors import InputError, brief, one_of, plain_name
from lingerstone.helpers.validation import Flag, Settings, choice, plain_keys, real, validate, whole

# The engine numbers these in the same order.
GAMES = ("linger_longer", "rolling_stone")
SCORINGS = ("pot", "win", "cards", "penalty", "pay_per_card")
DEALERS = ("last", "random", "high_card", "first_jack")

TABLE_HAND_SIZES = {3: 8, 4: 6, 5: 5, 6: 4}
_FAMILY = {"hand_size": "table", "must_trump": True, "reshuffle": True}
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "linger_longer": {
        "classic": {},
        "sift_smoke": {"trump": "stock_card"},
        "family": _FAMILY,
        "lift_smoke": {**_FAMILY, "trump": "stock_card", "scoring": "cards"},
    },
    "rolling_stone": {"classic": {}, "fixed_deck": {}},
}


class _SharedOptions(Settings):
    preset: str = "classic"
    dealer: Annotated[Any, choice(*DEALERS)] = "last"
    deals: Annotated[Any, whole(1, MAX_DEALS, "players")] = None
    target: Annotated[Any, real(0, 100_000)] = None


class _LingerLongerOptions(_SharedOptions):
    players: Annotated[Any, whole(2, 7)] = 4
    hand_size: Annotated[Any, whole(1, 26, "players", "table")] = "players"
    trump: Annotated[Any, choice("dealer_card", "stock_card")] = "dealer_card"
    must_trump: Flag = False
    trump_lead: Flag = False
    reshuffle: Flag = False
    scoring: Annotated[Any, choice("pot", "win", "cards")] = "pot"
    ranks: Annotated[Any, whole(2, 13)] = 13


class _RollingStoneOptions(_SharedOptions):
    players: Annotated[Any, whole(2, 6)] = 4
    hand_size: Annotated[Any, whole(1, 26)] = 8
    scoring: Annotated[Any, choice("pot", "win", "penalty", "pay_per_card")] = "pot"
    max_plays: Annotated[Any, whole(1, 100_000)] = None
    at_limit: Annotated[Any, choice("truncate", "fewest_cards")] = "truncate"


_OPTIONS: dict[str, type[_SharedOptions]] = {
    "linger_longer": _LingerLongerOptions,
    "rolling_stone": _RollingStoneOptions,
}
OPTION_NAMES = {name for options in _OPTIONS.values() for name in options.model_fields}


@dataclass(frozen=True)
class Rules:
    """A table's rules, with every preset and default worked out."""

    game: str
    players: int
    hand_size: int
    ranks: int
    scoring: str
    dealer: str
    deals: int | None
    target: float | None
    trump: str | None = None
    must_trump: bool = False
    trump_lead: bool = False
    reshuffle: bool = False
    max_plays: int | None = None
    at_limit: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The options that make these rules again."""
        values = {name: getattr(self, name, None) for name in _OPTIONS[self.game].model_fields}
        return {name: value for name, value in values.items() if value is not None}

    @functools.cached_property
    def deck(self) -> tuple[int, ...]:
        """The cards in use, ascending."""
        return tuple(card for card in range(52) if card % 13 >= 13 - self.ranks)

    @property
    def is_match(self) -> bool:
        return self.deals != 1

    @property
    def forfeit_reward(self) -> int:
        """One less than a floor under all that legal play can lose in an episode."""
        per_card = len(self.deck)
        per_deal = {"pot": 1, "penalty": per_card, "pay_per_card": per_card}.get(self.scoring, 0)
        worst = per_deal * (self.deals or MAX_DEALS)
        if self.scoring == "penalty" and self.target is not None:
            worst = min(worst, math.ceil(self.target) + per_deal)
        return -worst - 1

    def __str__(self) -> str:
        usual = make_rules(self.game, {"players": self.players}).options
        changed = [
            f"{name}={value}" for name, value in self.options.items() if usual.get(name) != value
        ]
        title = self.game.replace("_", " ").title()
        return ", ".join([title, f"{self.players} players", *changed])


def read_options(game: str, options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Every option of a game, from its preset and those given. None means not given."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"rules must be keys and values, not {brief(options)}")
    given, fields = plain_keys(options or {}), _OPTIONS[game].model_fields
    given = {
        name: value for name, value in given.items() if value is not None or name not in fields
    }
    preset = one_of(f"{game} preset", given.get("preset", "classic"), PRESETS[game])
    chosen = {**PRESETS[game][preset], **given, "preset": preset}
    return dict(validate(_OPTIONS[game], chosen, f"{game} rules"))


def before_new_preset(game: object, options: Mapping[str, Any]) -> dict[str, Any]:
    """Spelled-out options, less those that would defeat a preset named later."""
    games = [name for name in GAMES if name == plain_name(game)] or GAMES
    governed = {name for one in games for preset in PRESETS[one].values() for name in preset}
    return {name: value for name, value in options.items() if name not in governed}


def make_rules(game: str, options: Mapping[str, Any] | None = None) -> Rules:
    game = one_of("game", game, GAMES)
    values = read_options(game, options)
    preset = values.pop("preset")
    if game == "linger_longer":
        _size_linger_longer(values)
    else:
        _size_rolling_stone(values, preset)
    _size_match(values)
    return Rules(game, **values)


def _size_linger_longer(values: dict[str, Any]) -> None:
    players = values["players"]
    if values["hand_size"] == "table" and players not in TABLE_HAND_SIZES:
        raise InputError(f"hand_size=table is for 3 to 6 players, not {players}; give a number")
    named_sizes = {"players": players, "table": TABLE_HAND_SIZES.get(players)}
    values["hand_size"] = hand_size = named_sizes.get(values["hand_size"], values["hand_size"])
    turned_up = values["trump"] == "stock_card"
    if players * hand_size + turned_up > 4 * values["ranks"]:
        raise InputError(
            f"{players} players with {hand_size} cards each{' and one turned up' * turned_up} need "
            f"{players * hand_size + turned_up} cards, but the deck of {values['ranks']} ranks has "
            f"{4 * values['ranks']}; lower players or hand_size"
        )


def _size_rolling_stone(values: dict[str, Any], preset: str) -> None:
    players, cards = values["players"], values["players"] * values["hand_size"]
    if preset == "fixed_deck" and (players, cards) != (4, 32):
        raise InputError(f"fixed_deck is for 4 players and 32 cards, not {players} and {cards}")
    if cards % 4 or cards > 52:
        sizes = [str(size) for size in range(1, 52 // players + 1) if players * size % 4 == 0]
        raise InputError(
            f"players * hand_size must be a multiple of 4 and at most 52, not {cards}; "
            f"with {players} players, hand_size can be {', '.join(sizes)}"
        )
    values["ranks"] = cards // 4
    values["max_plays"] = values["max_plays"] or 100 * players


def _size_match(values: dict[str, Any]) -> None:
    target, scoring = values["target"], values["scoring"]
    if target is not None and scoring not in ("win", "cards", "penalty"):
        raise InputError(f"target needs scoring win, cards or penalty, not {scoring}")
    if target == 0 and scoring != "penalty":
        raise InputError(f"target must be above 0 under {scoring} scoring")
    if values["deals"] == "players":
        values["deals"] = values["players"]
    if values["deals"] is None and target is None:
        values["deals"] = 1


def blank_states(rules: Rules, count: int) -> np.ndarray:
    """Engine states that hold the rules and no deal yet."""
    return np.frombuffer(bytearray(_blank_state(rules)) * count, STATE)


def copy_states(states: np.ndarray, times: int = 1) -> np.ndarray:
    # numpy's own copy goes field by field, which is thirty times slower.
    return np.frombuffer(bytearray(states.tobytes()) * times, STATE)


@functools.lru_cache(maxsize=256)
def _blank_state(rules: Rules) -> bytes:
    goal = 0
    if rules.target is not None:
        points = round(rules.target * POINT, 6)
        goal = math.floor(points) + 1 if rules.scoring == "penalty" else max(1, math.ceil(points))
    fields = {
        "game": GAMES.index(rules.game),
        "players": rules.players,
        "hand_size": rules.hand_size,
        "pack": sum(1 << card for card in rules.deck),
        "scoring": SCORINGS.index(rules.scoring),
        "dealer_rule": DEALERS.index(rules.dealer),
        "deals": rules.deals or 0,
        "goal": goal,
        "total_step": POINT * max(1, math.ceil((rules.target or 0) / 100)),
        "forfeit": -POINT * rules.forfeit_reward,
        "trump_from_stock": rules.trump == "stock_card",
        "must_trump": rules.must_trump,
        "trump_lead": rules.trump_lead,
        "reshuffle": rules.reshuffle,
        "max_plays": rules.max_plays or 0,
        "fewest_cards": rules.at_limit == "fewest_cards",
    }
    state = np.zeros(1, STATE)
    for name, value in fields.items():
        state[name] = value
    return state.tobytes()

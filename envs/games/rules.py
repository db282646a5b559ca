"""Rule options and presets, checked and turned into the engine's terms."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from lingerstone.envs.engine.state import MAX_DEALS, POINT, STATE
from lingerstone.helpers.errors import InputError, UnexpectedKeywordError, brief, one_of, plain_name
from lingerstone.helpers.validation import plain_keys, validate

from .facts import DEALERS, SCORINGS, TRUMPS, GameFacts
from .linger_longer.facts import LINGER_LONGER
from .rolling_stone.facts import ROLLING_STONE

FACTS = {"linger_longer": LINGER_LONGER, "rolling_stone": ROLLING_STONE}
GAMES = tuple(FACTS)
PRESETS = {game: facts.presets for game, facts in FACTS.items()}
OPTION_NAMES = {name for facts in FACTS.values() for name in facts.options.model_fields}


class OptionsBesideDeals(TypedDict, total=False):
    """The rule options, for functions that have an argument `deals` of their own."""

    preset: Literal["classic", "sift_smoke", "family", "lift_smoke", "fixed_deck"] | None
    players: int | None
    hand_size: int | Literal["players", "table"] | None
    scoring: Literal["pot", "win", "cards", "penalty", "pay_per_card"] | None
    dealer: Literal["last", "random", "high_card", "first_jack"] | None
    target: float | None
    trump: Literal["dealer_card", "stock_card"] | None
    must_trump: bool | None
    trump_lead: bool | None
    reshuffle: bool | None
    ranks: int | None
    max_plays: int | None
    at_limit: Literal["truncate", "fewest_cards"] | None


class RuleOptions(OptionsBesideDeals, total=False):
    """The rule options of both games, as keyword arguments. `None` means the default."""

    deals: int | Literal["players"] | None


@dataclass(frozen=True)
class Rules:
    """A table's rules, with every preset and default worked out.

    Each option is an attribute, and is `None` or false where the game has no such option.
    """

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
    def facts(self) -> GameFacts:
        """Internal: what holds for this game under any options."""
        return FACTS[self.game]

    @property
    def options(self) -> dict[str, Any]:
        """The options that make these rules again."""
        values = {name: getattr(self, name, None) for name in self.facts.options.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    @functools.cached_property
    def deck(self) -> tuple[int, ...]:
        """The cards in use, ascending."""
        return tuple(card for card in range(52) if card % 13 >= 13 - self.ranks)

    @property
    def is_match(self) -> bool:
        """Whether an episode can have more than one deal."""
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
    given, fields = plain_keys(options or {}), FACTS[game].options.model_fields
    given = {
        name: value for name, value in given.items() if value is not None or name not in fields
    }
    preset = one_of(f"{game} preset", given.get("preset", "classic"), PRESETS[game])
    chosen = {**PRESETS[game][preset], **given, "preset": preset}
    return dict(validate(FACTS[game].options, chosen, f"{game} rules"))


def before_new_preset(game: object, options: Mapping[str, Any]) -> dict[str, Any]:
    """Spelled-out options, less those that would defeat a preset named later."""
    games = [name for name in GAMES if name == plain_name(game)] or GAMES
    governed = {name for one in games for preset in PRESETS[one].values() for name in preset}
    return {name: value for name, value in options.items() if name not in governed}


def make_rules(game: str, options: Mapping[str, Any] | None = None) -> Rules:
    game = one_of("game", game, GAMES)
    values = read_options(game, options)
    preset = values.pop("preset")
    FACTS[game].size(values, preset)
    _size_match(values)
    return Rules(game, **values)


def keyword_rules(game: str, options: Mapping[str, Any]) -> Rules:
    """From a function's `**options`. TorchRL and others retry on Python's words for a stray one."""
    try:
        return make_rules(game, options)
    except InputError as error:
        stray = next((key for key in options if plain_name(key) not in OPTION_NAMES), None)
        if stray is None:
            raise
        raise UnexpectedKeywordError(f"unexpected keyword argument {stray!r}: {error}") from None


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


@functools.lru_cache(maxsize=256)
def blank_state(rules: Rules) -> bytes:
    """An engine state that holds the rules and no deal yet."""
    if make_rules(rules.game, rules.options) != rules:  # the kernels trust what they are given
        raise InputError(f"these rules do not fit together: {brief(rules)}")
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
        "trump_rule": TRUMPS.index(rules.trump),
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

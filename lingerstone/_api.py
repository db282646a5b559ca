"""The front door: functions that take names and options, and the registered environment ids."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo

from .agents.specs import Spec, make_pool
from .envs.adapters.aec import CardEnv
from .envs.adapters.gym_env import OneSeatEnv
from .envs.adapters.gym_vector import OneSeatVectorEnv
from .envs.batched.arena import Arena
from .envs.batched.batch import Batch
from .envs.batched.one_seat import OneSeatGames
from .envs.games.rules import GAMES, make_rules
from .helpers.errors import InputError, require_extra

if TYPE_CHECKING:
    from .envs.adapters.sb3 import OneSeatVecEnv

Opponents = Spec | Sequence[Spec]


def make_env(
    game: str,
    render_mode: str | None = None,
    illegal: str = "raise",
    *,
    eliminate: str = "at_end",
    render_view: str | int = "all",
    **rules: Any,
) -> CardEnv:
    """A PettingZoo AEC environment."""
    if rules.pop("max_cycles", None) is not None:
        raise InputError("max_cycles does not apply to these games; Rolling Stone has max_plays")
    return CardEnv(make_rules(game, rules), render_mode, illegal, eliminate, render_view)


def make_batch(
    game: str, num_games: int, seed: int | None = 0, *, keep_records: bool = False, **rules: Any
) -> Batch:
    """Many games with every seat played by the caller, for self-play."""
    return Batch(Arena.blank(make_rules(game, rules), num_games, keep_records), seed)


def make_sb3_env(
    game: str,
    num_envs: int,
    *,
    opponents: Opponents = "basic",
    seat: int | None = None,
    illegal: str = "forfeit",
    seed: int | None = None,
    keep_records: bool = False,
    **rules: Any,
) -> "OneSeatVecEnv":
    """A compiled Stable-Baselines3 `VecEnv`: one seat of each game against the opponents."""
    require_extra("train", "make_sb3_env", "stable_baselines3")
    from .envs.adapters.sb3 import OneSeatVecEnv

    resolved = make_rules(game, rules)
    games = OneSeatGames(
        resolved, num_envs, make_pool(opponents, resolved.players), seat, illegal, keep_records
    )
    return OneSeatVecEnv(games, seed)


def _one_seat_arguments(
    game: str, opponents: Opponents, given: dict[str, Any], *own: str
) -> dict[str, Any]:
    kept = {
        name: given.pop(name)
        for name in ("seat", "illegal", "render_mode", "render_view", *own)
        if name in given
    }
    rules = make_rules(game, given)
    return {"rules": rules, "opponents": make_pool(opponents, rules.players), **kept}


def _make_gym_env(game: str, opponents: Opponents = "basic", **given: Any) -> OneSeatEnv:
    return OneSeatEnv(**_one_seat_arguments(game, opponents, given))


def _make_vector_env(
    game: str, num_envs: int = 1, opponents: Opponents = "basic", **given: Any
) -> OneSeatVectorEnv:
    arguments = _one_seat_arguments(game, opponents, given, "autoreset_mode", "keep_records")
    return OneSeatVectorEnv(num_envs=num_envs, **arguments)


def register_environments() -> None:
    vars(_make_gym_env)["metadata"] = OneSeatEnv.metadata  # `make` looks for render modes here
    for game in GAMES:
        pettingzoo.register(
            "aec", f"lingerstone/{game}-v0", f"{__name__}:make_env", kwargs={"game": game}
        )
        gymnasium.register(
            f"lingerstone/{game.title().replace('_', '')}-v0",
            entry_point=f"{__name__}:_make_gym_env",
            vector_entry_point=f"{__name__}:_make_vector_env",
            kwargs={"game": game},
        )

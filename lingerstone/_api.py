"""The public functions that make environments and positions, and the registered ids.

Stored Gymnasium specs name `_make_gym_env` and `_make_vector_env` in this module, so they stay.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

import gymnasium
import pettingzoo

from . import datasets
from .agents.opponents import Opponents, make_pool, seat_opponents
from .datasets import flat
from .envs.adapters.aec import CardEnv
from .envs.adapters.gym_env import OneSeatEnv
from .envs.adapters.gym_vector import OneSeatVectorEnv
from .envs.core.positions import game_with_hands
from .envs.games.rules import GAMES, RuleOptions, keyword_rules
from .envs.objects import Batch, Game
from .envs.players.arena import Arena
from .envs.players.batch_opponents import OpponentsInArena
from .envs.players.one_seat import OneSeatGames
from .envs.rendering.renderer import Renderer
from .helpers.errors import InputError, checked_dict, flag, require_extra
from .helpers.seeds import checked_seed
from .helpers.validation import plain_keys

if TYPE_CHECKING:
    from .envs.adapters.sb3 import OneSeatVecEnv

RenderMode = Literal["human", "ansi", "rgb_array"]
Illegal = Literal["raise", "forfeit", "random"]


def make_env(
    game: str,
    render_mode: RenderMode | None = None,
    illegal: Illegal = "raise",
    *,
    eliminate: Literal["at_end", "immediately"] = "at_end",
    render_view: Literal["all", "player"] | int = "all",
    **rules: Unpack[RuleOptions],
) -> CardEnv:
    """A PettingZoo AEC environment, in which you play every seat in turn.

    Args:
        game: `linger_longer` or `rolling_stone`.
        render_mode: `ansi` returns text, `human` prints it after every step, and `rgb_array`
            returns a picture 1024 pixels wide and 736 high.
        illegal: What an illegal card does: `raise`, `forfeit` or `random`.
        eliminate: When a player who is out leaves `env.agents`: `at_end` of the episode, or, in a
            single deal, `immediately`. It is then paid at once, and a later forfeit by another
            player does not undo that.
        render_view: Whose cards are drawn face up: everybody's, the mover's, or one seat's.
        **rules: Rule options, such as `players=5`.
    """
    options: dict[str, Any] = dict(rules)
    if options.pop("max_cycles", None) is not None:
        raise InputError("max_cycles does not apply to these games; Rolling Stone has max_plays")
    return CardEnv(keyword_rules(game, options), render_mode, illegal, eliminate, render_view)


def make_batch(
    game: str,
    num_games: int,
    seed: int | None = 0,
    *,
    opponents: Opponents | Mapping[int, Opponents] | Sequence[Opponents | None] | None = None,
    skip_forced: bool = False,
    autoreset: bool = True,
    keep_records: bool = False,
    threads: int = 1,
    **rules: Unpack[RuleOptions],
) -> Batch:
    """Many games, in which you choose the card for whichever of your seats is to move.

    Args:
        game: `linger_longer` or `rolling_stone`.
        num_games: How many, up to 1,000,000.
        seed: Fixes the first `reset`, and so all that follows.
        opponents: By default every seat is yours. `{1: "basic", 3: "counter"}` or
            `[None, "basic", None, "counter"]` gives those seats to agents or pools. Anything else
            is read as for Gymnasium, and leaves you one seat, drawn for each episode.
        skip_forced: Play a seat's only legal card without asking, so every step is a decision.
            If a game ends before you have had a choice, it is dealt again, and you never see it.
        autoreset: Deal a finished game again in the step that ends it.
        keep_records: Keep each game's history, for `record` and `views`.
        threads: Split the games over up to this many, with at least 1,024 for each. Results do not
            depend on it. Threads of your own may also share a batch, and their calls take turns.
        **rules: Rule options, such as `players=5`.
    """
    skip_forced = flag("skip_forced", skip_forced)
    keep_history = flag("keep_records", keep_records) or skip_forced
    arena = Arena.blank(keyword_rules(game, rules), num_games, keep_history, skip_forced, threads)
    batch = Batch(
        arena, seed, flag("autoreset", autoreset), OpponentsInArena(arena, seat_opponents)
    )
    if opponents is not None or skip_forced:
        batch.set_opponents(opponents)
    return batch


def make_sb3_env(
    game: str,
    num_envs: int,
    *,
    opponents: Opponents = "basic",
    seat: int | None = None,
    illegal: Illegal = "forfeit",
    seed: int | Sequence[int] | None = None,
    keep_records: bool = False,
    threads: int = 1,
    max_episode_steps: int | None = None,
    render_mode: RenderMode | None = None,
    render_view: Literal["all", "player"] | int = "player",
    **rules: Unpack[RuleOptions],
) -> "OneSeatVecEnv":
    """A compiled Stable-Baselines3 `VecEnv`: one seat of each game against the opponents.

    Args:
        game: `linger_longer` or `rolling_stone`.
        num_envs: How many games, up to 1,000,000.
        opponents: An agent, a table such as `"basic+counter+random"`, or a pool of those: a list,
            or a dict of weights.
        seat: Yours; by default one is drawn for each episode.
        illegal: What an illegal card does.
        seed: Fixes the first reset. One gives the games that `make_batch` would, and a list gives
            each game its own.
        keep_records: Keep each game's history, for `record`.
        threads: Split large vectors over this many. Results do not depend on it.
        max_episode_steps: Truncate an episode after so many of your steps.
        render_mode: What `render()` gives.
        render_view: Whose cards are drawn face up: by default yours; or `all`, or one seat's.
        **rules: Rule options, such as `players=5`.
    """
    require_extra("train", "make_sb3_env", "stable_baselines3")
    from .envs.adapters.sb3 import OneSeatVecEnv

    keep_records = flag("keep_records", keep_records)
    arena = Arena.blank(keyword_rules(game, rules), num_envs, keep_records, threads=threads)
    games = OneSeatGames(arena, make_pool, opponents, seat, illegal, max_episode_steps)
    return OneSeatVecEnv(games, Renderer(arena.rules, render_mode, render_view), seed)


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
    options = {
        "stock": stock,
        "dealer": dealer,
        "to_move": to_move,
        "trick": trick,
        "known": known,
        "gone": gone,
        "shown": shown,
        "shown_out": shown_out,
        "plays": plays,
    }
    table = plain_keys([*checked_dict("rules", rules).items(), *rule_options.items()])
    return Game.on(game_with_hands(game, hands, checked_seed(seed), options, table).store)


def _make_gym_env(
    game: str,
    opponents: Opponents = "basic",
    *,
    seat: int | None = None,
    illegal: Illegal = "forfeit",
    render_mode: RenderMode | None = None,
    render_view: str | int = "player",
    **rules: Unpack[RuleOptions],
) -> OneSeatEnv:
    arena = Arena.blank(keyword_rules(game, rules), 1, keep_history=True)
    games = OneSeatGames(arena, make_pool, opponents, seat, illegal)
    return OneSeatEnv(games, Renderer(arena.rules, render_mode, render_view))


def _make_vector_env(
    game: str,
    num_envs: int = 1,
    opponents: Opponents = "basic",
    *,
    seat: int | None = None,
    illegal: Illegal = "forfeit",
    autoreset_mode: gymnasium.vector.AutoresetMode | str = "NextStep",
    keep_records: bool = False,
    threads: int = 1,
    max_episode_steps: int | None = None,
    render_mode: RenderMode | None = None,
    render_view: str | int = "player",
    disable_env_checker: bool | None = None,  # Gymnasium passes it on; a vector has no checker
    **rules: Unpack[RuleOptions],
) -> OneSeatVectorEnv:
    keep_records = flag("keep_records", keep_records)
    arena = Arena.blank(keyword_rules(game, rules), num_envs, keep_records, threads=threads)
    games = OneSeatGames(arena, make_pool, opponents, seat, illegal, max_episode_steps)
    return OneSeatVectorEnv(games, Renderer(arena.rules, render_mode, render_view), autoreset_mode)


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


def resolve_stored_paths() -> None:
    """Stored flat Minari data sets name their wrapper by this path, which is part of the format."""
    sys.modules["lingerstone.agents.datasets"] = datasets
    sys.modules["lingerstone.agents.datasets.flat"] = flat

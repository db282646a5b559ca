"""Filling the cache of compiled code, by using every part of the library for a moment.

numba compiles a kernel for the types that it is called with. So the sure way to compile the right
code is to make the calls that users make. A test checks that no kernel is missed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from ._api import make_batch, make_env, make_position
from ._measuring import evaluate
from .agents.names import BUILT_IN
from .agents.neural.choosing import pick_slots
from .agents.search.response import RolloutResponse
from .agents.specs import Lookahead, make_bot
from .envs.core import features
from .envs.engine import cache
from .envs.engine.bits import CARDS
from .envs.games.rules import GAMES, make_rules
from .envs.objects import Game, Record, Views
from .envs.players.abilities import Advice, occupant_of
from .envs.players.bots import BuiltInAgent, Turns
from .envs.players.memory import Memory
from .envs.records.decoding import decode
from .envs.records.extras import Extras
from .helpers.errors import InputError
from .helpers.jobs import Job
from .helpers.progress import OnProgress
from .helpers.runners import Runner
from .training.learners.advantages import seat_advantages

GAME = "linger_longer"  # any would do, since every kernel holds the code of all the games
GYM_ID = "lingerstone/LingerLonger-v0"


def fill_cache(workers: int | None, on_progress: OnProgress) -> None:
    """Compile every kernel that is not in the cache yet, in so many processes."""
    runner = Runner(workers)
    cache.require_writable_folder()
    runner.map(jobs(), on_progress)


def jobs() -> dict[str, Job[None]]:
    """The first two compile what the others share, so that those find it in the cache."""
    uses: dict[str, Callable[[], None]] = {
        "batches": _use_batches,
        "single games": _use_single_games,
        **{f"the agent {name}": partial(_use_agent, name) for name in BUILT_IN},
        "views": _use_views,
        "forecasts": _use_forecasts,
        "records": _use_records,
        "learning": _use_learning,
        "exploit": _use_rollout_response,
        "a search around a user's network": _use_search_around_a_network,
    }
    return {what: Job(f"compiling {what}", _quietly, (use,)) for what, use in uses.items()}


def _quietly(use: Callable[[], None], on_progress: OnProgress) -> None:
    with cache.without_notice():
        use()


def _new_game(game: str = GAME) -> Game:
    env = make_env(game)
    env.reset(seed=0)
    return env.game


def _use_batches() -> None:
    batch = make_batch(GAME, 2)
    step = batch.reset()
    batch.step(step.action_mask.argmax(axis=1))
    batch.final_observations()
    batch.state()
    vector: Any = gymnasium.make_vec(GYM_ID, 2, keep_records=True)
    vector.reset(options={"dealer": 0})
    vector.action_masks()


def _use_single_games() -> None:
    for illegal in ("random", "forfeit"):
        env = make_env(GAME, illegal=illegal)
        env.reset(seed=0)
        env.reset()
        env.reset(options={})
        seen, *_ = env.last()
        env.step(seen["action_mask"].argmin())
    env.view()

    make_position(GAME, ["AS", "KS 2C"], to_move=0, players=2)

    game = _new_game()
    for _ in range(game.rules.players):
        game.play(game.view().legal[0])
    game.store.redraw([])  # as OpenSpiel's game does, after a trick


def _use_agent(name: str) -> None:
    for game in GAMES:
        position = _new_game(game)
        try:
            bot: Any = make_bot(name)
            bot.check_fit(position.rules)
        except InputError:  # it does not play this game, or needs an extra that is not installed
            continue
        view = position.view()
        bot.act(view)  # first its own code, while another process compiles the arena's
        evaluate(name, game, deals=2)
        if hasattr(bot, "scores"):
            bot.scores(view)
        occupant_of(bot, seed=0, seat=0)


def _use_views() -> None:
    batch = make_batch(GAME, 2)
    batch.reset()
    views = batch.views()
    views.history(1)
    batch.labels(history=1)
    _ = views.new_plays, views.features
    Views.of(views[0], this_deal_only=True)
    views[0].sample_batch(2, seed=0)
    _new_game().events()


def _use_forecasts() -> None:
    env = make_env("rolling_stone", deals=2, max_plays=2, at_limit="void")
    env.reset(seed=0)
    for _ in range(3):  # into the second deal
        env.step(env.view().legal[0])
    _ = env.view().forecasts


def _use_records() -> None:
    def read(record: Record) -> None:
        record.replay()
        decode(record.rules, [record.transcript()], extras=Extras(history=1))

    evaluate("random", GAME, "random", deals=2, rules={"deals": 2}, on_record=read)


def _use_learning() -> None:
    """The calls that the learners make, without the wait for torch."""
    rules = make_rules(GAME)
    states = _new_game().store.states
    rows = np.arange(1)
    inputs, cards = features.encode(rules, states, rows)
    hidden = np.empty((*inputs.shape[:2], features.hidden_row_size(rules)), np.float32)
    features.write_hidden_features(states, rows, hidden)
    pick_slots(states, rows, np.zeros(cards.shape, np.float32), cards, 1.0)
    ended = np.ones((1, 1), bool)
    for real in (np.float32, np.float64):
        values = np.zeros((1, 1), real)
        seat_advantages([[0]], values, np.zeros((1, 1, rules.players)), ended, ~ended)


def _use_rollout_response() -> None:
    RolloutResponse(make_bot("random"), seed=0).act(_new_game().view())


class _Undecided(BuiltInAgent):
    """Stands in for a user's network, which would need torch. All its logits are 0."""

    name = "undecided"
    temperature = 0.0

    def advise(self, turns: Turns, memory: Memory) -> Advice:
        games = len(turns.rows)
        return Advice(np.zeros((games, CARDS), np.float32), np.zeros(games, np.float32), memory)


def _use_search_around_a_network() -> None:
    Lookahead(_Undecided(seed=0), samples=2).act(_new_game().view())

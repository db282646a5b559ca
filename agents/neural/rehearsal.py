"""Running a network through some fixed episodes, and telling whether two such runs agree."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lingerstone.envs.core.store import GameStore
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game, Views
from lingerstone.envs.players.agents import AgentError
from lingerstone.envs.players.memory import Memory, copy_of, take_rows
from lingerstone.helpers.users_code import users_code

from .forward import Caller, Judgement, any_parameter, checked_logits, checked_values
from .torch_modes import in_mode, seeded

GAMES = 8
MOST_TRIES = 100  # at some tables, few deals give anybody a choice
TRIES_TO_STALL = 16
NEGLIGIBLE = -30  # a card whose logit is so far under the best is as good as ruled out
# Rounding may move an output by this share of the largest, and near 0 by LEAST_ERROR.
FLOAT32_ERROR = 1e-5
GPU_ERROR = 0.005  # it may multiply in TF32
COARSE_ERROR = 0.05
LEAST_ERROR = 1e-5
COARSE_TYPES = (torch.bfloat16, torch.float16, torch.qint8, torch.quint8)

Episode = list[GameStore]  # the positions in which one seat has a choice, in order


class Answers(NamedTuple):
    """A network's outputs in some games, with time as the second axis.

    Attributes:
        logits: `[n, T, 52]`, with -inf for every card that is not legal.
        values: `[n, T]`, which are 0 if it gives none.
    """

    logits: np.ndarray
    values: np.ndarray

    def at(self, index: Any) -> "Answers":
        return Answers(self.logits[index], self.values[index])


def answers_in(name: str, logits: Any, values: Any, legal: np.ndarray) -> Answers:
    """What counts of the tensors that a network gave for some rows."""
    of_legal = np.where(legal, checked_logits(f"the network {name}", logits, legal), -np.inf)
    of_rows = checked_values(values, len(legal))
    of_rows = (
        np.zeros(len(legal)) if of_rows is None else np.nan_to_num(of_rows, posinf=0, neginf=0)
    )
    return Answers(of_legal.astype(float), of_rows.astype(float))


def sample_episodes(rules: Rules, longest: int) -> list[Episode]:
    """Up to GAMES episodes, each cut short at `longest` decisions.

    The first is as long as could be found, since a cache shows its faults only when it is full.
    """
    first: Episode = []
    for seed in range(TRIES_TO_STALL):
        if len(first) < longest:
            first = max(first, arbitrary_episode(rules, seed, longest, stalls=True), key=len)
    seeds = range(TRIES_TO_STALL, TRIES_TO_STALL + MOST_TRIES)
    others = (arbitrary_episode(rules, seed, longest) for seed in seeds)
    return list(itertools.islice(filter(None, itertools.chain([first], others)), GAMES))


def arbitrary_episode(rules: Rules, seed: int, longest: int, stalls: bool = False) -> Episode:
    """One seat's first decisions. Agent files keep answers for these, so they cannot change.

    All play at random, which ends a deal soon. With `stalls` they always play their first legal
    card, which often goes round in circles, and so makes episodes as long as any in training.
    """
    game = Game(rules, seed)
    chance = np.random.PCG64(seed)
    episode: Episode = []
    while not game.is_over and len(episode) < longest:
        legal = game.legal
        if game.player == seed % rules.players and len(legal) > 1:
            episode.append(game.store.extract())
        game.play(legal[0 if stalls else chance.random_raw() % len(legal)])
    return episode


@dataclass(frozen=True)
class Rehearsal:
    """A network, and the episodes to run it through. It leaves no random stream moved.

    Attributes:
        caller: How to call the module.
        module: The network.
        episodes: From `sample_episodes`. One that has ended goes on repeating its last position.
        tolerance: Rounding builds up. So two runs may also differ by this share of the widest gap
            between two cards' logits, or of the largest value.
    """

    caller: Caller
    module: Any
    episodes: Sequence[Episode]
    tolerance: float

    @property
    def games(self) -> np.ndarray:
        return np.arange(len(self.episodes))

    @property
    def steps(self) -> int:
        return max(map(len, self.episodes))

    def cut_short(self, steps: int) -> "Rehearsal":
        return replace(self, episodes=[episode[:steps] for episode in self.episodes])

    def views(self, games: np.ndarray, step: int) -> Views:
        """These episodes, a row each, at one of their decisions."""
        store = GameStore.dealt(self.episodes[0][0].rules, len(games), seed=0)
        store.shares_pasts = False
        for row, game in enumerate(games):
            episode = self.episodes[game]
            store.adopt(row, episode[min(step, len(episode) - 1)])
        return Views.in_rows(store, np.arange(len(games)), skips_forced=True)

    def tensors(self, arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
        """Copies of these inputs, on the network's device."""
        device = any_parameter(self.module).device
        return {name: torch.from_numpy(one.copy()).to(device) for name, one in arrays.items()}

    def first_memory(self, games: np.ndarray) -> Memory:
        """Each episode's is the same every time, even if the network draws it at random."""
        if not self.caller.has_memory:
            return None
        with self.running(seed=0):
            of_all = self.caller.first_memory(self.module, self.games)
            return copy_of(take_rows(of_all, games.copy()))  # torch takes no reversed view

    def first_step(self, learning: bool = False) -> Judgement:
        """The network's own outputs at every episode's first decision."""
        memory = self.first_memory(self.games)
        with self.running(seed=0, learning=learning):
            return self.caller.judge(self.module, self.views(self.games, 0), memory)

    def answers(
        self, games: np.ndarray, seed: int = 0, learning: bool = False, forget: bool = False
    ) -> Answers:
        """Go through these episodes together. With `forget`, each step gets the first memory."""
        memory = self.first_memory(games)
        steps = []
        for step in range(self.steps):
            views = self.views(games, step)
            legal = views.action_mask.astype(bool)
            with self.running(seed * self.steps + step, learning):
                logits, values, memory = self.caller.judge(self.module, views, memory)
            steps.append(answers_in(self.caller.name, logits, values, legal))
            if forget:
                memory = self.first_memory(games)
        return Answers(*(np.stack(parts, axis=1) for parts in zip(*steps, strict=True)))

    @contextlib.contextmanager
    def running(self, seed: int, learning: bool = False) -> Iterator[None]:
        """Within this, the network is as it plays or as it learns, and draws from `seed`."""
        device = any_parameter(self.module).device
        with (
            users_code(f"the network {self.caller.name} failed", AgentError),
            seeded(seed, device),
            in_mode(self.module, device, learning),
        ):
            yield

    def agree(self, first: Answers, second: Answers) -> bool:
        """Whether they are the same but for rounding. Only the legal cards' chances count."""
        ours, theirs = (one.logits - one.logits.max(-1, keepdims=True) for one in (first, second))
        counts = ours > NEGLIGIBLE
        of_logits = np.abs(ours.clip(min=NEGLIGIBLE) - theirs.clip(min=NEGLIGIBLE)).max()
        of_values = np.abs(first.values - second.values).max()

        def within(error: float) -> bool:
            in_logits = error * np.abs(first.logits[counts]).max()
            in_logits += self.tolerance * np.abs(ours[counts]).max()
            in_values = (error + self.tolerance) * np.abs(first.values).max()
            return max(of_logits - in_logits, of_values - in_values) <= LEAST_ERROR

        is_on_gpu = any_parameter(self.module).device.type != "cpu"
        if within(GPU_ERROR if is_on_gpu else FLOAT32_ERROR):
            return True
        return within(COARSE_ERROR) and self._rounds_coarsely()

    def _rounds_coarsely(self) -> bool:
        """Whether it ever works in fewer digits than float32 has, as under an autocast."""
        with _WatchingTypes() as watch:
            self.first_step()
        return watch.saw_coarse


class _WatchingTypes(TorchDispatchMode):
    saw_coarse = False

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operator(*args, **(kwargs or {}))
        is_coarse = getattr(result, "dtype", None) in COARSE_TYPES
        self.saw_coarse |= is_coarse or operator.namespace == "quantized"
        return result


class WatchingUse(TorchDispatchMode):
    """Within this, `saw_use` becomes true once any operator is applied to the tensor."""

    def __init__(self, tensor: torch.Tensor) -> None:
        super().__init__()
        self.saw_use = False
        self._tensor = tensor

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.saw_use |= any(one is self._tensor for one in args)
        return operator(*args, **(kwargs or {}))

"""Networks as players on one core: a user's in torch, and ours compiled beside torch."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch

import lingerstone
from lingerstone.agents.neural.choosing import pick_slots
from lingerstone.agents.neural.files import read_agent_file
from lingerstone.agents.neural.network import Policy
from lingerstone.agents.neural.pretrained import PretrainedAgent, shipped_file
from lingerstone.agents.neural.users_network import load_weights
from lingerstone.envs.core.features import encode
from lingerstone.envs.players.bots import BuiltInAgent, Turns

from .speed import random_legal
from .timing import GAMES, GYM_IDS, pin_to_one_core, show_beside_peer


class Mine:
    """Two hidden layers of 256. Only the network's own call is timed as its share."""

    def __init__(self) -> None:
        torch.manual_seed(0)
        sizes = [(583, 256), (256, 256), (256, 52)]
        layers = [part for size in sizes for part in (torch.nn.Linear(*size), torch.nn.ReLU())]
        self.network, self.seconds, self.calls = torch.nn.Sequential(*layers[:-1]), 0.0, []

    @torch.inference_mode()
    def act_batch(self, views: lingerstone.Views) -> np.ndarray:
        observation = torch.from_numpy(views.observation).float()
        started = time.perf_counter()
        logits = self.network(observation)
        self.seconds += time.perf_counter() - started
        self.calls.append(len(views))
        return np.where(views.action_mask, logits.numpy(), -np.inf).argmax(axis=1)


def in_evaluate(agent: Mine) -> str:
    return f"{4 * lingerstone.evaluate(agent, 'rolling_stone', 'counter', 5000).deals:,} games"


def as_opponent(agent: Mine) -> str:
    envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 1024, opponents=agent)
    seen, stream = envs.reset(seed=0)[0], np.zeros(1, np.uint64)
    for _ in range(200):
        seen = envs.step(random_legal(seen["action_mask"], stream))[0]
    return "200 steps of 1,024 games"


def share_of_time(work: Callable[[Mine], str]) -> None:
    work(Mine())  # compile
    agent, started = Mine(), time.perf_counter()
    done, seconds = work(agent), time.perf_counter() - started
    print(
        f"  {work.__name__:12} {done} in {seconds:.1f} s, {agent.seconds / seconds:.0%} of it in "
        f"the network, {np.mean(agent.calls):,.0f} games a call",
        flush=True,
    )


class ThroughTorch(BuiltInAgent):
    """The same weights, features and sampling as `pretrained`, with torch for the layers."""

    def __init__(self, rules: lingerstone.Rules) -> None:
        super().__init__(0)
        self.file = read_agent_file(shipped_file("pretrained", rules))
        self.network = Policy(rules, **self.file.sizes)
        load_weights(self.network, self.file.weights, "")

    @torch.inference_mode()
    def choose(self, turns: Turns, memory: None) -> tuple[np.ndarray, None]:
        store, rows = turns.store, turns.rows
        features, cards = encode(store.rules, store.states, rows)
        logits = self.network(torch.from_numpy(features))[0].numpy()
        slots, _ = pick_slots(store.states, rows, logits, cards, float(self.file.temperature))
        return cards[np.arange(len(rows)), slots], memory


def inference(game: str) -> None:
    batch, stream = lingerstone.make_batch(game, 1024, skip_forced=True), np.zeros(1, np.uint64)
    step = batch.reset()
    for _ in range(9):
        step = batch.step(random_legal(step.action_mask, stream))
    views, agents = (
        batch.views(),
        {"torch": ThroughTorch(batch.rules), "compiled": PretrainedAgent(0)},
    )
    singles = list(views)[:100]

    def one_by_one(agent: Any) -> Callable[[], float]:
        return lambda: len([agent.act(view) for view in singles])

    def together(agent: Any) -> Callable[[], float]:
        return lambda: len(agent.act_batch(views))

    for title, timed in (("act", one_by_one), ("act_batch of 1,024", together)):
        works = {name: timed(agent) for name, agent in agents.items()}
        show_beside_peer(f"pretrained.{title}, {game}", works)


if __name__ == "__main__":
    pin_to_one_core()
    print("A user's network in Rolling Stone")
    share_of_time(in_evaluate)
    share_of_time(as_opponent)
    for game in GAMES:
        inference(game)

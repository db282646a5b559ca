"""What a probe asks of a user's network: its logits and values at some fixed positions.

An agent file keeps the answers, so the positions and what is worked out from them cannot change.
"""

import functools
from typing import Any

import numpy as np
import torch

from lingerstone.envs.core.store import FIRST_ROW
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Views
from lingerstone.envs.players.memory import copy_of, take_rows
from lingerstone.helpers.probes import ROUNDING, Answers, global_generators, numbers
from lingerstone.helpers.users_code import Reference

from .files import AgentFile, UsersNetwork
from .rehearsal import Episode, arbitrary_episode
from .torch_modes import outside_autocast
from .users_network import build_network, forward_of, load_weights

POSITIONS = 384  # at least
LONGEST_EPISODE = 192  # decisions, which is more than most series of eight deals have
STALLING = 2  # further episodes, which are likely to be long enough to fill a network's memory
HALF_PRECISION_ROUNDING = 0.05
_CARD_WEIGHTS = 1 + np.arange(CARDS) * 0.618 % 1  # unequal, so that a swap of two logits shows


def answers_with_weights(file: AgentFile, network_class: Reference | None) -> Answers:
    """Ask a module that is built for the purpose, so that none that plays is left with a mark."""
    assert file.network
    with global_generators(0):
        module = build_network(file.network, file.rules, 0, network_class)
    load_weights(module, file.weights, "the weights do not fit")
    return network_answers(module, file.network, file.rules)


def network_answers(module: torch.nn.Module, network: UsersNetwork, rules: Rules) -> Answers:
    """Ask a module that is on the CPU, in evaluation mode. Its memory is carried along."""
    forward = forward_of(module, network)
    episodes = _episodes(rules)
    logits, values = [], []
    with global_generators(0), torch.no_grad(), outside_autocast("cpu"):
        memory = None
        if forward.has_memory:
            memory = copy_of(forward.first_memory(module, np.arange(len(episodes))))
        for turn in range(len(episodes[0])):
            views = [episode[turn] for episode in episodes if turn < len(episode)]
            rows = [forward.arrays(one) for one in views]
            inputs = {name: _joined([row[name] for row in rows]) for name in rows[0]}
            if forward.has_memory:
                memory = take_rows(memory, np.arange(len(views)))
            outputs = forward.named_outputs(forward(module, inputs, memory), len(views))
            memory = outputs.get("memory")
            is_legal = _joined([one.action_mask for one in views]).bool()
            logits.append(outputs["logits"].float().nan_to_num(neginf=0).where(is_legal, 0))
            values.append(outputs["values"].float())

    all_logits = torch.cat(logits)
    is_coarse = any(
        all_logits.to(half).float().equal(all_logits) for half in (torch.bfloat16, torch.float16)
    )
    rounding = HALF_PRECISION_ROUNDING if is_coarse else ROUNDING
    # A few cards of a position may have huge logits, which would hide the others from the sum.
    sums = all_logits.asinh().numpy() @ _CARD_WEIGHTS
    return {"logits": numbers(sums, rounding), "values": numbers(torch.cat(values), rounding)}


def _joined(arrays: list[Any]) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(arrays))


@functools.cache
def _episodes(rules: Rules) -> list[list[Views]]:
    """One seat's decisions in each of some episodes of arbitrary play, with the longest first."""
    episodes: list[Episode] = []
    while sum(map(len, episodes)) < POSITIONS and len(episodes) < POSITIONS:
        episodes.append(arbitrary_episode(rules, len(episodes), LONGEST_EPISODE))
    episodes += [
        arbitrary_episode(rules, seed, LONGEST_EPISODE, stalls=True) for seed in range(STALLING)
    ]
    return [
        [Views.in_rows(store, FIRST_ROW, skips_forced=True) for store in episode]
        for episode in sorted(filter(None, episodes), key=len, reverse=True)
    ]

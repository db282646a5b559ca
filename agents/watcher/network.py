"""The network of `watcher`. It is `generalist`'s, made wider and given `Views.forecasts` to read.

It has no memory of its own. What it knows of its rivals is in the forecasts.
"""

from typing import Any

import torch
from torch import Tensor, nn

from lingerstone.agents.neural.loaded import LoadedNetwork
from lingerstone.agents.neural.network import SUM_SCALE
from lingerstone.agents.neural.pretrained import PretrainedAgent
from lingerstone.envs.core import features as feature_columns
from lingerstone.envs.core.forecasts import columns as forecast_columns
from lingerstone.envs.engine.bits import RANKS, SUITS
from lingerstone.envs.games.rules import Rules

PASSED_BACK = 32  # how many of a suit's activations go to the suits that it may be led after
NEW_UNIT_GAIN = 1.7  # makes a new unit about as active as an old one


class Network(nn.Module):
    """Reads each suit with the same weights. Until it has learned, it plays as `generalist` does.

    In each layer a suit sees its own activations and the sum of all four, as in `generalist`. It
    also sees those of the suits that a rival would lead after a trick in it, weighted by their
    forecast chances. So what is good or bad about the next trick can count for this one.

    Args:
        rules: A table of Rolling Stone that has a `generalist`.
        width: At least `generalist`'s.
        passes_back: Whether a suit sees those that would follow it.
    """

    common_columns: Tensor

    def __init__(self, rules: Rules, width: int = 96, passes_back: bool = True) -> None:
        super().__init__()
        file = PretrainedAgent(0, kind="generalist").file_for(rules)  # as `load_network` does
        # Its weights are copied below. It is kept for `by_card`, and so that a run takes on its
        # list of opponents met.
        self.generalist = LoadedNetwork(file).requires_grad_(False)
        policy: Any = self.generalist.policy
        critic: Any = self.generalist.critic.value
        self.passes_back = passes_back

        # Columns that are the same in all four rows are read once. Those about the match are left
        # out, since each deal counts by itself.
        row_size = feature_columns.row_size(rules)
        self.suit_features = row_size - feature_columns.common_size(rules.players)
        of_match = feature_columns.match_columns(rules)
        common = [one for one in range(self.suit_features, row_size) if one not in of_match]
        self.register_buffer("common_columns", torch.tensor(common), persistent=False)
        of_habits = forecast_columns.habits_size(rules.players)
        self.forecast_sizes = [forecast_columns.suit_size(rules.players), SUITS, of_habits]
        of_suit = self.suit_features + self.forecast_sizes[0]

        read = policy.read
        self.read = widened(read.weight[:, : self.suit_features], None, of_suit, width)
        self.common = widened(read.weight[:, common], read.bias, len(common) + of_habits, width)
        self.own = nn.ModuleList(widened(one.weight, None, width, width) for one in policy.own)
        self.shared = nn.ModuleList(
            widened(one.weight, one.bias, width, width) for one in policy.shared
        )
        self.passed_back = nn.ModuleList(zeros(PASSED_BACK, width) for _ in policy.own)

        slots = policy.score.out_features
        self.score = widened(policy.score.weight, policy.score.bias, width, slots)
        self.direct_score = zeros(of_suit, slots)
        self.value = nn.Sequential(
            widened(critic[0].weight, critic[0].bias, width, width),
            nn.ReLU(),
            widened(critic[2].weight, critic[2].bias, width, 1),
        )

    def forward(self, features: Tensor, forecasts: Tensor) -> tuple[Tensor, Tensor]:
        # Layers are given a row for each suit of each game, since they are slower with three axes.
        of_suits, next_leads, of_habits = forecasts.split(self.forecast_sizes, dim=2)
        rows = torch.cat([features[:, :, : self.suit_features], of_suits], dim=2).flatten(0, 1)
        of_table = features[:, 0].index_select(1, self.common_columns)
        suits = joined(self.read(rows), self.common(torch.cat([of_table, of_habits[:, 0]], dim=1)))

        for own, shared, passed_back in zip(self.own, self.shared, self.passed_back, strict=True):
            by_suit = own(suits.flatten(0, 1))
            if self.passes_back:
                by_suit += passed_back(next_leads.bmm(suits[:, :, -PASSED_BACK:]).flatten(0, 1))
            suits = joined(by_suit, shared(summed(suits)))

        by_slot = self.score(suits.flatten(0, 1)) + self.direct_score(rows)
        held = features[:, :, -RANKS:]
        logits = self.generalist.by_card(by_slot.unflatten(0, (-1, SUITS)), held)
        return logits, self.value(summed(suits)).flatten()


def joined(by_suit: Tensor, by_game: Tensor) -> Tensor:
    """Activations `[game, suit, width]`, from `[game * suit, width]` and `[game, width]`."""
    games, width = by_game.shape
    return (by_suit.view(games, SUITS, width) + by_game.unsqueeze(1)).relu_()


def summed(suits: Tensor) -> Tensor:
    return suits.sum(1) * SUM_SCALE


@torch.no_grad()
def widened(weight: Tensor, bias: Tensor | None, inputs: int, outputs: int) -> nn.Linear:
    """A larger layer, whose first units do just what the old ones did. The others start afresh."""
    layer = nn.Linear(inputs, outputs, bias=bias is not None)
    old_outputs, old_inputs = weight.shape
    layer.weight *= NEW_UNIT_GAIN
    layer.weight[:old_outputs] = 0
    layer.weight[:old_outputs, :old_inputs] = weight
    if bias is not None:
        layer.bias[:old_outputs] = bias
    return layer


def zeros(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer

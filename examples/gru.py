"""Your own network: a GRU over the last plays, trained by `train.py`.

python train.py --config rolling4-selfplay --set network.class=examples.gru:Net \
    --set network.history=8 --set opponents=counter --set selfplay.opponent_share=1 --set steps=2e6
"""

import torch
from torch import Tensor, nn

import lingerstone

SUITS, RANKS = 4, 13


class Net(nn.Module):
    """Reads each suit with the same weights, beside what the GRU makes of the history."""

    def __init__(self, rules: lingerstone.Rules, hidden: int = 64, memory: int = 24) -> None:
        super().__init__()
        self.parts, self.players = lingerstone.observation_slices(rules.players), rules.players
        # Each column of the history is embedded by itself. Adding 1 makes the padding 0.
        self.register_buffer("offsets", 1 + 53 * torch.arange(4))
        self.plays = nn.EmbeddingBag(4 * 53, memory, mode="sum")
        self.gru = nn.GRU(memory, memory, batch_first=True)
        planes = 2 + 2 * rules.players
        self.suit = nn.Linear(planes * (RANKS + 1) + rules.players, hidden)
        self.context = nn.Linear(memory + 2 * rules.players, hidden)
        self.own, self.shared = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden)
        self.ranks, self.value = nn.Linear(hidden, RANKS), nn.Linear(hidden, 1)

    def forward(self, observation: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """int8 `[n, size]` and `[n, length, 7]` in; logits `[n, 52]` and values `[n]` out."""
        seen, parts, games = observation.float(), self.parts, len(observation)
        planes = seen[:, : parts["gone"].stop].view(games, -1, SUITS, RANKS).transpose(1, 2)
        lacking = seen[:, parts["shown_out"]].view(games, -1, SUITS).transpose(1, 2)
        suits = torch.cat([planes.flatten(2), planes.sum(3) / 2, lacking], 2)

        columns = history[:, :, :4].long() + self.offsets  # seat, card, place and outcome
        _, state = self.gru(self.plays(columns.flatten(0, 1)).view(games, history.shape[1], -1))
        sizes = seen[:, parts["hand_sizes"]]
        context = self.context(torch.cat([state[0], sizes / 4, sizes == 1], 1))

        suits = (self.suit(suits) + context.unsqueeze(1)).relu()
        suits = (self.own(suits) + self.shared(suits.mean(1, keepdim=True))).relu()
        return self.ranks(suits).flatten(1), self.value(suits.mean(1)).squeeze(1)

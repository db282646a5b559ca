"""The network that both learners train. Its weights are shared across the four suits."""

import torch
from torch import Tensor, nn

from lingerstone.envs.engine.bits import SUITS
from lingerstone.envs.games.rules import Rules

from .features import hidden_row_size, row_size, slot_count


class Policy(nn.Module):
    """Reads each suit's row alike, lets each hear a summary of all four, and scores slots."""

    def __init__(self, rules: Rules, width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.read = nn.Linear(row_size(rules), width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(layers))
        self.shared = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.score = nn.Linear(width, slot_count(rules))
        with torch.no_grad():
            self.score.weight *= 0.01
            self.score.bias.zero_()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [game, suit * slot], and each suit's summary [game, suit, width] for a critic."""
        shape = len(features), SUITS, self.width
        # Flattened, because on 3-D input a layer returns a view, and relu_ on a view is slow.
        suits = self.read(features.flatten(0, 1)).relu_().view(shape)
        for own, shared in zip(self.own, self.shared, strict=True):
            heard = shared(suits.sum(1) * 0.5).unsqueeze(1)
            suits = (own(suits) + heard).relu_()
        return self.score(suits).flatten(1), suits


class Critic(nn.Module):
    """A position's value to the seat to move. Only training uses it, so it may see all hands."""

    def __init__(self, rules: Rules, width: int, sees_all: bool) -> None:
        super().__init__()
        peek_width = width // 2 if sees_all else 0
        self.peek = nn.Linear(width + hidden_row_size(rules), peek_width) if sees_all else None
        self.value = nn.Sequential(
            nn.Linear(width + peek_width, width), nn.ReLU(True), nn.Linear(width, 1)
        )

    def forward(self, suits: Tensor, hidden: Tensor | None = None) -> Tensor:
        summary = suits.sum(1)
        if self.peek is not None and hidden is not None:
            summary = torch.cat(
                [summary, self.peek(torch.cat([suits, hidden], 2)).relu().sum(1)], 1
            )
        return self.value(summary * 0.5).squeeze(1)

"""Our own network in torch, as both learners train it.

`inference.py` computes the same function a second time, compiled, and that is the one that plays.
A change to one needs the same change to the other. tests/test_inference.py compares them.
"""

import torch
from torch import Tensor, nn

from lingerstone.envs.core.features import hidden_row_size, row_size, slot_count
from lingerstone.envs.engine.bits import SUITS
from lingerstone.envs.games.rules import Rules

SUM_SCALE = 0.5  # 1 / sqrt(SUITS), which keeps a sum over the suits as large as one suit's row


class Policy(nn.Module):
    """Gives a logit for each slot of `core/features.py`, with the same weights for every suit.

    `read` turns each suit's row of features into activations. In each later layer a suit sees its
    own activations, through `own`, and the sum of all four suits', through `shared`.
    """

    def __init__(self, rules: Rules, width: int, layers: int) -> None:
        super().__init__()
        self.width = width
        self.read = nn.Linear(row_size(rules), width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(layers))
        self.shared = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.score = nn.Linear(width, slot_count(rules))
        with torch.no_grad():  # so that it starts by choosing almost uniformly
            self.score.weight *= 0.01
            self.score.bias.zero_()

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Run the network on `features` [game, suit, column].

        Returns:
            logits: [game, suit * slots + slot], with empty and illegal slots not yet masked.
            suits: [game, suit, width], the last layer's activations, which a `Critic` takes.
        """
        # Flattened, because on 3-D input a layer returns a view, and relu_ on a view is slow.
        rows = self.read(features.flatten(0, 1)).relu_()
        suits = rows.view(len(features), SUITS, self.width)
        for own, shared in zip(self.own, self.shared, strict=True):
            common = shared(suits.sum(1) * SUM_SCALE).unsqueeze(1)
            suits = (own(suits) + common).relu_()
        return self.score(suits).flatten(1), suits


class Critic(nn.Module):
    """Estimates a position's value to the seat to move, from the policy's last activations.

    With `sees_all` it also reads the hidden cards, and is then of use only in training.
    """

    def __init__(self, rules: Rules, width: int, sees_all: bool) -> None:
        super().__init__()
        peek_width = width // 2 if sees_all else 0
        self.peek = nn.Linear(width + hidden_row_size(rules), peek_width) if sees_all else None
        self.value = nn.Sequential(
            nn.Linear(width + peek_width, width), nn.ReLU(inplace=True), nn.Linear(width, 1)
        )

    def forward(self, suits: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Values [game], from `suits` [game, suit, width] and `hidden` [game, suit, column]."""
        summary = suits.sum(1)
        if self.peek is not None and hidden is not None:
            peeked = self.peek(torch.cat([suits, hidden], 2)).relu()
            summary = torch.cat([summary, peeked.sum(1)], 1)
        return self.value(summary * SUM_SCALE).squeeze(1)

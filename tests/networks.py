"""Users' networks, sound and faulty."""

import torch
from torch import nn


class Noisy(nn.Module):
    """With all that makes a resume hard: dropout, running statistics and a lazy layer."""

    def __init__(self, rules, Hidden=8, dropout=0.1):
        super().__init__()
        self.body = nn.Sequential(
            nn.LazyLinear(Hidden), nn.BatchNorm1d(Hidden), nn.Dropout(dropout)
        )
        self.head, self.unused = nn.Linear(Hidden, 53), nn.Linear(1, 1)

    def forward(self, observation, history):
        assert observation.dtype == history.dtype == torch.int8
        out = self.head(self.body(torch.cat([observation, history.flatten(1)], 1) / 8))
        return out[:, :52], out[:, 52]


class ColumnOfValues(Noisy):
    def forward(self, observation, history):
        logits, values = super().forward(observation, history)
        return logits, values[:, None]


class Squeezes(Noisy):
    def forward(self, observation, history):
        logits, values = super().forward(observation, history)
        return logits, values.squeeze()


class LogitsAlone(Noisy):
    def forward(self, observation, history):
        return super().forward(observation, history)[0]


class WantsFloats(Noisy):
    def forward(self, observation, history):
        return self.unused(observation[:, :1])

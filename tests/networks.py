"""Users' networks, sound and faulty."""

import threading

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

NOTE_ON_NOISY = "ignore:the network .* gives other outputs when it learns"  # a warnings filter
WIDTH = 8  # of what passes between the parts of `Assembled`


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


class Layer(nn.Module):
    """A layer whose weight `lay_out` has laid out in memory, or given another type."""

    def __init__(self, lay_out):
        super().__init__()
        self.weight = nn.Parameter(lay_out(torch.randn(WIDTH, WIDTH) / 3))

    def forward(self, x):
        return (x.to(self.weight.dtype) @ self.weight).real.float()


class Convolution(nn.Module):
    def __init__(self, memory_format):
        super().__init__()
        self.layer = nn.Conv2d(2, 2, 3, padding=1).to(memory_format=memory_format)

    def forward(self, x):
        return self.layer(x.view(-1, 2, 2, 2)).flatten(1)


class Tied(nn.Sequential):
    def __init__(self):
        super().__init__(linear(), nn.Tanh(), linear())
        self[2].weight = self[0].weight


class SometimesUsed(nn.Module):
    """Its parameter has a gradient in every second minibatch."""

    def __init__(self):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(WIDTH))
        self.register_buffer("updates", torch.tensor(0))

    def forward(self, x):
        if self.training:
            self.updates += 1
            if self.updates % 2 == 0:
                return x + self.shift.detach()
        return x + self.shift


class Scaled(nn.Module):
    def __init__(self, scale, persistent=True):
        super().__init__()
        self.register_buffer("scale", scale, persistent)

    def forward(self, x):
        return x * self.scale


class Checkpointed(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.layer = linear()
        self.reentrant = reentrant

    def forward(self, x):
        if not torch.is_grad_enabled():
            return self.layer(x)
        return checkpoint(self.layer, x, use_reentrant=self.reentrant)


class Embedded(nn.Module):
    def __init__(self, sparse):
        super().__init__()
        self.table = nn.Embedding(2, WIDTH, sparse=sparse)

    def forward(self, x):
        return x + self.table((x[:, 0] > 0).long())


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(WIDTH, WIDTH)

    def forward(self, x):
        return self.gru(x.unsqueeze(0))[0].squeeze(0)


class Locked(nn.Linear):
    """It cannot be deep-copied."""

    def __init__(self):
        super().__init__(WIDTH, WIDTH)
        self.lock = threading.Lock()


class Drifting(nn.Module):
    """It keeps a running statistic where no checkpoint will find it."""

    mean = 0.0

    def forward(self, x):
        if self.training:
            self.mean += 0.1
        return x - self.mean


def linear():
    return nn.Linear(WIDTH, WIDTH)


SOUND_PARTS = {
    "plain": lambda: Layer(lambda weight: weight),
    "transposed": lambda: Layer(lambda weight: weight.t().contiguous().t()),
    "strided": lambda: Layer(lambda weight: weight.repeat_interleave(2, 1)[:, ::2]),
    "float64": lambda: Layer(torch.Tensor.double),
    "complex": lambda: Layer(torch.Tensor.cfloat),
    "convolution": lambda: Convolution(torch.contiguous_format),
    "channels_last": lambda: Convolution(torch.channels_last),
    "tied": Tied,
    "frozen": lambda: linear().requires_grad_(False),
    "sometimes used": SometimesUsed,
    "batch norm": lambda: nn.BatchNorm1d(WIDTH),
    "layer norm": lambda: nn.LayerNorm(WIDTH),
    "dropout": lambda: nn.Dropout(0.2),
    "int16 buffer": lambda: Scaled(torch.randint(1, 3, [WIDTH], dtype=torch.int16)),
    "strided buffer": lambda: Scaled(torch.rand(2 * WIDTH)[::2]),
    "constant": lambda: Scaled(torch.linspace(0.5, 1, WIDTH), persistent=False),
    "reentrant checkpoint": lambda: Checkpointed(reentrant=True),
    "checkpoint": lambda: Checkpointed(reentrant=False),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(linear()),
    "spectral norm": lambda: nn.utils.parametrizations.spectral_norm(linear()),
    "data parallel": lambda: nn.DataParallel(linear()),
    "averaged": lambda: torch.optim.swa_utils.AveragedModel(linear()),
    "lazy": lambda: nn.LazyLinear(WIDTH),
    "embedding": lambda: Embedded(sparse=False),
    "recurrent": Recurrent,
    "locked": Locked,
}
UNSOUND_PARTS = {
    "sparse": lambda: Embedded(sparse=True),
    "bfloat16": lambda: Layer(torch.Tensor.bfloat16),
    "overlapping": lambda: Layer(lambda weight: weight[:1].expand(WIDTH, WIDTH)),
    "unsaved draw": lambda: Scaled(torch.rand(WIDTH), persistent=False),
    "unsaved statistic": Drifting,
}


class Assembled(nn.Module):
    """The named parts, one after another, between an input layer and the heads."""

    def __init__(self, rules, parts=()):
        super().__init__()
        makers = SOUND_PARTS | UNSOUND_PARTS
        self.read = nn.Linear(583, WIDTH)
        self.parts = nn.ModuleList(makers[name]() for name in parts)
        self.head = nn.Linear(WIDTH, 53)

    def forward(self, observation, history):
        x = self.read(observation.float())
        for part in self.parts:
            x = part(x).tanh()
        out = self.head(x)
        return out[:, :52], out[:, 52]


class GoesWrong(Assembled):
    """All is well for its first updates. Then its logits, values or gradient are NaN."""

    def __init__(self, rules, what, when):
        super().__init__(rules)
        self.what = what
        self.when_learning = when == "learning"
        self.register_buffer("updates", torch.tensor(0))

    def forward(self, observation, history):
        logits, values = super().forward(observation, history)
        self.updates += self.training
        if self.updates < 6 or self.training != self.when_learning:
            return logits, values
        if self.what == "logits":
            return logits.index_fill(1, torch.arange(13), torch.nan), values
        if self.what == "values":
            return logits, values * torch.nan
        return logits, values + (values * 0).sqrt()


class Sparse(Assembled):
    def __init__(self, rules):
        super().__init__(rules, ["sparse"])


class Remembers(nn.Module):
    """A small GRU that takes every input that there is, and learns its initial memory."""

    def __init__(self, rules):
        super().__init__()
        self.read = nn.LazyLinear(WIDTH)
        self.cell = nn.GRUCell(WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, 53)
        self.start = nn.Parameter(torch.randn(WIDTH))

    def initial_memory(self, n):
        return self.start.expand(n, WIDTH)

    def step(self, seen, memory):
        return self.cell(seen, memory)

    def forward(self, observation, history, memory, action_mask, new_plays):
        parts = [observation, history.flatten(1) / 8, action_mask, new_plays.unsqueeze(1) / 8]
        memory = self.step(self.read(torch.cat(parts, 1)), memory)
        return self.answer(memory, memory)

    def answer(self, hidden, memory):
        out = self.head(hidden)
        size = hidden.square().mean()
        return {"logits": 3 * out[:, :52], "values": out[:, 52], "memory": memory, "size": size}


class ManyParts(nn.Module):
    """An LSTM whose memory is nested, begins by chance, and has a count that changes in place."""

    def __init__(self, rules):
        super().__init__()
        self.cell = nn.LSTMCell(583, WIDTH)
        self.head = nn.Linear(WIDTH, 53)

    def initial_memory(self, n, seeds):
        hidden = torch.from_numpy(seeds % 7 / 7).float().unsqueeze(1).repeat(1, WIDTH)
        return {"lstm": (hidden, torch.randn(n, WIDTH)), "turns": torch.zeros(n, dtype=torch.long)}

    def forward(self, observation, memory):
        memory["turns"] += 1
        memory["lstm"] = self.cell(observation, memory["lstm"])
        out = self.head(memory["lstm"][0]) * memory["turns"].unsqueeze(1).float().sqrt()
        return out[:, :52], out[:, 52], memory


class SumsUp(nn.Module):
    """It remembers the mean of all that it has seen, and learns through `forward_sequence`."""

    def __init__(self, rules):
        super().__init__()
        self.read = nn.LazyLinear(WIDTH)
        self.head = nn.Linear(WIDTH, 53)

    def initial_memory(self, n):
        return torch.zeros(n, WIDTH), torch.zeros(n, 1)

    def forward(self, observation, history, memory):
        total, count = memory[0] + self.see(observation, history), memory[1] + 1
        return self.answer(total / count) | {"memory": (total, count)}

    def forward_sequence(self, observation, history, valid):
        totals = self.see(observation, history).cumsum(1)
        return self.answer(totals / valid.cumsum(1).unsqueeze(2))

    def see(self, observation, history):
        return self.read(torch.cat([observation, history.flatten(-2) / 8], -1)).tanh()

    def answer(self, mean):
        out = self.head(mean)
        return {"logits": 3 * out[..., :52], "values": out[..., 52], "mean": mean}


class SaysFeatures(nn.Module):
    """Its `features` are the observation, and its `forward_sequence` is for its owner's own use."""

    def __init__(self, rules):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.LazyLinear(2), nn.Tanh(), nn.Linear(2, 53))

    def forward(self, features):
        out = self.layers(features)
        return out[:, :52], out[:, 52]

    def forward_sequence(self, steps):
        return [self(step) for step in steps]

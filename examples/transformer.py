"""A transformer over a seat's own decisions, trained on series of eight deals.

python -m examples.transformer [--steps 5000000] [--series 2000] [--out FOLDER]

`forward` plays one decision, from a cache of the last 128. `forward_sequence` gives the same for
whole episodes in one causal pass, and training learns through that.
"""

import argparse

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

import lingerstone

SERIES = {"deals": 8, "scoring": "win", "at_limit": "void"}
SUITS, RANKS = 4, 13
LAYERS, WIDTH, HEADS = 2, 64, 2
WINDOW = 128  # how many decisions each layer attends to


class Layer(nn.Module):
    """Attention and then a feed-forward network, on tokens `[n, T, WIDTH]`."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def queries_keys_values(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """Each is `[n, HEADS, T, WIDTH / HEADS]`."""
        return self.project(tokens).unflatten(2, (3 * HEADS, -1)).transpose(1, 2).chunk(3, dim=1)

    def forward(
        self, tokens: Tensor, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor
    ) -> Tensor:
        attended = scaled_dot_product_attention(queries, keys, values, attn_mask=bias)
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)


class Net(nn.Module):
    """Reads each suit with the same weights. Their mean, with the last plays, makes a token."""

    def __init__(self, rules: lingerstone.Rules) -> None:
        super().__init__()
        self.parts = lingerstone.observation_slices(rules.players)
        self.suit = nn.LazyLinear(WIDTH)
        self.table = nn.LazyLinear(WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.inform = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))
        self.own = nn.Linear(WIDTH, WIDTH)
        self.ranks = nn.Linear(WIDTH, RANKS)
        self.value = nn.Linear(WIDTH, 1)
        # Each head prefers recent decisions, at a rate of its own (ALiBi, arXiv 2108.12409).
        self.register_buffer("slopes", 8.0 ** -torch.arange(1.0, HEADS + 1).view(-1, 1, 1))

    def initial_memory(self, n: int) -> tuple[Tensor, tuple[Tensor, ...], tuple[Tensor, ...]]:
        """How many decisions have been made, and each layer's keys and values."""
        shape = (n, HEADS, WINDOW, WIDTH // HEADS)
        keys, values = (tuple(torch.zeros(shape) for _ in self.layers) for _ in range(2))
        return torch.zeros(n, dtype=torch.long), keys, values

    def forward(self, observation: Tensor, history: Tensor, memory: tuple) -> tuple:
        """The cache is a ring that is written in place, so it is never copied."""
        turn, all_keys, all_values = memory
        games = torch.arange(len(turn), device=turn.device)
        place = turn % WINDOW
        turn = turn.view(-1, 1, 1, 1)
        ages = (turn - torch.arange(WINDOW, device=turn.device)) % WINDOW
        bias = self.bias(ages, is_seen=ages <= turn)

        suits, tokens = self.read(observation.unsqueeze(1), history.unsqueeze(1))
        for layer, keys, values in zip(self.layers, all_keys, all_values, strict=True):
            query, key, value = layer.queries_keys_values(tokens)
            keys[games, :, place] = key.squeeze(2).to(keys.dtype)
            values[games, :, place] = value.squeeze(2).to(values.dtype)
            tokens = layer(tokens, query, keys, values, bias)
        logits, values = self.answer(suits, tokens)
        return logits.squeeze(1), values.squeeze(1), (turn.flatten() + 1, all_keys, all_values)

    def forward_sequence(self, observation: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """The padding comes last, where no decision attends to it, so `valid` is not needed."""
        turns = torch.arange(observation.shape[1], device=observation.device)
        ages = turns.view(1, 1, -1, 1) - turns
        bias = self.bias(ages, is_seen=(ages >= 0) & (ages < WINDOW))

        suits, tokens = self.read(observation, history)
        for layer in self.layers:
            tokens = layer(tokens, *layer.queries_keys_values(tokens), bias)
        return self.answer(suits, tokens)

    def bias(self, ages: Tensor, is_seen: Tensor) -> Tensor:
        return torch.where(is_seen, -self.slopes * ages, -torch.inf)

    def read(self, observation: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """Each suit's activations `[n, T, SUITS, WIDTH]`, and the tokens `[n, T, WIDTH]`."""
        planes = observation[..., : self.parts["gone"].stop].unflatten(2, (-1, SUITS, RANKS))
        planes = planes.transpose(2, 3).contiguous().float()
        lacking = (
            observation[..., self.parts["shown_out"]].unflatten(2, (-1, SUITS)).transpose(2, 3)
        )
        suits = self.suit(torch.cat([planes.flatten(3), planes.sum(4) / 2, lacking.float()], 3))

        sizes = observation[..., self.parts["hand_sizes"]]
        seat, card, place = history[..., :3].unbind(3)
        table = self.table(torch.cat([sizes / 4, sizes == 1, seat, card % RANKS / 4, place], 2))
        suits = (suits + table.unsqueeze(2)).relu()
        return suits, suits.mean(2)

    def answer(self, suits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        suits = (self.own(suits) + self.inform(tokens).unsqueeze(2)).relu()
        return self.ranks(suits).flatten(2), self.value(suits.mean(2)).squeeze(2)


SETTINGS = {
    "rules": SERIES,
    "network": {"class": "examples.transformer:Net", "history": 8, "temperature": 0.2},
    "opponents": "strangers",
    "selfplay.opponent_share": 1,
    "ppo": {"learning_rate": 0.002, "entropy": 0.01},
    "validation.times": 0,
    "evaluation": {"against": "basic", "deals": 2},
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--out")
    args = parser.parse_args(arguments)

    run = lingerstone.train("rolling4-selfplay", args.out, SETTINGS | {"steps": args.steps})
    print(lingerstone.evaluate(run, "rolling_stone", "strangers", args.series, rules=SERIES))


if __name__ == "__main__":
    main()

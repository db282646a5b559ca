"""A recurrent agent for series of eight deals, with a loss for predicting its rivals.

python -m examples.recurrent_agent [--steps 2000000] [--series 2000] [--seed 0] [--out FOLDER]

It adds a correction to `generalist`'s logits, which starts at zero, so it begins at that strength.
It is then measured twice on the same series: with its memory, and made to forget at every deal.
A memory of rivals is slow to learn, so expect it to be worth little after a run of this length.
"""

import argparse

import torch
from torch import Tensor, nn
from torch.nn import functional

import lingerstone

GAME = "rolling_stone"
SERIES = {"deals": 8, "scoring": "win", "at_limit": "void"}
CARDS, SUITS, RANKS = 52, 4, 13
UNITS = 128  # of memory
WIDTH = 64  # of the other layers


class Net(nn.Module):
    """Reads each suit with its new plays. A GRU remembers, and its memory informs every suit."""

    def __init__(self, rules: lingerstone.Rules) -> None:
        super().__init__()
        self.players = rules.players
        self.base = lingerstone.load_network("generalist", rules).requires_grad_(False)
        self.suit = nn.Linear(self.base.width + RANKS, WIDTH)
        self.plays = nn.Linear(rules.players * 2 * RANKS, WIDTH, bias=False)
        self.gru = nn.GRUCell(WIDTH, UNITS)
        self.recall = nn.Linear(UNITS, WIDTH)
        self.own = nn.Linear(WIDTH, WIDTH)
        self.shared = nn.Linear(WIDTH, WIDTH)
        self.ranks = nn.Linear(WIDTH, RANKS)
        self.value = nn.Linear(WIDTH, 1)
        for weight in (*self.ranks.parameters(), *self.value.parameters()):
            nn.init.zeros_(weight)

    def initial_memory(self, n: int) -> Tensor:
        return torch.zeros(n, UNITS)

    def forward(
        self, features: Tensor, history: Tensor, new_plays: Tensor, memory: Tensor
    ) -> dict[str, Tensor]:
        base = self.base(features)
        hand = features[:, :, -RANKS:]
        news = count_new_plays(history, new_plays, self.players)
        suits = self.suit(torch.cat([base["suits"], hand], 2)) + self.plays(news.flatten(2))
        suits = suits.relu()

        memory = self.gru(suits.mean(1), memory)

        common = self.shared(suits.mean(1)) + self.recall(memory)
        suits = (self.own(suits) + common.unsqueeze(1)).relu()
        return {
            "logits": base["logits"] + self.ranks(suits).flatten(1),
            "values": base["values"] + self.value(suits.mean(1)).squeeze(1),
            "memory": memory,
            "suits": suits,
        }


def count_new_plays(history: Tensor, new_plays: Tensor, players: int) -> Tensor:
    """The plays since the last decision, as counts `[n, suit, seat, followed or led, rank]`."""
    seat, card, place = history[:, :, :3].long().clamp(min=0).unbind(2)
    age = torch.arange(history.shape[1], 0, -1, device=history.device)  # the last play's is 1
    is_new = age <= new_plays.unsqueeze(1)
    entry = ((card // RANKS * players + seat) * 2 + (place == 0)) * RANKS + card % RANKS
    counts = torch.zeros(len(history), SUITS * players * 2 * RANKS, device=history.device)
    return counts.scatter_add(1, entry, is_new.float()).view(-1, SUITS, players, 2, RANKS)


class PredictRivals(nn.Module):
    """Guesses which cards each rival plays next, and its family. The agent keeps neither head."""

    def __init__(self, rules: lingerstone.Rules, rival_names: tuple[str, ...]) -> None:
        super().__init__()
        self.players = rules.players
        self.families = nn.Linear(UNITS, (rules.players - 1) * len(rival_names))
        self.cards = nn.Sequential(
            nn.Linear(WIDTH + RANKS, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, (rules.players - 1) * RANKS),
        )

    def forward(self, outputs, batch, network) -> dict[str, Tensor]:
        families = batch.rivals.flatten()
        family_logits = self.families(outputs["memory"]).view(len(families), -1)

        # What the rivals go on to play is in the new plays of this seat's next decision.
        news = count_new_plays(batch.history, batch.new_plays, self.players)
        played_next = news[batch.next_row, :, 1:].sum(3).clamp(max=1).flatten(2)
        own_card = functional.one_hot(batch.actions, CARDS).view(-1, SUITS, RANKS)
        card_logits = self.cards(torch.cat([outputs["suits"], own_card], 2))
        errors = functional.binary_cross_entropy_with_logits(
            card_logits, played_next, reduction="none"
        )
        has_next = batch.next_row >= 0
        return {
            "next_cards": 0.02 * (errors.sum((1, 2)) * has_next).mean(),
            "families": 0.05 * functional.cross_entropy(family_logits, families),
            # This one has no gradient, so it is only logged.
            "family_accuracy": (family_logits.argmax(1) == families).float().mean(),
        }


def measure(run: lingerstone.Run, against: str, series: int) -> None:
    wins = []
    for forget in (False, True):
        result = lingerstone.evaluate(
            run, GAME, against, series, duplicate=False, forget=forget, rules=SERIES
        )
        wins.append(result.outcomes.payoffs / SERIES["deals"])  # a deal won pays 1
        print(result)
        for number, rate in enumerate(result.win_rate_by_deal_number, start=1):
            print(f"  deal {number}: {rate.mean:.1%} ({rate.low:.1%} to {rate.high:.1%})")
    gain = 100 * (wins[0] - wins[1])  # for each series
    margin = 1.96 * gain.std(ddof=1) / series**0.5
    print(f"Memory from deal to deal is worth {gain.mean():+.1f} ± {margin:.1f} points")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out")
    args = parser.parse_args(arguments)

    settings = {
        "rules": SERIES,
        "network": {"class": "examples.recurrent_agent:Net", "history": 16, "temperature": 0.1},
        "loss": "examples.recurrent_agent:PredictRivals",
        "steps": args.steps,
        "seed": args.seed,
        "ppo": {
            "minibatch": 4096,
            "learning_rate": 0.002,
            "gamma": 1,
            "gae_lambda": 0.6,
            "entropy": 0.01,
        },
        "validation.times": 0,
        "evaluation": {"against": "basic", "deals": 2},
    }
    logged: dict[str, float] = {}
    run = lingerstone.train(
        "rolling4-series", args.out, settings, callback=lambda figures, _: logged.update(figures)
    )
    accuracy = logged["train/loss/family_accuracy"]
    print(f"It names a rival's family at {accuracy:.1%} of its decisions")

    measure(run, "strangers", args.series)


if __name__ == "__main__":
    main()

"""Learns the prior that `scout` ships with, from strangers of the training families alone.

python -m benchmarks.train_scout --out scout.safetensors [--hold-out weighted_scores]

`generalist` plays series against tables of one stranger each. An *episode* is a stretch of that
stranger's decisions, as the table saw them. A habit is fitted to the stretch, and its loss is how
badly it predicts the decisions that came next. The prior is learned by the gradient of that loss,
taken back through all the steps of the fit.

With `--hold-out`, that family is kept out of training, and the report shows how well the prior
does on a kind of player that it has never met.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import lingerstone
from lingerstone.agents.population.styles import FAMILIES
from lingerstone.agents.scout.decisions import Decisions, decisions_in
from lingerstone.agents.scout.features import CARD_WIDTH, CONTEXTS, SITUATIONS, WIDTH, WIDTHS
from lingerstone.agents.scout.prior import FIELDS, PRIOR, STEPS, write_prior
from lingerstone.envs.core.cards import as_set
from lingerstone.envs.core.events import deal_logs

TRAINING_FAMILIES = [family.key for family in FAMILIES if family.split == "training"]
SERIES = {"deals": 8, "scoring": "win", "at_limit": "void"}
WATCHER = "generalist"
TABLES = {4: 0.7, 5: 0.15, 6: 0.15}  # the share of the series, by the number of players

MOST_OPTIONS = (10, 5)  # by situation; the rare decisions that have more are left out
LONGEST_STRETCH = (160, 64)
PREDICTED = 24  # decisions after each stretch
EPISODES_A_STEP = 16
REPORTED_STRETCHES = (3, 10, 40)

# In so many of the deals, the unseen cards are drawn blindly, since scout's draws are often wrong.
SHARE_GUESSED = 0.2
# In so many episodes the columns are shuffled, and their signs flipped at random. The stranger then
# seems to go by things that no training family goes by, so the prior stays able to learn those.
SHARE_SHUFFLED = 0.2


class Stretch(NamedTuple):
    """Decisions in one situation, padded to the same number of options.

    These are the shapes for one episode. A batch has a first axis for the episodes as well.
    """

    features: np.ndarray  # [decision, option, column]
    is_option: np.ndarray  # [decision, option]
    contexts: np.ndarray  # [decision, context]
    chosen: np.ndarray  # [decision]
    deals: np.ndarray  # [decision]: the number of its deal
    counts: np.ndarray  # [decision]: false for padding, and for a guess that is to be predicted

    def rows(self, which: np.ndarray) -> "Stretch":
        return Stretch._make(part[which] for part in self)


def watch(record: lingerstone.Record, random: np.random.Generator) -> list[Stretch]:
    """The rivals' decisions in one series, for each situation. `counts` marks the true hands."""
    seat = record.seats.index(WATCHER)
    view = record.replay().view(seat)
    by_situation: list[list[Stretch]] = [[] for _ in SITUATIONS]
    for number, (seen, deal) in enumerate(zip(deal_logs(view.log()), record.deals, strict=True)):
        store, cards = view.sample_starts(1, int(random.integers(2**63)), seen)
        is_true = random.random() >= SHARE_GUESSED
        if is_true:
            [start] = store.states
            for holder in range(record.rules.players):
                start["hands"][holder] = as_set(deal.hand(record.rules, holder))
            start["legal"] = start["hands"][start["player"]]
        decisions = decisions_in(store.states, 0, cards, seat)
        for situation in SITUATIONS:
            by_situation[situation].append(padded(decisions, situation, number, is_true))
    return [Stretch._make(map(np.concatenate, zip(*deals, strict=True))) for deals in by_situation]


def padded(decisions: Decisions, situation: int, deal: int, counts: bool) -> Stretch:
    """Those of one deal's decisions that were made in this situation."""
    records = decisions.records
    options = np.arange(MOST_OPTIONS[situation])
    is_kept = (records["situation"] == situation) & (records["options"] <= len(options))
    records = records[is_kept]
    is_option = options < records["options"][:, None]
    rows = decisions.firsts[is_kept, None] + options * is_option
    return Stretch(
        features=decisions.features[rows, : WIDTHS[situation]].astype(np.float16),
        is_option=is_option,
        contexts=records["contexts"],
        chosen=records["chosen"].astype(np.int64),
        deals=np.full(len(records), deal),
        counts=np.full(len(records), counts),
    )


def collect(family: str, series: int, seed: int) -> list[list[Stretch]]:
    """For each of so many series against this family, what `watch` gives."""
    records: list[lingerstone.Record] = []
    for players, share in TABLES.items():
        lingerstone.evaluate(
            WATCHER,
            "rolling_stone",
            f"strangers:families={family},tables=uniform",
            deals=max(players, round(share * series)),
            seed=seed + TRAINING_FAMILIES.index(family),
            duplicate=False,
            on_record=records.append,
            rules={**SERIES, "players": players},
        )
    random = np.random.default_rng(seed)
    return [watch(record, random) for record in records]


def episode(
    series: Stretch, length: int, share_shuffled: float, random: np.random.Generator
) -> tuple[Stretch, Stretch]:
    """A stretch of this length to fit to, padded if need be, and the decisions that followed."""
    total = len(series.chosen)
    # Half of the time it takes a third of the decisions, as one rival of three would give.
    thinned = 3 * length < total and random.random() < 0.5
    order = np.arange(0, total, 3 if thinned else 1)
    fitted = min(length, max(1, len(order) - PREDICTED // 2))
    first = random.integers(max(1, len(order) - fitted - PREDICTED // 2))
    past = order[first : first + fitted]
    future = np.arange(past[-1] + 1, total)[:PREDICTED]

    to_fit = series.rows(np.resize(past, length))._replace(counts=np.arange(length) < fitted)
    to_fit = to_fit._replace(deals=series.deals[past[-1]] - to_fit.deals)  # which makes them ages
    to_predict = series.rows(np.resize(future, PREDICTED))
    if random.random() >= share_shuffled:
        return to_fit, to_predict

    width = series.features.shape[2]
    of_cards = random.permutation(CARD_WIDTH)
    columns = np.concatenate([of_cards, CARD_WIDTH + random.permutation(width - CARD_WIDTH)])
    signs = random.choice([-1, 1], width).astype(np.float16)
    contexts = np.concatenate([[0], 1 + random.permutation(CONTEXTS - 1)])
    to_fit, to_predict = (
        one._replace(
            features=one.features[..., columns] * signs, contexts=one.contexts[:, contexts]
        )
        for one in (to_fit, to_predict)
    )
    return to_fit, to_predict


class Batch:
    """Some stretches of one length, as tensors with the fields of a `Stretch`."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        stacked = [torch.from_numpy(np.stack(parts)) for parts in zip(*stretches, strict=True)]
        features, self.is_option, self.contexts, chosen, self.ages, self.counts = stacked
        self.features = features.float().flatten(1, 2)  # [episode, decision * option, column]
        self.is_chosen = nn.functional.one_hot(chosen, self.is_option.shape[2]).float()
        self.options = self.is_option.sum(2)

    def softmax(self, weights: Tensor) -> Tensor:
        """[episode, decision, option], from `weights` [episode, context, column]."""
        by_context = (self.features @ weights.mT).view(*self.is_option.shape, CONTEXTS)
        scores = (by_context * self.contexts[:, :, None]).sum(3)
        return scores.masked_fill(~self.is_option, -1e9).softmax(2)


class Prior(nn.Module):
    """The fields of a PRIOR for one situation. Those that must be positive are kept as logs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.zeros(width))  # in the first context; the others' are 0
        self.feature_rates = nn.Parameter(torch.zeros(width))
        self.context_rates = nn.Parameter(torch.tensor([0.0] + [-1.5] * (CONTEXTS - 1)))
        self.step_sizes = nn.Parameter(torch.linspace(0, -1.5, STEPS))
        self.momenta = nn.Parameter(torch.full((STEPS,), 0.5))
        self.cubic = nn.Parameter(torch.tensor(-1.0))
        self.decay = nn.Parameter(torch.tensor(-0.5))
        self.least_gradient = nn.Parameter(torch.tensor(0.0))
        self.noise = nn.Parameter(torch.tensor(-1.5))  # a logit, as is `fading`
        self.noise_weight = nn.Parameter(torch.tensor(2.0))
        self.fading = nn.Parameter(torch.tensor(2.0))

    def fields(self) -> dict[str, Tensor]:
        return {
            "start": nn.functional.pad(self.start[None], (0, 0, 0, CONTEXTS - 1)),
            "rates": (self.context_rates[:, None] + self.feature_rates).exp(),
            "step_sizes": self.step_sizes.exp(),
            "momenta": self.momenta,
            "cubic": self.cubic.exp(),
            "decay": self.decay.exp(),
            "least_gradient": self.least_gradient.exp(),
            "noise": self.noise.sigmoid(),
            "noise_weight": self.noise_weight.exp(),
            "fading": self.fading.sigmoid(),
        }


def fit(prior: dict[str, Tensor], batch: Batch) -> tuple[Tensor, Tensor]:
    """`scout/fitting.py`, in torch. Returns weights [episode, context, column], and the noises."""
    episodes = len(batch.features)
    importance = batch.counts * prior["fading"] ** batch.ages
    levers = torch.zeros(episodes, *prior["rates"].shape)
    velocity = torch.zeros_like(levers)
    noise = prior["noise"].expand(episodes, 1)

    def weights() -> Tensor:
        return prior["start"] + prior["rates"] * (levers + prior["cubic"] * levers**3)

    for step_size, momentum in zip(prior["step_sizes"], prior["momenta"], strict=True):
        softmax = batch.softmax(weights())
        by_habit = (1 - noise) * (softmax * batch.is_chosen).sum(2)
        explained = by_habit / (by_habit + noise / batch.options)
        unexplained = (importance * (1 - explained)).sum(1, keepdim=True)
        counted = importance.sum(1, keepdim=True) + prior["noise_weight"]
        noise = (unexplained + prior["noise"] * prior["noise_weight"]) / counted

        surprise = (batch.is_chosen - softmax) * (importance * explained)[..., None]
        in_context = (surprise[..., None] * batch.contexts[:, :, None]).flatten(1, 2)
        slopes = prior["rates"] * (1 + 3 * prior["cubic"] * levers**2)
        gradient = (in_context.mT @ batch.features) * slopes - prior["decay"] * levers
        length = (gradient.square().sum((1, 2), keepdim=True) + prior["least_gradient"]).sqrt()
        velocity = momentum * velocity + step_size * gradient / length
        levers = levers + velocity
    return weights(), noise


def loss_and_accuracy(
    prior: Prior, episodes: Sequence[tuple[Stretch, Stretch]]
) -> tuple[Tensor, Tensor]:
    """Of the predictions that the fits make: in nats a decision, and as a share."""
    to_fit, to_predict = map(Batch, zip(*episodes, strict=True))
    weights, noise = fit(prior.fields(), to_fit)
    softmax = to_predict.softmax(weights)
    chances = (1 - noise) * (softmax * to_predict.is_chosen).sum(2) + noise / to_predict.options
    is_right = softmax.argmax(2) == to_predict.is_chosen.argmax(2)
    return -chances[to_predict.counts].log().mean(), is_right[to_predict.counts].float().mean()


def train(series: Sequence[Stretch], situation: int, steps: int, seed: int) -> Prior:
    random = np.random.default_rng(seed)
    prior = Prior(WIDTHS[situation])
    optimizer = torch.optim.Adam(prior.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        length = round(2 * (LONGEST_STRETCH[situation] / 2) ** random.random())
        drawn = random.integers(len(series), size=EPISODES_A_STEP)
        episodes = [episode(series[index], length, SHARE_SHUFFLED, random) for index in drawn]
        loss, _ = loss_and_accuracy(prior, episodes)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(prior.parameters(), 0.3)
        optimizer.step()
        schedule.step()
    return prior


def report(prior: Prior, series: Sequence[Stretch]) -> str:
    random = np.random.default_rng(0)
    cells = []
    for length in REPORTED_STRETCHES:
        with torch.no_grad():
            episodes = [episode(one, length, 0, random) for one in series]
            loss, accuracy = loss_and_accuracy(prior, episodes)
        cells.append(f"after {length}: {accuracy:.0%} right, {loss:.3f} nats")
    return "; ".join(cells)


def as_records(priors: Sequence[Prior]) -> np.ndarray:
    """PRIOR [situation], with zeros in the columns that a situation does not use."""
    records = np.zeros(len(priors), PRIOR)
    for situation, prior in enumerate(priors):
        fields = prior.fields()
        for name in FIELDS:
            value = fields[name].detach()
            if value.ndim == 2:
                value = nn.functional.pad(value, (0, WIDTH - value.shape[1]))
            records[name][situation] = value.numpy()
    return records


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--series", type=int, default=600, help="for each family")
    parser.add_argument("--steps", type=int, default=1500, help="for each situation")
    parser.add_argument("--hold-out", choices=TRAINING_FAMILIES)
    parser.add_argument("--seed", type=int, default=100)
    asked = parser.parse_args(arguments)
    if asked.out.exists():
        parser.error(f"{asked.out} exists")
    torch.set_num_threads(1)

    watched = {family: collect(family, asked.series, asked.seed) for family in TRAINING_FAMILIES}
    priors = []
    for situation, word in zip(SITUATIONS, ("Leading", "Following"), strict=True):
        usable = {
            family: [one[situation] for one in series if len(one[situation].chosen) > 1]
            for family, series in watched.items()
        }
        # Every sixth series is kept for the report.
        training = [
            one
            for family, series in usable.items()
            for number, one in enumerate(series)
            if family != asked.hold_out and number % 6 != 0
        ]
        priors.append(train(training, situation, asked.steps, asked.seed))
        for family, series in usable.items():
            print(f"{word}, {family}: {report(priors[-1], series[::6])}", flush=True)
    provenance = {name: value for name, value in vars(asked).items() if name != "out"}
    write_prior(asked.out, as_records(priors), provenance)


if __name__ == "__main__":
    main()

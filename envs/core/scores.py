"""What an agent thinks of a position."""

from collections.abc import Mapping
from typing import NamedTuple

import yaml


class Habit(NamedTuple):
    """The likeliest rule for one kind of a rival's choices.

    Attributes:
        rule: Such as `length, then -bottom`: the longest suit, and of those the lowest bottom card.
        probability: How likely it is that this is the rival's rule.
        noise: The share of such choices that it is thought to make at random.
    """

    rule: str
    probability: float
    noise: float


class Belief(NamedTuple):
    """What `adaptive` makes of one rival.

    Attributes:
        habits: Its likeliest `Habit` for each kind of choice, such as `suit`, `lead` and `follow`.
        no_fit: The probability that none of `adaptive`'s models fits the rival. It then models the
            rival as `search` does.
        holds: For each card id that the rival may hold, the probability that it does.
    """

    habits: dict[str, Habit]
    no_fit: float
    holds: dict[int, float]


class Forecast(NamedTuple):
    """What `scout` expects of one rival.

    Attributes:
        holds: For each card id that the rival may hold, the probability that it does.
        leads: For each of those, the probability that it would lead that card if it had the lead.
        habits: For `lead` and for `follow`, the five features of a card that weigh most in its
            choice, with their weights. It favours a card that has those with positive weights.
        noise: For each of the two, the share of such choices that it seems to make at random.
        alike: The probability that all the rivals play in one way.
    """

    holds: dict[int, float]
    leads: dict[int, float]
    habits: dict[str, dict[str, float]]
    noise: dict[str, float]
    alike: float


class Scores(dict[int, float]):
    """A dict of a number for each legal card id, from our agents' `scores(view)`.

    Attributes:
        errors: From a search, each score's standard error; infinite under two playouts.
        value: From a trained network, its critic's value of the position to this seat. For a single
            deal under `pot` or `win` scoring, that is the chance of winning, less any discount in
            training. Otherwise it is the payoff, scaled as rewards were in training. It is `None`
            for `pretrained`, which has no critic.
        beliefs: For each other seat, a `Belief` from `adaptive`, or a `Forecast` from `scout`.
    """

    def __init__(
        self,
        scores: Mapping[int, float],
        errors: dict[int, float] | None = None,
        value: float | None = None,
        beliefs: dict[int, Belief] | dict[int, Forecast] | None = None,
    ) -> None:
        super().__init__(scores)
        self.errors = errors
        self.value = value
        self.beliefs = beliefs


# YAML writes scores as the plain dict that they stand for.
for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(Scores, lambda dumper, scores: dumper.represent_dict(scores))

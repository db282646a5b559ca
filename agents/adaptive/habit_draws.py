"""Drawing a model of each rival from its exact posterior, given one world's hidden cards.

With the hands fixed, a play's probability is a product with one factor for each kind of choice. So
the posterior of each kind of choice is independent of the others: it is just prior * likelihood
over that kind's hypotheses, and can be drawn from its cumulative distribution (CDF).

Two questions come before that. Do the rivals all play alike? If so, their plays are pooled, and one
model is drawn for them all. And does any rule fit? If not, the model is NO_FIT. Both are answered
by marginal likelihoods, which say how well each answer explains the plays over all its hypotheses.

Every likelihood here is relative to that of random play, as `weigh_play` gives it.
"""

from typing import NamedTuple

import numpy as np

from lingerstone.agents.scripted.suit_keys import KEY_COUNT
from lingerstone.envs.engine.bits import Seat, SeatSet, has
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import MAX_PLAYERS, Array, State
from lingerstone.envs.engine.streams import Stream, uniform

from .bank import ALIKE_PRIOR, CHOICE_COUNT, NO_FIT, NOISE_LEVELS, Bank
from .hypotheses import no_fit_likelihood, weigh_play
from .trace import Trace

POOLED = MAX_PLAYERS  # the row for all the rivals' plays together, after a row for each seat
NO_SEAT = -1

FIT = np.dtype(
    [
        ("no_fit_likelihood", "f8"),  # of the plays, if no rule fits
        ("marginal_likelihood", "f8"),  # of the plays, over all the models and NO_FIT
        ("no_fit_chance", "f8"),  # the posterior probability that no rule fits
    ],
    align=True,
)


class HabitPosterior(NamedTuple):
    """What one world's plays say of the rivals' habits. A row is a rival's seat, or POOLED."""

    likelihoods: Array  # float64 [row, hypothesis]
    cdfs: Array  # float64 [row, hypothesis]: running sums, begun afresh for each kind of choice
    fits: Array  # FIT [row]
    keys: Array  # int64 [KEY_COUNT]: room for `weigh_play` to work in


def blank_posterior(bank: Bank) -> HabitPosterior:
    shape = (POOLED + 1, len(bank.priors))
    return HabitPosterior(
        likelihoods=np.empty(shape),
        cdfs=np.empty(shape),
        fits=np.empty(POOLED + 1, FIT),
        keys=np.empty(KEY_COUNT, np.int64),
    )


@outline
def update_posterior(
    state: State, trace: Trace, changed: SeatSet, bank: Bank, posterior: HabitPosterior
) -> None:
    """Work out again the rows of the rivals whose hands have `changed`, and the pooled row."""
    pooled = posterior.likelihoods[POOLED]
    pooled_fit = posterior.fits[POOLED]
    for hypothesis in range(len(pooled)):
        pooled[hypothesis] = 1
    pooled_fit.no_fit_likelihood = 1
    for seat in range(state.players):
        if seat == state.player:
            continue
        if has(changed, seat):
            weigh_rival(seat, trace, bank, posterior)
            build_cdfs(seat, bank, posterior)
        likelihoods = posterior.likelihoods[seat]
        for hypothesis in range(len(pooled)):
            pooled[hypothesis] *= likelihoods[hypothesis]
        pooled_fit.no_fit_likelihood *= posterior.fits[seat].no_fit_likelihood
    build_cdfs(np.int64(POOLED), bank, posterior)


@inline
def weigh_rival(seat: Seat, trace: Trace, bank: Bank, posterior: HabitPosterior) -> None:
    """Find the likelihood of this rival's plays under each hypothesis, and under NO_FIT."""
    likelihoods = posterior.likelihoods[seat]
    fit = posterior.fits[seat]
    for hypothesis in range(len(likelihoods)):
        likelihoods[hypothesis] = 1
    fit.no_fit_likelihood = 1
    for index in range(len(trace.states)):
        then = trace.states[index]
        if then.player == seat:
            card = trace.plays[index].card
            weigh_play(then, card, bank, posterior.keys, likelihoods)
            fit.no_fit_likelihood *= no_fit_likelihood(then, card)


@outline
def build_cdfs(row: int, bank: Bank, posterior: HabitPosterior) -> None:
    """From a row's likelihoods, find its CDFs, its marginal likelihood and its chance of no fit."""
    likelihoods = posterior.likelihoods[row]
    cdf = posterior.cdfs[row]
    weight_of_fit = 1 - bank.no_fit_prior
    for choice in range(CHOICE_COUNT):
        # Unsigned indices spare numba's test for a negative one.
        first = np.uint64(NOISE_LEVELS * bank.starts[choice])
        end = np.uint64(NOISE_LEVELS * bank.starts[choice + 1])
        total = 0.0
        for hypothesis in range(first, end):
            total += bank.priors[hypothesis] * likelihoods[hypothesis]
            cdf[hypothesis] = total
        weight_of_fit *= total
    fit = posterior.fits[row]
    fit.marginal_likelihood = weight_of_fit + bank.no_fit_prior * fit.no_fit_likelihood
    fit.no_fit_chance = 1 - weight_of_fit / fit.marginal_likelihood


@outline
def draw_models(
    state: State, bank: Bank, posterior: HabitPosterior, stream: Stream, models: Array
) -> None:
    """Draw into `models`, int16 [seat, choice], a model for each rival of the seat to move."""
    weight_alike = ALIKE_PRIOR * posterior.fits[POOLED].marginal_likelihood
    weight_apart = 1 - ALIKE_PRIOR
    for seat in range(state.players):
        if seat != state.player:
            weight_apart *= posterior.fits[seat].marginal_likelihood
    are_alike = uniform(stream) * (weight_apart + weight_alike) < weight_alike

    previous = NO_SEAT
    for seat in range(state.players):
        if seat == state.player:
            continue
        row = POOLED if are_alike else seat
        has_no_fit = uniform(stream) < posterior.fits[row].no_fit_chance
        for choice in range(CHOICE_COUNT):
            if are_alike and previous != NO_SEAT:
                models[seat, choice] = models[previous, choice]
            elif has_no_fit:
                models[seat, choice] = NO_FIT
            else:
                first = NOISE_LEVELS * bank.starts[choice]
                last = NOISE_LEVELS * bank.starts[choice + 1] - 1
                models[seat, choice] = sample_from_cdf(posterior.cdfs[row], first, last, stream)
        previous = seat


@inline
def sample_from_cdf(cdf: Array, first: int, last: int, stream: Stream) -> int:
    """An index from `first` to `last`, drawn by the weights whose running sums are in `cdf`."""
    target = uniform(stream) * cdf[last]
    while first < last:  # a binary search for the first sum that is above the target
        middle = (first + last) // 2
        if cdf[middle] <= target:
            first = middle + 1
        else:
            last = middle
    return first

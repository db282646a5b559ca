"""Fitting a habit to some decisions, by a few steps of gradient ascent on their likelihood.

The steps move *levers*, one for each weight, from 0:

    weights = start + rates * (levers + cubic * levers**3)

The cube makes a weight that has begun to grow go on growing faster than the others. So a rival that
keeps to one simple rule is soon explained by one large weight, and not by many small ones. `decay`
pulls the levers back toward 0. Between steps, the noise is estimated again from the decisions that
the weights do not explain, and such decisions count for less in the gradient.

benchmarks/train_scout.py does the same in torch, to learn the prior through it. A change to one
needs the same change to the other. tests/test_scout.py compares them.
"""

from typing import Any

import numpy as np

from lingerstone.envs.engine.bits import CARDS, has
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.state import Array
from lingerstone.envs.engine.vectors import add_scaled, dot

from .decisions import Decisions
from .features import CONTEXTS, WIDTH, WIDTHS
from .habits import SITUATION_COUNT, Habit, write_softmax
from .prior import STEPS

ONE = np.float32(1)
THREE = np.float32(3)


@kernel
def fit_habits(decisions: Decisions, ages: Array, seats: int, priors: Array, habits: Array) -> None:
    """Fit `habits`, HABIT [situation], to the decisions of a set of seats.

    `ages` is int64 [decision]: how many deals ago each was made. `priors` is PRIOR [situation].
    """
    for situation in range(SITUATION_COUNT):
        prior = priors[situation]
        habit = habits[situation]
        levers = stack_floats(CONTEXTS, WIDTH)
        velocity = stack_floats(CONTEXTS, WIDTH)
        gradient = stack_floats(CONTEXTS, WIDTH)
        clear(levers)
        clear(velocity)
        habit.noise = prior.noise
        for step in range(STEPS):
            write_weights(prior, levers, habit.weights)
            habit.noise = write_gradient(decisions, ages, seats, situation, prior, habit, gradient)
            take_step(prior, step, gradient, velocity, levers)
        write_weights(prior, levers, habit.weights)


@inline
def clear(matrix: Array) -> None:
    for context in range(CONTEXTS):
        for column in range(WIDTH):
            matrix[context, column] = 0


@outline
def write_weights(prior: Any, levers: Array, weights: Array) -> None:
    for context in range(CONTEXTS):
        for column in range(WIDTH):
            lever = levers[context, column]
            moved = prior.rates[context, column] * lever * (ONE + prior.cubic * lever * lever)
            weights[context, column] = prior.start[context, column] + moved


@outline
def write_gradient(
    decisions: Decisions,
    ages: Array,
    seats: int,
    situation: int,
    prior: Any,
    habit: Habit,
    gradient: Array,
) -> float:
    """Fill `gradient` with that of the log-likelihood, by the weights. Returns the next noise."""
    width = WIDTHS[situation]
    softmax = stack_floats(1, CARDS)[0]
    surprise = stack_floats(1, WIDTH)[0]  # the chosen card's features, less those expected
    clear(gradient)
    unexplained = prior.noise * prior.noise_weight
    counted = prior.noise_weight
    for index in range(len(decisions.records)):
        decision = decisions.records[index]
        if decision.situation != situation or not has(seats, decision.seat):
            continue
        features = decisions.features[decisions.firsts[index] :]
        write_softmax(habit.weights, decision.contexts, features, decision.options, width, softmax)
        by_habit = (1 - habit.noise) * softmax[decision.chosen]
        explained = by_habit / (by_habit + habit.noise / decision.options)
        importance = prior.fading ** ages[index]
        unexplained += importance * (1 - explained)
        counted += importance

        for column in range(WIDTH):
            surprise[column] = features[decision.chosen, column]
        for option in range(decision.options):
            add_scaled(surprise, -softmax[option], features[option], width)
        for context in range(CONTEXTS):
            if decision.contexts[context] != 0:
                scale = importance * explained * decision.contexts[context]
                add_scaled(gradient[context], scale, surprise, width)
    return unexplained / counted


@outline
def take_step(prior: Any, step: int, gradient: Array, velocity: Array, levers: Array) -> None:
    """Turn `gradient` into that by the levers, and move them along it, with momentum.

    The gradient is scaled to about a fixed length, so that the same steps suit few decisions and
    many.
    """
    squared_length = prior.least_gradient
    for context in range(CONTEXTS):
        for column in range(WIDTH):
            lever = levers[context, column]
            slope = prior.rates[context, column] * (ONE + THREE * prior.cubic * lever * lever)
            gradient[context, column] = gradient[context, column] * slope - prior.decay * lever
        squared_length += dot(gradient[context], gradient[context], WIDTH)

    scale = np.float32(prior.step_sizes[step] / np.sqrt(squared_length))
    momentum = prior.momenta[step]
    for context in range(CONTEXTS):
        for column in range(WIDTH):
            moved = momentum * velocity[context, column] + scale * gradient[context, column]
            velocity[context, column] = moved
            levers[context, column] += moved


@kernel
def write_chances_of_chosen(decisions: Decisions, habits: Array, chances: Array) -> None:
    """Fill `chances` [decision] with that of the card played, by `habits`, HABIT [situation]."""
    softmax = stack_floats(1, CARDS)[0]
    for index in range(len(decisions.records)):
        decision = decisions.records[index]
        habit = habits[decision.situation]
        features = decisions.features[decisions.firsts[index] :]
        width = WIDTHS[decision.situation]
        write_softmax(habit.weights, decision.contexts, features, decision.options, width, softmax)
        by_habit = (1 - habit.noise) * softmax[decision.chosen]
        chances[index] = by_habit + habit.noise / decision.options

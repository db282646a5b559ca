"""Sampling the rivals' habits and hidden cards together, given how they have played.

What a past play says about a rival's habits depends on the hand that it was chosen from, and what
it says about the hand depends on the habits. So the two are sampled together, by Markov chain Monte
Carlo. Each of several chains starts from an exact sample of the deal, which ignores habits, and
replays it (`trace.py`). Then it makes a few rounds of two steps:

1. Given the hands, it draws a model of each rival (`habit_draws.py`).
2. Given those models, it tries swaps of unseen cards (`swaps.py`).

The first round only warms the chain up. Each later one pauses at even intervals between its swaps
to give out a world, with models that are drawn afresh from that round's posterior. The chains are
short, so the samples are approximate.
"""

from typing import NamedTuple

import numpy as np

from lingerstone.envs.core.events import last_deal
from lingerstone.envs.engine.intrinsics import copy_record
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.state import MAX_PLAYERS, STATE, Array, State
from lingerstone.envs.engine.streams import Stream, random_below, random_bits
from lingerstone.envs.objects import View

from .bank import CHOICE_COUNT, Bank
from .habit_draws import HabitPosterior, blank_posterior, draw_models, update_posterior
from .swaps import score_plays, try_swaps
from .trace import Trace, blank_trace, list_holders, replay

EVERY_SEAT = -1  # as a set of seats


class Schedule(NamedTuple):
    """How much work to do."""

    chains: int
    rounds: int  # in each chain, after the one that warms it up
    swaps: int  # proposed in each round, rounded up to the same number before each of its worlds


class Samples(NamedTuple):
    """Worlds, each with the models of the rivals that go with it."""

    worlds: Array  # STATE [world]
    models: Array  # int16 [world, seat, choice]; the searcher's own is not used


class Starts(NamedTuple):
    """A game for each chain, at the start of the deal, in the arrays of a GameStore."""

    states: Array
    spans: Array
    words: Array
    cards: Array  # int64 [play]: those that have been played since


class Workspace(NamedTuple):
    """The memory that each chain uses in its turn."""

    trace: Trace
    posterior: HabitPosterior
    models: Array  # int16 [seat, choice]: those by which swaps are being judged
    stream: Stream


def sample_posterior(view: View, bank: Bank, schedule: Schedule, size: int, seed: int) -> Samples:
    """Draw `size` worlds for the seat to move, whose view this is.

    They come in a random order, so that each stage of a search meets worlds from every chain.
    """
    store, cards = view.sample_starts(schedule.chains, seed, last_deal(view.log()))
    starts = Starts(store.states, store.spans, store.words, cards)
    workspace = Workspace(
        trace=blank_trace(len(cards)),
        posterior=blank_posterior(bank),
        models=np.zeros((MAX_PLAYERS, CHOICE_COUNT), np.int16),
        stream=np.full(1, seed, np.uint64),
    )
    samples = Samples(np.empty(size, STATE), np.zeros((size, MAX_PLAYERS, CHOICE_COUNT), np.int16))
    destinations = np.random.default_rng(seed).permutation(size)
    run_chains(starts, view.seat, bank, schedule, workspace, destinations, samples)
    return samples


@kernel
def run_chains(
    starts: Starts,
    searcher: int,
    bank: Bank,
    schedule: Schedule,
    workspace: Workspace,
    destinations: Array,
    samples: Samples,
) -> None:
    """Fill `samples`, with the nth world that is made going to index `destinations[n]`."""
    empty_trace, posterior, models, stream = workspace
    all_rounds = schedule.chains * schedule.rounds
    made = 0
    for chain in range(schedule.chains):
        state = starts.states[chain]
        trace = replay(
            state, starts.spans[chain], starts.words, starts.cards, searcher, empty_trace
        )
        unseen = list_holders(state, trace.holders)
        changed = EVERY_SEAT  # whose hands have changed since the posterior was worked out
        for round_number in range(schedule.rounds + 1):
            if changed:
                update_posterior(state, trace, changed, bank, posterior)
            draw_models(state, bank, posterior, stream, models)
            if unseen:
                score_plays(trace, bank, models)

            if round_number == 0:
                changed = try_swaps(state, trace, unseen, bank, models, schedule.swaps, stream)
                continue
            rounds_done = chain * schedule.rounds + round_number
            # The worlds are shared out evenly among the rounds.
            due = rounds_done * len(destinations) // all_rounds - made
            changed = 0
            for _ in range(due):
                proposals = (schedule.swaps + due - 1) // due
                changed |= try_swaps(state, trace, unseen, bank, models, proposals, stream)
                write_world(state, samples.worlds[destinations[made]], stream)
                draw_models(state, bank, posterior, stream, samples.models[destinations[made]])
                made += 1


@inline
def write_world(state: State, world: State, stream: Stream) -> None:
    """Copy a chain's position, and shuffle its stock: no play has shown anything of that order."""
    copy_record(world, state)
    world.shuffle_stream[0] = random_bits(stream)
    for place in range(state.stock_top, state.stock_end):  # Fisher-Yates, as it copies
        other = state.stock_top + random_below(stream, place - state.stock_top + 1)
        world.deck[place] = world.deck[other]
        world.deck[other] = state.deck[place]

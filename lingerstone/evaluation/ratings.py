"""Bradley-Terry ratings from cross-play.

The model is that each seat wins in proportion to its agent's strength. When one agent plays a
table of another, its wins and those of any one opponent then stand in the ratio of their strengths.
So every pairing counts as games between two players.
"""

from collections.abc import Sequence

import choix
import numpy as np
import scipy.sparse.csgraph
import scipy.stats

from lingerstone.envs.players.outcomes import Outcomes

from .intervals import are_ample, estimate_share
from .results.estimate import Estimate

ELO_PER_LOG_ODDS = 400 / np.log(10)
MOST_BLOCKS = 500  # of deals. Resampling blocks, and not single deals, bounds the work.
RESAMPLES = 999

# The two sides of a pairing.
LONE_AGENT = 0
ONE_OPPONENT = 1


def wins_in_blocks(outcomes: Outcomes) -> np.ndarray:
    """Add up one pairing's wins over blocks of consecutive deals, as `[side, block]`."""
    deals, players = outcomes.wins.shape
    own_wins = outcomes.wins.sum(axis=1)
    one_opponents_wins = ((outcomes.decided - outcomes.wins) / (players - 1)).sum(axis=1)
    block_starts = np.linspace(0, deals, min(deals, MOST_BLOCKS), endpoint=False).astype(int)
    return np.add.reduceat(np.stack([own_wins, one_opponents_wins]), block_starts, axis=1)


def unseen_wins(outcomes: Outcomes) -> np.ndarray:
    """How far one pairing's totals could be out in ways that no resample shows, as `[end, side]`.

    That is as far as the ends of its win rate's interval, unless its deals are ample.
    """
    by_deal = outcomes.wins.mean(axis=1)
    if are_ample(by_deal):
        return np.zeros((2, 2))
    mean, low, high = estimate_share(by_deal)
    more_own_wins = outcomes.wins.size * np.array([low - mean, high - mean])
    opponents = outcomes.wins.shape[1] - 1
    return np.stack([more_own_wins, -more_own_wins / opponents], axis=1)


def why_no_ratings(wins: np.ndarray, names: Sequence[str]) -> str | None:
    """Say why these agents cannot be put on one scale, if so. `wins` is as for `rate`."""
    had_a_winner = wins.sum(axis=(2, 3)) > 0
    groups, group_of = scipy.sparse.csgraph.connected_components(had_a_winner, directed=False)
    if groups == 1:
        return None
    apart = f"{names[0]} and {names[group_of.argmax()]}"
    return f"no finished deal links {apart}, as they all stopped at the limit with no winner"


def notes_on_ratings(wins: np.ndarray) -> tuple[str, ...]:
    """Say if some agents won every game against the rest, since that gap then has no bound."""
    has_beaten = _times_beaten(wins.sum(axis=-1)) > 0
    groups, _ = scipy.sparse.csgraph.connected_components(has_beaten, connection="strong")
    note = "Some agents won every game against the rest, so the gap may be wider than is shown."
    return (note,) if groups > 1 else ()


def rate(wins: np.ndarray, unseen: np.ndarray, seed: int) -> list[Estimate]:
    """Return each agent's rating on the Elo scale, with a mean of 0 and a bootstrap interval.

    Args:
        wins: `[agent, against, side, block]`, from `wins_in_blocks`.
        unseen: `[agent, against, end, side]`, from `unseen_wins`.
        seed: For the bootstrap. It draws the same blocks for every pairing, as they share deals.
    """
    blocks = wins.shape[-1]

    def fit_to(drawn_blocks: np.ndarray) -> np.ndarray:
        return _fit(wins @ np.bincount(drawn_blocks, minlength=blocks))

    every_block = np.arange(blocks)
    ratings = fit_to(every_block)
    lows, highs = scipy.stats.bootstrap(
        (every_block,),
        fit_to,
        n_resamples=RESAMPLES,
        vectorized=False,
        method="percentile",
        rng=seed,
    ).confidence_interval
    below, above = _margins_of_unseen(wins.sum(axis=-1), unseen)
    ends = zip(
        ratings, np.minimum(lows, ratings - below), np.maximum(highs, ratings + above), strict=True
    )
    return [Estimate(*map(float, one)) for one in ends]


def _times_beaten(totals: np.ndarray) -> np.ndarray:
    """`[i, j]` counts i's wins over j, both as the lone agent and as an opponent."""
    return totals[:, :, LONE_AGENT] + totals[:, :, ONE_OPPONENT].T


def _fit(totals: np.ndarray) -> np.ndarray:
    """Return the ratings for the wins `[agent, against, side]`."""
    times_beaten = _times_beaten(totals) + 0.5  # so an agent that never wins has a finite rating
    np.fill_diagonal(times_beaten, 0)
    return ELO_PER_LOG_ODDS * choix.ilsr_pairwise_dense(times_beaten, max_iter=10_000)


def _margins_of_unseen(totals: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """`[2, agent]`: how far down and up the ratings move, as each pairing goes to either end."""
    ratings = _fit(totals)
    squares = np.zeros((2, len(ratings)))
    for agent, against, end in np.argwhere(unseen.any(axis=-1)):
        moved = totals.copy()
        moved[agent, against] += unseen[agent, against, end]
        change = _fit(moved.clip(0)) - ratings
        squares += np.square([change.clip(max=0), change.clip(min=0)])
    return np.sqrt(squares)

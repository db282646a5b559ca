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

from lingerstone.envs.batched.outcomes import Outcomes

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


def why_no_ratings(wins: np.ndarray, names: Sequence[str]) -> str | None:
    """Say why these agents cannot be put on one scale, if so. `wins` is as for `rate`."""
    had_a_winner = wins.sum(axis=(2, 3)) > 0
    groups, group_of = scipy.sparse.csgraph.connected_components(had_a_winner, directed=False)
    if groups == 1:
        return None
    apart = f"{names[0]} and {names[group_of.argmax()]}"
    return f"no finished deal links {apart}, as they all stopped at the limit with no winner"


def rate(wins: np.ndarray, seed: int) -> list[Estimate]:
    """Return each agent's rating on the Elo scale, with a mean of 0 and a bootstrap interval.

    Args:
        wins: `[agent, against, side, block]`, from `wins_in_blocks`.
        seed: For the bootstrap. It draws the same blocks for every pairing, as they share deals.
    """
    blocks = wins.shape[-1]

    def fit(drawn_blocks: np.ndarray) -> np.ndarray:
        totals = wins @ np.bincount(drawn_blocks, minlength=blocks)
        # times_beaten[i, j] counts i's wins over j, both as the lone agent and as an opponent.
        times_beaten = totals[:, :, LONE_AGENT] + totals[:, :, ONE_OPPONENT].T
        times_beaten = times_beaten + 0.5  # keeps the rating of an agent that never wins finite
        np.fill_diagonal(times_beaten, 0)
        return ELO_PER_LOG_ODDS * choix.ilsr_pairwise_dense(times_beaten, max_iter=10_000)

    every_block = np.arange(blocks)
    lows, highs = scipy.stats.bootstrap(
        (every_block,), fit, n_resamples=RESAMPLES, vectorized=False, method="percentile", rng=seed
    ).confidence_interval
    return [
        Estimate(float(rating), float(low), float(high))
        for rating, low, high in zip(fit(every_block), lows, highs, strict=True)
    ]

"""Measuring one agent, and comparing two. What they return is defined in `results/`."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

import numpy as np

from lingerstone.agents.opponents import Opponents, is_pool, make_pool, make_table, pool_name
from lingerstone.agents.specs import Spec, make_bot
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Record
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.outcomes import Outcomes, payoff_bounds
from lingerstone.envs.players.seating import Lineup, Pool, bots_in
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.progress import OnProgress, ignore_progress
from lingerstone.helpers.seeds import checked_seed, derive_seed

from .duplicate import (
    USUAL_CONDITIONS,
    Conditions,
    Played,
    can_play_duplicate,
    checked_deals,
    play_deals,
)
from .intervals import DIFFERENCE_OF_SHARES, Bounds, estimate_mean, estimate_share
from .meetings import has_met
from .results.comparison import Comparison
from .results.estimate import Estimate
from .results.evaluation import Result
from .results.stored import distinct


def seat_agents(agent: Spec, against: Opponents, rules: Rules, seed: int) -> tuple[Bot, Pool]:
    """Make the agent and its table or pool of opponents, and refuse any that cannot play here."""
    bot = make_bot(agent, derive_seed(seed, "agent"))
    opponents_seed = derive_seed(seed, "against")
    if is_pool(against, rules.players):
        pool = [one for one in make_pool(against, rules.players, opponents_seed) if one.weight > 0]
    else:
        pool = [Lineup.going_left(make_table(against, rules.players, opponents_seed))]  # type: ignore[arg-type]
    for seated in (bot, *bots_in(pool)):
        seated.check_fit(rules)
    return bot, pool


def measure(
    agent: Spec,
    against: Opponents,
    rules: Rules,
    deals: int,
    seed: int,
    purpose: str = "evaluation",
    *,
    conditions: Conditions = USUAL_CONDITIONS,
    on_record: Callable[[Record], object] | None = None,
    threads: int = 1,
    on_progress: OnProgress = ignore_progress,
) -> Result:
    """Play an agent against a table or a pool, and sum up how it fared.

    The deals follow from `seed` and `purpose` together, so that validation, for one, never plays
    the deals of an evaluation.
    """
    seed = checked_seed(seed)
    bot, pool = seat_agents(agent, against, rules, seed)
    deals = checked_deals(deals)
    if not conditions.duplicate and deals < rules.players:
        raise InputError(f"without duplicate play, {rules.players} seats need as many deals")
    conditions, deals = _as_playable(conditions, deals, [bot], pool, rules)
    played = play_deals(
        bot,
        pool,
        rules,
        deals,
        seed,
        purpose,
        conditions,
        on_record=on_record,
        threads=threads,
        on_progress=on_progress,
    )
    opponents = bots_in(pool)
    notes = [note for seated in (bot, *opponents) for note in seated.check_fit(rules)]
    return result_of(
        played,
        rules,
        seed,
        conditions,
        agent=bot.name,
        against=pool_name(pool),
        trained_against=any(has_met(bot, opponent, rules) for opponent in opponents),
        notes=[*notes, *_notes_on(conditions, played)],
    )


def _as_playable(
    conditions: Conditions, deals: int, bots: list[Bot], pool: Pool, rules: Rules
) -> tuple[Conditions, int]:
    """Where duplicate play is impossible, as many games are played, each of a deal of its own."""
    if not conditions.duplicate or all(can_play_duplicate(bot, pool, rules) for bot in bots):
        return conditions, deals
    return dataclasses.replace(conditions, duplicate=False), checked_deals(deals) * rules.players


def result_of(
    played: Played,
    rules: Rules,
    seed: int,
    conditions: Conditions,
    *,
    agent: str,
    against: str,
    trained_against: bool,
    notes: Sequence[str],
) -> Result:
    """Sum up what `play_deals` gave. The keywords are those fields that no game can show."""
    # Outcomes are [deal, game]. The games of one deal are not independent, so a deal is one sample.
    outcomes = played.outcomes
    win_rate = estimate_share(outcomes.wins.mean(axis=1))
    payoffs = outcomes.payoffs.mean(axis=1)
    deal_wins = _deal_win_samples(played)
    result = Result(
        agent=agent,
        against=against,
        deals=len(payoffs),
        par=1 / rules.players,
        win_rate=win_rate,
        payoff=estimate_mean(payoffs, _bounds_of_totals(rules, conditions, outcomes)),
        wins_by_seat=_wins_by_seat(played, rules.players),
        at_limit=played.at_limit,
        trained_against=trained_against,
        notes=tuple(distinct(notes)),
        cut_short=float((~outcomes.decided).mean()) if rules.is_match else None,
        win_rate_by_deal_number=_by_deal_number(played) if rules.is_match else (win_rate,),
        duplicate=conditions.duplicate,
        illegal=share_illegal(conditions, [played]),
        deal_win_rate=estimate_share(deal_wins) if rules.is_match else None,
    )
    result.keep_source(outcomes=outcomes, rules=rules, seed=seed, deal_win_samples=deal_wins)
    return result


def _bounds_of_totals(rules: Rules, conditions: Conditions, *played: Outcomes) -> Bounds:
    """Bound a seat's payoff in an episode that is as long as the longest of these."""
    deals = max(int(outcomes.deals_played.max()) for outcomes in played)
    least, most = payoff_bounds(rules)
    fine = rules.forfeit_reward if conditions.illegal == "forfeit" else 0
    return deals * least + fine, deals * most


def _wins_by_seat(played: Played, players: int) -> tuple[Estimate, ...]:
    wins = played.outcomes.wins.ravel()  # the agent moves one seat to the left in each
    return tuple(estimate_share(wins[seat::players]) for seat in range(players))


def _deal_win_samples(played: Played) -> np.ndarray:
    """Return a sample for each match, such that their mean is the share of all the deals won.

    Where matches are equally long, a sample is just its match's share. Otherwise a longer match
    lies further from the mean, in proportion, which gives a ratio's error by the delta method.
    """
    numbers = range(played.deal_winners.shape[2])
    won = sum(np.nansum(played.wins_in_deal(number), axis=1) for number in numbers)
    dealt = played.outcomes.deals_played.sum(axis=1)
    overall = np.sum(won) / dealt.sum()
    return overall + (won - overall * dealt) / dealt.mean()


def _by_deal_number(played: Played) -> tuple[Estimate, ...]:
    """Each is over the matches that reached that deal, for as long as there were two or more."""
    estimates = []
    for number in range(played.deal_winners.shape[2]):
        wins = played.wins_in_deal(number)
        reached = ~np.isnan(wins).all(axis=1)
        if np.count_nonzero(reached) < 2:
            break
        estimates.append(estimate_share(np.nanmean(wins[reached], axis=1)))
    return tuple(estimates)


def share_illegal(conditions: Conditions, played: Collection[Played]) -> float | None:
    """Of all the agent's answers; or `None` if such an answer would have been an error."""
    if conditions.illegal == "raise":
        return None
    return sum(one.illegal_answers for one in played) / max(1, sum(one.answers for one in played))


def notes_on_illegal(conditions: Conditions, played: Collection[Played], whose: str) -> list[str]:
    answers = sum(one.answers for one in played)
    if conditions.illegal == "raise" or not answers:
        return []
    illegal = sum(one.illegal_answers for one in played)
    return [
        f"illegal={conditions.illegal} applied to {illegal:,} of {whose}'s "
        f"{answers:,} answers ({illegal / answers:.1%})"
    ]


def _notes_on(conditions: Conditions, played: Played) -> list[str]:
    forgetting = ["the agent was made to forget at every deal"] if conditions.forget else []
    return [*forgetting, *notes_on_illegal(conditions, [played], "the agent")]


def measure_pair(
    first: Spec,
    second: Spec,
    against: Opponents,
    rules: Rules,
    deals: int,
    seed: int,
    *,
    conditions: Conditions = USUAL_CONDITIONS,
    threads: int = 1,
    on_progress: OnProgress = ignore_progress,
) -> Comparison:
    """Measure two agents on the same deals, and their difference deal by deal."""
    seed = checked_seed(seed)
    other, pool = seat_agents(second, against, rules, seed)  # refused now, if it cannot play
    bots = [make_bot(first, derive_seed(seed, "agent")), other]
    conditions, deals = _as_playable(conditions, deals, bots, pool, rules)

    def measure_half(agent: Spec, halves_done: int) -> Result:
        def show(share: float) -> None:
            on_progress((halves_done + share) / 2)

        return measure(
            agent,
            against,
            rules,
            deals,
            seed,
            conditions=conditions,
            threads=threads,
            on_progress=show,
        )

    of_first = measure_half(first, halves_done=0)
    of_second = measure_half(second, halves_done=1)
    more_wins = (of_first.outcomes.wins - of_second.outcomes.wins).mean(axis=1)
    more_payoff = (of_first.outcomes.payoffs - of_second.outcomes.payoffs).mean(axis=1)
    more_deals = of_first.deal_win_samples - of_second.deal_win_samples
    least, most = _bounds_of_totals(rules, conditions, of_first.outcomes, of_second.outcomes)
    return Comparison(
        first=of_first,
        second=of_second,
        win_rate_difference=estimate_mean(more_wins, DIFFERENCE_OF_SHARES),
        payoff_difference=estimate_mean(more_payoff, (least - most, most - least)),
        deal_win_rate_difference=(
            estimate_mean(more_deals, DIFFERENCE_OF_SHARES) if rules.is_match else None
        ),
    )

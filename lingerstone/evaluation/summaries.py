"""Summing up a suite: for one agent, for two that are compared, or for methods over seeds."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .claims import Claims, Entry
from .intervals import DIFFERENCE_OF_SHARES, differences, estimate_share, paired_difference
from .methods import Method, told_apart
from .protocol import NO_GAIN, Protocol, Sittings
from .results.evaluation import limit_cautions
from .results.stored import distinct
from .results.suite import ResultsOfProtocol, styles_met_in_words
from .results.suite_over_seeds import MethodFigures, MethodPair, SuiteOverSeeds
from .results.suite_parts import SCORE, Compared, Paired

MOST_METHODS_ALL_PAIRED = 6


class _Finished(NamedTuple):
    """An agent, and all that it played."""

    claims: Claims
    played: Sittings


def is_over_seeds(methods: Iterable[Entry | Method]) -> bool:
    """Whether any was given as more than a single agent, as even a sweep of one seed is."""
    return any(len(method.runs) > 1 or method.name is not None for method in methods)


def summary(
    protocol: Protocol, entries: Sequence[Entry], played: Sequence[Sittings]
) -> ResultsOfProtocol:
    """`played` has every run of every entry, in order."""
    in_order = iter(played)
    runs = [[_Finished(claims, next(in_order)) for claims in entry.runs] for entry in entries]
    if is_over_seeds(entries):
        return _over_seeds(protocol, entries, runs)
    [agent], *others = runs
    results = protocol.results(*agent)
    for [other] in others:
        results = dataclasses.replace(results, comparison=_compared(protocol, agent, other))
    return results


def _compared(protocol: Protocol, agent: _Finished, other: _Finished) -> Compared:
    first = protocol.samples(agent.played)
    second = protocol.samples(other.played)
    measures = {
        label: Paired(
            first=estimate_share(wins),
            second=estimate_share(second.measures[label]),
            difference=paired_difference(wins, second.measures[label]),
        )
        for label, wins in first.measures.items()
    }
    notes = [
        _note_on_styles_met(protocol, other.claims.name, [other]),
        *other.claims.notes,
        *protocol.notes_on_illegal(*other),
    ]
    sizes = {sum(map(len, one.measures[SCORE])) for one in (first, second)}
    if len(sizes) > 1:
        notes.append(f"Differences in the score are over the first {min(sizes):,} series.")
    return Compared(
        agent=other.claims.name,
        win_rate=measures[SCORE].second,
        win_rate_difference=measures[SCORE].difference,
        measures=measures,
        curves={label: tuple(map(estimate_share, curve)) for label, curve in second.curves.items()},
        illegal=protocol.share_illegal(other.played),
        notes=tuple(notes),
    )


def _note_on_styles_met(protocol: Protocol, name: str, runs: Sequence[_Finished]) -> str:
    of_each = [protocol.test_styles_met(run.claims) for run in runs]
    met = distinct([style for styles in of_each for style in styles or ()])
    is_known = bool(met) or None not in of_each
    return f"{name} trained on a test style: {styles_met_in_words(met if is_known else None)}."


def _over_seeds(
    protocol: Protocol, methods: Sequence[Entry], given: Sequence[Sequence[_Finished]]
) -> SuiteOverSeeds:
    from . import bootstrap  # SciPy's statistics load slowly

    runs = [_without_copies(own) for own in given]
    names = told_apart([_name_of(method, own) for method, own in zip(methods, runs, strict=True)])
    figures = [
        _method_figures(protocol, method, name, own)
        for method, name, own in zip(methods, names, runs, strict=True)
    ]

    wins = [[protocol.samples(run.played).measures[SCORE] for run in own] for own in runs]
    pairs = [
        MethodPair(
            first=names[first],
            second=names[second],
            win_rate_difference=bootstrap.difference_over_seeds(wins[first], wins[second]),
            chance_of_beating=bootstrap.chance_of_beating(
                np.array(figures[first].by_seed), np.array(figures[second].by_seed)
            ),
        )
        for first, second in _pairs_to_compare(figures)
    ]
    return SuiteOverSeeds(
        **protocol.setting,
        standard=all(run["standard"] for method in figures for run in method.runs),
        comparisons=tuple(pairs),
        methods=tuple(figures),
    )


def _without_copies(runs: Sequence[_Finished]) -> list[_Finished]:
    """Of runs that won the very same games, keep the first, unless their seeds are on record."""
    kept: dict[bytes | int, _Finished] = {}
    for number, run in enumerate(runs):
        winners = b"".join(table.deal_winners.tobytes() for table in run.played.values())
        kept.setdefault(number if run.claims.seed_is_on_record else winners, run)
    return list(kept.values())


def _name_of(method: Entry, runs: Sequence[_Finished]) -> str:
    if method.name is not None:
        return method.name
    first = runs[0].claims.name
    return first if len(runs) == 1 else f"{first} and {len(runs) - 1} more"


def _pairs_to_compare(methods: Sequence[MethodFigures]) -> list[tuple[int, int]]:
    """Return every pair of a few methods. Of many, only those with the best or a compared one."""
    pairs = list(itertools.combinations(range(len(methods)), 2))
    if len(methods) <= MOST_METHODS_ALL_PAIRED:
        return pairs
    best = int(np.argmax([method.win_rate.mean for method in methods]))
    yardsticks = {best, *(number for number, method in enumerate(methods) if method.compared)}
    return [pair for pair in pairs if yardsticks.intersection(pair)]


def _method_figures(
    protocol: Protocol, method: Entry, name: str, runs: Sequence[_Finished]
) -> MethodFigures:
    from . import bootstrap

    samples = [protocol.samples(run.played) for run in runs]
    results = [protocol.results(*run) for run in runs]
    wins = [one.measures[SCORE] for one in samples]
    by_seed = tuple(bootstrap.scores_of(wins).tolist())
    measures = {
        label: bootstrap.over_seeds([one.measures[label] for one in samples])
        for label in samples[0].measures
    }
    notes = [
        _note_on_styles_met(protocol, name, runs),
        *(note for run in runs for note in run.claims.notes),
        *(note for one in results for note in one.notes),
        *method.notes,
    ]
    unfinished = limit_cautions(
        [one.at_limit for one in results], [one.cut_short for one in results]
    )
    notes += [f"{name}, in the score: {caution}" for caution in unfinished]
    if copies := len(method.runs) - len(runs):
        notes.append(f"{name}: runs that played just as another did are not counted ({copies}).")
    figures = MethodFigures(
        name=name,
        compared=method.compared,
        by_seed=by_seed,
        win_rate=measures[SCORE],
        interquartile_mean=bootstrap.over_seeds(wins, bootstrap.interquartile_mean),
        measures=measures,
        notes=tuple(distinct(notes)),
        runs=tuple(one.to_dict() for one in results),
    )
    if not protocol.in_series:
        return figures

    by_deal_number = zip(*(one.curves[SCORE] for one in samples), strict=True)
    forgetful = [one.forgetful or () for one in samples]
    memory_gain = NO_GAIN
    if any(one.played_forgetfully for one in results):
        gains = list(map(differences, wins, forgetful))
        memory_gain = bootstrap.over_seeds(gains, bounds=DIFFERENCE_OF_SHARES)
    return dataclasses.replace(
        figures,
        win_rate_by_deal_number=tuple(map(bootstrap.over_seeds, by_deal_number)),
        forgetful_win_rate=bootstrap.over_seeds(forgetful),
        memory_gain=memory_gain,
    )

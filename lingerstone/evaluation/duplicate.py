"""Playing one agent against tables of others, for a fixed list of episodes.

In *duplicate* play each deal is played once from every seat, so the luck of the cards cancels.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Record
from lingerstone.envs.players.abilities import needs_rivals, occupant_of
from lingerstone.envs.players.arena import Arena
from lingerstone.envs.players.asking import ILLEGAL_CHOICES, BotInManyGames
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.in_copies import InCopies, has_a_connection, seated
from lingerstone.envs.players.memory import SUBJECT
from lingerstone.envs.players.outcomes import Outcomes, outcomes_of, share_of_win
from lingerstone.envs.players.seating import Pool, bots_in, by_seat, draw_tables
from lingerstone.helpers.errors import InputError, flag, one_of, whole_number
from lingerstone.helpers.progress import OnProgress, ignore_progress
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.threads import MAX_THREADS

from .cards import AskedFromPython, CardKeeper, Replay

MAX_DEALS_PLAYED = 10_000_000
GAMES_AT_ONCE = 2048
GAMES_AT_ONCE_ONE_BY_ONE = 64  # for an agent that gains nothing from more, so that progress shows
IDLE = -1  # in place of the episode that a row is playing


@dataclass(frozen=True)
class Conditions:
    """How the agent is made to play. `evaluate` explains each of these."""

    duplicate: bool = True
    forget: bool = False
    illegal: str = "raise"

    @classmethod
    def checked(cls, duplicate: object, forget: object, illegal: object) -> "Conditions":
        """From a user's arguments."""
        return cls(
            flag("duplicate", duplicate),
            flag("forget", forget),
            one_of("choice for illegal", illegal, ILLEGAL_CHOICES),
        )


USUAL_CONDITIONS = Conditions()


@dataclass
class Played:
    """How the agent fared. A game here is one episode, and so may be a whole match.

    Attributes:
        outcomes: Arrays of `[deal, game]`. In duplicate play a deal has a game for each seat, and
            otherwise just one.
        seats: int64 `[deal, game]`: the agent's seat.
        deal_winners: int8 `[deal, game, deal number]`: the set of seats that won each deal of the
            game. It is 0 past the game's end.
        answers: How many times the agent was asked for a card, unless a kernel asked it.
        illegal_answers: How many of those were not legal cards.
        cards: The agent's, as `cards.py` describes them, if they were kept.
    """

    outcomes: Outcomes
    seats: np.ndarray
    deal_winners: np.ndarray
    answers: int
    illegal_answers: int
    cards: bytes | None = None

    def wins_in_deal(self, number: int) -> np.ndarray:
        """`[deal, game]`: the agent's share of each game's deal of this number, or else NaN."""
        wins = share_of_win(self.deal_winners[:, :, number], self.seats)
        return np.where(self.outcomes.deals_played > number, wins, np.nan)

    @property
    def wins_by_deal_number(self) -> np.ndarray:
        """`[deal, game, deal number]`: the agent's share of each deal; 0 past the game's end."""
        return share_of_win(self.deal_winners, self.seats[:, :, None])

    @property
    def at_limit(self) -> float:
        """The share of single deals that stopped at the play limit."""
        return float(self.outcomes.deals_at_limit.sum() / self.outcomes.deals_played.sum())

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        """Put these one after another, without their cards. They must have equally many deals."""
        columns = zip(*(part.outcomes for part in parts), strict=True)
        return cls(
            outcomes=Outcomes._make(np.concatenate(column) for column in columns),
            seats=np.concatenate([part.seats for part in parts]),
            deal_winners=np.concatenate([part.deal_winners for part in parts]),
            answers=sum(part.answers for part in parts),
            illegal_answers=sum(part.illegal_answers for part in parts),
        )


def checked_deals(deals: object) -> int:
    return whole_number("deals", deals, 2, MAX_DEALS_PLAYED)


def can_play_duplicate(bot: Bot, pool: Pool, rules: Rules) -> bool:
    """If not, each game gets a deal of its own, so that no connection is shown two hands of one."""
    if isinstance(bot, Replay) and bot.had_a_connection:
        return False
    return not any(has_a_connection(one, rules) for one in (bot, *bots_in(pool)))


def play_deals(
    bot: Bot,
    pool: Pool,
    rules: Rules,
    deals: int,
    seed: int,
    purpose: str,
    conditions: Conditions = USUAL_CONDITIONS,
    *,
    lineups: np.ndarray | None = None,
    keep_cards: bool = False,
    on_record: Callable[[Record], object] | None = None,
    threads: int = 1,
    on_progress: OnProgress = ignore_progress,
) -> Played:
    """Play so many deals, or matches. In episode `i` the bot has seat `i % players`.

    Args:
        bot: The agent.
        pool: Each deal draws one of these lineups, for the places on the agent's left.
        rules: The table's.
        deals: How many different ones to play.
        seed: Chooses the cards and the lineups.
        purpose: Each has deals of its own, so no seed makes evaluation meet those of training.
        conditions: How the agent is made to play.
        lineups: int64 `[deals]`: which lineup plays each deal, in place of drawing them.
        keep_cards: Whether to keep the agent's.
        on_record: Called with the record of each episode, in order.
        threads: For compiled agents and search.
        on_progress: Called with the share of the episodes that are over.
    """
    players = rules.players
    repeats = players if conditions.duplicate else 1
    total = deals * repeats
    threads = whole_number("threads", threads, 1, MAX_THREADS)
    everybody = [seated(one, rules) for one in (bot, *bots_in(pool))]
    games_a_deal = repeats if can_play_duplicate(bot, pool, rules) else 1
    in_copies = [one for one in everybody if isinstance(one, InCopies)]
    playing_alone = any(one.plays_alone for one in in_copies)
    at_once = 1 if playing_alone else _games_at_once(everybody, threads)
    # An idle row is dealt again at once only to keep up the batches of an agent that reads views.
    plays_to_the_end = playing_alone or not any(one.needs_history for one in everybody)
    queue = _EpisodeQueue(total, _run_length(everybody, repeats), at_once)
    arena = Arena.blank(rules, queue.rows, keep_history=on_record is not None, threads=threads)
    if rules.is_match:
        arena.keep_deal_winners()
    if keep_cards:
        policy = bot.compiled_policy(rules)
        asked = AskedFromPython(bot, policy) if policy else bot
        agent: BotInManyGames = CardKeeper(
            asked, conditions.forget, conditions.illegal, queue.playing
        )
    else:
        agent = BotInManyGames(bot, conditions.forget, conditions.illegal, SUBJECT)
    if isinstance(bot, Replay):
        bot.episodes = queue.playing
    if needs_rivals(bot):
        agent.rivals_in = functools.partial(_true_rivals, arena)
    numbers = _enrol(arena, agent, pool)
    if lineups is None:
        random = np.random.default_rng(derive_seed(seed, purpose, "pool"))
        tables = draw_tables(numbers, [lineup.weight for lineup in pool], deals, random)
    else:
        tables = numbers[lineups]
    first_seed = np.uint64(derive_seed(seed, purpose))

    tally = _Tally(total, (rules.deals if rules.target is None else None) or 1)
    out = arena.new_outputs(observe=False)
    records = _InOrder(on_record) if on_record else None
    shared_at_first = [one.shared_arrays() for one in in_copies]
    while queue.finished < total:
        rows, episodes = queue.start_next()
        if len(rows):
            seeds = first_seed + (episodes // games_a_deal).astype(np.uint64)
            agents = by_seat(tables[episodes // repeats], episodes % players)
            arena.deal(rows, seeds, agents, out=out, answer=False)
        while arena.answer_once(out) and plays_to_the_end:
            pass

        rows = np.flatnonzero(out.ended)
        if len(rows):
            out.terminated[:] = out.truncated[:] = False
            episodes = queue.finish(rows)
            tally.add(arena, rows, episodes)
            if records:
                for episode, row in zip(episodes.tolist(), rows.tolist(), strict=True):
                    records.add(episode, arena.record(row, subject=episode % players))
        on_progress(queue.finished / total)

    for one, at_first in zip(in_copies, shared_at_first, strict=True):
        if one.shared_arrays() != at_first:
            raise InputError(
                f"the agent {one.name} changed a large array that we took for weights, and let all "
                "its games share. Make that array at its first turn, or give it a __deepcopy__"
            )
    cards = agent.finish(total) if isinstance(agent, CardKeeper) else None
    return Played(
        outcomes=Outcomes._make(column.reshape(deals, repeats) for column in tally.outcomes),
        seats=(np.arange(total) % players).reshape(deals, repeats),
        deal_winners=tally.deal_winners.reshape(deals, repeats, -1),
        answers=agent.answers,
        illegal_answers=agent.illegal_answers,
        cards=cards,
    )


def _enrol(arena: Arena, agent: BotInManyGames, pool: Pool) -> np.ndarray:
    """Enrol everybody. Returns `[lineup, place]`: the number of who sits there, the agent first."""
    players = arena.rules.players
    opponents = [
        [arena.roster.enrol(lineup.agents[place]) for place in range(1, players)] for lineup in pool
    ]
    # It is added last and by itself, since it may also be an opponent, under the usual conditions.
    number = arena.roster.add(agent)
    return np.array([[number, *numbers] for numbers in opponents], np.int16)


def _true_rivals(arena: Arena, row: int) -> list[Bot]:
    """Who really sits in each other seat of a game, going left from the seat to move."""
    players = arena.rules.players
    state = arena.states[row]
    seats = [(state["player"] + place) % players for place in range(1, players)]
    bots = [arena.roster.members[arena.seatings["agents"][row, seat]].bot for seat in seats]
    return [occupant_of(bot, state["seed"], seat) for bot, seat in zip(bots, seats, strict=True)]


class _Tally:
    """The outcome of each episode, and the winners of each of its deals, as they come in."""

    def __init__(self, episodes: int, deals: int) -> None:
        self.outcomes = Outcomes.blank(episodes)
        self.deal_winners = np.zeros((episodes, deals), np.int8)  # it widens to the longest match

    def add(self, arena: Arena, rows: np.ndarray, episodes: np.ndarray) -> None:
        outcomes = outcomes_of(arena, rows, seats=episodes % arena.rules.players)
        for column, values in zip(self.outcomes, outcomes, strict=True):
            column[episodes] = values
        if not arena.rules.is_match:
            self.deal_winners[episodes, 0] = arena.finals["winners"][rows]
            return
        longest = outcomes.deals_played.max()
        if longest > self.deal_winners.shape[1]:
            more = longest - self.deal_winners.shape[1]
            self.deal_winners = np.pad(self.deal_winners, [(0, 0), (0, more)])
        self.deal_winners[episodes, :longest] = arena.deal_winners[rows, :longest]
        arena.deal_winners[rows, :longest] = 0


def _games_at_once(bots: Sequence[Bot], threads: int) -> int:
    if not any(bot.needs_history for bot in bots):
        return GAMES_AT_ONCE * threads
    return GAMES_AT_ONCE if all(bot.takes_batches for bot in bots) else GAMES_AT_ONCE_ONE_BY_ONE


def _run_length(bots: Sequence[Bot], repeats: int) -> int:
    """How many episodes one row plays one after another.

    If an agent is shown many views at once, one row plays all the seats of a deal in turn.
    Otherwise a single call could hold every hand of the deal, for anything that mixes rows to see.
    """
    return repeats if any(bot.needs_history and bot.takes_batches for bot in bots) else 1


class _EpisodeQueue:
    """Hands out the episodes, in runs of consecutive ones, to rows as they fall idle.

    Attributes:
        playing: int64 `[rows]`: the episode that each row is playing, or IDLE.
    """

    def __init__(self, total: int, run_length: int, most_rows: int) -> None:
        self.rows = min(most_rows, total // run_length)
        self.finished = 0
        self._total = total
        self._run_length = run_length
        self._handed_out = 0
        self.playing = np.full(self.rows, IDLE)
        self._next = np.full(self.rows, IDLE)  # for a row that is in the middle of its run

    def start_next(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are to begin an episode now, and the episode of each."""
        runs_left = (self._total - self._handed_out) // self._run_length
        free = np.flatnonzero((self.playing == IDLE) & (self._next == IDLE))[:runs_left]
        self._next[free] = self._handed_out + self._run_length * np.arange(len(free))
        self._handed_out += self._run_length * len(free)

        rows = np.flatnonzero(self._next != IDLE)
        self.playing[rows] = self._next[rows]
        self._next[rows] = IDLE
        return rows, self.playing[rows]

    def finish(self, rows: np.ndarray) -> np.ndarray:
        """Note that these rows' episodes are over, and return those episodes."""
        episodes = self.playing[rows]
        self.playing[rows] = IDLE
        run_goes_on = (episodes + 1) % self._run_length != 0
        self._next[rows] = np.where(run_goes_on, episodes + 1, IDLE)
        self.finished += len(rows)
        return episodes


class _InOrder:
    """Passes records on in the order of their episodes, whichever game ends first."""

    def __init__(self, on_record: Callable[[Record], object]) -> None:
        self._on_record = on_record
        self._waiting: dict[int, Record] = {}
        self._next = 0

    def add(self, episode: int, record: Record) -> None:
        self._waiting[episode] = record
        while self._next in self._waiting:
            self._on_record(self._waiting.pop(self._next))
            self._next += 1

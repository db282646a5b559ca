"""`lookahead`: one step of policy improvement around any agent, which is called its *policy*.

For each move it:

1. samples worlds, and weights them by how the rivals have played (`weighing.py`);
2. tries the policy's likeliest cards in the same worlds, with the policy making its later choices
   and the critic finishing (`rollouts.py`);
3. drops the cards that are clearly behind after each stage of those worlds;
4. plays the card with the largest `value + trust * log(probability)`.

The last is the update of mirror descent, as in Sokota and others, arXiv 2304.13138.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from lingerstone.agents.neural.pretrained import PretrainedAgent, generalist_for
from lingerstone.agents.neural.trained import TrainedAgent, TrainedTorchAgent
from lingerstone.agents.scripted.agent import ScriptedAgent
from lingerstone.envs.core.scores import Scores
from lingerstone.envs.core.seen import hide_the_match
from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View
from lingerstone.envs.players.abilities import is_many, refuse_if_untold
from lingerstone.envs.players.bots import NO_CARD, Bot, BuiltInAgent, Turns, require_turn
from lingerstone.envs.players.identity import (
    Identity,
    TrainingRecord,
    identity_of,
    training_record_of,
)
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.threads import map_on_threads
from lingerstone.helpers.validation import Settings, choice, whole

from .rollouts import Ending, play_out
from .table import COMPILED_POLICY, Player, SampledGames
from .weighing import Candidates, count_worlds, resample, weigh_candidates

TOLD = "told"  # in place of the rivals, to be told who really sits in each game
MAX_SAMPLES = 10_000
STAGES = (0.25, 0.5, 1.0)  # the share of the worlds that has been used by the end of each
FEWEST_FOR_ERRORS = 12  # worlds; with fewer, a standard error is too rough to drop a card by
LEAST_PROBABILITY = 1e-3  # is added to each card's, so that none is out of the question
CANDIDATES_A_WORLD = 8  # where only a few worlds fit the view, more would add little
WINS_ONLY = ("pot", "win")  # the scorings under which all that counts is to win the deal


class Tuning(NamedTuple):
    """How much a search does, and how it chooses."""

    samples: int  # the worlds in which cards are tried
    candidates: float  # for each of those, how many are sampled and weighted
    plays_weighed: int  # the latest ones
    cards: int  # how many of the likeliest are tried
    most_plays: int = 100  # this and the next three are as in `Ending`
    noise: float = 0.0
    horizon: int = 5
    critics_share: float = 0.15
    trust: float = 0.003
    clear_lead: float = 1.5  # a card that is so many standard errors behind drops out


COMPILED_RIVALS = Tuning(
    samples=60, candidates=5, plays_weighed=40, cards=7, horizon=10, critics_share=0.12
)
# A network takes some fifty times as long as a style to choose a card.
NETWORK_RIVALS = Tuning(samples=64, candidates=1.5, plays_weighed=12, cards=4, horizon=4)
# Here the policy merely stands in for them, and a search that took it at its word would lose by it.
UNKNOWN_RIVALS = Tuning(
    samples=128, candidates=1, plays_weighed=8, cards=4, noise=0.5, horizon=3, trust=0.01
)


class LookaheadSettings(Settings):
    samples: Annotated[Any, whole(1, MAX_SAMPLES)] = None
    critic: Annotated[str, choice("auto", "win", "payoff", "none")] = "auto"


class Findings(NamedTuple):
    """What one search found.

    Attributes:
        card: The one to play.
        values: For each card that was tried, float64 [world]: the values of its playouts.
        candidates: The worlds that it drew from.
    """

    card: Card
    values: dict[Card, np.ndarray]
    candidates: Candidates


class LookaheadSearch(BuiltInAgent):
    """A move depends on the view and the seed alone, as long as the policy's and rivals' do."""

    scores_are = "value"
    needs_history = True
    takes_batches = False

    def __init__(
        self,
        name: str,
        policy: Bot | None,
        rivals: Sequence[Bot] | str | None,
        settings: LookaheadSettings,
        seed: int,
    ) -> None:
        """`rivals` is one bot for all the other seats, or one for each going left, or TOLD."""
        super().__init__(seed)
        self.name = name
        self.needs_rivals = rivals == TOLD
        self._policy = policy
        self._rivals = () if rivals is None or isinstance(rivals, str) else tuple(rivals)
        self._settings = settings
        self._seed = seed

    # What can be said of it.

    def check_fit(self, rules: Rules) -> list[str]:
        """Internal: its policy and rivals must be able to play here."""
        if len(self._rivals) not in (0, 1, rules.players - 1):
            raise InputError(
                f"at a table of {rules.players} players, {self.name} takes one rival or "
                f"{rules.players - 1}, not {len(self._rivals)}"
            )
        notes = self._policy.check_fit(rules) if self._policy else []
        for rival in self._rivals:
            rival.check_fit(rules)
        if self.needs_rivals or self._rivals:
            notes = [*notes, f"{self.name} is informed: it is told how its rivals play"]
        return notes

    def identity(self, rules: Rules) -> Identity:
        """Internal: it is the same opponent on any budget."""
        policy = identity_of(self._policy, rules).players if self._policy else ()
        given = [identity_of(bot, rules) for bot in self._bots_given()]  # two may have one name
        return Identity(("lookahead", *policy), f"{self.name} of {given}")

    def training_record(self, rules: Rules) -> TrainingRecord | None:
        """Internal: that of its policy."""
        return training_record_of(self._policy_at(rules), rules)

    def reads_earlier_deals(self, rules: Rules) -> bool:
        """Internal: only for the sake of its policy or its rivals."""
        return any(_minds_the_match(bot, rules) for bot in self._bots_given())

    def with_rivals(self, rivals: Sequence[Bot]) -> Bot:
        """Internal: as `Informed.with_rivals`."""
        return LookaheadSearch(self.name, self._policy, rivals, self._settings, self._seed)

    def _bots_given(self) -> tuple[Bot, ...]:
        return (self._policy, *self._rivals) if self._policy else self._rivals

    # Being asked.

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        """Internal: as `Bot.choose`."""
        searches: Sequence[Any] = [self] * len(turns.views)
        if self.needs_rivals and turns.rivals:
            searches = [self.with_rivals(rivals) for rivals in turns.rivals]
        bots = [bot for search in searches for bot in search._bots_given()]  # noqa: SLF001
        is_thread_safe = not any(bot.needs_history for bot in bots)  # a user's agent may not be
        threads = turns.threads if is_thread_safe else 1

        def card_in(index: int) -> Card:
            return searches[index].choose_one(turns.views[index], None)[0]

        return np.array(map_on_threads(card_in, range(len(searches)), threads), np.int64), memory

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        """Internal: as `Bot.choose_one`."""
        legal = view.legal
        if len(legal) <= 1:
            return (legal[0] if legal else NO_CARD), memory
        return self._search(view).card, memory

    def scores(self, view: View) -> Scores:
        """Each legal card's chance to win the deal, or under card scorings its mean payoff."""
        require_turn(view)
        self.check_fit(view.rules)
        return self._scores(view, self._search(view, every_card=True))

    def _scores(self, view: View, findings: Findings) -> Scores:
        values = {card: findings.values[card] for card in view.legal}
        return Scores(
            {card: float(of_card.mean()) for card, of_card in values.items()},
            errors={card: float(_standard_errors(of_card)) for card, of_card in values.items()},
        )

    # The parts that a subclass may replace.

    def _policy_at(self, rules: Rules) -> Bot:
        if isinstance(self._policy, PretrainedAgent):  # which has a network for each table
            return self._policy.at_table(rules)
        return self._policy or generalist_for(rules) or ScriptedAgent("counter", 0)

    def _later_choices(self, rules: Rules) -> Player:
        """Who plays the searcher's seat in the sampled games: the policy, at its favourite card."""
        return Player.of(self._policy_at(rules), rules)._replace(temperature=0.0)

    def _rivals_going_left(self, view: View) -> list[Player]:
        refuse_if_untold(self)
        bots = self._rivals or (self._policy_at(view.rules),)
        rivals = [Player.of(bot, view.rules) for bot in bots]
        return rivals * ((view.rules.players - 1) // len(rivals))

    def _tuning(self, rules: Rules, rivals: list[Player]) -> Tuning:
        if not self._rivals:
            return UNKNOWN_RIVALS
        return (
            COMPILED_RIVALS
            if all(one.kind == COMPILED_POLICY for one in rivals)
            else NETWORK_RIVALS
        )

    def _search(self, view: View, every_card: bool = False) -> Findings:
        rivals = self._rivals_going_left(view)
        return self._search_against(rivals, self._tuning(view.rules, rivals), view, every_card)

    # The search.

    def _search_against(
        self, rivals: Sequence[Player], tuning: Tuning, view: View, every_card: bool
    ) -> Findings:
        """With `every_card`, the unlikely cards get one stage too, but still cannot be chosen."""
        rules = view.rules
        tuning = tuning._replace(samples=self._settings.samples or tuning.samples)
        players = in_seat_order(view, self._later_choices(rules), rivals)
        candidates, random = self._weighed_candidates(view, players, tuning)
        worlds = resample(candidates.weights, tuning.samples, random)

        chances = self._chances_of_policy(view, candidates)
        legal = np.array(view.legal)
        likeliest_first = legal[np.argsort(-chances[legal], kind="stable")]
        has_logits = players[view.seat].has_logits
        tried = likeliest_first[: tuning.cards] if has_logits else likeliest_first

        ending = self._ending(rules, tuning)
        bonus = tuning.trust * np.log(chances + LEAST_PROBABILITY)
        card, values = _race(candidates.games, worlds, tried, bonus, ending, tuning, random)
        others = likeliest_first[len(tried) :]
        if every_card and len(others):
            first_stage = worlds[: math.ceil(STAGES[0] * tuning.samples)]
            of_others = play_out(candidates.games, first_stage, others, ending, random)
            values |= dict(zip(others.tolist(), of_others, strict=True))
        return Findings(card, values, candidates)

    def _weighed_candidates(
        self, view: View, players: Sequence[Player], tuning: Tuning
    ) -> tuple[Candidates, np.random.Generator]:
        """Returns them with the random numbers for the rest of this move."""
        bots = [player.bot for player in players if player.bot]
        as_if_alone = not any(_minds_the_match(bot, view.rules) for bot in bots)
        if as_if_alone:
            view = view.this_deal_only()
        seen = view.log()
        seed = derive_seed(self._seed, view.seat, view.deal, seen.tobytes())

        size = math.ceil(tuning.samples * tuning.candidates)
        if not any(map(is_many, bots)):
            size = int(min(size, CANDIDATES_A_WORLD * count_worlds(view)))
        starts, played = view.sample_starts(size, seed, seen)
        if as_if_alone:
            hide_the_match(starts.states)
        plays = min(view.plays, tuning.plays_weighed)
        candidates = weigh_candidates(starts, played, view.seat, players, plays, tuning.noise)
        return candidates, np.random.default_rng(seed)

    def _chances_of_policy(self, view: View, candidates: Candidates) -> np.ndarray:
        """float32 [CARDS]: the policy's probabilities. One with no logits gives its card 1."""
        return candidates.games.chances_now(np.flatnonzero(candidates.weights), view.seat)

    def _ending(self, rules: Rules, tuning: Tuning) -> Ending:
        """How to use the policy's values, given what they are known or said to measure."""
        measures = self._settings.critic
        if measures == "auto":
            is_for_one_win = _has_learned_chances_to_win(self._policy_at(rules))
            measures = "win" if is_for_one_win and rules.scoring in WINS_ONLY else "none"
        if measures == "none":
            return Ending(tuning.most_plays, tuning.noise)
        ending = Ending(tuning.most_plays, tuning.noise, tuning.horizon, tuning.critics_share)
        if measures == "win" or rules.scoring == "win":
            return ending
        if rules.scoring == "pot":  # a win pays players - 1, and a loss pays -1
            return ending._replace(scale=1 / rules.players, offset=1 / rules.players)
        return ending._replace(floor=-math.inf, cap=math.inf)


def in_seat_order(view: View, own: Player, rivals_going_left: Sequence[Player]) -> list[Player]:
    """A player for each seat, from seat 0."""
    going_left = [own, *rivals_going_left]
    return [going_left[seat - view.seat] for seat in range(len(going_left))]


def _has_learned_chances_to_win(policy: Bot) -> bool:
    """Only a critic that our own learners trained is on a scale that we know."""
    if not isinstance(policy, TrainedAgent | TrainedTorchAgent):
        return False
    return policy.rules.scoring in WINS_ONLY and not policy.rules.is_match


def _minds_the_match(bot: Bot, rules: Rules) -> bool:
    """Whether the worlds must hold the whole match for this bot's sake, and not only this deal."""
    return bot.home_rules.is_match if bot.home_rules else bot.reads_earlier_deals(rules)


def _race(
    games: SampledGames,
    worlds: np.ndarray,
    cards: np.ndarray,
    bonus: np.ndarray,
    ending: Ending,
    tuning: Tuning,
    random: np.random.Generator,
) -> tuple[Card, dict[Card, np.ndarray]]:
    """Try the cards stage by stage. Returns the best, and the values of each card's playouts."""
    found: dict[Card, np.ndarray] = {}
    values = np.zeros((len(cards), 0))  # [card, world], of the cards that are still in
    for share in STAGES:
        stage = worlds[values.shape[1] : math.ceil(share * len(worlds))]
        if len(stage) == 0:
            continue
        values = np.hstack([values, play_out(games, stage, cards, ending, random)])
        found |= zip(cards.tolist(), values, strict=True)

        scores = values.mean(axis=1) + bonus[cards]
        leader = scores.argmax()
        best = int(cards[leader])
        if values.shape[1] >= FEWEST_FOR_ERRORS:
            errors = _standard_errors(values - values[leader])
            is_close = scores[leader] - scores <= tuning.clear_lead * errors
            cards = cards[is_close]
            values = values[is_close]
        if len(cards) == 1:
            break
    return best, found


def _standard_errors(values: np.ndarray) -> Any:
    """Those of the means along the last axis. They are infinite under two values."""
    size = values.shape[-1]
    return values.std(axis=-1, ddof=1) / math.sqrt(size) if size > 1 else math.inf

"""Asking a bot for its cards turn after turn, and keeping its memories in between.

Each seat of each game has a memory of its own, which begins with the episode. A bot is only ever
handed the memories of the seats that it is being asked for.

These two classes are the only ones that ask bots. So this is also where a bot that was trained on
single deals is shown each deal of a match as if it were alone.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from lingerstone.envs.core.store import FIRST_ROW, GameStore
from lingerstone.envs.engine.bits import Card, Seat
from lingerstone.envs.objects import View, Views
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed

from .abilities import Adviser, has_scores
from .agents import AgentError
from .bots import NO_CARD, Bot, Turns
from .in_copies import seated
from .memory import OPPONENT, Memory, MemoryBank, copy_of, memory_seeds, take_rows

ILLEGAL_CHOICES = ("raise", "forfeit", "random")  # what an illegal card may do


class BotInOneGame:
    """A bot that plays or advises some seats of one episode. Make a new one for each episode.

    At each turn of such a seat, call either `play` or `follow`, once.

    Attributes:
        memories: A memory of one row for each seat that it has been asked for.
    """

    def __init__(self, bot: Bot, seed: int = 0, role: bytes = OPPONENT) -> None:
        self.bot = bot
        self._role = role
        self._seed = checked_seed(seed)
        self.memories: dict[Seat, Memory] = {}
        self._deals: dict[Seat, int] = {}  # that of each seat's last turn

    def play(self, view: View) -> Card:
        """Ask for the bot's card, and move the seat's memory on."""
        view, memory = self._turn(view)
        card, self.memories[view.seat] = self.bot.choose_one(view, memory)
        return card

    def follow(self, view: View) -> None:
        """Move the seat's memory on through a turn at which somebody else chooses the card."""
        if seated(self.bot, view.rules).has_memory:
            self.play(view)

    def suggest(self, view: View) -> Card:
        """The card that the bot would play. The seat's memory stays as it was."""
        view, memory = self._turn(view)
        card, _ = self.bot.choose_one(view, copy_of(memory))
        return card

    def opinion(self, view: View) -> dict[Card, float]:
        """The bot's score for each legal card. The seat's memory stays as it was.

        A bot that has no scores gives 1 to the card that it would play, and 0 to the others.
        """
        seen, memory = self._turn(view)
        if has_scores(self.bot):
            return self.bot.opinion(seen, copy_of(memory))
        return _only(self.suggest(view), view)

    def advise(self, view: View) -> dict[Card, float]:
        """The same as `opinion` and then `follow`, without asking for any card twice."""
        if not has_scores(self.bot):
            return _only(self.play(view), view)
        scores = self.opinion(view)
        self.follow(view)
        return scores

    def _turn(self, view: View) -> tuple[View, Memory]:
        """The view as the bot is to see it, and the seat's memory."""
        seat = view.seat
        bot = self.bot = seated(self.bot, view.rules)
        if bot.knows_only_single_deals(view.rules):
            [view] = Views.of(view).as_if_alone()
            if self._deals.get(seat) != view.deal:
                self.memories.pop(seat, None)
            self._deals[seat] = view.deal
        if bot.has_memory and seat not in self.memories:
            seeds = memory_seeds(np.array([self._seed], np.uint64), self._role)
            self.memories[seat] = take_rows(bot.first_memory(seeds), FIRST_ROW)
        return view, self.memories.get(seat)


def _only(choice: Card, view: View) -> dict[Card, float]:
    return {card: float(card == choice) for card in view.legal}


class BotInManyGames:
    """A bot that plays some seats in the games of one store.

    Attributes:
        bot: Who plays, as `seated` gives it.
        forgets: Whether its memory and its history begin afresh at every deal of a match.
        illegal: One of ILLEGAL_CHOICES. Unless it is `raise`, an illegal answer becomes NO_CARD.
        role: OPPONENT or SUBJECT, which decides the seeds of its first memories.
        bank: Its memories. That of seat `s` in row `r` is in slot `r * players + s`.
        answers: How many times it has been asked for a card.
        illegal_answers: How many of its answers were not legal cards.
        rivals_in: For a bot that `needs_rivals`: gives its rivals in one row, going left.
    """

    rivals_in: Callable[[int], Sequence[Bot]] | None = None

    def __init__(
        self, bot: Bot, forgets: bool = False, illegal: str = "raise", role: bytes = OPPONENT
    ) -> None:
        self.bot = bot
        self.forgets = forgets
        self.illegal = illegal
        self.role = role
        self.bank = MemoryBank()
        self.answers = 0
        self.illegal_answers = 0

    def cards(self, store: GameStore, rows: np.ndarray, threads: int = 1) -> np.ndarray:
        """int64 `[n]`: the bot's card for the seat to move in each of these rows.

        This moves those seats' memories on, so ask once for each turn.
        """
        bot = self.bot
        if not bot.needs_history:
            return bot.choose(Turns(store, rows, threads=threads), None)[0]
        if bot.asked_when_forced and not bot.largest_batch:
            return self._ask(store, rows, threads)
        legal = store.states["legal"][rows]
        cards = np.bitwise_count(legal - 1).astype(np.int64)  # right where only one card is legal
        has_choice = np.bitwise_count(legal) > 1
        to_ask = np.flatnonzero(has_choice | bot.asked_when_forced)
        size = bot.largest_batch or max(1, len(to_ask))
        for first in range(0, len(to_ask), size):
            batch = to_ask[first : first + size]
            cards[batch] = self._ask(store, rows[batch], threads)
        return cards

    def advice(
        self, store: GameStore, rows: np.ndarray, firsts: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The logits and values of a bot that `gives_advice`. This too moves its memories on.

        Rows that look alike to their seats form a group, and it is asked about one of each.
        `rows[firsts[g]]` is that one of group `g`, and `groups[i]` is the group of `rows[i]`.
        """
        turns = self._turns(store, rows[firsts], threads=1)
        adviser = cast(Adviser, self.bot)
        if self.bot.has_memory:
            slots = _slots_to_move(store, rows)
            advice = adviser.advise(turns, self._recall(turns, slots[firsts]))
            self._keep(store, slots, take_rows(advice.memory, groups))
        else:
            advice = adviser.advise(turns, None)
        return advice.logits, advice.values

    def copies(self, store: GameStore, rows: np.ndarray) -> "BotInManyGames":
        """The same bot for `store.copies(rows)`, with its own copies of those games' memories."""
        twin = BotInManyGames(self.bot, self.forgets, self.illegal, self.role)
        if self.bank.contents is not None:
            players = store.rules.players
            slots = (players * rows[:, None] + np.arange(players)).ravel()
            twin.bank.contents = copy_of(self.bank.recall(slots))
        return twin

    def _ask(self, store: GameStore, rows: np.ndarray, threads: int) -> np.ndarray:
        turns = self._turns(store, rows, threads)
        if self.bot.has_memory:
            slots = _slots_to_move(store, rows)
            cards, memory = self.bot.choose(turns, self._recall(turns, slots))
            self._keep(store, slots, memory)
        else:
            cards, _ = self.bot.choose(turns, None)
        self.answers += len(cards)
        if not turns.strict:
            self.illegal_answers += int((cards == NO_CARD).sum())
        return cards

    def _turns(self, store: GameStore, rows: np.ndarray, threads: int) -> Turns:
        skips_forced = not self.bot.asked_when_forced
        views = Views.in_rows(store, rows, skips_forced=skips_forced, this_deal_only=self.forgets)
        if self.bot.knows_only_single_deals(store.rules):
            views = views.as_if_alone()
        rivals = list(map(self.rivals_in, rows.tolist())) if self.rivals_in else None
        return Turns(store, rows, views, threads, strict=self.illegal == "raise", rivals=rivals)

    def _recall(self, turns: Turns, slots: np.ndarray) -> Memory:
        seeds = turns.store.states["seed"][turns.rows]
        begins = turns.views.first_ask
        try:
            return self.bank.recall_or_begin(slots, begins, seeds, self.bot.first_memory, self.role)
        except InputError as error:
            raise self._blame(error) from error.__cause__

    def _keep(self, store: GameStore, slots: np.ndarray, memory: Memory) -> None:
        capacity = len(store.states) * store.rules.players
        try:
            self.bank.keep(slots, memory, capacity)
        except InputError as error:
            raise self._blame(error) from None

    def _blame(self, error: InputError) -> InputError:
        if isinstance(error, AgentError):
            return error
        return AgentError(f"agent {self.bot.name} gave a bad memory: {error}")


def _slots_to_move(store: GameStore, rows: np.ndarray) -> np.ndarray:
    """Where a bank has the memories of the seats that are to move in these rows."""
    return rows * store.rules.players + store.states["player"][rows]

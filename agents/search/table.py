"""Sampled games in which any agents sit, and how a kernel learns what each of them would play.

A kernel calls `consult` for the seat to move, and gets an ADVICE record. There are three cases:

    COMPILED_POLICY    Such as a style. It is called, and its card gets all the chance.
    COMPILED_NETWORK   It is called unless its advice is in the table's cache.
    PYTHON_AGENT       Any other. The kernel leaves the row waiting. `SampledGames.run` then asks
                       the agent about all the waiting rows at once, and calls the kernel again.

Many rows look alike to the seat that is to move, and one piece of advice serves them all. They are
recognised by a *key*: a hash of every play so far, and of that seat's hand at each of its turns.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from lingerstone.agents.neural.advice import ADVICE, AdviceRecord, advice_at, softmax_in_place
from lingerstone.envs.core.moves import move
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import CARDS, Card, Seat, count, lowest, without_lowest
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.policies import call_policy
from lingerstone.envs.engine.state import MAX_PLAYERS, Array, State
from lingerstone.envs.engine.streams import GOLDEN_GAMMA, scramble
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.abilities import gives_advice, gives_compiled_advice
from lingerstone.envs.players.asking import BotInManyGames
from lingerstone.envs.players.bots import Bot, PolicyAddress
from lingerstone.envs.players.in_copies import seated_in_samples

COMPILED_POLICY, COMPILED_NETWORK, PYTHON_AGENT = range(3)
CACHE_SIZE = 4096  # a key has one place, from which it evicts any other
SPARE = CACHE_SIZE  # the entry after the cache, for advice that is not kept
ADVICE_BYTES = ADVICE.itemsize

SEAT = np.dtype(
    [
        ("kind", "i8"),  # COMPILED_POLICY, COMPILED_NETWORK or PYTHON_AGENT
        ("function", "i8"),  # the address of its compiled code, unless it is a PYTHON_AGENT
        ("parameters", "i8"),
        ("temperature", "f8"),
        ("has_memory", "?"),  # then it must be consulted at all of its turns, in their order
        ("sees_forced_plays", "?"),  # and even at those where only one card is legal
    ],
    align=True,
)

# What is kept for each row, beside its state.
TRAIL = np.dtype(
    [
        ("public", "u8"),  # a hash of the plays so far
        ("private", "u8", MAX_PLAYERS),  # for each seat, a hash of its hand at its past turns
        ("is_answered", "?"),  # whether the row's answer is for the turn that is now due
    ],
    align=True,
)


class Player(NamedTuple):
    """Who plays one seat of the sampled games. Make one with `Player.of`."""

    bot: Bot | None  # it may be None unless the kind is PYTHON_AGENT
    kind: int
    addresses: PolicyAddress = (0, 0)
    temperature: float = 0.0

    @classmethod
    def of(cls, bot: Bot, rules: Rules) -> "Player":
        """The quickest way to consult this bot."""
        bot = seated_in_samples(bot, rules)
        if gives_compiled_advice(bot):
            return cls(cast(Bot, bot), COMPILED_NETWORK, *bot.compiled_adviser(rules))
        if policy := bot.compiled_policy(rules):
            return cls(bot, COMPILED_POLICY, policy)
        return cls(bot, PYTHON_AGENT, temperature=bot.temperature if gives_advice(bot) else 0.0)

    @property
    def has_logits(self) -> bool:
        """Whether it ranks all its cards, where another only names one."""
        return self.kind == COMPILED_NETWORK or gives_advice(self.bot)


class Arrays(NamedTuple):
    """All that a kernel needs of some `SampledGames`."""

    states: Array  # STATE [row]
    spans: Array
    words: Array
    trails: Array  # TRAIL [row]
    answers: Array  # ADVICE [row]; empty if no seat has a PYTHON_AGENT
    seats: Array  # SEAT [seat]
    cache_keys: Array  # uint64 [CACHE_SIZE]
    cache: Array  # ADVICE [CACHE_SIZE + 1]
    calls: Array  # int64 [1]: how many times an agent has had to work out its advice


class SampledGames:
    """Some games, the players in their seats, and those players' memories of each game.

    Attributes:
        store: The games. They keep their history if any player is a PYTHON_AGENT.
        players: One for each seat.
    """

    def __init__(self, store: GameStore, players: Sequence[Player]) -> None:
        self.store = store
        self.players = players
        self._trails = np.zeros(len(store.states), TRAIL)
        self._seats = np.array([_seat_record(player) for player in players], SEAT)
        self._cache_keys = np.zeros(CACHE_SIZE, np.uint64)
        self._cache = np.empty(CACHE_SIZE + 1, ADVICE)
        self._calls = np.zeros(1, np.int64)
        asked = {id(one.bot): one.bot for one in players if one.bot and one.kind == PYTHON_AGENT}
        self._asked = [BotInManyGames(bot) for bot in asked.values()]
        self._answers = np.empty(len(store.states) if asked else 0, ADVICE)

    @property
    def calls(self) -> int:
        """The work done in these games and their copies, in calls on an agent for one game."""
        return self._calls.item()

    def copies(self, rows: Array, room: int) -> "SampledGames":
        """Copies of these rows, which share the cache. `room` is for so many more log words."""
        twin = object.__new__(SampledGames)
        vars(twin).update(vars(self))
        twin.store = self.store.copies(rows, room if self._asked else None)
        twin.store.shares_pasts = False  # a playout is viewed too few times for that to pay
        twin._trails = self._trails.take(rows)
        twin._asked = [asker.copies(self.store, rows) for asker in self._asked]
        twin._answers = np.empty(len(rows) if self._asked else 0, ADVICE)
        return twin

    def run(self, kernel: Callable[..., int], rows: Array, *arguments: Any) -> None:
        """Call `kernel(arrays, rows, *arguments)` until it leaves no row waiting for an agent.

        The kernel must move the waiting rows to the front of `rows`, and return how many they are.
        """
        store = self.store
        arrays = Arrays(
            store.states, store.spans, store.words, self._trails, self._answers,
            self._seats, self._cache_keys, self._cache, self._calls,
        )  # fmt: skip
        rows = rows.copy()
        while waiting := kernel(arrays, rows, *arguments):
            rows = rows[:waiting]
            self._answer(arrays, rows)

    def chances_now(self, rows: Array, seat: Seat) -> Array:
        """float32 [CARDS]: how likely the player in `seat` is to choose each card, by its logits.

        That seat is to move in all of `rows`, and cannot tell them apart. If it has memory, then
        it remembers this turn in each of them.
        """
        chances = np.zeros(CARDS, np.float32)
        # The cache's keys leave the temperature out. No harm comes of that, since the playouts
        # force a card at this turn, and so never ask about it again.
        usual = self._seats["temperature"][seat]
        self._seats["temperature"][seat] = 1
        self.run(read_chances, rows if self._seats["has_memory"][seat] else rows[:1], chances)
        self._seats["temperature"][seat] = usual
        return chances

    def _answer(self, arrays: Arrays, rows: Array) -> None:
        movers = arrays.states["player"][rows]
        for asker in self._asked:
            is_its_seat = np.array([player.bot is asker.bot for player in self.players])
            its_rows = rows[is_its_seat[movers]]
            if len(its_rows):
                self._ask(asker, arrays, its_rows)

    def _ask(self, asker: BotInManyGames, arrays: Arrays, rows: Array) -> None:
        if gives_advice(asker.bot):
            keys = np.empty(len(rows), np.uint64)
            write_keys(arrays.states, arrays.trails, rows, keys)
            _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
            logits, values = asker.advice(self.store, rows, firsts, groups)
        else:  # it may choose by chance, so each row gets a card of its own
            groups = np.arange(len(rows))
            logits = np.full((len(rows), CARDS), -np.inf, np.float32)
            logits[groups, asker.cards(self.store, rows)] = 0
            values = np.full(len(rows), np.nan, np.float32)
        self._calls += len(logits)
        take_answers(arrays, rows, groups, logits, values)


def _seat_record(player: Player) -> tuple[Any, ...]:
    bot = player.bot
    has_memory = bot is not None and bot.has_memory
    sees_forced_plays = bot is not None and has_memory and bot.asked_when_forced
    return player.kind, *player.addresses, player.temperature, has_memory, sees_forced_plays


@inline
def key_of(state: State, trail: Any) -> Any:
    """A uint64 that is equal in two rows only if they look alike to the seat to move."""
    return scramble(hand_hash(state, trail) + trail.public)


@inline
def hand_hash(state: State, trail: Any) -> Any:
    """A hash of the hand of the seat to move, and of its hands at its earlier turns."""
    return scramble(trail.private[state.player] + np.uint64(state.hands[state.player]))


@inline
def play_in(games: Arrays, row: int, card: Card, deal_on: bool) -> None:
    """Play a legal card in this row, and keep its trail."""
    state = games.states[row]
    trail = games.trails[row]
    trail.private[state.player] = hand_hash(state, trail)
    happened = move(state, games.spans[row], games.words, card, deal_on)
    trail.public = scramble(trail.public + np.uint64(happened) + GOLDEN_GAMMA)
    trail.is_answered = False


@inline
def must_consult(games: Arrays, state: State) -> bool:
    """Whether the seat to move has a choice, or is one that is shown its forced plays too."""
    return count(state.legal) > 1 or games.seats[state.player].sees_forced_plays


@inline
def must_wait(games: Arrays, row: int) -> bool:
    """Whether this row cannot be consulted until an agent in Python has answered."""
    seat = games.seats[games.states[row].player]
    return seat.kind == PYTHON_AGENT and not games.trails[row].is_answered


@outline
def consult(games: Arrays, row: int) -> Any:
    """The address of the ADVICE for this row's seat to move. It lasts until the next call."""
    state = games.states[row]
    seat = games.seats[state.player]
    if seat.kind == PYTHON_AGENT:
        return np.int64(games.answers.ctypes.data) + row * ADVICE_BYTES

    cache = np.int64(games.cache.ctypes.data)
    if seat.kind == COMPILED_POLICY:
        games.calls[0] += 1
        make_certain(games.cache[SPARE], state, call_policy(seat.function, state, seat.parameters))
        return cache + SPARE * ADVICE_BYTES

    key = key_of(state, games.trails[row])
    place = np.int64(key % np.uint64(CACHE_SIZE))
    address = cache + place * ADVICE_BYTES
    if games.cache_keys[place] != key:
        games.cache_keys[place] = key
        games.calls[0] += 1
        games.cache[place].model = seat.parameters
        games.cache[place].temperature = seat.temperature
        call_policy(seat.function, state, address)
    return address


@inline
def make_certain(advice: AdviceRecord, state: State, card: Card) -> None:
    cards = state.legal
    while cards:
        advice.chances[lowest(cards)] = 0
        cards = without_lowest(cards)
    advice.chances[card] = 1
    advice.value = np.nan


@kernel
def write_keys(states: Array, trails: Array, rows: Array, keys: Array) -> None:
    for index in range(len(rows)):
        keys[index] = key_of(states[rows[index]], trails[rows[index]])


@kernel
def take_answers(games: Arrays, rows: Array, groups: Array, logits: Array, values: Array) -> None:
    """Give `rows[i]` the advice that `logits[groups[i]]` and `values[groups[i]]` make."""
    for index in range(len(rows)):
        row = rows[index]
        state = games.states[row]
        answer = games.answers[row]
        for card in range(CARDS):
            answer.chances[card] = logits[groups[index], card]
        softmax_in_place(answer.chances, state.legal, games.seats[state.player].temperature)
        answer.value = values[groups[index]]
        games.trails[row].is_answered = True


@kernel
def read_chances(games: Arrays, rows: Array, chances: Array) -> int:
    """For `SampledGames.run`: copy out the first row's advice, once all the rows have some."""
    if must_wait(games, rows[0]):
        return len(rows)
    advice = advice_at(consult(games, rows[0]), 0)
    cards = games.states[rows[0]].legal
    while cards:
        chances[lowest(cards)] = advice.chances[lowest(cards)]
        cards = without_lowest(cards)
    return 0

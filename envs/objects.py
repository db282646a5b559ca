"""The five classes whose objects users hold: `View`, `Views`, `Game`, `Record` and `Batch`.

Each leads to another. A view is sampled to give a game or a batch; a game has views; a batch has
views and records; and a record is replayed to give games. So those methods are defined together,
here. All else that a class does is in its base, in a file of its own that knows only what lies
below it. Code above this module uses these classes, and never their bases.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import Literal, NamedTuple

import numpy as np

from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import checked_seed

from .batched.batch import BatchBase
from .batched.stepper import Stepper
from .core.describing import describe
from .core.game import GameBase
from .core.store import FIRST_ROW, MAX_GAMES
from .core.view import ViewBase
from .core.views import ViewsBase
from .records.files import numbered_lines, record_in_line
from .records.record import RecordBase


class View(ViewBase):
    """What one seat knows, and no more. It keeps no link to the game that it came from."""

    def describe(self, deals: Literal["current", "all", "new"] = "current") -> str:
        """What this seat knows, as plain text for a person or a language model.

        It gives the rules in brief, the plays and the position. If the seat is to move, the last
        line names its legal cards. The wording may change between releases, so read the view's
        other members from code.

        Args:
            deals: Which plays to tell. `current` tells this deal's, of which a very long deal keeps
                only the latest. `all` tells every deal of the episode in full. `new` is the next
                message of a conversation: the plays that `new_plays` counts, any deal that has
                begun among them, and the position in brief. Until the seat has been asked for a
                card, it is the same as `all`.
        """
        return describe(self, deals)

    def sample(self, seed: int | None = None) -> "Game":
        """A game that this seat cannot tell from the real one, uniform over the deck orders.

        Args:
            seed: Fixes the sample, and the decks and reshuffles still to come in it.
        """
        return Game.on(self._sample(1, checked_seed(seed)))

    def sample_batch(self, num_games: int, seed: int | None = None) -> "Batch":
        """A batch of samples at this position, without autoreset, to write a search with.

        Every seat is the caller's. `batch.current()` and `batch.views()` give the position.

        Args:
            num_games: How many samples, up to 1,000,000.
            seed: Fixes them, and the decks and reshuffles still to come in them.
        """
        seed = checked_seed(seed)
        size = whole_number("num_games", num_games, 1, MAX_GAMES)
        return Batch(Stepper.under_way(self._sample(size, seed)), seed, autoreset=False)


class Views(ViewsBase):
    """`n` views at once, as `act_batch` gets them. They are copies, and hold nothing hidden.

    `len(views)` is `n`, and `views[i]` is a `View`.

    Attributes:
        rules: The rules, which all the games share.
        seat: int64 `[n]`: whose view each is.
    """

    def __getitem__(self, index: int) -> View:
        index = range(len(self))[operator.index(index)]  # checked, and counted from the front
        return View.of(self.rules, self._seats.item(index), self._seen, index, self._skips_forced)

    def __iter__(self) -> Iterator[View]:
        return map(self.__getitem__, range(len(self)))


class Game(GameBase):
    """An episode with nothing hidden. Environments, records and `make_position` make these."""

    def view(self, seat: int | None = None) -> View:
        """What a seat knows; by default the seat to move."""
        if seat is None:
            seat = self.player
        else:
            seat = whole_number("seat", seat, 0, self.rules.players - 1)
        seen = self.store.censor(FIRST_ROW, np.array([seat], np.int64))
        return View.of(self.rules, seat, seen, 0)


class Position(NamedTuple):
    """A `game` as it stood just before a card was played, and that `card`."""

    game: Game
    card: int


@dataclass(frozen=True)
class Record(RecordBase):
    """One episode, finished or not, with every card. It replays without the random generator.

    Attributes:
        rules: The table's rules.
        seats: A name for each seat.
        deals: Each deal's dealer, deck, plays and reshuffles.
        ending: `finished`, `truncated`, `forfeited` or `unfinished`.
        winners: The seats that won the episode.
        totals: Each seat's payoffs.
        subject: The seat of the agent whose games these are, in a record from `collect`,
            `evaluate` or `play`. Otherwise it is None.
    """

    def replay(self) -> Game:
        """The game at the end of the record. Raises ValueError where it breaks the rules."""
        return Game.on(self._replayed().store)

    def positions(self) -> Iterator[Position]:
        """Each position in turn, as a game of its own, with the card played from it."""
        game = Game.on(self._game_at_start().store)
        return (Position(game.copy(), card) for card in self._play_through(game))


def read_records(path: str | PathLike[str]) -> Iterator[Record]:
    """Stream the records in a file, checking each against the rules.

    A bad line raises ValueError, after the records before it have been yielded.
    """
    for number, line in numbered_lines(path):
        yield record_in_line(Record, line, path, number)


class Batch(BatchBase):
    """`n` games, from `make_batch` or `View.sample_batch`. A step plays one card in every game.

    Attributes:
        rules: The rules, which all the games share.
        num_games: `n`.
    """

    def views(self) -> Views:
        """What the seat to move in each game knows, history included.

        A plain batch keeps history only once this has been called, so call it before the first
        step, or make the batch with `keep_records=True`.
        """
        stepper = self._stepper
        with stepper.lock:
            stepper.require_start()
            self._require_history("views()")
            seats = self._seats()
            return Views.in_rows(
                stepper.store, stepper.rows, seats, skips_forced=stepper.skip_forced
            )

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        with self._stepper.lock:
            game = Game.on(self._stepper.extract(index, finished=True))
            return Record.of(game, self._opponents.seat_names(index))

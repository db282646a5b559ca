"""A game's events as sentences."""

from collections.abc import Iterable, Sequence

from lingerstone.envs.core.cards import NAMES, RANK_LETTERS, SUIT_SYMBOLS, SUIT_WORDS
from lingerstone.envs.core.events import Event
from lingerstone.envs.engine.bits import RANKS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game

# The cards' names where they stand beside drawn cards, which show a ten as 10 and never as T.
# A page has the suits' symbols, with the selector that stops them from turning into emoji. The
# pictures' font lacks them.
_DRAWN_RANKS = [letter.replace("T", "10") for letter in RANK_LETTERS]
NAMES_ON_A_PAGE = tuple(f"{rank}{suit}\ufe0e" for suit in SUIT_SYMBOLS for rank in _DRAWN_RANKS)
NAMES_IN_A_PICTURE = tuple(name.replace("T", "10") for name in NAMES)

_SENTENCES = {
    "deal": "{who} deals.",
    "trump": "{cards} is shown: {suit} are trumps.",
    "play": "{who} plays {cards}.",
    "trick": "{who} takes the trick.",
    "pick_up": "{who} cannot follow and picks up {cards}.",
    "reshuffle": "The played cards become a new stock.",
    "draw": "{who} draws {cards}.",
    "out": "{who} is out.",
    "limit": "The play limit is reached.",
    "win": "{who} wins the deal.",
    "forfeit": "{who} forfeits with an illegal card.",
}


class Narrator:
    """Tells what happens at one table.

    Attributes:
        seat_names: What it calls each seat. Seats that share a name have their number added.
        card_names: What it calls each card, by id.
    """

    def __init__(
        self,
        rules: Rules,
        seat_names: Sequence[str] | None = None,
        card_names: Sequence[str] = NAMES,
    ) -> None:
        given = seat_names or [f"player_{seat}" for seat in range(rules.players)]
        self.seat_names = [
            f"{name}-{seat}" if given.count(name) > 1 else name for seat, name in enumerate(given)
        ]
        self.card_names = card_names
        self._rules = rules

    def who(self, event: Event) -> str:
        """The name of the seat that an event is about, if it is about one."""
        return "" if event.seat is None else self.seat_names[event.seat]

    def tell(self, event: Event) -> str:
        """One event as a sentence."""
        if event.kind == "limit" and self._rules.at_limit == "void":
            return "The play limit is reached, and nobody wins the deal."
        cards = " ".join(self.card_names[card] for card in event.cards)
        return _SENTENCES[event.kind].format(
            who=self.who(event),
            cards=cards or "a card",  # another seat's draw is unseen
            suit=SUIT_WORDS[event.cards[0] // RANKS] if event.cards else "",
        )

    def tell_all(self, events: Iterable[Event]) -> str:
        return " ".join(self.tell(event) for event in events)

    def conclusion(self, game: Game) -> str:
        """How the episode ended. It is empty before then, and if the events have said it all."""
        if game.truncated:
            return "The game is stopped with no winner."
        if game.ending != "finished" or not self._rules.is_match:
            return ""
        winners = " and ".join(self.seat_names[seat] for seat in game.winners)
        return f"The match goes to {winners}."

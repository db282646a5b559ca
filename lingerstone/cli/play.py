"""The `play` command: a person against agents, in the terminal."""

import collections
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from lingerstone import AgentError, Game, InputError, Record, Rules, View, card_id
from lingerstone.agents.opponents import specs_in
from lingerstone.agents.specs import make_bot
from lingerstone.envs.core.cards import NAMES, SUIT_LETTERS, names
from lingerstone.envs.core.view import why_not
from lingerstone.envs.engine.bits import Card, Seat
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.envs.players.abilities import has_scores, refuse_if_untold
from lingerstone.envs.players.asking import BotInOneGame
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.records.files import record_writer
from lingerstone.envs.rendering.narration import Narrator
from lingerstone.envs.rendering.scene import as_text, make_scene
from lingerstone.helpers import signals
from lingerstone.helpers.errors import printable, whole_number
from lingerstone.helpers.seeds import MAX_SEED, checked_seed, derive_seed
from lingerstone.reporting.progress import tell

from .options import PATH, agents_option, number_option, table_options, table_rules

HELP = "Type a card (AS, 10d, q♥, ace of spades, or a rank alone), `hint` or `quit`."


@click.command()
@table_options
@agents_option("--against", ["basic"], "One agent for all the other seats, or one for each.")
@number_option("--seat", 0, MAX_PLAYERS - 1, 0, "Your seat.")
@number_option("--seed", 0, MAX_SEED, None, "Chooses the deal; by default a new one each time.")
@click.option("--hint", default="search", metavar="AGENT", help="Who gives hints.")
@click.option("--name", default="Human", help="Your name at the table.")
@click.option(
    "--record", type=PATH, metavar="FILE", help="Save the game to this new file, finished or not."
)
def play(
    game: str | None,
    settings: tuple[str, ...],
    against: tuple[str, ...],
    seat: int,
    seed: int | None,
    hint: str,
    name: str,
    record: Path | None,
) -> None:
    """Play a game against agents."""
    rules = table_rules(game, settings, against)
    seed = checked_seed(seed)
    whole_number("--seat", seat, 0, rules.players - 1)
    opponents = _seat_opponents(against, rules.players, seat, seed)
    hint_bot = make_bot(hint, derive_seed(seed, "hint"))
    _check_bots([*opponents.values(), hint_bot], rules)
    seat_names = [
        name if other == seat else opponents[other].name for other in range(rules.players)
    ]

    played = Game(rules, seed)
    narrator = Narrator(rules, [printable(seat_name) for seat_name in seat_names])
    players = {other: BotInOneGame(bot, seed) for other, bot in opponents.items()}
    console = _Console(played, seat, players, _Adviser(hint_bot, seed), narrator)
    left_early = False
    failure = None
    with record_writer(record) if record else contextlib.nullcontext() as write:
        try:
            console.run()
        except (KeyboardInterrupt, EOFError):
            signals.dealt_with()
            left_early = True
        except (InputError, OSError) as error:
            failure = error  # the game so far is still worth its record
        if write:
            write(Record.of(played, seat_names, subject=seat))
    # Nothing is printed until the record is safe, since the terminal may have been closed.
    if left_early:
        click.echo("\nYou leave the table.")
    if record:
        click.echo(f"The record is in {record}")
    if failure:
        raise failure


def _seat_opponents(
    against: Sequence[str], players: int, person: Seat, seed: int
) -> dict[Seat, Bot]:
    """A bot for each seat but the person's, in seat order.

    With the person in seat 1 of four, `--against a --against b --against c` fills seats 0, 2 and 3,
    whereas the table `--against a+b+c` goes left from the person, and fills 2, 3 and 0.
    """
    specs = specs_in(against)
    if len(specs) == 1:
        specs *= players - 1
    if len(specs) != players - 1:
        raise InputError(f"give --against once, or {players - 1} times, not {len(specs)}")
    in_seat_order = [seat for seat in range(players) if seat != person]
    going_left = [(person + step) % players for step in range(1, players)]
    spec_of = dict(zip(going_left if len(against) == 1 else in_seat_order, specs, strict=True))
    return {
        seat: make_bot(spec_of[seat], derive_seed(seed, "agent", number))
        for number, seat in enumerate(in_seat_order)
    }


def _check_bots(bots: Sequence[Bot], rules: Rules) -> None:
    """Refuse an agent that cannot play by these rules, and print each distinct note on the rest."""
    for bot in bots:
        refuse_if_untold(bot)
    notes = [note for bot in bots for note in bot.check_fit(rules)]
    for note in dict.fromkeys(notes):
        tell(note)


class _Adviser:
    """Gives the person hints, from the person's own views.

    A bot with memory must see each of the person's turns. It catches up only when a hint is wanted.
    """

    def __init__(self, bot: Bot, seed: int) -> None:
        self._bot = bot
        self._in_game = BotInOneGame(bot, seed)
        self._turns_to_follow: collections.deque[View] = collections.deque()

    def note_turn(self, view: View) -> None:
        """Call this once the person has chosen a card in this view."""
        self._turns_to_follow.append(view)

    def hint(self, view: View) -> str:
        try:
            while self._turns_to_follow:
                self._in_game.follow(self._turns_to_follow[0])
                self._turns_to_follow.popleft()
            hint = f"{self._bot.name} would play {NAMES[self._in_game.suggest(view)]}"
            if not has_scores(self._bot):
                return hint
            scores = self._in_game.opinion(view)
        except AgentError as error:
            return f"No hint: {error}".splitlines()[0]
        listed = ", ".join(f"{NAMES[card]} {score:.2f}" for card, score in scores.items())
        return f"{hint} ({self._bot.scores_are}: {listed})"


class _Console:
    """Runs the game in the terminal. All that it prints comes from the person's own view."""

    def __init__(
        self,
        game: Game,
        person: Seat,
        opponents: Mapping[Seat, BotInOneGame],
        adviser: _Adviser,
        narrator: Narrator,
    ) -> None:
        self._game = game
        self._person = person
        self._opponents = opponents
        self._adviser = adviser
        self._narrator = narrator
        self._events_told = 0

    def run(self) -> None:
        """Play to the end of the episode. It raises EOFError if the person quits."""
        game = self._game
        click.echo(f"{game.rules}\n{HELP}\n")
        while not game.is_over:
            view = game.view()
            if view.seat == self._person:
                self._show_table()
                game.play(self._ask_person(view))
                self._adviser.note_turn(view)
            else:
                game.play(self._opponents[view.seat].play(view))
        self._show_table()
        click.echo(self._narrator.conclusion(game) or "The game is over.")

    def _show_table(self) -> None:
        """Tell what has happened since the last time, and then show the table as it stands."""
        history = self._game.view(self._person).history
        for event in history[self._events_told :]:
            click.secho(self._narrator.tell(event), bold=event.kind != "play")
        self._events_told = len(history)
        click.echo(f"\n{as_text(make_scene(self._game, self._person, self._narrator))}")

    def _ask_person(self, view: View) -> Card:
        """Prompt until the person names a legal card."""
        forced = len(view.legal) == 1
        reminder = " (Enter plays it)" if forced else ""
        while True:
            line = input(f"Legal: {names(view.legal)}{reminder} > ")
            typed = line.strip(" \t\r\ufeff").lower()  # input piped on Windows has the last two
            if typed in ("quit", "exit"):
                raise EOFError
            if typed == "" and forced:
                return view.legal[0]
            if typed in ("hint", "h"):
                click.echo(printable(self._adviser.hint(view)))
            elif typed in ("", "?", "help"):
                click.echo(HELP)
            else:
                try:
                    return _legal_card_named(typed, view)
                except InputError as mistake:
                    click.echo(mistake)


def _legal_card_named(typed: str, view: View) -> Card:
    """The one legal card that the person can have meant, or else an InputError to show them."""
    meant = _cards_named(typed)
    if not meant:
        raise InputError(f"That is not a card.\n{HELP}")
    playable = [card for card in meant if card in view.legal]
    if len(playable) == 1:
        return playable[0]
    if playable:
        raise InputError(f"Which one: {names(playable)}?")
    held = [card for card in meant if card in view.hand]
    if not held and len(meant) > 1:
        raise InputError("You hold no card of that rank.")
    card = held[0] if held else meant[0]
    raise InputError(f"You cannot play {NAMES[card]}: {why_not(view, card)}.")


def _cards_named(typed: str) -> list[Card]:
    """One card for a card's name, four for a rank alone, and none for anything else."""
    cards = set()
    for text in (typed, *(typed + suit for suit in SUIT_LETTERS)):
        with contextlib.suppress(InputError):
            cards.add(card_id(text))
    return sorted(cards)

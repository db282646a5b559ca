"""The `play` command: a person against agents, in the terminal."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import click

from lingerstone.agents.opponents import specs_in
from lingerstone.agents.reporting.progress import tell
from lingerstone.agents.specs import make_agent
from lingerstone.envs.core.agents import AgentError, AnyAgent, ask, check_fit, name_of, opinion
from lingerstone.envs.core.cards import NAMES, SUIT_LETTERS, card_id, names
from lingerstone.envs.core.game import Game
from lingerstone.envs.core.view import View, why_not
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.envs.records.files import record_writer
from lingerstone.envs.records.record import Record
from lingerstone.envs.rendering.scene import (
    as_text,
    conclusion,
    distinct_names,
    make_scene,
    narrate,
)
from lingerstone.helpers import signals
from lingerstone.helpers.errors import InputError, printable, whole_number
from lingerstone.helpers.seeds import MAX_SEED, checked_seed, derive_seed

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
    rules, seed = table_rules(game, settings, against), checked_seed(seed)
    whole_number("--seat", seat, 0, rules.players - 1)
    specs = specs_in(against)
    if len(specs) not in (1, rules.players - 1):
        raise InputError(f"give --against once, or {rules.players - 1} times, not {len(specs)}")
    if len(against) == 1:  # a table goes left from you; repeated flags go in seat order
        specs = specs[len(specs) - seat :] + specs[: len(specs) - seat] if specs[1:] else specs
    specs *= (rules.players - 1) // len(specs)
    agents = [make_agent(spec, derive_seed(seed, "agent", n)) for n, spec in enumerate(specs)]
    adviser = make_agent(hint, derive_seed(seed, "hint"))
    for note in dict.fromkeys(
        note for agent in (*agents, adviser) for note in check_fit(agent, rules)
    ):
        tell(note)
    seat_names = [name_of(agent) for agent in agents]
    seat_names.insert(seat, name)
    agents.insert(seat, adviser)

    played = Game(rules, seed)
    shown = distinct_names([printable(one) for one in seat_names])
    with record_writer(record) if record else contextlib.nullcontext() as write:
        failure = None
        try:
            _Sitting(played, seat, agents, shown).run()
        except (KeyboardInterrupt, EOFError):
            signals.dealt_with()
            click.echo("\nYou leave the table.")
        except (InputError, OSError) as error:
            failure = error  # the game so far is still worth its record
        if write:
            write(Record.of(played, seat_names))
    if record:
        click.echo(f"The record is in {record}")
    if failure:
        raise failure


class _Sitting:
    """All that is printed comes from the person's own view. Their seat's agent gives the hints."""

    def __init__(
        self, game: Game, seat: int, agents: Sequence[AnyAgent], seat_names: Sequence[str]
    ) -> None:
        self.game, self.seat, self.agents, self.names = game, seat, agents, seat_names
        self._events_told = 0

    def run(self) -> None:
        game = self.game
        click.echo(f"{game.rules}\n{HELP}\n")
        while not game.is_over:
            if game.player == self.seat:
                self._catch_up()
                game.play(self._choose(game.view()))
            else:
                game.play(ask(self.agents[game.player], game.view()))
        self._catch_up()
        click.echo(conclusion(game, self.names) or "The game is over.")

    def _catch_up(self) -> None:
        history = self.game.view(self.seat).history
        for event in history[self._events_told :]:
            click.secho(narrate(event, self.names), bold=event.kind != "play")
        self._events_told = len(history)
        click.echo(f"\n{as_text(make_scene(self.game, self.seat, self.names))}")

    def _choose(self, view: View) -> int:
        forced = len(view.legal) == 1
        while True:
            typed = (
                input(f"Legal: {names(view.legal)}{' (Enter plays it)' * forced} > ")
                .strip(" \t\r\ufeff")
                .lower()
            )
            if typed in ("quit", "exit"):
                raise EOFError
            if typed in ("hint", "h"):
                try:
                    click.echo(printable(self._hint(view)))
                except AgentError as error:
                    click.echo(printable(f"No hint: {error}".splitlines()[0]))
            elif not typed and forced:
                return view.legal[0]
            elif typed in ("", "?", "help"):
                click.echo(HELP)
            elif (card := _read_card(typed, view)) is not None:
                return card

    def _hint(self, view: View) -> str:
        adviser = self.agents[self.seat]
        hint = f"{name_of(adviser)} would play {NAMES[ask(adviser, view)]}"
        if not hasattr(adviser, "scores"):
            return hint
        scores = ", ".join(
            f"{NAMES[card]} {score:.2f}" for card, score in opinion(adviser, view).items()
        )
        return f"{hint} ({getattr(adviser, 'scores_are', 'score')}: {scores})"


def _read_card(typed: str, view: View) -> int | None:
    """The legal card meant; or None, having said what is wrong."""
    meant = set()
    for text in (typed, *(typed + suit for suit in SUIT_LETTERS)):
        with contextlib.suppress(InputError):
            meant.add(card_id(text))
    playable, held = sorted(meant & set(view.legal)), sorted(meant & set(view.hand))
    if len(playable) == 1:
        return playable[0]
    if playable:
        click.echo(f"Which one: {names(playable)}?")
    elif held or len(meant) == 1:
        card = (held or sorted(meant))[0]
        click.echo(f"You cannot play {NAMES[card]}: {why_not(view, card)}.")
    else:
        click.echo("You hold no card of that rank." if meant else f"That is not a card.\n{HELP}")
    return None

"""The `replay` command: records as text, a page or an animation."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from lingerstone import Event, Record, read_records
from lingerstone.agents.specs import make_bot
from lingerstone.envs.core.cards import NAMES, names
from lingerstone.envs.engine.state import MAX_DEALS, MAX_PLAYERS
from lingerstone.envs.rendering.narration import Narrator
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, printable, whole_number
from lingerstone.reporting.progress import progress_meter, tell

from .options import PATH, number_option

MAX_EPISODE = 10**12


@click.command()
@click.argument("file", type=PATH)
@number_option(
    "--episode",
    1,
    MAX_EPISODE,
    None,
    "Just this record, from 1. Pages and animations show the first.",
)
@number_option("--deal", 1, MAX_DEALS, None, "Just this deal of a match, from 1.")
@number_option(
    "--seat", 0, MAX_PLAYERS - 1, None, "Give only what this seat knew, and not every hand."
)
@click.option("--html", type=PATH, metavar="OUT", help="Write a page to step through.")
@click.option("--gif", type=PATH, metavar="OUT", help="Write an animation.")
@click.option(
    "--agent", "spec", metavar="AGENT", help="On the page, this agent's opinion of each legal card."
)
def replay(
    file: Path,
    episode: int | None,
    deal: int | None,
    seat: int | None,
    html: Path | None,
    gif: Path | None,
    spec: str | None,
) -> None:
    """Check the records in FILE against the rules, and print them trick by trick."""
    if spec and not html:
        raise InputError("--agent needs --html")
    outputs = [path for path in (html, gif) if path]
    for path in outputs:
        files.require_new(path)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("--html and --gif name the same file")
    if outputs and episode is None:
        episode = 1
    deal_index = None if deal is None else deal - 1

    for number, record in _chosen_records(file, episode):
        if seat is not None:
            whole_number(f"for record {number}, --seat", seat, 0, record.rules.players - 1)
        if deal is not None:
            whole_number(f"for record {number}, --deal", deal, 1, len(record.deals))
        if outputs:
            _write_outputs(record, seat, deal_index, html=html, gif=gif, spec=spec)
        else:
            lines = [f"Record {number}: {record.rules}", *_record_lines(record, seat, deal_index)]
            click.echo("\n".join(map(printable, lines)) + "\n")


def _chosen_records(file: Path, episode: int | None) -> Iterator[tuple[int, Record]]:
    """Every record, or the one numbered `episode`, each with its number from 1."""
    number = 0
    for number, record in enumerate(read_records(file), 1):
        if episode in (None, number):
            yield number, record
        if number == episode:
            return
    if episode is not None:
        raise InputError(f"{file} has no record number {episode}")
    if number == 0:
        raise InputError(f"{file} has no records")


def _write_outputs(
    record: Record,
    viewer: int | None,
    deal: int | None,
    *,
    html: Path | None,
    gif: Path | None,
    spec: str | None,
) -> None:
    """Both are drawn before either appears, so a failure does not block the next try."""
    from lingerstone.envs.rendering.replay import animation, replay_page  # these load Pillow

    bot = make_bot(spec) if spec else None
    if bot:
        for note in bot.check_fit(record.rules):
            tell(note)
    with contextlib.ExitStack() as open_files:
        page_file = open_files.enter_context(files.create(html)) if html else None
        gif_file = open_files.enter_context(files.create(gif)) if gif else None
        if gif_file:  # first, since its limit on plays is the lower
            with progress_meter("Drawing the animation") as meter:
                gif_file.write(animation(record, viewer, deal, meter))
        if page_file:
            with progress_meter("Drawing the page") as meter:
                page = replay_page(record, viewer, deal, bot, meter)
                page_file.write(page.encode(errors="replace"))
    for path in (html, gif):
        if path:
            tell(f"Wrote {path}")


def _record_lines(record: Record, viewer: int | None, only_deal: int | None) -> Iterator[str]:
    """Each deal trick by trick, as `viewer` saw it or with nothing hidden; then the result."""
    game = record.replay()
    narrator = Narrator(record.rules, record.seats)
    open_seats = range(record.rules.players) if viewer is None else [viewer]
    for index, (dealing, *events) in enumerate(_by_deal(game.events(viewer))):
        if only_deal not in (None, index):
            continue
        yield f"Deal {index + 1}: {narrator.tell(dealing)}"
        for seat in open_seats:
            hand = record.deals[index].hand(record.rules, seat)
            yield f"  {narrator.seat_names[seat]} holds {names(hand)}"
        yield from _trick_lines(events, narrator)
    totals = ", ".join(
        f"{name} {round(total, 2):+g}"
        for name, total in zip(narrator.seat_names, game.totals, strict=True)
    )
    yield f"Result: {record.ending}; {totals}. {narrator.conclusion(game)}".rstrip()


def _by_deal(events: Sequence[Event]) -> list[list[Event]]:
    """An episode's events, cut before each event of the kind `deal`."""
    deals: list[list[Event]] = []
    for event in events:
        if event.kind == "deal":
            deals.append([])
        deals[-1].append(event)
    return deals


def _trick_lines(events: Sequence[Event], narrator: Narrator) -> Iterator[str]:
    """A line for the plays of each trick, and an indented one for what happened between them."""
    tricks = 0
    for are_plays, group in itertools.groupby(events, lambda event: event.kind == "play"):
        if are_plays:
            tricks += 1
            plays = [f"{narrator.who(play)} {NAMES[play.cards[0]]}" for play in group]
            yield f"  Trick {tricks}: {', '.join(plays)}"
        else:
            yield f"    {narrator.tell_all(group)}"

"""The `replay` command."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import click

from lingerstone.agents.reporting.progress import progress_meter, tell
from lingerstone.agents.specs import make_agent
from lingerstone.envs.core.agents import check_fit
from lingerstone.envs.core.cards import NAMES, names
from lingerstone.envs.engine.state import MAX_DEALS, MAX_PLAYERS
from lingerstone.envs.records.files import read_records
from lingerstone.envs.records.record import Record
from lingerstone.envs.rendering.scene import conclusion, distinct_names, narrate
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, printable, whole_number

from .options import PATH, number_option


@click.command()
@click.argument("file", type=PATH)
@number_option(
    "--episode", 1, 10**12, None, "Just this record, from 1. Pages and animations show the first."
)
@number_option("--deal", 1, MAX_DEALS, None, "Just this deal of a match, from 1.")
@number_option("--seat", 0, MAX_PLAYERS - 1, None, "Show this seat's view instead of every hand.")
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
    for path in filter(None, (html, gif)):
        files.require_new(path)
    episode = episode or (1 if html or gif else None)
    found = itertools.islice(enumerate(read_records(file), 1), (episode or 1) - 1, episode)
    number = 0
    for number, record in found:
        if seat is not None:
            whole_number(f"for record {number}, --seat", seat, 0, record.rules.players - 1)
        if deal is not None:
            whole_number(f"for record {number}, --deal", deal, 1, len(record.deals))
        index = None if deal is None else deal - 1
        if html or gif:
            _draw(record, seat, index, html, gif, spec)
        else:
            click.echo("\n".join(map(printable, _lines(number, record, seat, index))) + "\n")
    if not number:
        raise InputError(f"{file} has no record" + (f" number {episode}" if episode else "s"))


def _draw(
    record: Record,
    seat: int | None,
    deal: int | None,
    html: Path | None,
    gif: Path | None,
    spec: str | None,
) -> None:
    from lingerstone.envs.rendering.replay import animation, replay_page

    agent = make_agent(spec) if spec else None
    for note in check_fit(agent, record.rules) if agent else ():
        tell(note)
    if html:
        with files.create(html) as output, progress_meter("Drawing") as meter:
            output.write(replay_page(record, seat, deal, agent, meter).encode(errors="replace"))
        tell(f"Wrote {html}")
    if gif:
        with files.create(gif) as output, progress_meter("Drawing") as meter:
            output.write(animation(record, seat, deal, meter))
        tell(f"Wrote {gif}")


def _lines(number: int, record: Record, viewer: int | None, only_deal: int | None) -> Iterator[str]:
    game, seats = record.replay(), distinct_names(record.seats)
    events = game.events(viewer)
    starts = [index for index, event in enumerate(events) if event.kind == "deal"]
    yield f"Record {number}: {record.rules}"
    for deal, (start, end) in enumerate(itertools.pairwise([*starts, len(events)])):
        if only_deal not in (None, deal):
            continue
        yield f"Deal {deal + 1}: {narrate(events[start], seats)}"
        for seat in range(len(seats)) if viewer is None else [viewer]:
            yield f"  {seats[seat]} holds {names(record.deals[deal].hand(record.rules, seat))}"
        tricks, plays = (
            itertools.count(1),
            itertools.groupby(events[start + 1 : end], lambda e: e.kind == "play"),
        )
        for are_plays, group in plays:
            if are_plays:
                yield f"  Trick {next(tricks)}: " + ", ".join(
                    f"{seats[e.seat or 0]} {NAMES[e.cards[0]]}" for e in group
                )
            else:
                yield "    " + " ".join(narrate(event, seats) for event in group)
    totals = ", ".join(
        f"{name} {round(total, 2):+g}" for name, total in zip(seats, game.totals, strict=True)
    )
    yield f"Result: {record.ending}; {totals}. {conclusion(game, seats)}".rstrip()

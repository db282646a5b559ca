"""A record as an animation, and as a page to step through."""

import io
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from lingerstone.envs.engine.bits import Card, Seat
from lingerstone.envs.objects import Game, Record, View
from lingerstone.envs.players.abilities import has_scores
from lingerstone.envs.players.asking import BotInOneGame
from lingerstone.envs.players.bots import Bot
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.pages import render_page
from lingerstone.helpers.progress import OnProgress

from .narration import NAMES_IN_A_PICTURE, NAMES_ON_A_PAGE, Narrator
from .picture import draw_picture
from .scene import make_scene, public_caption

MAX_PAGE_PLAYS = 5000
MAX_GIF_PLAYS = 1000
GIF_COLOURS = 128

# How long an animation shows a frame, in milliseconds.
PLAY_DURATION = 800
TRICK_DURATION = 1400
END_OF_DEAL_DURATION = 3000


class _Frame(NamedTuple):
    """One position to show."""

    game: Game
    next_card: Card | None  # None at the end of a deal


def _frames(
    record: Record, deal: int | None, most_plays: int, on_progress: OnProgress
) -> Iterator[_Frame]:
    """The position before each play and at the end of each deal: in one `deal`, or in them all."""
    wanted = range(len(record.deals)) if deal is None else [deal]
    plays = sum(len(record.deals[index].plays) for index in wanted)
    if plays > most_plays:
        raise InputError(
            f"{plays:,} plays are over the limit of {most_plays:,} for this; "
            "choose one deal with --deal"
        )
    done = 0
    for game, card in record.positions():
        if game.deal not in wanted:
            continue
        on_progress(done / plays)
        done += 1
        yield _Frame(game, card)
        after = game.copy()
        after.store.try_play(card, deal_on=False)
        if after.between_deals:
            yield _Frame(after, None)
    if len(record.deals) - 1 in wanted:
        yield _Frame(record.replay(), None)


def animation(
    record: Record, viewer: Seat | None, deal: int | None, on_progress: OnProgress
) -> bytes:
    """A GIF of the record, or of one `deal` (from 0). With no `viewer` every hand is face up."""
    narrator = Narrator(record.rules, record.seats, NAMES_IN_A_PICTURE)
    pictures = []
    durations = []
    for frame in _frames(record, deal, MAX_GIF_PLAYS, on_progress):
        scene = make_scene(frame.game, viewer, narrator)
        pictures.append(draw_picture(scene).quantize(GIF_COLOURS, Image.Quantize.FASTOCTREE))
        if frame.next_card is None:
            durations.append(END_OF_DEAL_DURATION)
        else:
            durations.append(TRICK_DURATION if scene.trick_is_over else PLAY_DURATION)
    output = io.BytesIO()
    first, *others = pictures
    first.save(output, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    return output.getvalue()


def replay_page(
    record: Record,
    viewer: Seat | None,
    deal: int | None,
    bot: Bot | None,
    on_progress: OnProgress,
) -> str:
    """One HTML file that steps through the record, or through one `deal` (from 0).

    With a `viewer`, the file holds only what that seat knew. With none it holds every card, and
    its script can hide some. With a `bot`, it also shows what that agent makes of each move that
    is made from a hand in the file.
    """
    narrator = Narrator(record.rules, record.seats, NAMES_ON_A_PAGE)
    adviser = _adviser_at_start_of(deal or 0, record, viewer, bot) if bot else None
    frames = []
    for frame in _frames(record, deal, MAX_PAGE_PLAYS, on_progress):
        described = _describe(frame, viewer, narrator)
        if adviser and frame.next_card is not None and viewer in (None, frame.game.player):
            described["advice"] = _advice(adviser, frame.game.view())
        frames.append(described)
    scores_are = bot.scores_are if has_scores(bot) else "score"
    data = {
        "frames": frames,
        "adviser": {"name": bot.name, "scores_are": scores_are} if bot else None,
        "cardNames": NAMES_ON_A_PAGE,
    }
    template = Path(__file__).with_name("replay.html")
    return render_page(template, record=record, viewer=viewer, data=data)


def _describe(frame: _Frame, viewer: Seat | None, narrator: Narrator) -> dict[str, Any]:
    """A frame as the page's script gets it: the viewer's scene, and a few extras."""
    game = frame.game
    scene = make_scene(game, viewer, narrator)
    return asdict(scene) | {
        "progress": scene.progress,
        "public_caption": public_caption(game, narrator),
        "known": game.known,
        "deal": game.deal,
        "match_is_over": game.rules.is_match and game.ending == "finished",
        "next_card": frame.next_card,
        "advice": None,
    }


def _adviser_at_start_of(deal: int, record: Record, viewer: Seat | None, bot: Bot) -> BotInOneGame:
    """A bot with memory is first taken through the earlier deals, as if it had played them."""
    adviser = BotInOneGame(bot)
    for game, _ in record.positions():
        if game.deal == deal:
            break
        if viewer in (None, game.player):
            adviser.follow(game.view())
    return adviser


def _advice(adviser: BotInOneGame, view: View) -> dict[str, Any]:
    """The adviser's score for each legal card and its own choice. Its memory moves on a turn."""
    if not has_scores(adviser.bot):
        choice = adviser.play(view)
        scores = {card: float(card == choice) for card in view.legal}
    else:
        scores = adviser.opinion(view)
        choice = adviser.play(view)  # one that searches or samples may not play its top score
    return {"scores": scores, "choice": choice}

"""A record as an animation, and as a page to step through."""

import io
import itertools
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image

from lingerstone.envs.core.agents import AnyAgent, ask, name_of, opinion
from lingerstone.envs.core.game import Game
from lingerstone.envs.core.view import View
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.pages import render_page
from lingerstone.helpers.workers import OnProgress

from .picture import draw_picture
from .scene import make_scene

MAX_PAGE_PLAYS, MAX_GIF_PLAYS = 5000, 1000


def _frames(
    record: Record, deal: int | None, limit: int, on_progress: OnProgress
) -> Iterator[tuple[Game, int | None]]:
    """Each position with the card played from it, and each deal's end with None."""
    plays = sum(len(d.plays) for number, d in enumerate(record.deals) if deal in (None, number))
    if plays > limit:
        raise InputError(
            f"{plays:,} plays are over the limit of {limit:,} for this; choose one deal with --deal"
        )
    done = itertools.count()
    for game, card in record.positions():
        if deal in (None, game.deal):
            on_progress(next(done) / plays)
            yield game.copy(), card
            game.store.try_play(card, deal_on=False)
            if game.between_deals:
                yield game, None
    if deal in (None, len(record.deals) - 1):
        yield record.replay(), None


def animation(
    record: Record, viewer: int | None, deal: int | None, on_progress: OnProgress
) -> bytes:
    frames, durations = [], []
    for game, card in _frames(record, deal, MAX_GIF_PLAYS, on_progress):
        scene = make_scene(game, viewer, record.seats)
        frames.append(draw_picture(scene).quantize(128, Image.Quantize.FASTOCTREE))
        durations.append(3000 if card is None else 1400 if scene.trick_is_over else 800)
    output = io.BytesIO()
    frames[0].save(
        output, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    return output.getvalue()


def replay_page(
    record: Record,
    viewer: int | None,
    deal: int | None,
    agent: AnyAgent | None,
    on_progress: OnProgress,
) -> str:
    frames: list[dict[str, Any]] = []
    for game, card in _frames(record, deal, MAX_PAGE_PLAYS, on_progress):
        frame = asdict(make_scene(game, None, record.seats))
        frame["captions"] = [
            make_scene(game, seat, record.seats).caption for seat in range(len(record.seats))
        ]
        frame |= {"known": game.known, "card": card, "deal": game.deal}
        frame["match_is_over"] = game.rules.is_match and game.ending == "finished"
        frames.append(frame | (_advice(agent, game.view()) if agent and card is not None else {}))
    adviser = (
        {"name": name_of(agent), "measure": getattr(agent, "scores_are", "score")}
        if agent
        else None
    )
    data = {"frames": frames, "adviser": adviser}
    return render_page(
        Path(__file__).with_name("replay.html"), record=record, viewer=viewer, data=data
    )


def _advice(agent: AnyAgent, view: View) -> dict[str, Any]:
    """A search, and an agent that samples, need not play the card that they score highest."""
    scores = opinion(agent, view)
    choice = ask(agent, view) if hasattr(agent, "scores") else max(scores, key=scores.__getitem__)
    return {"scores": scores, "choice": choice}

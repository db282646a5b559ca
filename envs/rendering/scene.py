"""What an onlooker sees of a position. The text, the pictures and the replay page all draw this."""

from collections.abc import Sequence
from dataclasses import dataclass

from lingerstone.envs.core.cards import NAMES, SUIT_WORDS
from lingerstone.envs.core.events import Event
from lingerstone.envs.engine.bits import RANKS, Card, Seat
from lingerstone.envs.objects import Game

from .narration import Narrator

FACE_DOWN = "##"  # a hidden card, in text


@dataclass(frozen=True)
class SeatScene:
    """One seat's part of a scene."""

    name: str
    cards: tuple[Card, ...]  # those in its hand that are face up
    hidden: int  # how many more are face down
    played: Card | None  # its card in the trick that is on show
    total: float
    is_dealer: bool
    is_out: bool
    to_move: bool
    has_won: bool  # the episode; or between two deals of a match, the deal
    has_won_the_deal: bool


@dataclass(frozen=True)
class Scene:
    """A position as one viewer sees it. A finished trick stays on show until the next lead."""

    title: str
    match_progress: str  # such as "deal 2 of 3"; empty for a single deal
    plays: int  # cards played in this deal
    max_plays: int | None
    seats: tuple[SeatScene, ...]
    viewer: Seat | None  # None sees every hand
    legal: tuple[Card, ...]  # empty unless the viewer sees the hand that is to move
    shown: Card | None  # the card that named trumps
    stock: int  # how many cards it has
    shows_totals: bool
    trick_order: tuple[Seat, ...]  # who has played to the trick on show, from its leader on
    trick_is_over: bool
    taker: Seat | None  # of a trick that is over
    picked_up: bool  # the taker could not follow, and took the trick into its hand
    caption: str  # the last play, and all that it brought about

    @property
    def progress(self) -> str:
        """How far the match and the deal have come, as a heading for a picture or a page."""
        parts = [self.match_progress] if self.match_progress else []
        if self.max_plays:
            parts.append(f"{self.plays} played (limit {self.max_plays})")
        return ", ".join(parts)


def make_scene(game: Game, viewer: Seat | None = None, narrator: Narrator | None = None) -> Scene:
    """The game as a seat sees it, or with every hand face up if there is no `viewer`."""
    rules = game.rules
    narrator = narrator or Narrator(rules)
    view = game.view(viewer or 0)  # with no viewer, any seat's view has the public facts
    face_up = list(game.hands if viewer is None else view.known)
    face_up[view.seat] = view.hand

    events = game.events(viewer, this_deal=True)
    latest = _from_last_play(events)
    trick_end = next((event for event in latest if event.kind in ("trick", "pick_up")), None)
    trick = _last_plays(events, len(trick_end.cards)) if trick_end else dict(view.trick)
    deal_winners = [event.seat for event in latest if event.kind == "win"]
    winners = deal_winners if view.between_deals else view.winners

    seats = tuple(
        SeatScene(
            name=narrator.seat_names[seat],
            cards=face_up[seat],
            hidden=view.hand_sizes[seat] - len(face_up[seat]),
            played=trick.get(seat),
            total=view.totals[seat],
            is_dealer=seat == view.dealer,
            is_out=seat not in view.still_in,
            to_move=seat == view.player and not view.is_over,
            has_won=seat in winners,
            has_won_the_deal=seat in deal_winners,
        )
        for seat in range(rules.players)
    )
    return Scene(
        title=rules.title,
        match_progress=_match_progress(game),
        plays=game.plays,
        max_plays=rules.max_plays,
        seats=seats,
        viewer=viewer,
        legal=game.legal if viewer is None else view.legal,
        shown=view.shown,
        stock=view.stock_size,
        shows_totals=rules.is_match or view.is_over,
        trick_order=tuple(trick),
        trick_is_over=trick_end is not None,
        taker=trick_end.seat if trick_end else None,
        picked_up=trick_end is not None and trick_end.kind == "pick_up",
        caption=_caption(game, latest, narrator),
    )


def public_caption(game: Game, narrator: Narrator) -> str:
    """A scene's caption for somebody who sees no hand, and so no card that is drawn."""
    latest = _from_last_play(game.events(this_deal=True))
    public = [event._replace(cards=()) if event.kind == "draw" else event for event in latest]
    return _caption(game, public, narrator)


def _caption(game: Game, latest: Sequence[Event], narrator: Narrator) -> str:
    return f"{narrator.tell_all(latest)} {narrator.conclusion(game)}".rstrip()


def _from_last_play(events: Sequence[Event]) -> Sequence[Event]:
    """The last play and the events after it. Before the first play, that is all of them."""
    plays = [index for index, event in enumerate(events) if event.kind == "play"]
    return events[plays[-1] :] if plays else events


def _last_plays(events: Sequence[Event], count: int) -> dict[Seat, Card]:
    """The card that each seat played, for the last `count` plays, in order."""
    plays = [event for event in events if event.kind == "play"]
    return {play.seat: play.cards[0] for play in plays[-count:] if play.seat is not None}


def _match_progress(game: Game) -> str:
    rules = game.rules
    parts = []
    if rules.is_match:
        out_of = f" of {rules.deals}" if rules.deals else ""
        parts.append(f"deal {game.deal + 1}{out_of}")
    if rules.target is not None:
        parts.append(f"target {rules.target:g}")
    return ", ".join(parts)


def as_text(scene: Scene) -> str:
    """A heading, a line for each seat, and a line for the trick. The caption is left out."""
    name_width = max(len(seat.name) for seat in scene.seats)
    lines = [_heading(scene)]
    lines += [_seat_line(seat, name_width, scene.shows_totals) for seat in scene.seats]
    if scene.trick_order:
        lines.append(_trick_line(scene))
    return "\n".join(lines)


def _heading(scene: Scene) -> str:
    """OpenSpiel's observation strings include this, so its wording stays as released."""
    facts = [scene.title]
    if scene.match_progress:
        facts.append(scene.match_progress)
    if scene.max_plays:
        facts.append(f"{scene.plays} of {scene.max_plays} plays")
    if scene.shown is not None:
        facts.append(f"{SUIT_WORDS[scene.shown // RANKS]} are trumps")
        facts.append(f"{scene.stock} in the stock")
    return ", ".join(facts)


def _seat_line(seat: SeatScene, name_width: int, shows_total: bool) -> str:
    pointer = ">" if seat.to_move else " "
    role = "(dealer)" if seat.is_dealer else ""
    total = f"{round(seat.total, 2):>+6g}  " if shows_total else ""
    cards = [NAMES[card] for card in seat.cards] + [FACE_DOWN] * seat.hidden
    hand = "out" if seat.is_out else " ".join(cards)
    return f"{pointer} {seat.name:{name_width}} {role:8}  {total}{hand}".rstrip()


def _trick_line(scene: Scene) -> str:
    seats = [scene.seats[seat] for seat in scene.trick_order]
    plays = [f"{seat.name} {NAMES[seat.played]}" for seat in seats if seat.played is not None]
    label = "Last trick" if scene.trick_is_over else "Trick"
    return f"{label}: {', '.join(plays)}"

"""What an onlooker sees of a position. The text, the pictures and the replay page all draw this."""

from collections.abc import Sequence
from dataclasses import dataclass

from lingerstone.envs.core.cards import NAMES, SUIT_WORDS, names
from lingerstone.envs.core.events import Event
from lingerstone.envs.core.game import Game


@dataclass(frozen=True)
class SeatScene:
    name: str
    cards: tuple[int, ...]  # those face up
    hidden: int
    played: int | None
    total: float
    is_dealer: bool
    is_out: bool
    to_move: bool
    has_won: bool
    has_won_the_deal: bool


@dataclass(frozen=True)
class Scene:
    title: str
    progress: str
    seats: tuple[SeatScene, ...]
    viewer: int | None  # None sees every hand
    legal: tuple[int, ...]
    shown: int | None  # the card that named trumps
    stock: int
    shows_totals: bool
    trick_order: tuple[int, ...]
    trick_is_over: bool  # then the cards played are the last trick's
    taker: int | None
    picked_up: bool  # by the taker, who could not follow
    caption: str


def make_scene(
    game: Game, viewer: int | None = None, seat_names: Sequence[str] | None = None
) -> Scene:
    rules, view = game.rules, game.view(viewer or 0)
    seat_names = distinct_names(seat_names or [f"player_{seat}" for seat in range(rules.players)])
    face_up = list(game.hands if viewer is None else view.known)
    face_up[view.seat] = view.hand
    events = game.events(viewer, this_deal=True)
    last_play = max((i for i, event in enumerate(events) if event.kind == "play"), default=0)
    recent = events[last_play:]
    ended = next((event for event in recent if event.kind in ("trick", "pick_up")), None)
    plays = [(event.seat, event.cards[0]) for event in events if event.kind == "play"]
    trick = dict(plays[-len(ended.cards) :] if ended else view.trick)
    playing, between_deals = not view.is_over, view.between_deals
    deal_winners = [event.seat for event in recent if event.kind == "win"]
    winners = deal_winners if between_deals else view.winners
    seats = tuple(
        SeatScene(
            name=seat_names[seat],
            cards=face_up[seat],
            hidden=view.hand_sizes[seat] - len(face_up[seat]),
            played=trick.get(seat),
            total=view.totals[seat],
            is_dealer=seat == view.dealer,
            is_out=seat not in view.still_in,
            to_move=playing and seat == view.player,
            has_won=seat in winners,
            has_won_the_deal=seat in deal_winners,
        )
        for seat in range(rules.players)
    )
    told = [narrate(event, seat_names) for event in recent]
    if not playing and not between_deals:
        told.append(conclusion(game, seat_names))
    return Scene(
        title=rules.game.replace("_", " ").title(),
        progress=_progress(game),
        seats=seats,
        viewer=viewer,
        legal=game.legal if viewer is None else view.legal,
        shown=view.shown,
        stock=view.stock_size,
        shows_totals=rules.is_match or not playing,
        trick_order=tuple(seat for seat in trick if seat is not None),
        trick_is_over=ended is not None,
        taker=ended.seat if ended else None,
        picked_up=ended is not None and ended.kind == "pick_up",
        caption=" ".join(filter(None, told)),
    )


def distinct_names(seat_names: Sequence[str]) -> list[str]:
    """Seats that share a name get their number added."""
    return [
        f"{name}-{seat}" if seat_names.count(name) > 1 else name
        for seat, name in enumerate(seat_names)
    ]


def _progress(game: Game) -> str:
    rules, parts = game.rules, []
    if rules.is_match:
        parts.append(f"deal {game.deal + 1}" + (f" of {rules.deals}" if rules.deals else ""))
    if rules.target is not None:
        parts.append(f"target {rules.target:g}")
    if rules.max_plays:
        parts.append(f"{game.plays} of {rules.max_plays} plays")
    return ", ".join(parts)


def narrate(event: Event, seat_names: Sequence[str]) -> str:
    who = "" if event.seat is None else seat_names[event.seat]
    cards = names(event.cards)
    if event.kind == "trump":
        return f"{NAMES[event.cards[0]]} is shown: {SUIT_WORDS[event.cards[0] // 13]} are trumps."
    return {
        "deal": f"{who} deals.",
        "play": f"{who} plays {cards}.",
        "trick": f"{who} takes the trick.",
        "pick_up": f"{who} cannot follow and picks up {cards}.",
        "reshuffle": "The played cards become a new stock.",
        "draw": f"{who} draws {cards or 'a card'}.",
        "out": f"{who} is out.",
        "limit": "The play limit is reached.",
        "win": f"{who} wins the deal.",
        "forfeit": f"{who} forfeits with an illegal card.",
    }[event.kind]


def conclusion(game: Game, seat_names: Sequence[str]) -> str:
    """How a finished episode ended, where the last deal's events do not already say."""
    if game.truncated:
        return "The game is stopped with no winner."
    if game.rules.is_match and game.winners:
        return f"The match goes to {' and '.join(seat_names[seat] for seat in game.winners)}."
    return ""


def as_text(scene: Scene) -> str:
    facts = [scene.title, scene.progress]
    if scene.shown is not None:
        facts += [f"{SUIT_WORDS[scene.shown // 13]} are trumps", f"{scene.stock} in the stock"]
    lines = [", ".join(filter(None, facts))]
    width = max(len(seat.name) for seat in scene.seats)
    for seat in scene.seats:
        total = f"{round(seat.total, 2):>+6g}  " if scene.shows_totals else ""
        hand = (
            "out"
            if seat.is_out
            else " ".join([*map(NAMES.__getitem__, seat.cards), *["##"] * seat.hidden])
        )
        role = "(dealer)" if seat.is_dealer else ""
        lines.append(
            f"{'>' if seat.to_move else ' '} {seat.name:{width}} {role:8}  {total}{hand}".rstrip()
        )
    if scene.trick_order:
        seats = [scene.seats[seat] for seat in scene.trick_order]
        played = ", ".join(
            f"{seat.name} {NAMES[seat.played]}" for seat in seats if seat.played is not None
        )
        lines.append(f"{'Last trick' if scene.trick_is_over else 'Trick'}: {played}")
    return "\n".join(lines)

"""A view as plain text, for a person or a language model. It is made from the view alone."""

from collections.abc import Iterable

import numpy as np

from lingerstone.envs.engine import log_words, seat_log
from lingerstone.envs.engine.bits import RANKS, Seat
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import one_of

from .cards import RANK_LETTERS, SUIT_WORDS, names
from .events import Event, deal_logs, events_in, last_deal, plays_in
from .view import ViewBase

MOST_PLAYS_TOLD = 100  # of the current deal, when it is told alone; earlier ones are only counted

# The lines of the position that follow the new plays. A reader of those can work out the others.
_IN_BRIEF = ("Totals", "Cards in the stock", "Plays left", "Hand sizes", "This trick", "Your hand")

_SCORINGS = {
    "pot": "Each loser of a deal pays 1 point to its winner.",
    "win": "The winner of a deal scores 1 point.",
    "cards": "The winner of a deal scores 1 point for each card that they still hold.",
    "penalty": "Each loser of a deal loses 1 point for each card that they hold.",
    "pay_per_card": "Each loser of a deal pays its winner 1 point for each card that they hold.",
}
_AT_THE_LIMIT = {
    "truncate": "the whole game stops with no winner",
    "fewest_cards": "the deal ends, and those with the fewest cards share the win",
    "void": "the deal ends with no winner and no points",
}


def describe(view: ViewBase, deals: str) -> str:
    """Paragraphs for the rules, the plays, the position, and whose turn it is."""
    deals = one_of("choice for deals", deals, ("current", "all", "new"))
    if deals == "new" and not view.first_ask:
        position = [line for line in _position(view) if line.startswith(_IN_BRIEF)]
        paragraphs = [*_deals(view, view.new_plays), position]
    else:
        plays = [_current_deal(view)] if deals == "current" else _deals(view)
        paragraphs = [[" ".join(_rules(view))], *plays, _position(view)]
    return "\n\n".join([*map("\n".join, paragraphs), _turn(view)])


def _rules(view: ViewBase) -> list[str]:
    rules = view.rules
    ranks = " ".join(RANK_LETTERS[-rules.ranks :])
    sentences = [
        f"You are player_{view.seat} in {rules.title}, a card game for {rules.players} players.",
        rules.facts.summary,
        f"Turns go from player_0 up to player_{rules.players - 1}, and round again.",
        f"The deck has {len(rules.deck)} cards, and each player is dealt {rules.hand_size}.",
        f"A card is named by its rank ({ranks}, from low to high) and its suit "
        "(C clubs, D diamonds, H hearts, S spades).",
    ]
    if rules.must_trump:
        sentences.append("A player who cannot follow suit must play a trump if they hold one.")
    if rules.trump_lead:
        sentences.append("The first lead of a deal must be a trump if the leader holds one.")
    if rules.reshuffle:
        sentences.append("When the stock is empty, the played cards are shuffled into a new one.")
    elif rules.facts.draws_from_stock:
        sentences.append("When the stock is empty, nobody draws.")
    if rules.max_plays is not None:
        outcome = _AT_THE_LIMIT[rules.at_limit or "truncate"]
        sentences.append(f"If a deal reaches {_count(rules.max_plays, 'play')}, {outcome}.")
    sentences.append(_SCORINGS[rules.scoring])
    if rules.is_match:
        sentences.append(f"The match ends {_end_of_match(rules)}, and the highest total wins.")
    return sentences


def _end_of_match(rules: Rules) -> str:
    ends = []
    if rules.deals is not None:
        ends.append(f"after {rules.deals} deals")
    if rules.target is not None:
        if rules.scoring == "penalty":
            ends.append(f"once a player has lost more than {_count(rules.target, 'point')}")
        else:
            ends.append(f"once a player has {_count(rules.target, 'point')}")
    return " or ".join(ends)


def _current_deal(view: ViewBase) -> list[str]:
    deal = last_deal(view.log())
    plays = len(plays_in(deal))
    if plays == 0:
        return ["Plays in this deal: none yet."]
    told = min(plays, MOST_PLAYS_TOLD)
    lines = ["Plays in this deal, oldest first:"]
    if told < plays:
        lines.append(f"({_count(plays - told, 'earlier play')} left out)")
    return lines + _tricks(view, deal, first=len(deal) - told)  # a deal's plays are its last words


def _deals(view: ViewBase, last_plays: int | None = None) -> list[list[str]]:
    """A paragraph for each deal in the view, or for those that have its last so many plays."""
    log = view.log()
    untold = 0 if last_plays is None else np.flatnonzero(seat_log.is_play(log))[-last_plays]
    deals = deal_logs(log)
    paragraphs = []
    for number, deal in enumerate(deals, start=view.deal + 2 - len(deals)):
        if untold <= 0:
            paragraphs.append([_opening(view, deal, number), *_tricks(view, deal, first=1)])
        elif untold < len(deal):
            lines = _tricks(view, deal, first=untold)
            if log_words.place_of(deal.item(untold)) > 0:  # so that it does not look like a lead
                lines[0] = lines[0].replace("- ", "- ... ", 1)
            paragraphs.append(["Plays since you were last asked, oldest first:", *lines])
        untold -= len(deal)
    return paragraphs


def _opening(view: ViewBase, deal: np.ndarray, number: int) -> str:
    dealt, *trump = events_in(deal[:1])
    sentences = [f"Deal {number} was dealt by {_who(view, dealt.seat)}."]
    for event in trump:
        [shown] = event.cards
        sentences.append(f"Trumps: {SUIT_WORDS[shown // RANKS]}, named by {names([shown])}.")
    return " ".join([*sentences, f"You began it with {names(dealt.cards) or 'no cards'}."])


def _tricks(view: ViewBase, deal: np.ndarray, first: int) -> list[str]:
    """The plays in one deal's log from word `first` on, with a line for each trick."""
    lines: list[str] = []
    starts_line = True
    events = list(events_in(deal, first))
    is_tied = sum(event.kind == "win" for event in events) > 1
    for event in events:
        if event.kind == "win" and is_tied:
            lines[-1] += f"; {_who(view, event.seat)} took a share of the win"
        elif event.kind != "play":
            lines[-1] += f"; {_consequence(view, event)}"
        elif starts_line:
            lines.append(f"- {_who(view, event.seat)} {names(event.cards)}")
        else:
            lines[-1] += f", {_who(view, event.seat)} {names(event.cards)}"
        starts_line = event.kind != "play"
    return lines


def _consequence(view: ViewBase, event: Event) -> str:
    who = _who(view, event.seat)
    phrases = {
        "trick": f"{who} won the trick",
        "pick_up": f"{who} could not follow and picked up",
        "reshuffle": "the played cards became a new stock",
        "draw": f"{who} drew {names(event.cards) or 'a card'}",
        "out": f"{who} dropped out",
        "limit": "the deal reached the play limit",
        "win": f"{who} won the deal",
    }
    return phrases[event.kind]


def _position(view: ViewBase) -> list[str]:
    rules = view.rules
    lines = []
    if rules.is_match:
        totals = [f"{round(total, 2):,g}" for total in view.totals]
        lines.append(f"Deal number: {view.deal + 1}")
        lines.append(f"Totals: {_by_seat(view, totals)}")
    lines.append(f"Dealer: {_who(view, view.dealer)}")
    if view.trump is None or view.shown is None:
        lines.append("Trumps: none")
    else:
        lines.append(f"Trumps: {SUIT_WORDS[view.trump]}, named by {names([view.shown])}")
    if rules.facts.draws_from_stock:
        lines.append(f"Cards in the stock: {view.stock_size}")
    if rules.max_plays is not None:
        lines.append(f"Plays left before the limit: {rules.max_plays - view.plays}")
    trick = ", ".join(f"{_who(view, seat)} {names([card])}" for seat, card in view.trick)
    lacked = [_lacked_suits(rules, suits) for suits in view.shown_out]
    return [
        *lines,
        f"Out of play: {names(view.gone) or 'none'}",
        f"Hand sizes: {_by_seat(view, map(str, view.hand_sizes))}",
        f"Cards that everybody knows to be in a hand: {_by_seat(view, map(names, view.known))}",
        f"Suits that a player was seen to lack: {_by_seat(view, lacked)}",
        f"This trick: {trick or 'no card yet'}",
        f"Your hand: {names(view.hand) or 'empty'}",
    ]


def _lacked_suits(rules: Rules, draws_since: dict[int, int]) -> str:
    suits = []
    for suit, draws in draws_since.items():
        text = SUIT_WORDS[suit]
        if draws > 0:
            text += f" ({_count(draws, 'card')} drawn since)"
        suits.append(text)
    listed = " and ".join(suits)
    if listed and rules.facts.picks_up_tricks:
        return f"{listed} (but for any known cards)"
    return listed


def _turn(view: ViewBase) -> str:
    if view.ending == "forfeited":
        return f"The game is over: {_who(view, view.player)} forfeited it."
    if view.is_over:
        winners = " and ".join(_who(view, seat) for seat in view.winners)
        return f"The game is over: {winners or 'nobody'} won."
    if view.player != view.seat:
        return f"It is player_{view.player}'s turn."
    return f"It is your turn.\nLegal cards: {names(view.legal)}"


def _who(view: ViewBase, seat: Seat | None) -> str:
    return "you" if seat == view.seat else f"player_{seat}"


def _by_seat(view: ViewBase, texts: Iterable[str]) -> str:
    """A text for each seat on one line, leaving out the empty ones."""
    entries = [f"{_who(view, seat)} {text}" for seat, text in enumerate(texts) if text]
    return ", ".join(entries) or "none"


def _count(number: float, noun: str) -> str:
    return f"{number:,g} {noun}" if number == 1 else f"{number:,g} {noun}s"

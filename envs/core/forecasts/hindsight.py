"""Going through a deal again, to learn from the rivals' choices in it.

A choice means something only beside the hand that it was made from. In hindsight most of that hand
is known, since a rival was dealt every card that it was the first to play. This takes only my own
log, so a card that nobody has played stays unseen, even once the deal is over.
"""

import numpy as np

from lingerstone.envs.engine import news, seat_log
from lingerstone.envs.engine.bits import (
    CARDS,
    SUITS,
    Card,
    Seat,
    Suit,
    above,
    count,
    lowest,
    only,
    suit_cards,
    suit_of,
    without_lowest,
)
from lingerstone.envs.engine.dealing import start_trick
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import MAX_PLAYERS, Array, State
from lingerstone.envs.games.play import play

from .cues import CUES, write_cues
from .habits import (
    chance_alike,
    chance_of_higher,
    kind_of_pair,
    learn_lead,
    learn_pair,
    liking_for_length,
    mixed,
    write_rule_fits,
)
from .holdings import HOLDING_SIZE, Holding, fit_chances, scale, unseen_in, write_holdings

MOST_PLAYS = 64  # only the last of a longer deal are learned from, which bounds the cost
FEWEST_OPTIONS = 1.05  # a lead teaches nothing if the rival is expected to hold fewer suits
RANK_TEMPERING = 0.7  # choices are not independent, so each one's chance is raised to this power
NOT_A_CARD = 1 << CARDS  # is in each pictured hand, since `play` ends the deal at an empty one


@outline
def learn_from_deal(picture: State, me: Seat, deal: Array, habits: Array, leanings: Array) -> None:
    """Update `habits` from the words of one deal of my log.

    Args:
        picture: Any state of these rules. It is overwritten.
        me: The watching seat.
        deal: The deal's own word, and then its plays so far.
        habits: HABIT `[players]`.
        leanings: Is filled in, as `[seat, card]`: how well it would suit that seat's choices if it
            held that card, beside 1 if it did not. This is for the cards that are still unseen.
    """
    chances = stack_floats(MAX_PLAYERS, CARDS)
    for seat in range(picture.players):
        for card in range(CARDS):
            leanings[seat, card] = chances[seat, card] = 1
    # A deal that was set up in progress teaches nothing, since its first plays are not in the log.
    if len(deal) <= 1 or not seat_log.is_play(deal[1]):
        return

    # The unseen cards never move, so one fit serves the whole deal, and it uses every void in it.
    # Then the voids are cleared, since a rival's cues have only those that had been shown by then.
    picture_the_deal(picture, me, deal)
    fit_chances(picture, chances)
    for entry in range(picture.players * SUITS):
        picture.shown_out[entry] = 0
    start_trick(picture, news.seat_of(deal[1]))
    for index in range(1, len(deal)):
        card = news.card_of(deal[index])
        if picture.player != me and index >= len(deal) - MOST_PLAYS:
            if picture.trick == 0:
                learn_from_suit(picture, chances, suit_of(card), habits, me, leanings)
            learn_from_rank(picture, card, habits, me, leanings)
        play(picture, card)


@inline
def picture_the_deal(picture: State, me: Seat, deal: Array) -> None:
    """Picture the hands as they were dealt, with every suit that a seat was later seen to lack."""
    for seat in range(picture.players):
        picture.hands[seat] = NOT_A_CARD
        picture.hand_sizes[seat] = picture.hand_size
        picture.known[seat] = picture.played[seat] = 0
    for entry in range(picture.players * SUITS):
        picture.shown_out[entry] = 0
    picture.gone = picture.trick = picture.plays = picture.max_plays = 0

    seen = seat_log.hand_of(deal[0])
    picture.hands[me] |= seen
    for word in deal[1:]:
        card = news.card_of(word)
        picture.hands[news.seat_of(word)] |= only(card) & ~seen
        seen |= only(card)
        if word & news.PICKED_UP:
            picture.shown_out[news.taker_of(word) * SUITS + suit_of(card)] = 1


@inline
def learn_from_suit(
    picture: State, chances: Array, led: Suit, habits: Array, me: Seat, leanings: Array
) -> None:
    """Teach both habits the suit that the rival leads, and lean its unseen cards to explain it."""
    rival = picture.player
    holdings, cues = stack_floats(SUITS, HOLDING_SIZE), stack_floats(SUITS, CUES)
    write_holdings(picture, chances, rival, holdings)
    options = 0.0  # how many suits it is expected to hold
    for suit in range(SUITS):
        options += holdings[suit, Holding.ANY.value]
    if options < FEWEST_OPTIONS:
        return
    write_cues(picture, rival, holdings, cues)
    fits = stack_floats(2, CUES)
    write_rule_fits(holdings, cues, led, options, fits)

    own, shared, alike = habits[rival], habits[me], chance_alike(habits, me)
    liking = mixed(liking_for_length(own.weights), liking_for_length(shared.weights), alike)
    by_own, by_shared = stack_floats(1, SUITS)[0], stack_floats(1, SUITS)[0]
    learn_lead(own, holdings, cues, led, options, fits, by_own)
    learn_lead(shared, holdings, cues, led, options, fits, by_shared)

    unseen = unseen_in(picture)
    for suit in range(SUITS):
        if unseen & suit_cards(suit):
            # One more card would multiply the odds of leading its suit by about this much.
            holds = max(holdings[suit, Holding.ANY.value], 0.1)
            gain = np.exp(min(max(liking * holds, -2.0), 2.0)) / holds
            chance = mixed(by_own[suit], by_shared[suit], alike)
            ratio = (gain if suit == led else 1) / (1 + chance * (gain - 1))
            scale(leanings[rival], unseen & suit_cards(suit), np.sqrt(ratio))  # as it is rough


@inline
def learn_from_rank(picture: State, card: Card, habits: Array, me: Seat, leanings: Array) -> None:
    """The same for the card that it plays, beside the others that it holds in that suit."""
    rival = picture.player
    own, shared = habits[rival], habits[me]
    in_suit = suit_cards(suit_of(card))
    others = picture.hands[rival] & in_suit & ~only(card)

    # If the card seems to be its highest, an unseen higher one would have been passed over. That
    # counts against its holding one, unless it likes to play low. The same goes for its lowest.
    passed_over = 0
    for side in (above(card), in_suit & ~above(card)):
        passed_over |= 0 if others & side else unseen_in(picture) & side
    alike = chance_alike(habits, me) if passed_over else 0.0
    while passed_over:
        other = lowest(passed_over)
        passed_over = without_lowest(passed_over)
        kind = kind_of_pair(picture, card, other)
        higher = mixed(chance_of_higher(own, kind), chance_of_higher(shared, kind), alike)
        chance = np.float32(higher if card > other else 1 - higher)
        leanings[rival, other] *= chance ** np.float32(RANK_TEMPERING)

    weight = 1 / count(others)  # so that a play counts once, however many pairs it makes
    while others:
        other = lowest(others)
        others = without_lowest(others)
        kind = kind_of_pair(picture, card, other)
        learn_pair(own, kind, card > other, weight)
        learn_pair(shared, kind, card > other, weight)

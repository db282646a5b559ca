"""What a rival would lead once it has won a trick or picked it up, and how that would come to me.

I am the seat to move. The trick in a suit is the one on the table if it is of that suit, and
otherwise one that I would lead. Arrays *by seat and suit* have a row at `seat * SUITS + suit`.

A rival's lead may stick a later rival, which then leads in its turn. Each time the lead moves
nearer to me, so one of these tricks must reach me, unless a rival goes out first.

Only the leader's hand is changed for the trick before. The other rivals' are taken as they are now.
"""

from lingerstone.envs.engine.bits import (
    RANKS,
    SUITS,
    Seat,
    Suit,
    count,
    has,
    highest,
    lowest,
    suit_cards,
)
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.observation import seat_at
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.vectors import add_scaled

from .cues import CARDS_A_UNIT, CUES, Cue, write_last_suits, write_own_cards
from .habits import write_lead_chances
from .holdings import HOLDING_SIZE, Holding

# An *outlook* says what comes of a rival's having the lead. These are its columns. What the first
# four lack of adding up to 1 is the chance that a rival goes out first.
REACHES_ME = 0  # for each suit, the chance that the next trick to reach me is in it
CARDS_IN_IT = SUITS  # for each suit, that chance times the number of cards then in the trick
OUTLOOK_SIZE = 2 * SUITS

WINS = 0  # in place of how many cards a rival picks up
NEGLIGIBLE = 0.01  # what is less likely than this is given no outlook
SEEN_CARDS_PLAYED = 0.7  # a rough chance that the card it follows with is one that it picked up


@inline
def is_to_play(picture: State, seat: Seat, suit: Suit) -> bool:
    """Whether a rival is yet to play to the trick in this suit."""
    return suit != picture.led or has(picture.waiting, seat)


@outline
def write_outlooks(
    picture: State,
    place: int,
    weights: Array,
    cues: Array,
    all_holdings: Array,
    if_taker: Array,
    if_stuck: Array,
    if_stuck_by_rival: Array,
) -> None:
    """Write one rival's outlooks. Those of the rivals further to my left must be written first.

    Args:
        picture: The position.
        place: How far to my left the rival sits.
        weights: Of its cues.
        cues: Its cues, as things stand.
        all_holdings: By seat and suit, as are the rest.
        if_taker: If it wins the trick in that suit.
        if_stuck: If it picks that trick up.
        if_stuck_by_rival: If it picks up a later trick in that suit, which another rival led.
    """
    rival = seat_at(picture, picture.player, place)
    holdings = all_holdings[rival * SUITS :]
    leads = stack_floats(1, SUITS)[0]
    for suit in range(SUITS):
        row = rival * SUITS + suit
        for column in range(OUTLOOK_SIZE):
            if_taker[row, column] = if_stuck[row, column] = if_stuck_by_rival[row, column] = 0
        i_hold = picture.hands[picture.player] & suit_cards(suit) != 0
        in_play = picture.pack & ~picture.gone & suit_cards(suit) != 0
        to_play = is_to_play(picture, rival, suit)
        holds = holdings[suit, Holding.ANY.value]
        may_lack = 1 - holds > NEGLIGIBLE

        has_cards_to_spare = picture.hand_sizes[rival] > 1 + to_play  # or else its lead is its last
        if i_hold and has_cards_to_spare and (holds > NEGLIGIBLE or not to_play):
            write_leads_after(picture, rival, suit, WINS, weights, holdings, cues, leads)
            follow_round(picture, place, leads, all_holdings, if_stuck_by_rival, if_taker[row])
        if i_hold and to_play and may_lack:
            size = place + count(picture.trick & suit_cards(suit))
            write_leads_after(picture, rival, suit, size, weights, holdings, cues, leads)
            follow_round(picture, place, leads, all_holdings, if_stuck_by_rival, if_stuck[row])
        if in_play and place > 1 and may_lack:
            size = 1  # the likeliest
            write_leads_after(picture, rival, suit, size, weights, holdings, cues, leads)
            outlook = if_stuck_by_rival[row]
            follow_round(picture, place, leads, all_holdings, if_stuck_by_rival, outlook)


@outline
def follow_round(
    picture: State,
    place: int,
    leads: Array,
    all_holdings: Array,
    if_stuck_by_rival: Array,
    outlook: Array,
) -> None:
    """Add to `outlook` what comes of the rival at `place` leading each suit with these chances."""
    for suit in range(SUITS):
        goes_on = leads[suit]
        for later in range(place + 1, picture.players):
            seat = seat_at(picture, picture.player, later)
            stuck = goes_on - goes_on * all_holdings[seat * SUITS + suit, Holding.ANY.value]
            add_scaled(outlook, stuck, if_stuck_by_rival[seat * SUITS + suit], OUTLOOK_SIZE)
            goes_on -= goes_on if picture.hand_sizes[seat] == 1 else stuck
        outlook[REACHES_ME + suit] += goes_on
        outlook[CARDS_IN_IT + suit] += goes_on * (picture.players - place)


@outline
def write_leads_after(
    picture: State,
    rival: Seat,
    suit: Suit,
    picks_up: int,
    weights: Array,
    holdings: Array,
    cues: Array,
    leads: Array,
) -> None:
    """Fill `leads` [suit], for a rival that picks up so many cards of this suit, or WINS."""
    then_held, then_cues = stack_floats(SUITS, HOLDING_SIZE), stack_floats(SUITS, CUES)
    for one in range(SUITS):
        for column in range(HOLDING_SIZE):
            then_held[one, column] = holdings[one, column]
        for cue in range(CUES):
            then_cues[one, cue] = cues[one, cue]
    if picks_up == WINS:
        after_winning(picture, rival, suit, then_held, then_cues)
    else:
        after_picking_up(picture, suit, picks_up, then_held, then_cues)
    write_lead_chances(weights, then_held, then_cues, leads)


@inline
def after_picking_up(picture: State, suit: Suit, size: int, holdings: Array, cues: Array) -> None:
    """Change a rival's holdings and cues, as picking up so many cards of this suit would."""
    cards = picture.pack & ~picture.gone & suit_cards(suit)
    mine = picture.hands[picture.player] & cards
    rank = (lowest(mine or cards) + highest(mine or cards)) / 2 - suit * RANKS  # roughly theirs
    holding, row = holdings[suit], cues[suit]
    holding[Holding.ANY.value] = 1
    holding[Holding.LENGTH.value] = size
    holding[Holding.SINGLETON.value] = size == 1
    holding[Holding.TOP.value] = min(rank + size - 1, RANKS - 1)
    holding[Holding.BOTTOM.value] = rank - size + 1
    holding[Holding.MEAN_RANK.value] = rank
    holding[Holding.MASTER.value] = min(size / count(cards), 1.0)
    in_play = row[Cue.ELSEWHERE.value] + row[Cue.LENGTH.value]
    write_own_cards(holding, row)
    row[Cue.PICKED_UP.value] = row[Cue.LENGTH.value]
    row[Cue.ELSEWHERE.value] = in_play - row[Cue.LENGTH.value]
    for one in range(SUITS):
        cues[one, Cue.RIGHTS_LAST.value] = one == suit


@inline
def after_winning(picture: State, rival: Seat, suit: Suit, holdings: Array, cues: Array) -> None:
    """The same for winning the trick in this suit."""
    holding, row = holdings[suit], cues[suit]
    in_play = row[Cue.ELSEWHERE.value] + row[Cue.LENGTH.value] - picture.players / CARDS_A_UNIT
    if is_to_play(picture, rival, suit):
        holding[Holding.ANY.value] = max(0.0, 0.999 - holding[Holding.SINGLETON.value])
        length = (holding[Holding.LENGTH.value] - 1) / (holding[Holding.ANY.value] + 0.001)
        holding[Holding.LENGTH.value] = min(max(length, 1.0), RANKS)
        holding[Holding.SINGLETON.value] = max(0.0, 2 - holding[Holding.LENGTH.value])
        holding[Holding.TOP.value] = holding[Holding.MEAN_RANK.value]
        holding[Holding.MASTER.value] /= 2
        write_own_cards(holding, row)
        picked_up = row[Cue.PICKED_UP.value] - SEEN_CARDS_PLAYED / CARDS_A_UNIT
        row[Cue.PICKED_UP.value] = max(0.0, picked_up)
    row[Cue.ELSEWHERE.value] = in_play - row[Cue.LENGTH.value]
    row[Cue.GONE.value] += 1
    write_last_suits(suit, suit, cues)

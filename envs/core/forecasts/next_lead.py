"""What a rival would lead once it has won a trick or picked it up, and what would come of that.

Arrays that are *by seat and suit* have a row at `seat * SUITS + suit`. The trick in a suit is the
one on the table if it is of that suit, and otherwise one that I, the seat to move, would lead.
"""

from lingerstone.envs.engine.bits import RANKS, SUITS, Seat, Suit, count, has, suit_cards
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.observation import seat_at
from lingerstone.envs.engine.state import Array, State

from .cues import CARDS_A_UNIT, CUES, Cue, write_last_suits, write_own_cards
from .habits import write_lead_chances
from .holdings import HOLDING_SIZE, Holding

# An *outlook* has these chances, for the trick that the rival then leads.
SAME_SUIT = 0  # it is in the suit of the trick before
I_AM_STUCK = 1
I_FOLLOW = 2
RIVAL_GOES_OUT = 3  # before it comes to me
REACHES_ME = 4  # in clubs, and then in each of the other suits
OUTLOOK_SIZE = REACHES_ME + SUITS

NEGLIGIBLE = 0.01  # what is less likely than this is given no outlook
SEEN_CARDS_PLAYED = 0.7  # a rough chance that the card it follows with is one that it picked up


@inline
def is_to_play(picture: State, seat: Seat, suit: Suit) -> bool:
    """Whether a rival is yet to play to the trick in this suit."""
    return suit != picture.led or has(picture.waiting, seat)


@outline
def write_outlook(
    picture: State,
    place: int,
    suit: Suit,
    picks_up: bool,
    weights: Array,
    cues: Array,
    all_holdings: Array,
    outlook: Array,
) -> None:
    """Fill `outlook`, for a rival that picks up the trick in this suit, or else wins it.

    Args:
        picture: The position.
        place: How far to my left the rival sits.
        suit: Of the trick.
        picks_up: Whether it is stuck.
        weights: Of the rival's cues.
        cues: Its cues as things stand.
        all_holdings: By seat and suit.
        outlook: Is filled in.
    """
    for column in range(OUTLOOK_SIZE):
        outlook[column] = 0
    rival = seat_at(picture, picture.player, place)
    holdings = all_holdings[rival * SUITS :]
    follows = holdings[suit, Holding.ANY.value] if is_to_play(picture, rival, suit) else 1
    if (1 - follows if picks_up else follows) < NEGLIGIBLE:
        return

    then_held, then_cues = stack_floats(SUITS, HOLDING_SIZE), stack_floats(SUITS, CUES)
    for one in range(SUITS):
        for column in range(HOLDING_SIZE):
            then_held[one, column] = holdings[one, column]
        for cue in range(CUES):
            then_cues[one, cue] = cues[one, cue]
    size = picture.hand_sizes[rival]
    if picks_up:
        size += after_picking_up(picture, place, suit, all_holdings, then_held, then_cues)
    else:
        size -= after_winning(picture, rival, suit, then_held, then_cues)
    if size <= 1:
        outlook[RIVAL_GOES_OUT] = 1
        return

    leads = stack_floats(1, SUITS)[0]
    write_lead_chances(weights, then_held, then_cues, leads)
    outlook[SAME_SUIT] = leads[suit]
    follow_round(picture, place, suit, leads, all_holdings, outlook)


@inline
def after_picking_up(
    picture: State, place: int, suit: Suit, all_holdings: Array, holdings: Array, cues: Array
) -> int:
    """Change a rival's holdings and cues, as picking up the trick would. Returns its size."""
    size = place + (count(picture.trick) if suit == picture.led else 0)
    my_rank = all_holdings[picture.player * SUITS + suit, Holding.MEAN_RANK.value]
    holding, row = holdings[suit], cues[suit]
    holding[Holding.ANY.value] = 1
    holding[Holding.LENGTH.value] = size
    holding[Holding.SINGLETON.value] = size == 1
    holding[Holding.TOP.value] = min(my_rank + size - 1, RANKS - 1)
    holding[Holding.BOTTOM.value] = my_rank - size + 1
    holding[Holding.MEAN_RANK.value] = my_rank
    holding[Holding.MASTER.value] = size / count(picture.pack & ~picture.gone & suit_cards(suit))
    in_play = row[Cue.ELSEWHERE.value] + row[Cue.LENGTH.value]
    write_own_cards(holding, row)
    row[Cue.PICKED_UP.value] = row[Cue.LENGTH.value]
    row[Cue.ELSEWHERE.value] = in_play - row[Cue.LENGTH.value]
    for one in range(SUITS):
        cues[one, Cue.RIGHTS_LAST.value] = one == suit
    return size


@inline
def after_winning(picture: State, rival: Seat, suit: Suit, holdings: Array, cues: Array) -> int:
    """The same for winning it. Returns how many cards the rival has yet to play to it."""
    holding, row = holdings[suit], cues[suit]
    in_play = row[Cue.ELSEWHERE.value] + row[Cue.LENGTH.value] - picture.players / CARDS_A_UNIT
    plays = is_to_play(picture, rival, suit)
    if plays:
        holding[Holding.ANY.value] = max(0.0, 0.999 - holding[Holding.SINGLETON.value])
        length = (holding[Holding.LENGTH.value] - 1) / (holding[Holding.ANY.value] + 0.001)
        holding[Holding.LENGTH.value] = min(max(length, 1.0), RANKS)
        holding[Holding.SINGLETON.value] = max(0.0, 2 - holding[Holding.LENGTH.value])
        holding[Holding.TOP.value] = holding[Holding.MEAN_RANK.value]
        holding[Holding.MASTER.value] /= 2
        write_own_cards(holding, row)
        row[Cue.PICKED_UP.value] = max(
            0.0, row[Cue.PICKED_UP.value] - SEEN_CARDS_PLAYED / CARDS_A_UNIT
        )
    row[Cue.ELSEWHERE.value] = in_play - row[Cue.LENGTH.value]
    row[Cue.GONE.value] += 1
    write_last_suits(suit, suit, cues)
    return int(plays)


@inline
def follow_round(
    picture: State, place: int, trick_suit: Suit, leads: Array, all_holdings: Array, outlook: Array
) -> None:
    """Follow a rival's lead round to me, once I have played a card of `trick_suit`."""
    me = picture.player
    for suit in range(SUITS):
        reaches = float(leads[suit])
        for later in range(place + 1, picture.players):
            seat = seat_at(picture, me, later)
            reaches *= all_holdings[seat * SUITS + suit, Holding.ANY.value]
            if picture.hand_sizes[seat] == 1:
                outlook[RIVAL_GOES_OUT] += reaches
                reaches = 0
        outlook[REACHES_ME + suit] = reaches
        can_follow = count(picture.hands[me] & suit_cards(suit)) > (suit == trick_suit)
        outlook[I_FOLLOW if can_follow else I_AM_STUCK] += reaches

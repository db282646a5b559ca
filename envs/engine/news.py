"""What one play brought about, packed into an integer: a game's log is mostly these."""

# Where each field starts. A card takes 6 bits, a seat 3, a set of seats 7 and of suits 4.
CARD, SEAT, TAKER, DRAWN, DROPPED, NEXT_PLAYER, WINNERS = 0, 6, 9, 12, 18, 25, 28
LACKED = 35  # suits that the seat was seen to lack; on a pick-up, that the taker was
CARD_BITS, SEAT_BITS, SEAT_SET_BITS, SUIT_SET_BITS = 63, 7, 127, 15
UNSEEN = CARD_BITS  # in place of a card that somebody else drew

TRICK_WON, PICKED_UP, RESHUFFLED, DREW, AT_LIMIT, DEAL_OVER = (1 << bit for bit in range(39, 45))

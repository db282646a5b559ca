"""Finding the seat whose games are to be exported, from one record alone."""

from lingerstone.envs.engine.bits import Seat
from lingerstone.envs.objects import Record
from lingerstone.helpers.errors import InputError, brief

# An environment calls its user `player_2` in seat 2. We call that user the same in every seat.
USER = "player"


def names_from(record: Record, seat: Seat) -> tuple[str, ...]:
    """The name in this seat, and then the others going left."""
    names = [USER if name == f"player_{place}" else name for place, name in enumerate(record.seats)]
    return (*names[seat:], *names[:seat])


def agents_seat(record: Record, agent: str | None, index: int) -> Seat:
    """The seat of the agent with this name; by default of the record's subject, or else its user.

    Where one agent has every seat, the record's `index` in its file chooses among them. If the
    record cannot tell, this raises InputError.
    """
    names = names_from(record, 0)
    players = len(names)
    if record.subject is not None and agent in (None, names[record.subject]):
        return record.subject
    if len(set(names)) == 1 and agent in (None, names[0]):
        return index % players

    name = USER if agent is None else agent
    seats = [seat for seat in range(players) if names[seat] == name]
    if len(seats) == 1:
        return seats[0]
    if seats and record.subject is not None:  # it is an opponent with several seats
        to_its_left = [seat for seat in seats if seat > record.subject]
        return (to_its_left or seats)[0]

    table = brief(list(record.seats))
    if seats:
        problem = f"{brief(name)} has several of the seats {table}"
    elif agent is None:
        problem = f"it does not say which of the seats {table} is the agent's"
    else:
        problem = f"{brief(agent)} has none of the seats {table}"
    raise InputError(f"{problem}; give the agent's name as `agent=`, or its number as `seat=`")

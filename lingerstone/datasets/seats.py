"""Finding one agent's seat in each record of a file, from the seats' names alone."""

import warnings

from lingerstone.envs.engine.bits import Seat
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError, brief

# An environment calls its user `player_2` in seat 2. We call that user the same in every seat.
USER = "player"


def names_from(record: Record, seat: Seat) -> tuple[str, ...]:
    """The name in this seat, and then the others going left."""
    names = [USER if name == f"player_{place}" else name for place, name in enumerate(record.seats)]
    return (*names[seat:], *names[:seat])


def _default_agent(first: Record) -> str:
    names = names_from(first, 0)
    if USER in names:
        return USER
    others = [name for name in names if name != names[0]]
    if len(others) == 1 and len(names) > 2:  # as in a file from `collect` that has lost its start
        warnings.warn(
            f"following {brief(names[0])}, who has seat 0 of the first record; "
            f"if you mean the odd one out, give agent={brief(others[0])}",
            stacklevel=2,
        )
    return names[0]


class SeatFinder:
    """Follows an agent through a file. Give it every record, in order.

    Args:
        first: The file's first record.
        agent: The agent's name. By default it is an environment's user, if the first record has
            one. Otherwise it is whoever has seat 0 there, as the agent of `collect` does.
    """

    def __init__(self, first: Record, agent: str | None) -> None:
        self._agent = _default_agent(first) if agent is None else agent
        self._first_seat = self._seats_with_its_name(first)[0]
        self._first_table = names_from(first, self._first_seat)
        self._expected_seat = self._first_seat

    def seat_in(self, record: Record) -> Seat:
        """The agent's seat in the next record. It raises InputError if that cannot be told."""
        seat = self._choose(record, self._seats_with_its_name(record))
        self._expected_seat = (seat + 1) % record.rules.players  # as `collect` moves it
        return seat

    def _seats_with_its_name(self, record: Record) -> list[Seat]:
        seats = [seat for seat, name in enumerate(names_from(record, 0)) if name == self._agent]
        if not seats:
            raise InputError(
                f"{brief(self._agent)} has no seat among {brief(list(record.seats))}; "
                "export each agent's records apart, or say which `agent` or `seat` you mean"
            )
        return seats

    def _choose(self, record: Record, candidates: list[Seat]) -> Seat:
        if len(candidates) == 1:
            return candidates[0]
        if len(candidates) == record.rules.players:  # it plays itself, so any seat is its own
            return self._expected_seat
        # Some opponents share its name. Trust only the first record's table, either moved on by
        # one seat or back at its start, as where a second file has been joined on.
        for seat in (self._expected_seat, self._first_seat):
            if names_from(record, seat) == self._first_table:
                return seat
        raise InputError(
            f"{brief(self._agent)} has several seats among {brief(list(record.seats))}, and "
            "nothing tells which is the agent's; say which `agent` or `seat` you mean"
        )

"""All that a suite's results say of its agents, beside what their cards show.

Results are made from these and from the games alone, and never from an agent. So `verify` can make
them again, taking just these on trust.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from lingerstone.envs.players.bots import Bot


@dataclass(frozen=True, kw_only=True)
class Claims:
    """What is said of one agent.

    Attributes:
        name: Its name.
        played_forgetfully: Whether it was also made to forget.
        has_a_connection: Whether a part of it cannot be copied, which rules out duplicate play.
        rivals_met: The names of those rivals that it is known to have trained against.
        training_is_on_record: Whether all that it trained against is known.
        seed_is_on_record: Whether the seed of its training is known.
        notes: Cautions on it, such as its training for other rules.
        milliseconds_a_move: Its time, unless it is only there to be compared with.
    """

    name: str
    played_forgetfully: bool
    has_a_connection: bool
    rivals_met: tuple[str, ...]
    training_is_on_record: bool
    seed_is_on_record: bool
    notes: tuple[str, ...]
    milliseconds_a_move: float | None

    def met_among(self, rivals: Iterable[Bot]) -> tuple[str, ...]:
        """Return the names of those that it is known to have trained against."""
        met = set(self.rivals_met)
        return tuple(rival.name for rival in rivals if rival.name in met)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What is said of one method, which may be just one agent.

    Attributes:
        name: If the user or a sweep gave it one.
        notes: Cautions on the choice of runs.
        compared: Whether it was given as `compare`.
        runs: Its agents.
    """

    name: str | None
    notes: tuple[str, ...]
    compared: bool
    runs: tuple[Claims, ...]

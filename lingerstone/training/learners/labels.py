"""What a user's loss is told that the policy never is: every hand, and who the rivals were."""

import numpy as np

from lingerstone.agents.population.labels import styles_drawn, styles_of
from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.batched.kernels import CALLER
from lingerstone.envs.batched.seating import Pool
from lingerstone.envs.core.store import observations_of
from lingerstone.envs.engine.bits import CARDS
from lingerstone.training.settings import Config

SELF, SNAPSHOT = 0, 1  # the first two labels of every run


class RivalLabels:
    """Numbers everybody who may sit beside the policy.

    The numbers depend on the config alone, so they are the same on every worker and after a resume.

    Attributes:
        names: The name of each label. After `self` and `snapshot` come the config's opponents in
            their order, where a population stands for each of its styles.
    """

    def __init__(self, config: Config, pool: Pool) -> None:
        labels = {"self": SELF, "snapshot": SNAPSHOT}
        self._labels_of_agent: dict[int, np.ndarray] = {}  # by the agent's `id`
        for table, lineup in zip(config.opponents, pool, strict=True):
            # A table that names one agent has it in every place.
            for member, bot in zip(
                config.objects.members(table), lineup.agents.values(), strict=False
            ):
                names = styles_of(bot) or (member,)
                own_labels = [labels.setdefault(name, len(labels)) for name in names]
                self._labels_of_agent[id(bot.agent)] = np.array(own_labels)
        self.names = tuple(labels)

    def of(
        self, arena: Arena, agents: np.ndarray, seeds: np.ndarray, seats: np.ndarray
    ) -> np.ndarray:
        """The labels of some seats, given three arrays of one shape, which the result has too.

        Args:
            arena: Where they sat.
            agents: The number of each seat's agent in the arena's roster.
            seeds: The seed of each seat's episode.
            seats: Which seat it was.
        """
        labels = np.where(agents == CALLER, SELF, SNAPSHOT)
        for number, member in arena.roster.members.items():
            own_labels = self._labels_of_agent.get(id(member.bot.agent))
            if own_labels is None:  # it is not of the pool, so it is a snapshot
                continue
            its = agents == number
            if len(own_labels) == 1:
                labels[its] = own_labels[0]
            else:
                drawn = styles_drawn(member.bot, seeds[its], seats[its])
                labels[its] = own_labels[drawn]
        return labels


class LabelRecorder:
    """Notes what is hidden at each decision of a rollout. Every rollout overwrites the last."""

    def __init__(self, arena: Arena, steps: int, rivals: RivalLabels, observe: bool) -> None:
        """With `observe` it also notes the observations, for a network that does not take them."""
        self._arena = arena
        self._rivals = rivals
        self._observations: list[np.ndarray] | None = [] if observe else None
        shape = (steps, len(arena.rows), arena.rules.players)
        # The last axis goes left from the seat that decides.
        self._seats = np.zeros(shape, np.int64)
        self._hands = np.zeros(shape, "<i8")  # each a CardSet, with its lowest byte first
        self._agents = np.zeros(shape, np.int64)
        self._seeds = np.zeros(shape, np.uint64)

    def note(self, step: int) -> None:
        """Call this at each step, before its cards are played."""
        arena = self._arena
        players = arena.rules.players
        movers = arena.states["player"].astype(np.int64)
        going_left = (movers[:, None] + np.arange(players)) % players
        rows = arena.rows[:, None]
        self._seats[step] = going_left
        self._hands[step] = arena.states["hands"][rows, going_left]
        self._agents[step] = arena.seatings["agents"][rows, going_left]
        self._seeds[step] = arena.states["seed"][rows]
        if self._observations is not None:
            observations, _masks = observations_of(arena.rules, arena.states, arena.rows, movers)
            self._observations[step:] = [observations]

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was noted, each `[steps, games, ...]`, by its name in a loss's batch."""
        hand_bytes = self._hands[..., None].view(np.uint8)
        hands = np.unpackbits(hand_bytes, axis=-1, count=CARDS, bitorder="little")
        labels = self._rivals.of(self._arena, self._agents, self._seeds, self._seats)
        arrays = {"hands": hands.view(np.int8), "rivals": labels[..., 1:]}
        if self._observations is not None:
            arrays["observation"] = np.stack(self._observations)
        return arrays

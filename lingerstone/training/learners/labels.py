"""What a user's loss is told that the policy never is: the hands, the rivals and their options."""

import numpy as np

from lingerstone.envs.batched.batch import SELF
from lingerstone.envs.core.labels import as_masks, going_left, options_in
from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.core.store import observations_of
from lingerstone.envs.players.arena import Arena
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.labels import labels_of_seats, number_styles
from lingerstone.envs.players.seating import Pool
from lingerstone.training.settings import Config

SNAPSHOT = 1  # the label that follows SELF in every run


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
                self._labels_of_agent[id(bot.agent)] = number_styles(bot, member, labels)
        self.names = tuple(labels)

    def of(self, bot: Bot) -> np.ndarray:
        """A bot's labels. One that is not of the pool is a snapshot."""
        return self._labels_of_agent.get(id(bot.agent), np.array([SNAPSHOT]))


class LabelRecorder:
    """Notes what is hidden at each decision of a rollout. Every rollout overwrites the last."""

    def __init__(
        self, arena: Arena, steps: int, rivals: RivalLabels, observe: bool, history: int = 0
    ) -> None:
        """With `observe` it also notes the observations, for a network that does not take them.

        `history` is how many plays the network is given.
        """
        self._arena = arena
        self._rivals = rivals
        size = observation_size(arena.rules.players)
        self._observations = np.zeros((steps, len(arena.rows), size), np.int8) if observe else None
        shape = (steps, len(arena.rows), arena.rules.players)
        # The last axis goes left from the seat that decides.
        self._seats = np.zeros(shape, np.int64)
        self._hands = np.zeros(shape, np.int64)  # each a CardSet
        self._agents = np.zeros(shape, np.int64)
        self._seeds = np.zeros(shape, np.uint64)
        self._options = np.zeros((steps, len(arena.rows), history), np.int64)

    def note(self, step: int, games: slice = slice(None)) -> None:
        """Call this at each step of these games, before their cards are played."""
        arena = self._arena
        rows = arena.rows[games]
        movers = arena.states["player"][games].astype(np.int64)
        table = going_left(movers, arena.rules.players)
        self._seats[step, games] = table
        self._hands[step, games] = arena.states["hands"][rows[:, None], table]
        self._agents[step, games] = arena.seatings["agents"][rows[:, None], table]
        self._seeds[step, games] = arena.states["seed"][games, None]
        self._options[step, games] = options_in(arena.store, rows, self._options.shape[-1])
        if self._observations is not None:
            observations, _masks = observations_of(arena.rules, arena.states, rows, movers)
            self._observations[step, games] = observations

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was noted, each `[steps, games, ...]`, by its name in a loss's batch.

        The options stay CardSets, which the batch unpacks only if the loss reads them.
        """
        roster = self._arena.roster
        labels = labels_of_seats(roster, self._rivals.of, self._agents, self._seeds, self._seats)
        hands = as_masks(self._hands).view(np.int8)
        arrays = {"hands": hands, "rivals": labels[..., 1:], "options": self._options}
        if self._observations is not None:
            arrays["observation"] = self._observations
        return arrays

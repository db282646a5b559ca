"""PettingZoo: every seat of one game, in turn."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from lingerstone.envs.core import kernels, layout
from lingerstone.envs.core.cards import card_id, members
from lingerstone.envs.core.game import PLAYED_ON
from lingerstone.envs.core.positions import start_game
from lingerstone.envs.core.store import FIRST_ROW
from lingerstone.envs.core.view import refusal
from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.news import DEAL_OVER, NEXT_PLAYER, SEAT_BITS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game, Record, View
from lingerstone.envs.players.asking import ILLEGAL_CHOICES
from lingerstone.envs.rendering.renderer import RENDER_METADATA, Renderer
from lingerstone.helpers.errors import InputError, one_of, unknown
from lingerstone.helpers.seeds import checked_seed

INT8 = np.dtype(np.int8)  # a little quicker to allocate by than the type


class CardEnv(AECEnv):
    """What `make_env` gives: a PettingZoo AEC environment, with agents `player_0` and so on.

    It checks its own input, because PettingZoo's wrappers would cost more than the game does.

    Attributes:
        rules: The table's rules.
    """

    def __init__(
        self,
        rules: Rules,
        render_mode: str | None = None,
        illegal: str = "raise",
        eliminate: str = "at_end",
        render_view: str | int = "all",
    ) -> None:
        self.rules = rules
        self._illegal = one_of("choice for illegal", illegal, ILLEGAL_CHOICES)
        eliminate = one_of("choice for eliminate", eliminate, ("at_end", "immediately"))
        if eliminate == "immediately" and rules.is_match:
            raise InputError(
                "eliminate='immediately' is for single deals: in a match, players come back"
            )
        # The parts of a play's news that call for rewards, or for an agent to be finished.
        self._needs_settling = DEAL_OVER
        if eliminate == "immediately":
            self._needs_settling |= news.SEAT_SET_BITS << news.DROPPED
        self._renderer = Renderer(rules, render_mode, render_view)
        self.render_mode = self._renderer.mode
        self.metadata = {**RENDER_METADATA, "name": f"{rules.game}_v0", "is_parallelizable": False}
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._zeros = dict.fromkeys(self._seats, 0.0)  # copying a dict is quicker than making one
        self._falses = dict.fromkeys(self._seats, False)
        self.observation_spaces = {
            agent: layout.observation_space(rules.players) for agent in self._seats
        }
        self.action_spaces = {agent: spaces.Discrete(CARDS) for agent in self._seats}
        self.state_space = layout.state_space(rules.players)
        self._observation_size = layout.observation_size(rules.players)
        self.agents: list[str] = []
        self._game: Game | None = None

    @property
    def game(self) -> Game:
        """The live game, hidden cards and all. To play on it, take `game.copy()`."""
        if self._game is None:
            raise InputError("call reset() first")
        self._handed_out = True  # whoever holds it keeps this episode after a reset
        return self._game

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[self._known(agent)]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Begin an episode.

        Args:
            seed: Fixes whatever the options do not.
            options: `dealer` is the seat that deals first. Give at most one of the others. `deck`
                is the first deal's, top card first, and `decks` has one for each deal of a match.
                `position` is a `Game` with the same rules. `hands` goes with any other arguments
                of `make_position`. An option that would have no effect is refused.
        """
        leader = self._deal(seed, options)
        self.agents = self.possible_agents.copy()
        self.rewards = self._zeros.copy()
        self._cumulative_rewards = self._zeros.copy()
        self._paid = self._zeros  # the totals that rewards have accounted for so far
        self._has_rewards = False  # whether the last step's rewards may be other than zero
        self._over = False
        self.terminations = self._falses.copy()
        self.truncations = self._falses.copy()
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None
        self.agent_selection = self.agents[leader]
        if self.render_mode == "human":
            self.render()

    def _deal(self, seed: int | None, options: dict[str, Any] | None) -> int:
        """Start the episode of this seed, or else the next one, and return the seat to move."""
        if self._game and seed is None:
            store = self._game.store
            if options is None and not self._handed_out:  # then the same game can be dealt again
                return kernels.start_following(store.states, store.spans, store.words)
            seed = kernels.following_seed(store.states)
        self._game = Game.on(start_game(self.rules, checked_seed(seed), options).store)
        self._handed_out = False
        return self._game.player

    def step(self, action: Any) -> None:
        """Play a card, by id or name, for `agent_selection`; `None` once it has finished."""
        game = self._game
        if game is None:
            raise InputError("call reset() first")
        if not self.agents:
            raise InputError("the episode is over; call reset()")
        if game.played_on:
            raise InputError(PLAYED_ON)
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._remove(agent, action)
            return
        store = game.store
        card = action if type(action) is np.int64 else card_id(action)  # the kernel checks a number
        happened = kernels.play_if_legal(store.states, store.spans, store.words, card, True)
        if happened < 0:  # it is not news, but a reason why the card was not played
            happened = self._play_slowly(game, card_id(card))
        self._cumulative_rewards[agent] = 0.0
        if self._has_rewards:
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self._has_rewards = False
        if happened & self._needs_settling:
            self._settle(game, happened)
        else:
            self.agent_selection = self.possible_agents[(happened >> NEXT_PLAYER) & SEAT_BITS]
        if self.render_mode == "human":
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> Any:
        """The agent to step, again and again until all have finished."""
        if self._game is None:
            raise InputError("call reset() first")
        return _AgentIterable(self, max_iter)

    def last(self, observe: bool = True) -> Any:
        """Observation, reward since its last move, termination, truncation and info."""
        if self._game is None:
            raise InputError("call reset() first")
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """`{"observation": int8[size], "action_mask": int8[52]}`."""
        try:
            seat = self._seats[agent]
        except (KeyError, TypeError):
            seat = self._seats[self._known(agent)]
        if self._game is None:
            raise InputError("call reset() first")
        observation = np.empty(self._observation_size, INT8)
        mask = np.empty(CARDS, INT8)
        kernels.observe_one(self._game.store.states, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def view(self, agent: str | None = None) -> View:
        """What a seat knows, and no more; by default the seat to move."""
        game = self.game
        return game.view(self._seats[self._known(self.agent_selection if agent is None else agent)])

    def state(self) -> np.ndarray:
        """int8: seat 0's observation, 52 for each hand, and each card's place in the stock.

        The top card's place is 1, and a card that is not in the stock has 0.
        """
        return self.game.store.observe_everything()[0]

    def record(self) -> Record:
        """The episode so far."""
        return Record.of(self.game)

    def render(self) -> Any:
        """Text or a picture, as `render_mode` says."""
        return self._renderer.render(self.game, self.game.player)

    def __copy__(self) -> "CardEnv":
        """Independent, since a copy that shared half of its game would be of no use."""
        return copy.deepcopy(self)

    def close(self) -> None:
        pass

    def _known(self, agent: str) -> str:
        if not isinstance(agent, str) or agent not in self._seats:
            raise InputError(unknown("agent", agent, self._seats)) from None
        return agent

    def _remove(self, agent: str, action: Any) -> None:
        """Step an agent that has finished. Once all have, there is no need to look for the next."""
        if action is not None or not self._over:
            self._was_dead_step(action)
            return
        del self.terminations[agent], self.truncations[agent]
        del self._cumulative_rewards[agent], self.infos[agent]
        self.agents.remove(agent)
        self.rewards = dict.fromkeys(self.agents, 0)
        if self.agents:
            self.agent_selection = self.agents[0]

    def _play_slowly(self, game: Game, card: int) -> int:
        """Play a card that the kernel turned down: the log needs more room, or it is illegal."""
        store = game.store
        happened = store.try_play(card)
        if happened != kernels.REFUSED:
            return happened
        if self._illegal == "raise":
            raise InputError(refusal(game.view(), card))
        if self._illegal == "random":
            return store.try_play(kernels.random_legal(store.states, FIRST_ROW).item())
        store.forfeit()
        return DEAL_OVER

    def _settle(self, game: Game, happened: int) -> None:
        """Hand on what the engine has paid, and flag whoever has finished."""
        totals = dict(zip(self._seats, game.totals, strict=True))
        self._over = game.is_over
        if self._over:
            flags = self.truncations if game.truncated else self.terminations
            flags.update(dict.fromkeys(self.agents, True))
        elif not happened & DEAL_OVER:
            for seat in members(news.dropped_of(happened)):
                # This agent leaves now, so it pays now what the engine will charge it at the end.
                agent = self.possible_agents[seat]
                self.terminations[agent] = True
                totals[agent] = -1.0 if self.rules.scoring == "pot" else 0.0
        self.rewards = {}
        for agent in self.agents:
            self.rewards[agent] = totals[agent] - self._paid[agent]
            self._cumulative_rewards[agent] += self.rewards[agent]
        self._paid = totals
        self._has_rewards = True
        if self._over:
            self.agent_selection = self.agents[0]
            self._skip_agent_selection = None
        else:
            self.agent_selection = self.possible_agents[game.player]
            self._deads_step_first()


class _AgentIterable:
    """Like PettingZoo's own iterable, but a generator is three times as quick."""

    def __init__(self, env: CardEnv, max_turns: int) -> None:
        self._env = env
        self._max_turns = max_turns

    def __iter__(self) -> Iterator[str]:
        env = self._env
        left = self._max_turns
        while env.agents and left > 0:
            left -= 1
            yield env.agent_selection

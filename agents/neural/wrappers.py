"""A torch module or an SB3 model as an agent. Torch is imported only when one is made."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from lingerstone.envs.core.features import encode
from lingerstone.envs.core.scores import Scores
from lingerstone.envs.core.views import MAX_HISTORY
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import View, Views
from lingerstone.envs.players.abilities import Advice
from lingerstone.envs.players.agents import AgentError
from lingerstone.envs.players.bots import NO_CARD, BuiltInAgent, Turns, require_turn
from lingerstone.envs.players.identity import Identity, TrainingRecord
from lingerstone.envs.players.memory import Memory, join_rows, take_rows
from lingerstone.envs.players.users_bots import declared_training_record
from lingerstone.helpers.errors import InputError, brief, whole_number
from lingerstone.helpers.users_code import users_code
from lingerstone.helpers.validation import real_number

from .choosing import pick_slots
from .files import identity_of_weights, require_same_table
from .forward import (
    Caller,
    Forward,
    Judgement,
    any_parameter,
    checked_logits,
    checked_values,
    unwrapped,
)
from .sb3_models import SB3Caller, rules_of

# The check of a network before it plays. It is lenient, as trained weights can magnify rounding.
STEPS_CHECKED = 3
TOLERANCE = 1e-3


class _Zero(int):
    """A default of 0 that can be told from a 0 that was asked for."""


_NOT_GIVEN = _Zero()


class LogitsAgent(BuiltInAgent):
    """Plays by a network's logits for the 52 cards, of which only the legal ones count."""

    needs_history = True
    largest_batch = 4096  # so that the network's activations never take much memory
    scores_are = "probability"

    def __init__(
        self, module: Any, caller: Caller, temperature: float, seed: int, trained_on: Rules | None
    ) -> None:
        super().__init__(seed)
        if not isinstance(trained_on, Rules | None):
            raise InputError(
                f"trained_on must be a Rules, as env.rules is, not {brief(trained_on)}"
            )
        self.home_rules = trained_on
        self.module = module
        self.name = caller.name
        self.has_memory = caller.has_memory
        self.temperature = float(real_number("temperature", temperature, 0, 10))
        self._caller = caller
        self._sound_under: frozenset[Rules] = frozenset()
        self._zeros_when_checked: list[Any] = []

    def check_fit(self, rules: Rules) -> list[str]:
        """Internal: as `Bot.check_fit`. A layer at zero hides any fault until it has learned."""
        if any(weight.any() for weight in self._zeros_when_checked):
            self._sound_under = frozenset()
        self._require_sound(rules)
        return []

    def _require_sound(self, rules: Rules) -> None:
        if rules in self._sound_under:
            return
        from .rehearsal import Rehearsal, sample_episodes
        from .soundness import require_games_apart
        from .users_network import require_features_meant, zero_weights

        is_alone = self.knows_only_single_deals(rules)
        as_shown = dataclasses.replace(rules, deals=1, target=None) if is_alone else rules
        if isinstance(self._caller, Forward):
            require_features_meant(self._caller, self.module, as_shown)
        episodes = sample_episodes(as_shown, STEPS_CHECKED)
        require_games_apart(Rehearsal(self._caller, self.module, episodes, TOLERANCE))
        self._sound_under |= {rules}
        self._zeros_when_checked = zero_weights(self.module)

    def first_memory(self, seeds: np.ndarray) -> Memory:
        """Internal: as `Bot.first_memory`."""
        return self._caller.first_memory(self.module, seeds) if self.has_memory else None

    @property
    def initial_memory(self) -> Callable[..., Memory]:
        """`initial_memory(n)` gives `n` rows to begin with. Only a recurrent network has it."""
        if not self.has_memory:
            raise AttributeError(f"the agent {self.name} has no memory")
        return self._initial_memory

    def _initial_memory(self, n: int, seeds: np.ndarray | None = None) -> Memory:
        return self.first_memory(self._random.integers(2**32, size=n) if seeds is None else seeds)

    def scores(self, view: View, memory: Memory = None) -> Scores:
        """The network's probability for each legal card, before any temperature, and its value."""
        require_turn(view)
        self.check_fit(view.rules)
        logits, values, _ = self._judge(*self._as_in_training(Views.of(view), memory))
        chances = probabilities(legal_cards(view.action_mask), logits[0])
        return Scores(chances, value=None if values is None else values.item())

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        """Internal: as `Bot.choose`."""
        states = turns.store.states
        cards = legal_cards(turns.views.action_mask)  # before the network, which might change it
        logits, _, next_memory = self._judge(turns.views, memory)
        chosen = self._draw(turns, logits, cards)
        if self.has_memory and not self.asked_when_forced:
            has_choice = np.bitwise_count(states["legal"][turns.rows]) > 1
            next_memory = _where(has_choice, next_memory, memory)
        return chosen, next_memory

    def _draw(self, turns: Turns, logits: np.ndarray, cards: np.ndarray) -> np.ndarray:
        chosen, _ = pick_slots(turns.store.states, turns.rows, logits, cards, self.temperature)
        return chosen

    def advise(self, turns: Turns, memory: Memory) -> Advice:
        """Internal: as `Adviser.advise`."""
        logits, values, memory = self._judge(turns.views, memory)
        if values is None:
            values = np.full(len(logits), np.nan, np.float32)
        return Advice(logits, values, memory)

    def identity(self, rules: Rules) -> Identity:
        """Internal: a network is known by its weights."""
        parameters = self.module.named_parameters()
        weights = {name: one.detach().float().cpu().numpy() for name, one in parameters}
        return Identity((identity_of_weights(weights),), f"{self.name} at {self.temperature}")

    def training_record(self, rules: Rules) -> TrainingRecord | None:
        """Internal: known only if the user has set `trained_against`."""
        return declared_training_record(self)

    def _judge(self, views: Views, memory: Memory) -> Judgement:
        """Run the network. Its logits and values come back as arrays."""
        from .torch_modes import in_mode

        if self.has_memory and memory is None:
            raise InputError(f"the agent {self.name} needs its memory; begin with initial_memory")
        self._require_sound(views.rules)
        views = views.asked_with(skips_forced=not self.asked_when_forced)
        legal = views.action_mask.astype(bool)  # a copy, as the network might change the mask
        with (
            users_code(f"agent {self.name} failed", AgentError),
            in_mode(self.module, any_parameter(self.module).device, learning=False),
        ):
            logits, values, memory = self._caller.judge(self.module, views, memory)
        logits = checked_logits(f"agent {self.name}", logits, legal)
        return Judgement(logits, checked_values(values, len(views)), memory)


class TorchAgent(LogitsAgent):
    """A `torch.nn.Module` as an agent, asked for many games at a time.

    The module runs in evaluation mode, on its own device, and the mask is applied for it. It is
    first tried on a few fixed positions, and refused if its answer for one game depends on another.

    Args:
        module: Its `forward(observation, history)` takes int8 tensors `[n, size]` and
            `[n, history, 7]`. If it takes no history, it gets the observation as floats. It also
            gets `features`, `forecasts`, `action_mask` and `new_plays` if it names them, and
            `memory` if it has `initial_memory(n)`. It returns logits `[n, 52]`: alone, first in a
            tuple, or in a dict as `"logits"`, beside `"values"` and the next `"memory"`.
        history: How many of the last plays it gets; see `Views.history`.
        temperature: 0 plays the likeliest card, and 1 samples. Unless it is given, a module from
            `load_network` plays at its own agent's, and so plays that agent's cards.
        name: For reports; by default the module's class.
        seed: For `act` and `act_batch`. In our environments it draws on each game's own stream.
        trained_on: The rules that it was trained under, such as `env.rules`. If those are for a
            single deal, then in a match it is shown each deal as if it were alone.
    """

    def __init__(
        self,
        module: Any,
        history: int = 0,
        temperature: float = _NOT_GIVEN,
        name: str = "",
        seed: int = 0,
        *,
        trained_on: Rules | None = None,
    ) -> None:
        is_module = hasattr(module, "forward") and hasattr(module, "modules")
        if isinstance(module, type) or not is_module:
            raise InputError(f"TorchAgent takes a torch.nn.Module, not {brief(module)}")
        from .loaded import LoadedNetwork

        inner = unwrapped(module)
        self._loaded = inner if isinstance(inner, LoadedNetwork) else None
        if temperature is _NOT_GIVEN and self._loaded is not None:
            temperature = self._loaded.temperature
        self.history = whole_number("history", history, 0, MAX_HISTORY)
        caller = self._forward_of(module, name or type(module).__name__)
        super().__init__(module, caller, temperature, seed, trained_on)

    def _forward_of(self, module: Any, name: str) -> Forward:
        return Forward.of(module, name, self.history, offer_history=self.history > 0)

    def check_fit(self, rules: Rules) -> list[str]:
        """Internal: a module from `load_network` is for tables of one shape."""
        if self._loaded is not None and rules != self._loaded.file.rules:
            require_same_table(self.name, self._loaded.file.rules, rules)
        return super().check_fit(rules)

    def _draw(self, turns: Turns, logits: np.ndarray, cards: np.ndarray) -> np.ndarray:
        """Our own network goes through its cards by slot, and so draws what its agent would."""
        if self._loaded is None:
            return super()._draw(turns, logits, cards)
        _, by_slot = encode(turns.store.rules, turns.store.states, turns.rows)
        slots = super()._draw(turns, np.take_along_axis(logits, by_slot, axis=1), by_slot)
        return by_slot[np.arange(len(slots)), slots].astype(np.int64)


class SB3Agent(LogitsAgent):
    """A Stable-Baselines3 or sb3-contrib model in memory, as an agent. The mask is always applied.

    Args:
        model: A PPO, MaskablePPO, RecurrentPPO, A2C or DQN that learned from our observations: the
            dict, its `observation` alone, or the flattened dict. If its environment has a
            `VecNormalize`, the agent normalises observations with it.
        temperature: 0 plays the likeliest card, and 1 samples.
        name: For reports; by default the model's class.
        seed: For `act` and `act_batch`. In our environments it draws on each game's own stream.
        trained_on: As for `TorchAgent`. By default they are the rules of the model's environment.
    """

    def __init__(
        self,
        model: Any,
        temperature: float = 0,
        name: str = "",
        seed: int = 0,
        *,
        trained_on: Rules | None = None,
    ) -> None:
        policy = getattr(model, "policy", None)
        if not (hasattr(policy, "get_distribution") or hasattr(policy, "q_net")):
            raise InputError(f"SB3Agent takes a model such as MaskablePPO, not {brief(model)}")
        if trained_on is None:
            trained_on = rules_of(model)
        caller = SB3Caller(model, name or type(model).__name__)
        super().__init__(policy, caller, temperature, seed, trained_on)
        self._tables = caller.tables
        # RecurrentPPO's LSTM took a step at every turn in training, forced or not.
        self.asked_when_forced = self.has_memory

    def check_fit(self, rules: Rules) -> list[str]:
        """Internal: the size of an observation depends on the number of players."""
        if rules.players not in self._tables:
            learned = f"{self.name} learned at a table of {self._tables[0]} players"
            raise InputError(f"the agent {learned}, but this table has {rules.players}")
        return super().check_fit(rules)


def legal_cards(masks: np.ndarray) -> np.ndarray:
    """Masks in the form that `pick_slots` takes: each card where it is legal, else NO_CARD."""
    return masks * np.arange(1, CARDS + 1, dtype=np.int8) + np.int8(NO_CARD)  # NO_CARD is -1


def probabilities(cards: np.ndarray, logits: np.ndarray) -> dict[int, float]:
    """The softmax over the legal cards. `cards` has the card, or NO_CARD, for each logit."""
    is_legal = cards != NO_CARD
    logits = logits[is_legal].astype(float)
    weights = np.exp(logits - logits.max())
    chances = weights / weights.sum()
    return dict(sorted(zip(cards[is_legal].tolist(), chances.tolist(), strict=True)))


def _where(condition: np.ndarray, memory: Memory, otherwise: Memory) -> Memory:
    """The rows of `memory` where the condition holds, and elsewhere those of `otherwise`."""
    if condition.all():
        return memory
    rows = np.arange(len(condition))
    return take_rows(join_rows([memory, otherwise]), np.where(condition, rows, rows + len(rows)))

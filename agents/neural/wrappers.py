"""A torch module or an SB3 model as an agent. Torch is imported only when one is made."""

import inspect
from typing import Any

import numpy as np

from lingerstone.envs.core.agents import AgentError, EngineAgent, require_turn
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.core.view import View
from lingerstone.envs.core.views import MAX_HISTORY, Views
from lingerstone.envs.engine.bits import CARDS
from lingerstone.helpers.errors import InputError, brief, whole_number
from lingerstone.helpers.stand_ins import users_code
from lingerstone.helpers.validation import real_number

from .features import NO_CARD, pick_slots

GAMES_PER_PASS = 4096  # keeps memory flat


class LogitsAgent(EngineAgent):
    """Plays by a network's logits for the 52 cards, of which only the legal ones count."""

    needs_history = True
    scores_are = "probability"

    def __init__(self, module: Any, temperature: float, name: str, seed: int) -> None:
        super().__init__(seed)
        self.module, self.name = module, name
        self.temperature = float(real_number("temperature", temperature, 0, 10))

    def _forward(self, views: Views) -> Any:
        raise NotImplementedError

    def choose(self, store: GameStore, rows: np.ndarray) -> np.ndarray:
        """Internal: a card for the seat to move in each of these rows."""
        legal = store.states["legal"][rows]
        chosen, undecided = np.bitwise_count(legal - 1).astype(np.int64), legal & (legal - 1)
        for part in _passes(np.flatnonzero(undecided)):
            chosen[part] = self._pick(store, rows[part], Views.in_rows(store, rows[part]))
        return chosen

    def act(self, view: View) -> int:
        """A legal card for the seat whose view this is."""
        require_turn(view)
        return self.act_batch(Views.of(view)).item()

    def act_batch(self, views: Views) -> np.ndarray:
        """int64 `[n]`: a legal card for each view, or -1 where it has none."""
        store = self._store_of(views)
        chosen = self._pick(store, np.arange(len(views)), views)
        return np.where(store.states["legal"] != 0, chosen, NO_CARD)

    def scores(self, view: View) -> dict[int, float]:
        """The network's probability for each legal card, before any temperature."""
        require_turn(view)
        self.check_fit(view.rules)
        return probabilities(legal_cards(view.action_mask), self._logits(Views.of(view))[0])

    def _pick(self, store: GameStore, rows: np.ndarray, views: Views) -> np.ndarray:
        cards = legal_cards(views.action_mask)  # before the network, which might write into it
        return pick_slots(store.states, rows, self._logits(views), cards, self.temperature)[0]

    def _logits(self, views: Views) -> np.ndarray:
        import torch

        in_training = [part for part in self.module.modules() if part.training]
        try:
            for part in in_training:
                part.training = False
            with (
                users_code(f"agent {self.name} failed", AgentError),
                torch.no_grad(),
                torch.autocast(self._parameter().device.type, enabled=False),
            ):
                logits = self._forward(views)
        finally:
            for part in in_training:
                part.training = True
        if (shape := tuple(getattr(logits, "shape", ()))) != (len(views), CARDS):
            expected = f"logits of shape {[len(views), CARDS]}"
            raise AgentError(f"agent {self.name} must give {expected}, not {list(shape)}")
        found = np.ascontiguousarray(logits.float().cpu().numpy())
        if not (found < np.inf).all():
            raise AgentError(f"agent {self.name} gave logits that are NaN or infinite")
        return found

    def _parameter(self) -> Any:
        """Any one, to tell the network's device and type."""
        import torch

        return next(self.module.parameters(), torch.zeros(0))


class TorchAgent(LogitsAgent):
    """A `torch.nn.Module` as an agent, asked for many games at a time.

    The module runs in evaluation mode, on its own device, and the mask is applied for it.

    Args:
        module: Its `forward(observation, history)` takes int8 tensors `[n, size]` and
            `[n, history, 7]`. If it has only one parameter, it gets the observation as floats. It
            returns logits `[n, 52]`, alone or first in a tuple.
        history: How many of the last plays it gets; see `Views.history`.
        temperature: 0 plays the likeliest card, and 1 samples.
        name: For reports; by default the module's class.
        seed: For `act` and `act_batch`. In our environments it draws on each game's own stream.
    """

    def __init__(
        self, module: Any, history: int = 0, temperature: float = 0, name: str = "", seed: int = 0
    ) -> None:
        if isinstance(module, type) or not all(hasattr(module, a) for a in ("forward", "modules")):
            raise InputError(f"TorchAgent takes a torch.nn.Module, not {brief(module)}")
        super().__init__(module, temperature, name or type(module).__name__, seed)
        self.history = whole_number("history", history, 0, MAX_HISTORY)
        forward = getattr(module, "_orig_mod", module).forward  # inside torch.compile's wrapper
        schema = getattr(forward, "schema", None)  # TorchScript has no Python signature
        named = schema.arguments[1:] if schema else inspect.signature(forward).parameters
        self._takes_history = len(named) > 1
        if history and not self._takes_history:
            raise InputError(f"{self.name}.forward takes no history; give it a second parameter")

    def _forward(self, views: Views) -> Any:
        import torch

        like = self._parameter()
        observation = torch.from_numpy(views.observation).to(like.device)
        if self._takes_history:
            history = torch.from_numpy(views.history(self.history)).to(like.device)
            output = self.module(observation, history)
        else:
            output = self.module(observation.to(like.dtype))
        return output[0] if isinstance(output, tuple | list) else output


class SB3Agent(LogitsAgent):
    """A Stable-Baselines3 or sb3-contrib model in memory, as an agent. The mask is always applied.

    Args:
        model: A PPO, MaskablePPO, A2C or DQN that learned from our observations: the dict, its
            `observation` alone, or the flattened dict.
        temperature: 0 plays the likeliest card, and 1 samples.
        name: For reports; by default the model's class.
        seed: For `act` and `act_batch`. In our environments it draws on each game's own stream.
    """

    def __init__(self, model: Any, temperature: float = 0, name: str = "", seed: int = 0) -> None:
        policy = getattr(model, "policy", None)
        if not any(hasattr(policy, part) for part in ("get_distribution", "q_net")):
            raise InputError(f"SB3Agent takes a model such as MaskablePPO, not {brief(model)}")
        super().__init__(policy, temperature, name or type(model).__name__, seed)

    def _forward(self, views: Views) -> Any:
        policy, space = self.module, self.module.observation_space
        seen: Any = {"action_mask": views.action_mask, "observation": views.observation}
        if space.shape is None:
            seen = {key: seen[key] for key in space.spaces}
        else:
            alone = space.shape == views.observation.shape[1:]
            seen = views.observation if alone else np.concatenate([*seen.values()], axis=1)
        tensors, _ = policy.obs_to_tensor(seen)
        if hasattr(policy, "q_net"):
            return policy.q_net(tensors)
        return policy.get_distribution(tensors).distribution.logits


def legal_cards(masks: np.ndarray) -> np.ndarray:
    """Masks in the form that `pick_slots` takes: each card where it is legal, else NO_CARD."""
    return masks * np.arange(1, CARDS + 1, dtype=np.int8) + np.int8(NO_CARD)


def probabilities(cards: np.ndarray, logits: np.ndarray) -> dict[int, float]:
    logits = logits[cards != NO_CARD].astype(float)
    weights = np.exp(logits - logits.max())
    pairs = zip(cards[cards != NO_CARD].tolist(), (weights / weights.sum()).tolist(), strict=True)
    return dict(sorted(pairs))


def _passes(indices: np.ndarray) -> list[np.ndarray]:
    return [indices[at : at + GAMES_PER_PASS] for at in range(0, len(indices), GAMES_PER_PASS)]

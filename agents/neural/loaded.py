"""A trained network of ours as a torch module, for users to build on."""

import torch
from torch import Tensor, nn

from lingerstone.envs.core.features import row_size, slot_count
from lingerstone.envs.engine.bits import RANKS, SUITS
from lingerstone.helpers.errors import InputError

from .files import CRITIC, AgentFile
from .inference import has_plain_critic
from .network import Critic, Policy
from .torch_modes import seeded


class LoadedNetwork(nn.Module):
    """What `load_network` returns. It gives a logit for each card, where `Policy` has slots.

    Attributes:
        width: The size of the last axis of `suits`.
        temperature: The one that its agent plays at. The logits are not divided by it.
        file: Internal: the agent file that it was made from.
    """

    slot_weights: Tensor

    def __init__(self, file: AgentFile) -> None:
        super().__init__()
        self.file = file
        self.width = file.sizes["width"]
        self.temperature = file.temperature
        self._row_size = row_size(file.rules)
        self._slots = slot_count(file.rules)

        cpu = torch.device("cpu")
        with seeded(0, cpu), cpu:
            self.policy = Policy(file.rules, **file.sizes).float()
            self.critic = Critic(file.rules, self.width, sees_all=False).float()
            self.register_buffer("slot_weights", _slot_weights(), persistent=False)

        arrays = file.blind_to_matches().weights
        weights = {name: torch.tensor(array, device=cpu) for name, array in arrays.items()}
        self.policy.load_state_dict({name: weights[name] for name in file.policy_weights})
        if has_plain_critic(file.weights):
            names = self.critic.state_dict()
            self.critic.load_state_dict({name: weights[CRITIC + name] for name in names})
        else:  # its values are 0 until it has learned better
            for parameter in self.critic.value[-1].parameters():
                nn.init.zeros_(parameter)
        self.eval()

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        """Run the network on `features`, which are `Views.features` as a tensor.

        Any axes before the last two are kept, so it also takes whole sequences.

        Returns:
            `logits`, `[n, 52]` by card id, of which only the legal cards' mean anything; `values`,
            `[n]`, to the seat to move; and `suits`, `[n, 4, width]`, the last layer's activations.
        """
        shape = (SUITS, self._row_size + RANKS)
        if features.shape[-2:] != shape:
            raise InputError(
                f"this network takes the features of {self.file.rules}, which are "
                f"[n, {shape[0]}, {shape[1]}], not {list(features.shape)}"
            )
        rows, held = features.reshape(-1, *shape).split([self._row_size, RANKS], dim=2)
        by_slot, suits = self.policy(rows)
        logits = self.by_card(by_slot.unflatten(1, (SUITS, self._slots)), held)
        games = features.shape[:-2]
        return {
            "logits": logits.view(*games, SUITS * RANKS),
            "values": self.critic(suits).view(games),
            "suits": suits.view(*games, SUITS, self.width),
        }

    def by_card(self, by_slot: Tensor, held: Tensor) -> Tensor:
        """Internal: logits `[n, suit, slot]` as `[n, 52]`, given 1 for each card in hand."""
        return (by_slot.gather(2, self._slots_of(held)) * held).flatten(1)

    def _slots_of(self, held: Tensor) -> Tensor:
        """Each card's slot, `[n, suit, rank]`, given 1 for each card that is in hand.

        Slots fill from both ends of a suit, so a card with `a` higher and `b` lower cards beside it
        has slot `2 * a` or `2 * b + 1`, whichever is less.
        """
        twice_higher, twice_lower = (held @ self.slot_weights).chunk(2, dim=2)
        return torch.minimum(twice_higher, twice_lower + 1).clamp(max=self._slots - 1).long()


def _slot_weights() -> Tensor:
    """`[rank, 2 * ranks]`: counts the higher cards twice, and then the lower cards twice."""
    twos = torch.full((RANKS, RANKS), 2, dtype=torch.float32)
    return torch.cat([twos.tril(-1), twos.triu(1)], dim=1)

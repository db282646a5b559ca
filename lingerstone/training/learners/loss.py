"""PPO's clipped objective (Schulman and others, 2017).

Self-play minimises this loss, plus any terms from the config's `loss`. torch works out the
gradient, so a change here changes what self-play learns. `maskable_ppo` does not use this file: its
loss is sb3-contrib's own, in `MaskablePPO.train`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from lingerstone.training.settings import Ppo

from .minibatch import Minibatch
from .models import NetworkOutputs

ILLEGAL_LOGIT = -1e9  # finite, so that the entropy has no 0 * -inf in it


class Loss(NamedTuple):
    """The scalar to minimise, and named scalars whose means over the minibatches are logged."""

    total: Tensor
    logged: dict[str, Tensor]


def log_probs_of(logits: Tensor, is_legal: Tensor) -> Tensor:
    """Each slot's log probability, `[n, slots]`. It is finite even for a slot that is ruled out."""
    may_be_played = is_legal & (logits != -torch.inf)
    return torch.where(may_be_played, logits, ILLEGAL_LOGIT).log_softmax(1)


def ppo_loss(outputs: NetworkOutputs, batch: Minibatch, ppo: Ppo) -> Loss:
    """The loss on one minibatch, given what the network makes of it with its present weights."""
    all_log_probs = log_probs_of(outputs.logits, batch.action_mask)
    log_probs = all_log_probs.gather(1, batch.actions.unsqueeze(1)).squeeze(1)

    log_ratio = log_probs - batch.log_probs
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - ppo.clip, 1 + ppo.clip)
    policy_loss = -torch.minimum(ratio * batch.advantages, clipped_ratio * batch.advantages).mean()

    value_loss = torch.nn.functional.mse_loss(outputs.values, batch.returns)

    # With illegal slots among them, softmax is much faster than exp.
    entropy = -(all_log_probs.softmax(1) * all_log_probs).sum() / len(log_probs)

    total = policy_loss + ppo.value_weight * value_loss - ppo.entropy * entropy

    with torch.no_grad():
        logged = {
            "entropy": entropy.detach(),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (ratio != clipped_ratio).float().mean(),
            "value_loss": value_loss.detach(),
        }
    return Loss(total, logged)

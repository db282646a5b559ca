"""PPO's clipped objective (Schulman and others, 2017)."""

import torch
from torch import Tensor

from lingerstone.agents.training.settings import Ppo

LOGGED = ("entropy", "approx_kl", "clip_fraction", "value_loss")


def ppo_loss(
    ppo: Ppo,
    logits: Tensor,
    values: Tensor,
    actions: Tensor,
    old_log_probs: Tensor,
    advantages: Tensor,
    returns: Tensor,
) -> tuple[Tensor, Tensor]:
    """The loss for a minibatch whose logits are already masked, and the figures in LOGGED."""
    log_probs = logits.log_softmax(1)
    log_ratio = log_probs.gather(1, actions.unsqueeze(1)).squeeze(1) - old_log_probs
    ratio = log_ratio.exp()
    gain = torch.minimum(ratio * advantages, ratio.clamp(1 - ppo.clip, 1 + ppo.clip) * advantages)
    entropy = -(log_probs.exp() * log_probs).sum() / len(actions)
    value_loss = torch.nn.functional.mse_loss(values, returns)
    loss = ppo.value_weight * value_loss - gain.mean() - ppo.entropy * entropy
    with torch.no_grad():
        clipped = ((ratio - 1).abs() > ppo.clip).float().mean()
        return loss, torch.stack([entropy, (ratio - 1 - log_ratio).mean(), clipped, value_loss])

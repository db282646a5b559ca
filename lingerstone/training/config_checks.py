"""Checking a config's settings against each other: those that clash, and those that do nothing."""

import warnings
from collections.abc import Iterable

from lingerstone.agents.spec_text import split_settings
from lingerstone.helpers.errors import InputError

from .algorithms import LEARNERS
from .init_agent import init_settings
from .settings import MAX_ROLLOUT_DECISIONS, Config, SelfPlay


def refuse_clashes(config: Config) -> None:
    """Refuse settings that are each within their limits, but cannot go together."""
    if config.resolved_rules.hand_size == 1:
        raise InputError("with one card each there is no decision to learn; raise hand_size")
    if config.steps_per_iteration > MAX_ROLLOUT_DECISIONS:
        raise InputError(f"ppo.games * ppo.rollout is over the limit of {MAX_ROLLOUT_DECISIONS:,}")
    if not config.evaluation.against:
        raise InputError("evaluation.against must name at least one agent")
    for key, text in split_settings(config.loss or "")[1]:
        config.argument_reader(f"loss: {key}", text, None)  # to refuse it before a run begins
    _check_network(config)
    if config.workers > config.ppo.games:
        raise InputError("the workers share ppo.games, so there cannot be more of them than that")
    if LEARNERS[config.algorithm].self_play:
        _check_selfplay(config)
    else:
        _check_one_seat_learner(config)


def _check_network(config: Config) -> None:
    network = config.network
    if network.name is None and (network.arguments or network.history):
        raise InputError("network.arguments and network.history need network.class")
    if network.name is not None and config.selfplay.critic != "own_hand":
        raise InputError("selfplay.critic is for our own network; yours gives its own values")


def _check_selfplay(config: Config) -> None:
    selfplay = config.selfplay
    if bool(config.opponents) != (selfplay.opponent_share > 0):
        raise InputError(
            "in self-play, opponents and selfplay.opponent_share go together: "
            "set both, or `opponents: []`"
        )
    if selfplay.opponent_share + selfplay.snapshot_share > 1:
        raise InputError(
            "selfplay.opponent_share and selfplay.snapshot_share add up to more than 1"
        )


def _check_one_seat_learner(config: Config) -> None:
    if config.workers > 1:
        raise InputError("workers needs `algorithm: selfplay`")
    if config.loss is not None:
        raise InputError(
            "loss needs `algorithm: selfplay`, since MaskablePPO's loss is fixed inside "
            "sb3-contrib. With `selfplay.opponent_share: 1`, self-play too plays one seat against "
            "your opponents"
        )
    if config.selfplay != SelfPlay():
        raise InputError("the selfplay settings need `algorithm: selfplay`")
    if config.steps_per_iteration % config.ppo.minibatch == 1:
        # Advantages are divided by their spread in each minibatch, and one alone has none.
        raise InputError("ppo.minibatch would leave a last minibatch of one decision; change it")


def warn_of_ignored_settings(configs: Iterable[Config]) -> None:
    """Warn once of each setting that has no effect in one of these configs."""
    notes = [note for config in configs for note in ignored_settings(config)]
    for note in dict.fromkeys(notes):
        warnings.warn(note, stacklevel=3)


def ignored_settings(config: Config) -> list[str]:
    """A note on each setting that has been changed from its default, and yet has no effect.

    A setting at its default gets none, since a stored config spells out every setting.
    """
    notes = [
        f"{key} has no effect, since {reason}"
        for key, reason in _unused_keys(config).items()
        if _is_changed(config, key)
    ]
    if config.init is not None and init_settings(config.init).temperature is not None:
        notes.append(
            "the temperature in init has no effect, since only the weights are taken; "
            "network.temperature sets how the new agent plays"
        )
    return notes


def _unused_keys(config: Config) -> dict[str, str]:
    """The keys that this config's run will not read, each with the reason."""
    unused = {}
    if config.network.name is not None:
        for key in ("network.width", "network.layers"):
            unused[key] = "network.class builds the network; give it sizes in network.arguments"
    else:
        unused["ppo.sequence"] = "our own network has no memory"
    if config.selfplay.snapshot_share == 0:
        for key in ("selfplay.snapshots", "selfplay.snapshot_every"):
            unused[key] = "selfplay.snapshot_share is 0"
        if config.selfplay.opponent_share == 0:
            unused["selfplay.draw"] = "no seat goes to an opponent or a snapshot"
    if not config.resolved_rules.is_match:
        unused["selfplay.horizon"] = "each episode is a single deal"
    if config.validation.times == 0:
        unused["keep_snapshots"] = "snapshots are saved at validations, and validation.times is 0"
    if config.ppo.minibatch > config.steps_per_iteration:
        unused["ppo.minibatch"] = (
            f"it is more than the {config.steps_per_iteration:,} decisions "
            "of ppo.games * ppo.rollout"
        )
    return unused


def _is_changed(config: Config, dotted_key: str) -> bool:
    section_name, _, key = dotted_key.rpartition(".")
    section = getattr(config, section_name) if section_name else config
    return getattr(section, key) != type(section).model_fields[key].default

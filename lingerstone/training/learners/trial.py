"""Finding out, before a run starts, whether its network and its loss can be trained.

A user's network must learn as it would in a plain torch loop, resume exactly, and play from its
file as it did in training. No list of cases could cover what people build. So the run's own learner
makes one tiny update, saves, and is restored into a second learner, and the two are compared. The
network also gets the check of `neural/soundness.py`, as it will wherever it plays.
"""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import safetensors.numpy
import torch

from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.neural.forward import Forward
from lingerstone.agents.neural.rehearsal import Rehearsal, WatchingUse, sample_episodes
from lingerstone.agents.neural.soundness import require_games_apart, require_sequences_agree
from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.agents.neural.users_network import forward_of, keeping_weights
from lingerstone.envs.players.agents import AgentError
from lingerstone.envs.players.memory import is_tensor, parts_of
from lingerstone.helpers.errors import InputError, UsersCodeError
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.users_code import users_code
from lingerstone.training.algorithms import LEARNERS
from lingerstone.training.settings import Config, Ppo, SelfPlay
from lingerstone.training.torch_settings import choose_device

from .learner import Learner, make_learner
from .model_choice import device_for, make_model
from .selfplay import SelfPlayLearner
from .strays import Strays

TRIAL_GAMES = 4
GAMES_FOR_A_LOSS = 32  # so that a term which picks out some of the rows is likely to find any
TOLERANCE = 2e-4  # see `Rehearsal`
# How many decisions of each episode a network is taken through.
FEW_STEPS = 3
STEPS_WITH_MEMORY = 16
WHOLE_EPISODE = 512  # a cache and an attention mask may differ only in their reach
NEAR_ZERO = 0.01

PLAYS_OTHERWISE = (
    "gives other outputs when it learns than when it plays, as dropout, noise and batch "
    "normalisation do. PPO takes that for a change in the policy, and clips ratios even before the "
    "weights move. Layer normalisation has no such effect"
)


def check_learner(config: Config, init: AgentFile | None) -> None:
    """Refuse what would fail once training had started, and warn of what would mislead."""
    model = make_model(config, choose_device(device_for(config)))
    model.blank(config.steps_per_iteration)  # the rollout must fit in memory
    if init:
        model.start_from(init)
    if config.network.users or config.loss:
        for note in _try_users_code(config, init):
            warnings.warn(note, stacklevel=1)
    if config.compile or config.precision != "float32":  # which the checks above leave off
        speed = {"compile": config.compile, "precision": config.precision}
        with _refusing(config):
            make_learner(_trial_config(config, config.seed).model_copy(update=speed)).iterate(0)


def _try_users_code(config: Config, init: AgentFile | None) -> list[str]:
    """Return the warnings about the user's network and loss."""
    trained = make_learner(_trial_config(config, config.seed), init=init)
    # It has another seed, as the network of a saved agent has before its weights are loaded.
    restored = make_learner(_trial_config(config, derive_seed(config.seed, "restored")))
    with _refusing(config), _checking_gradients(trained, restored):
        trained.iterate(0)
    rehearsal = _rehearsal_of(trained)
    if rehearsal:
        require_games_apart(rehearsal.cut_short(FEW_STEPS))
    with _refusing(config):
        _require_no_late_layers(trained, restored)
        restored.restore(safetensors.numpy.load(safetensors.numpy.save(trained.save())))

    # The order matters: calling a network in training mode may change it, so both copies must
    # have the same calls until the last comparison between them.
    on_network = _compare(rehearsal, restored) if rehearsal else []
    on_loss = []
    if config.loss:
        assert isinstance(trained, SelfPlayLearner) and isinstance(restored, SelfPlayLearner)
        with _refusing(config):
            on_loss = _try_loss(trained, restored, network_is_sound=not on_network)
    if rehearsal:
        _require_no_strays(rehearsal)
        on_network = list(dict.fromkeys(on_network + _try_network(rehearsal, restored)))
        if _reads_empty_history(rehearsal):
            on_network.append("reads history, which holds no plays until network.history is set")
    has_set_sequence = config.ppo.sequence != Ppo().sequence
    if has_set_sequence and trained.model.has_sequence:
        on_network.append("learns from whole episodes, so ppo.sequence has no effect")
    elif has_set_sequence and config.network.users and not trained.model.has_memory:
        on_network.append("has no initial_memory, so ppo.sequence has no effect")
    return [
        *(f"the network {config.network.name} {note}" for note in on_network),
        *(f"the loss {config.loss} {note}" for note in on_loss),
    ]


@contextlib.contextmanager
def _refusing(config: Config) -> Iterator[None]:
    """Turn any failure into one that names the user's network and loss."""
    network = f"the network {config.network.name}" if config.network.users else "our network"
    refusal = f"{network} cannot be trained"
    if config.loss:
        refusal += f" with the loss {config.loss}"
    try:
        with users_code(refusal):
            yield
    except UsersCodeError as error:
        cause = error.__cause__
        if isinstance(cause, InputError):  # it is plain enough without its type
            raise UsersCodeError(f"{refusal}: {cause}") from cause
        raise


def _trial_config(config: Config, seed: int) -> Config:
    """The same learner, network and loss, for one minibatch, and without snapshots.

    The run's own opponents may be slow, so they play only if there is a loss to read their labels.
    """
    games = GAMES_FOR_A_LOSS if config.loss else TRIAL_GAMES
    rollout = 3 * config.resolved_rules.players  # long enough for some seat to decide three times
    sizes = {"games": games, "rollout": rollout, "minibatch": games * rollout, "sequence": rollout}
    changes = {
        "seed": seed,
        "steps": 1,
        "precision": "float32",
        "compile": False,
        "workers": 1,
        "selfplay": config.selfplay.model_copy(update={"snapshot_share": 0}),
        "ppo": config.ppo.model_copy(update={**sizes, "epochs": 1}),
    }
    if not config.loss:
        changes["opponents"] = () if LEARNERS[config.algorithm].self_play else ("random",)
        changes["selfplay"] = SelfPlay()
    return config.model_copy(update=changes)


@contextlib.contextmanager
def _checking_gradients(learner: Learner, other: Learner) -> Iterator[None]:
    """Within this, a gradient that should not be taken is refused before it can move a weight.

    A parameter that all copies share, such as a teacher's, is harmless while it gets none.
    """
    of_other = set(map(id, other.parameters))

    def check(name: str, is_shared: bool, gradient: torch.Tensor | None) -> None:
        if is_shared:  # snapshots, saved agents and later runs would all follow it
            raise InputError(
                f"every copy of it has the very same {name}. Make that in __init__, if need be "
                "with copy.deepcopy, or freeze it with requires_grad_(False)"
            )
        if gradient is not None and gradient.layout != torch.strided:
            raise InputError(
                f"{name} has a sparse gradient, which Adam cannot take; leave out sparse=True"
            )

    with contextlib.ExitStack() as hooks:
        for name, parameter in learner.model.networks.named_parameters():
            if parameter.requires_grad:
                hook = partial(check, name.removeprefix("policy."), id(parameter) in of_other)
                hooks.enter_context(parameter.register_hook(hook))
        yield


def _require_no_late_layers(trained: Learner, unused: Learner) -> None:
    at_first = dict(unused.model.networks.named_parameters())
    for name, _ in trained.model.networks.named_parameters():
        if name not in at_first:
            raise InputError(
                f"{name.removeprefix('policy.')} is made during a call, which is too late for the "
                "optimiser, so it would never learn. Make that layer in __init__"
            )


def _rehearsal_of(learner: Learner) -> Rehearsal | None:
    """None for our own network, and at a table where nobody ever has a choice."""
    network = learner.config.network.users
    if not network:
        return None
    module = learner.model.policy
    forward = forward_of(module, network)
    longest = WHOLE_EPISODE if forward.has_memory or forward.has_sequence else FEW_STEPS
    episodes = sample_episodes(learner.rules, longest)
    return Rehearsal(forward, module, episodes, TOLERANCE) if episodes else None


def _require_no_strays(rehearsal: Rehearsal) -> None:
    strays = Strays(rehearsal.module)
    for _ in range(2):
        judgement = rehearsal.first_step(learning=True)
        if (stray := strays.find([judgement.logits, judgement.values])) is not None:
            raise InputError(
                f"the network {rehearsal.caller.name} uses a weight of shape {list(stray.shape)} "
                "that is not among its parameters, and so would never learn. Make it an attribute "
                "in __init__, and keep layers in an nn.ModuleList, not a list. If it is meant to "
                "stay as it is, freeze it with requires_grad_(False)"
            )


# Each note below is the rest of a sentence that begins with the network's or the loss's name.


def _compare(trained: Rehearsal, restored_learner: Learner) -> list[str]:
    """Run both networks on the same positions, as they play and as they learn."""
    trained = trained.cut_short(FEW_STEPS)
    restored = dataclasses.replace(trained, module=restored_learner.model.policy)
    games = trained.games
    notes = []

    playing = trained.answers(games)
    plays_alike = trained.agree(playing, restored.answers(games))
    learning = trained.answers(games, seed=1, learning=True)
    learns_alike = trained.agree(learning, restored.answers(games, seed=1, learning=True))

    # One with its own source of noise does not play alike even twice running.
    if not plays_alike and restored.agree(restored.answers(games), restored.answers(games)):
        raise InputError(
            f"the network {trained.caller.name} gives other outputs once it has been saved "
            "and loaded, so the saved agent would not be the one that was trained. All that it "
            "draws at random or changes must be in its state_dict, as a parameter or a persistent "
            "buffer"
        )
    if not (plays_alike and learns_alike):
        notes.append(
            "depends on something that is neither in its state_dict nor drawn from a global "
            "random stream, so a resumed run will differ from an unbroken one"
        )
    if not trained.agree(playing, learning):
        notes.append(PLAYS_OTHERWISE)
    return notes


def _try_loss(
    trained: SelfPlayLearner, restored: SelfPlayLearner, network_is_sound: bool
) -> list[str]:
    """Work out both learners' losses on the same minibatch."""
    experience = trained.play_rollout(is_last=True)
    if experience is None:
        return []
    minibatch = next(trained.minibatches(experience))
    logged = []
    for learner in (trained, restored):
        learner.model.begin_learning()
        with seeded(0, learner.device):
            logged.append(
                {name: float(one) for name, one in learner.loss_on(minibatch).logged.items()}
            )

    notes = []
    if trained.users_loss and not trained.users_loss.has_had_gradient:
        notes.append("gave no term that has a gradient, so it is logged but changes nothing")
    first, second = logged
    repeats = first.keys() == second.keys() and all(
        math.isclose(first[name], second[name], rel_tol=TOLERANCE) for name in first
    )
    if network_is_sound and not repeats:
        notes.append(
            "keeps something that a checkpoint does not hold, so a resumed run may differ from an "
            "unbroken one. Make it a torch.nn.Module, and keep all its state in its state_dict"
        )
    return notes


def _try_network(trained: Rehearsal, spare: Learner) -> list[str]:
    """Check it as it may become, since a layer that starts at zero hides any fault before it."""
    with keeping_weights(spare.model.policy) as weights, seeded(0, spare.device):
        for weight in weights:
            if (weight.abs() < NEAR_ZERO).all():
                spread = weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.3
                weight.add_(spread * torch.randn_like(weight))
        # If it fails or overflows, that may be the fault of those weights.
        with contextlib.suppress(AgentError):
            return _check(dataclasses.replace(trained, module=spare.model.policy))
    return _check(trained)


def _check(rehearsal: Rehearsal) -> list[str]:
    forward = rehearsal.caller
    assert isinstance(forward, Forward)
    require_games_apart(rehearsal.cut_short(STEPS_WITH_MEMORY))
    if forward.has_sequence:
        return [] if require_sequences_agree(rehearsal, forward) else [PLAYS_OTHERWISE]
    return _try_memory(rehearsal) if forward.has_memory else []


def _reads_empty_history(rehearsal: Rehearsal) -> bool:
    """Whether it does more with such a history than to name it, or to ask for its shape."""
    forward = rehearsal.caller
    assert isinstance(forward, Forward)
    if forward.history != 0:
        return False
    inputs = rehearsal.tensors(forward.arrays(rehearsal.views(rehearsal.games, 0)))
    memory = rehearsal.first_memory(rehearsal.games)
    with rehearsal.running(seed=0), WatchingUse(inputs["history"]) as watch:
        forward(rehearsal.module, inputs, memory)
    return watch.saw_use


def _try_memory(rehearsal: Rehearsal) -> list[str]:
    """See whether it can learn to use its memory, one step of a sequence after another."""
    games = rehearsal.games
    short = rehearsal.cut_short(FEW_STEPS)
    # A minibatch may end on its one longest sequence, which batch normalisation cannot take.
    short.answers(games[:1], learning=True)

    notes = []
    # A memory may count only once a deal has ended, so whole episodes are tried if need be.
    if rehearsal.steps > 1 and all(
        np.array_equal(ours, theirs)
        for one in (short, rehearsal)
        for ours, theirs in zip(one.answers(games), one.answers(games, forget=True), strict=True)
    ):
        notes.append("gave the same outputs with its initial memory as with the next one")
    if _detaches_memory(rehearsal):
        notes.append(
            "returns a memory that has no gradient, so it cannot learn what to remember. Do not "
            "detach it: the learner does so at the start of each sequence"
        )
    return notes


def _detaches_memory(rehearsal: Rehearsal) -> bool:
    """Whether its memory has no gradient, though it depends on the weights, as a tally does not."""

    def next_memory() -> list[torch.Tensor]:
        return list(filter(is_tensor, parts_of(rehearsal.first_step(learning=True).memory)))

    before = next_memory()
    if any(part.requires_grad for part in before):
        return False
    with keeping_weights(rehearsal.module) as weights:
        for weight in weights:
            weight *= 0.9
        return not all(map(torch.equal, before, next_memory()))

"""Finding out, before a run starts, whether its network and its loss can be trained.

A user's network must learn as it would in a plain torch loop, resume exactly, and play from its
file as it did in training. No list of cases could cover what people build. So the run's own learner
makes one tiny update, saves, and is restored into a second learner, and the two are compared.
"""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np
import safetensors.numpy
import torch

from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.envs.core.memory import Memory, copy_of, is_tensor, parts_of, take_rows
from lingerstone.helpers.errors import InputError, UsersCodeError
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.users_code import users_code
from lingerstone.training.algorithms import LEARNERS
from lingerstone.training.settings import Config, Ppo, SelfPlay
from lingerstone.training.torch_settings import choose_device

from .learner import Learner, make_learner
from .models import Inputs, Model, make_model
from .rollout import Minibatch
from .selfplay import SelfPlayLearner

TRIAL_GAMES = 4
GAMES_FOR_A_LOSS = 32  # so that a term which picks out some of the rows is likely to find any
# Outputs count as the same if they differ by no more than this share of the largest.
ROUNDING = 1e-4
HARMLESS_LOG_RATIO = 0.01  # batches of other sizes round differently, above all on a GPU


def check_learner(config: Config, init: AgentFile | None) -> None:
    """Refuse what would fail once training had started, and warn of what would mislead."""
    model = make_model(config, choose_device(config.device))
    model.blank(config.steps_per_iteration)  # the rollout must fit in memory
    if init:
        model.start_from(init)
    if config.network.users or config.loss:
        for note in _try_users_code(config, init):
            warnings.warn(note, stacklevel=1)


def _try_users_code(config: Config, init: AgentFile | None) -> list[str]:
    """Return the warnings about the user's network and loss."""
    trained = make_learner(_trial_config(config, config.seed), init=init)
    for name, parameter in trained.model.networks.named_parameters():
        if parameter.requires_grad:
            _refuse_sparse_gradient(name.removeprefix("policy."), parameter)
    # It has another seed, as the network of a saved agent has before its weights are loaded.
    restored = make_learner(_trial_config(config, derive_seed(config.seed, "restored")))
    with _refusing(config):
        trained.iterate(0)
        restored.restore(safetensors.numpy.load(safetensors.numpy.save(trained.save())))

    # The order matters: calling a network in training mode may change it, so both copies must
    # have the same calls until the last comparison between them.
    on_network = _compare(trained, restored) if config.network.users else []
    on_loss = []
    if isinstance(trained, SelfPlayLearner) and isinstance(restored, SelfPlayLearner):
        with _refusing(config):
            if config.loss:
                on_loss = _try_loss(trained, restored, network_is_sound=not on_network)
            if trained.model.has_memory:
                on_network += _try_memory(trained)
    has_set_sequence = config.ppo.sequence != Ppo().sequence
    if has_set_sequence and config.network.users and not trained.model.has_memory:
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
        "workers": 1,
        "selfplay": config.selfplay.model_copy(update={"snapshot_share": 0}),
        "ppo": config.ppo.model_copy(update={**sizes, "epochs": 1}),
    }
    if not config.loss:
        changes["opponents"] = () if LEARNERS[config.algorithm].self_play else ("random",)
        changes["selfplay"] = SelfPlay()
    return config.model_copy(update=changes)


def _refuse_sparse_gradient(name: str, parameter: torch.nn.Parameter) -> None:
    """The update would fail anyway, but with a message that names no parameter."""

    def check(parameter: torch.Tensor) -> None:
        if parameter.grad is not None and parameter.grad.layout != torch.strided:
            raise InputError(
                f"{name} has a sparse gradient, which Adam cannot take; leave out sparse=True"
            )

    parameter.register_post_accumulate_grad_hook(check)


# Each note below is the rest of a sentence that begins with the network's or the loss's name.


def _compare(trained: Learner, restored: Learner) -> list[str]:
    """Run both networks on the same positions, as they play and as they learn."""
    inputs = _present_inputs(trained)
    notes = []

    playing = _outputs(trained, inputs, learning=False, seed=0)
    plays_alike = _same(playing, _outputs(restored, inputs, learning=False, seed=0))
    learning = _outputs(trained, inputs, learning=True, seed=1)
    learns_alike = _same(learning, _outputs(restored, inputs, learning=True, seed=1))

    if not plays_alike and _repeats_itself(restored, inputs):
        raise InputError(
            f"the network {trained.config.network.name} gives other outputs once it has been saved "
            "and loaded, so the saved agent would not be the one that was trained. All that it "
            "draws at random or changes must be in its state_dict, as a parameter or a persistent "
            "buffer"
        )
    if not (plays_alike and learns_alike):
        notes.append(
            "depends on something that is neither in its state_dict nor drawn from torch's or "
            "NumPy's global random stream, so a resumed run will differ from an unbroken one"
        )
    if not _same(playing, learning):
        notes.append(
            "gives other outputs when it learns than when it plays, as dropout and batch "
            "normalisation do. PPO takes that for a change in the policy, and clips ratios even "
            "before the weights move. Layer normalisation has no such effect"
        )
    return notes


def _try_loss(
    trained: SelfPlayLearner, restored: SelfPlayLearner, network_is_sound: bool
) -> list[str]:
    """Work out both learners' losses on the same minibatch."""
    found = _next_minibatch(trained)
    if found is None:
        return []
    logged = []
    for learner in (trained, restored):
        learner.model.begin_learning()
        with seeded(0, learner.device):
            logged.append(list(learner.loss_on(found).logged.values()))

    notes = []
    if trained.users_loss and not trained.users_loss.has_had_gradient:
        notes.append("gave no term that has a gradient, so it is logged but changes nothing")
    if network_is_sound and not _same(*logged):
        notes.append(
            "keeps something that a checkpoint does not hold, so a resumed run may differ from an "
            "unbroken one. Make it a torch.nn.Module, and keep all its state in its state_dict"
        )
    return notes


def _try_memory(learner: SelfPlayLearner) -> list[str]:
    """Check that the memory is all that the network carries, and that it can learn to use it."""
    model = learner.model
    inputs = _present_inputs(learner)
    _require_rows_apart(learner, inputs)

    notes = []
    found = _next_minibatch(learner)
    if found is not None and not _replays_as_played(model, found):
        notes.append(
            "gives other outputs when it goes through the same sequence again. PPO takes that for "
            "a change in the policy, and clips ratios even before the weights move. It should "
            "draw nothing at random, and keep all that it remembers in its memory"
        )

    with seeded(0, model.device):
        first = model(model.tensors(inputs), _first_memory(model, inputs))
        second = model(model.tensors(inputs), copy_of(first.memory))
    floats = [one for one in parts_of(first.memory) if is_tensor(one) and one.is_floating_point()]
    if floats and not any(part.requires_grad for part in floats):
        notes.append(
            "returns a memory that has no gradient, so it cannot learn what to remember. Do not "
            "detach it: the learner does so at the start of each sequence"
        )
    if torch.equal(first.logits, second.logits) and torch.equal(first.values, second.values):
        notes.append("gave the same outputs with its initial memory as with the next one")

    # A minibatch may end on its one longest sequence, which batch normalisation cannot take.
    model.begin_learning()
    one_row = take_rows(dict(inputs), np.arange(1))
    with users_code("a sequence's last step may have only one row"):
        model(model.tensors(one_row), _first_memory(model, one_row))
    return notes


def _require_rows_apart(learner: Learner, inputs: Inputs) -> None:
    """One game's outputs must stay the same when all the games around it are changed."""
    if not _repeats_itself(learner, inputs):
        return
    games = len(learner.seeds)
    middle = games // 2
    all_like_middle = take_rows(dict(inputs), np.full(games, middle))
    before = _outputs(learner, inputs, learning=False, seed=0)
    after = _outputs(learner, all_like_middle, learning=False, seed=0)
    if not _same([one[middle] for one in before], [one[middle] for one in after]):
        raise InputError(
            "its outputs for a game depend on the other rows of the call, so one seat could learn "
            "another's cards. Each row is one step of a separate game. nn.GRU and nn.LSTM read the "
            "rows of a 2-D input as steps in time, while nn.GRUCell and nn.LSTMCell do not"
        )


def _replays_as_played(model: Model, minibatch: Minibatch) -> bool:
    """Whether the sequences that it has just played give the same log probabilities again."""
    model.networks.eval()
    with torch.no_grad():
        logits = minibatch.run(model, model.network).logits
    all_log_probs = logits.masked_fill(~minibatch.action_mask, -torch.inf).log_softmax(1)
    log_probs = all_log_probs.gather(1, minibatch.actions.unsqueeze(1)).squeeze(1)
    return torch.allclose(log_probs, minibatch.log_probs, rtol=0, atol=HARMLESS_LOG_RATIO)


def _next_minibatch(learner: SelfPlayLearner) -> Minibatch | None:
    """All of a new rollout, played with the present weights, if it has anything to learn from."""
    experience = learner.play_rollout()
    return None if experience is None else next(learner.minibatches(experience))


def _present_inputs(learner: Learner) -> Inputs:
    inputs, cards = learner.model.blank(len(learner.seeds))
    learner.model.encode(learner.arena.store, inputs, cards)
    return inputs


def _first_memory(model: Model, inputs: Inputs) -> Memory:
    """It is the same every time, even if the network draws it at random."""
    if not model.has_memory:
        return None
    with seeded(0, model.device):
        return copy_of(model.first_memory(model.network, np.arange(len(inputs["observation"]))))


def _outputs(learner: Learner, inputs: Inputs, learning: bool, seed: int) -> list[torch.Tensor]:
    """Its logits and values. With memory they are of a second step, so the memory counts too."""
    model = learner.model
    model.policy.train(learning)
    with seeded(seed, model.device), torch.set_grad_enabled(learning):
        outputs = model(model.tensors(inputs), _first_memory(model, inputs))
        if model.has_memory:
            outputs = model(model.tensors(inputs), outputs.memory)
    return [outputs.logits.detach(), outputs.values.detach()]


def _repeats_itself(learner: Learner, inputs: Inputs) -> bool:
    """Whether it plays alike twice running. One with its own source of noise does not."""
    first = _outputs(learner, inputs, learning=False, seed=0)
    return _same(first, _outputs(learner, inputs, learning=False, seed=0))


def _same(first: list[torch.Tensor], second: list[torch.Tensor]) -> bool:
    if len(first) != len(second):
        return False
    for one, other in zip(first, second, strict=True):
        largest = float(one.nan_to_num(neginf=0).abs().max())
        if not torch.allclose(one, other, rtol=0, atol=ROUNDING * largest):
            return False
    return True

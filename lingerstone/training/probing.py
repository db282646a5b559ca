"""What a probe asks of a run's network, loss, opponents and `init`, which its config only names.

The answers are kept in the run's folder. Every way of coming back to a run asks them again: to
resume it, and to count it as done in a sweep or in `exploit`.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from lingerstone._version import __version__
from lingerstone.agents.names import is_built_in
from lingerstone.agents.neural.answers import network_answers
from lingerstone.agents.neural.files import AGENT_FILE, AgentFile, read_agent_file
from lingerstone.agents.neural.trained import class_probe
from lingerstone.agents.neural.users_network import build_network, keeping_weights
from lingerstone.agents.spec_text import split_settings
from lingerstone.agents.specs import built_in, make_bot
from lingerstone.evaluation.probing import agent_probe
from lingerstone.evaluation.results.stored import read_json
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, plain_name
from lingerstone.helpers.probes import Answers, Probe, global_generators, numbers

from .config import Config, agent_names
from .init_agent import init_file
from .learners.learner import make_learner, part_of
from .objects import keywords_of
from .run_folder import PROBES, has_checkpoint, has_steps_left, is_finished
from .torch_settings import torch_settings

VERSION = 1
GAMES = 16
ROLLOUT = 48
MOST_ITERATIONS = 64  # to wait for one that has something to learn from
NUDGE = 0.02

Probes = dict[str, Probe]
"""By the name that the config has for the thing."""


def probes_of(config: Config, with_init: bool = True) -> Probes:
    """One for each thing that could change while the config stays the same. Nothing is asked yet.

    The answers depend on neither the seed, nor anything else that may change on resuming. They
    may depend on the things that come earlier in the dict.
    """
    rules = config.resolved_rules
    probes = {
        name: agent_probe(f"the opponent {name}", config.agent(name), rules)
        for name in agent_names(config)
        if not _is_pinned(name)
    }
    if with_init and (init := init_file(config)):
        probes["the weights of init"] = Probe(
            f"init {config.init}", partial(dict, identity=init.identity)
        )
    if name := config.network.name:
        probes[name] = Probe(f"the network {name}", partial(_of_network, config))
    if config.loss_code:
        probes[config.loss_code.name] = Probe(f"the loss {config.loss}", partial(_of_loss, config))
    return probes


def _is_pinned(name: str) -> bool:
    """Whether this is an agent of ours that holds no other, and so plays alike in every release."""
    head, _ = split_settings(name)
    return is_built_in(head) and plain_name(head) != "lookahead"


def kept_answers(folder: Path) -> dict[str, Answers] | None:
    """Those in a run's folder. It is None for a run of a release that kept none."""
    return read_json(folder / PROBES).get("answers") if (folder / PROBES).exists() else None


def has_begun(folder: Path) -> bool:
    return has_checkpoint(folder) or is_finished(folder)


def require_same_code(folder: Path, config: Config, probes: Probes) -> None:
    """Refuse a run that was trained so far by something else than these probes are for."""
    work, otherwise = f"{folder} holds a run", "Put it back as it was, or train in another folder"
    kept = (has_begun(folder) and kept_answers(folder)) or {}
    for name, probe in probes.items():
        if name in kept:
            probe.require(kept[name], work, otherwise)
    # Some changes, such as a limit on the logits, show only once the weights have grown.
    file = _agent_so_far(folder)
    if file and file.answers:
        class_probe(file, config.network_class).require(file.answers, work, otherwise)


def _agent_so_far(folder: Path) -> AgentFile | None:
    try:
        return read_agent_file(folder / AGENT_FILE)
    except InputError:  # a run can go on without one
        return None


def keep_answers(folder: Path, config: Config, probes: Probes) -> None:
    """Keep them with a run that is about to train, unless it has those that it began with."""
    has_them = has_begun(folder) and (folder / PROBES).exists()
    if probes and not has_them and has_steps_left(folder, config):
        answers = {name: probe.answers for name, probe in probes.items()}
        files.replace(folder / PROBES, json.dumps({"version": VERSION, "answers": answers}))


def _of_network(config: Config) -> Answers:
    """How it starts, plays and learns."""
    network, rules = config.network.users, config.resolved_rules
    assert network
    with torch_settings(threads=1), global_generators(0):
        module = build_network(network, rules, 0, config.network_class)
        starts = _summaries([one.detach().real.double().numpy() for one in module.parameters()])
        with _zeros_nudged(module):
            plays = network_answers(module, network, rules)
    return {"starts": starts, **plays, **_learning(config.model_copy(update={"loss": None}))}


def _of_loss(config: Config) -> Answers:
    """The keywords of a `partial` count too, since one may matter only late in training."""
    assert config.loss_code
    keywords = keywords_of(config.loss_code.thing)
    return _learning(config) | ({"keywords": keywords} if keywords else {})


def _learning(config: Config) -> Answers:
    """The gradient and the user's terms in a small first iteration, in which no weight moves.

    These depend on our own learner too, so only the same release can compare them.
    """
    with torch_settings(threads=1), global_generators(0):
        learner = make_learner(_small(config))
        with _zeros_nudged(learner.model.networks):
            for iteration in range(MOST_ITERATIONS):
                figures = learner.iterate(iteration)
                if figures["decisions"]:
                    break
        adam = part_of(learner.save(), "adam")
    gradients = [array for name, array in adam.items() if name.endswith(".exp_avg")]
    terms = sorted(value for name, value in figures.items() if name.startswith("loss/"))
    answers = {"gradient": _summaries(gradients), "terms": str(len(terms))}
    answers |= {f"term {number}": numbers(term) for number, term in enumerate(terms)}
    return {f"{question} in {__version__}": answer for question, answer in answers.items()}


def _small(config: Config) -> Config:
    """The same learner on the CPU. Any opponent that may be slow, or change, plays as `random`."""
    stand_ins = {
        name: built_in("random")
        for name in agent_names(config)
        if not _is_pinned(name) or make_bot(built_in(name)).needs_history
    }
    objects = dataclasses.replace(config.objects, agents=config.objects.agents | stand_ins)
    ppo = {
        "games": GAMES,
        "rollout": ROLLOUT,
        "minibatch": GAMES * ROLLOUT // 4,
        "epochs": 1,
        "learning_rate": 0,
        "max_gradient": 1000,  # clipping would hide the gradient's size
    }
    changes = {
        "seed": 0,
        "steps": GAMES * ROLLOUT * MOST_ITERATIONS,
        "device": "cpu",
        "precision": "float32",
        "compile": False,
        "threads": 1,
        "workers": 1,
        "ppo": config.ppo.model_copy(update=ppo),
    }
    return config.model_copy(update=changes).with_objects(objects)


@contextlib.contextmanager
def _zeros_nudged(module: torch.nn.Module) -> Iterator[None]:
    """A layer that starts at zero would hide all that comes before it."""
    chance = torch.Generator().manual_seed(0)
    with keeping_weights(module) as weights:
        for weight in weights:
            if not weight.any():
                weight.add_(NUDGE * torch.randn(weight.shape, generator=chance))
        yield


def _summaries(arrays: list[np.ndarray]) -> Answers:
    """One number for each array, which moves with its size and with its direction."""
    chance = np.random.RandomState(0)  # whose numbers are the same in every version of NumPy
    rows = [array.real.ravel().astype(float) for array in arrays]
    return numbers([4 * np.linalg.norm(row) + row @ chance.randn(len(row)) for row in rows])

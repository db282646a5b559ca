"""Self-play with a network that has memory."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import ROOT, TINY_RUN, child_environment, iterations_saved, set_flags, stored, wait_for
from networks import WIDTH, Remembers
from torch import nn

import lingerstone
from lingerstone import InputError
from lingerstone.envs.objects import Game
from lingerstone.envs.players.asking import BotInOneGame
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.learners.trial import check_learner
from lingerstone.training.objects import Objects
from lingerstone.training.torch_settings import torch_settings

pytestmark = pytest.mark.usefixtures("reports_without_curves")

TINY_USERS_RUN = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
SERIES = {"deals": 3, "scoring": "win", "at_limit": "void", "max_plays": 16}
TABLES = {
    "short deals": {"game": "linger_longer"},
    "truncated deals": {"game": "rolling_stone", "rules": {"max_plays": 40}},
    "series": {"game": "rolling_stone", "rules": SERIES},
    "series beside rivals": {
        "game": "rolling_stone",
        "rules": SERIES,
        "opponents": ["population"],
        "selfplay": {"opponent_share": 0.3, "snapshot_share": 0.3, "snapshot_every": 1},
    },
}


@pytest.fixture(autouse=True)
def _as_in_training():
    with torch_settings(threads=1):
        yield


def config_for(network, table="series", **settings):
    small = {"ppo.games": 6, "ppo.rollout": 20, "ppo.minibatch": 40, "ppo.sequence": 4}
    given = {"algorithm": "selfplay", "device": "cpu", "network.class": network, **small}
    objects = Objects()
    return load_config(TABLES[table], objects.name_all_in(given | settings), objects=objects)


def log_probs_now(learner, minibatch):
    logits = minibatch.run(learner.model, learner.model.network).logits
    policy = torch.distributions.Categorical(
        logits=logits.masked_fill(~minibatch.action_mask, -1e9)
    )
    return policy.log_prob(minibatch.actions)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("network", ["networks:Remembers", "networks:ManyParts"])
def test_it_learns_from_the_log_probabilities_that_it_played_by(network, table):
    learner = make_learner(config_for(network, table))
    learner.iterate(0)
    learner.play_rollout()  # what this one carries on was played by the present weights
    for _ in range(3):
        experience = learner.play_rollout()
        learner.model.begin_learning()
        minibatches = list(learner.minibatches(experience))
        for minibatch in minibatches:
            now = log_probs_now(learner, minibatch)
            torch.testing.assert_close(now, minibatch.log_probs, atol=1e-5, rtol=0)

        # Each decision with a known outcome is there once, and there is no padding.
        learned = torch.cat([minibatch.log_probs for minibatch in minibatches])
        usable = experience.batch.log_probs[experience.rows]
        assert sorted(learned.tolist()) == sorted(usable.tolist())
        assert 1 < max(len(minibatch.packing.step_sizes) for minibatch in minibatches) <= 4


@pytest.mark.parametrize("table", ["short deals", "truncated deals", "series"])
def test_the_learner_plays_as_an_agent_does_that_keeps_one_memory_for_each_seat(table):
    """The agent replays each game from its seed, across rollouts, deals and episodes."""
    learner = make_learner(config_for("networks:Remembers", table, **{"network.history": 5}))
    agent = lingerstone.TorchAgent(learner.model.policy, history=5)
    seeds, cards, log_probs = [], [], []
    decide = learner.model.decide

    def watched_decide(store, *arguments):
        seeds.append(store.states["seed"].copy())
        return decide(store, *arguments)

    learner.model.decide = watched_decide
    for _ in range(3):
        batch = learner.play_rollout().batch
        cards += batch.actions[-120:].view(20, 6).tolist()
        log_probs += batch.log_probs[-120:].view(20, 6).tolist()

    episodes = 0
    for row in range(2):
        seed = None
        for step in range(len(cards)):
            if seeds[step].item(row) != seed:
                seed = seeds[step].item(row)
                game, bot = Game(learner.rules, seed), BotInOneGame(agent, seed)
                episodes += 1
            while len(game.legal) == 1:
                game.play(game.legal[0])
            chance = bot.opinion(game.view())[cards[step][row]]
            assert np.log(chance) == pytest.approx(log_probs[step][row], abs=1e-4)
            bot.follow(game.view())
            game.play(cards[step][row])
    assert episodes > 2


def test_the_gradient_flows_back_along_one_sequence_and_into_a_learned_initial_memory():
    learner = make_learner(config_for("networks:Remembers", **{"ppo.minibatch": 120}))
    [minibatch] = learner.minibatches(learner.play_rollout())
    network = learner.model.network
    read = []
    network.read.register_forward_hook(lambda _layer, _inputs, output: read.append(output))
    values = minibatch.run(learner.model, network).values

    sequence = [0]
    while (row := minibatch.packing.next_rows()[sequence[-1]]) >= 0:
        sequence.append(row)
    *gradients, of_start = torch.autograd.grad(values[sequence[-1]], [*read, network.start])
    assert torch.cat(gradients).any(1).nonzero().flatten().tolist() == sequence
    assert len(sequence) == 4
    assert minibatch.packing.starts.begins_episode[0] and of_start.any()


class Recalls(nn.Module):
    """It sees one bit at its first decision, and nothing after. It plays lowest or highest."""

    def __init__(self, rules, cut):
        super().__init__()
        self.cut = cut
        self.cell = nn.GRUCell(2, 8)
        self.head = nn.Linear(8, 3)

    def initial_memory(self, n):
        return torch.zeros(n, 8), torch.ones(n, dtype=torch.bool)

    def forward(self, observation, memory, action_mask):
        hidden, is_first = memory
        cue = (2 * cue_in(observation) - 1) * is_first
        hidden = self.cell(torch.stack([cue, is_first.float()], 1), hidden * (not self.cut))
        out = self.head(hidden)
        place = action_mask.cumsum(1)
        is_highest = place == place[:, -1:]
        logits = torch.where(place == 1, out[:, :1], torch.where(is_highest, out[:, 1:2], -30))
        return logits, out[:, 2], (hidden, torch.zeros_like(is_first))


def cue_in(observation):
    """Whether the seat holds an odd number of the cards with even ids."""
    return observation[:, :52:2].sum(1) % 2


def share_recalled(cut):
    """Train with a reward for playing high if the cue was 1, and low if it was 0.

    The first decision, at which the cue is in sight, earns nothing. So only the gradient through
    time can teach the network to store it.
    """
    settings = {"ppo.games": 64, "ppo.rollout": 16, "ppo.minibatch": 256, "ppo.sequence": 8}
    settings |= {"ppo.learning_rate": 0.03, "ppo.gamma": 0, "network.arguments": {"cut": cut}}
    learner = make_learner(config_for(Recalls, "truncated deals", **settings))
    rollout, play_cards = learner._rollout, learner._rollout._play_cards
    cues = {}
    recalled = []

    def play_for_our_reward(step, games, cards):
        seeds = learner.arena.states["seed"].tolist()
        play_cards(step, games, cards)
        rewards = rollout.steps.rewards[step]
        rewards[:] = 0
        columns, rows = learner._decisions.columns, rollout._rows_of(step, games)
        shown = cue_in(columns["observation"][rows].numpy())
        is_highest = cards == columns["cards"][rows].numpy().max(1)
        for row, seat in enumerate(rollout.steps.seats[step].tolist()):
            if (seeds[row], seat) in cues:
                recalled.append(is_highest[row] == cues[seeds[row], seat])
                rewards[row, seat] = recalled[-1]
            else:
                cues[seeds[row], seat] = shown[row]

    rollout._play_cards = play_for_our_reward
    for iteration in range(25):
        learner.iterate(iteration)
    return np.mean(recalled[-3000:])


def test_it_learns_what_takes_memory_and_the_same_network_with_its_memory_cut_does_not():
    assert share_recalled(cut=False) > 0.9
    assert share_recalled(cut=True) < 0.6


@pytest.mark.parametrize("iterations", [0, 2])
@pytest.mark.parametrize("network", ["networks:Remembers", "networks:ManyParts"])
def test_a_learner_resumes_with_its_memories_and_those_of_its_snapshots(network, iterations):
    config = config_for(network, "series beside rivals", loss="losses:KeepsState")
    learner = make_learner(config)
    for iteration in range(iterations):
        learner.iterate(iteration)
    resumed = make_learner(config)
    resumed.restore(safetensors.numpy.load(safetensors.numpy.save(learner.save())))
    assert learner.iterate(iterations) == resumed.iterate(iterations)
    saved = learner.save()
    np.testing.assert_equal(saved, resumed.save())
    assert saved["games/policy_memory/0"].any()
    assert any(name.startswith("games/memory.") for name in saved)


def test_a_checkpoint_with_another_form_of_memory_is_refused():
    learner = make_learner(config_for("networks:Remembers"))
    learner.iterate(0)
    saved = learner.save()
    with pytest.raises(InputError, match="memory has changed its form"):
        learner.restore(saved | {"games/policy_memory/0": saved["games/policy_memory/0"][:, :3]})


@pytest.mark.program
@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_run_resumes_to_the_same_weights(workers):
    settings = TINY_USERS_RUN | {f"rules.{key}": value for key, value in SERIES.items()}
    settings |= {"network.class": "networks:Remembers", "loss": "losses:KeepsState"}
    settings |= {"opponents": "population", "selfplay.opponent_share": 0.3}
    settings |= {"selfplay.snapshot_share": 0.2, "selfplay.snapshots": 1, "ppo.sequence": 3}
    settings |= {"workers": workers, "device": "cpu", "steps": 12 * 512, "validation.times": 4}
    settings |= {"validation.deals": 2, "evaluation.deals": 2, "evaluation.against": "population"}
    command = [sys.executable, ROOT / "train.py", "--config", "rolling4-selfplay", "--out", "run"]
    with subprocess.Popen([*command, *set_flags(settings)], env=child_environment()) as process:
        try:
            wait_for(lambda: process.poll() is not None or iterations_saved("run"), 200)
        finally:
            process.kill()
    assert 0 < iterations_saved("run") < 12

    lingerstone.train(resume="run", quiet=True)
    lingerstone.train("rolling4-selfplay", "unbroken", settings, quiet=True)
    for name in ("agent.safetensors", "checkpoint.safetensors"):
        np.testing.assert_equal(stored(f"run/{name}")[0], stored(f"unbroken/{name}")[0])


@pytest.fixture(scope="module")
def recurrent_run(tmp_path_factory):
    settings = TINY_USERS_RUN | {"network.class": "networks:Remembers", "steps": 512}
    settings |= {"evaluation.against": "basic", "rules.players": 2}
    return lingerstone.train("linger4-selfplay", tmp_path_factory.mktemp("run"), settings)


def test_the_saved_agent_plays_with_its_memory(recurrent_run):
    agent = lingerstone.make_agent(recurrent_run)
    view = Game(agent.rules, 0).view()
    _card, memory = agent.act(view, agent.initial_memory(1))
    assert agent.scores(view, memory) != agent.scores(view, agent.initial_memory(1))
    again = lingerstone.evaluate(recurrent_run, "linger_longer", "basic", 20, players=2)
    assert again.win_rate.mean == recurrent_run["results"][0]["win_rate"]["mean"]


def test_exploit_attacks_a_recurrent_agent_with_a_new_network_and_with_playouts(recurrent_run):
    found = lingerstone.exploit(recurrent_run, "linger_longer", 1, 2, players=2, quiet=True)
    assert set(found["methods"]) == {"ppo", "rollout"}
    assert found["config"]["init"] is None and found["config"]["network"]["class"] is None


def test_maskable_ppo_refuses_memory_before_any_folder_is_made(recurrent_run, cli, tmp_path):
    for setting in ("network.class=networks:Remembers", f"init={recurrent_run.folder}"):
        flags = ["--set", setting, "--set", "rules.players=2"]
        said = cli("train", "--config", "linger4", *flags, status=2).err
        assert "has memory, which MaskablePPO cannot train" in said and "selfplay" in said
    assert not list(tmp_path.iterdir())


class TakesMaskAndNewPlays(Remembers):
    initial_memory = None

    def forward(self, observation, history, action_mask, new_plays):
        assert new_plays.shape == (len(observation),) and new_plays.dtype == torch.int64
        memory = torch.zeros(len(observation), WIDTH)
        return super().forward(observation, history, memory, action_mask, new_plays)


@pytest.mark.parametrize("config", ["rolling4", "rolling4-selfplay"])
def test_both_learners_take_a_dict_of_outputs_and_inputs_by_name(config):
    settings = TINY_USERS_RUN | {"network.class": TakesMaskAndNewPlays, "rules.max_plays": 12}
    run = lingerstone.train(config, settings=settings | {"steps": 512}, quiet=True)
    assert run["training"]["decisions_learned"] > 0


class RowsAsTime(Remembers):
    def __init__(self, rules):
        super().__init__(rules)
        self.gru = nn.GRU(WIDTH, WIDTH)

    def step(self, seen, memory):
        return self.gru(seen + memory)[0]


class LayersFirst(Remembers):
    def initial_memory(self, n):
        return torch.zeros(1, n, WIDTH)


class Grows(Remembers):
    def answer(self, hidden, memory):
        return super().answer(hidden, memory.repeat(1, 2))


class ReturnsNoMemory(Remembers):
    def answer(self, hidden, memory):
        outputs = super().answer(hidden, memory)
        return outputs["logits"], outputs["values"]


class KeepsAList(Remembers):
    def initial_memory(self, n):
        return [0] * n

    def step(self, seen, memory):
        return seen

    def answer(self, hidden, memory):
        return super().answer(hidden, [0] * len(hidden))


class NormalisesBatches(Remembers):
    def __init__(self, rules):
        super().__init__(rules)
        self.norm = nn.BatchNorm1d(WIDTH)

    def step(self, seen, memory):
        return self.cell(self.norm(seen), memory)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (RowsAsTime, "depend on the other rows"),
        (LayersFirst, r"a row for each game, here 3, .* shape \[1, 3, 8\]"),
        (Grows, r"must keep its form, but it was tensor \[n, 8\] and is now tensor \[n, 16\]"),
        (ReturnsNoMemory, "before its next memory"),
        (KeepsAList, "so that a checkpoint can hold it"),
        (NormalisesBatches, "more than 1 value per channel"),
    ],
)
def test_the_trial_refuses_a_faulty_memory(network, message):
    with pytest.raises(InputError, match=message) as refusal:
        check_learner(config_for(network), init=None)
    assert network.__name__ in str(refusal.value)


class Detaches(Remembers):
    def answer(self, hidden, memory):
        return super().answer(hidden, memory.detach())


class IgnoresIt(Remembers):
    def step(self, seen, memory):
        return seen


class Samples(Remembers):
    def step(self, seen, memory):
        return self.cell(seen + torch.randn_like(seen), memory)


@pytest.mark.parametrize(
    ("network", "note"),
    [
        ("networks:Remembers", None),
        ("networks:ManyParts", None),
        (Detaches, "returns a memory that has no gradient"),
        (IgnoresIt, "same outputs with its initial memory as with the next"),
        (Samples, "other outputs when it learns than when it plays"),
        (TakesMaskAndNewPlays, "ppo.sequence has no effect"),
    ],
)
def test_the_trial_warns_of_a_memory_that_would_mislead(network, note):
    settings = {"network.history": 2} if network == "networks:Remembers" else {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_learner(config_for(network, **settings), init=None)
    notes = [str(one.message) for one in caught]
    assert any(note in one for one in notes) if note else not notes


@pytest.mark.program
def test_the_recurrent_example_runs_with_its_control(capsys, monkeypatch):
    from examples import recurrent_agent

    monkeypatch.setitem(recurrent_agent.SERIES, "max_plays", 12)
    recurrent_agent.main(["--steps", "1", "--series", "4"])
    printed = capsys.readouterr().out
    assert printed.count("made to forget") == 1 and printed.count("deal 8: ") == 2


def test_the_recurrent_example_starts_as_generalist():
    from examples.recurrent_agent import SERIES, Net

    rules = lingerstone.make_env("rolling_stone", **SERIES).rules
    untrained = lingerstone.TorchAgent(Net(rules), history=16)
    both = lingerstone.compare(
        untrained, "generalist:temperature=0", "rolling_stone", "ducker", 5, rules=SERIES
    )
    assert abs(both.deal_win_rate_difference.mean) < 0.02  # rounding may tip a near tie

"""Our own networks as torch modules, and the features that any network may take."""

import numpy as np
import pytest
import torch
from helpers import TINY_RUN, random_actions, stored
from torch import nn

import lingerstone
from lingerstone import InputError, TorchAgent, evaluate, load_network, make_agent, make_batch
from lingerstone.envs.games.rules import make_rules
from lingerstone.training.config import load_config
from lingerstone.training.init_agent import init_file
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.objects import Objects

pytestmark = pytest.mark.usefixtures("reports_without_curves")

TINY_USERS_RUN = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
SERIES = {"deals": 3, "scoring": "win", "at_limit": "void"}
RULES = make_rules("rolling_stone")


def views_after(steps, game, size=60, **rules):
    batch, chooser = make_batch(game, size, keep_records=True, **rules), np.random.default_rng(0)
    step = batch.reset(seed=0)
    for _ in range(steps):
        step = batch.step(random_actions(step.action_mask, chooser))
    return batch.views()


def assert_same_scores(network, agent, views):
    outputs = network(torch.from_numpy(views.features))
    legal = torch.from_numpy(views.action_mask).bool()
    chances = outputs["logits"].masked_fill(~legal, -torch.inf).softmax(1).detach()
    for view, row, value in zip(views, chances, outputs["values"].tolist(), strict=True):
        scores = agent.scores(view)
        assert row[list(scores)].tolist() == pytest.approx(list(scores.values()), abs=1e-4)
        assert value == pytest.approx(scores.value or 0, abs=1e-4)


@pytest.mark.parametrize("name", ["generalist", "pretrained"])
@pytest.mark.parametrize(
    ("game", "steps", "rules"),
    [
        ("linger_longer", 9, {}),
        ("linger_longer", 7, {"players": 6}),
        ("rolling_stone", 30, {}),
        ("rolling_stone", 50, {"players": 6}),
        ("rolling_stone", 200, SERIES),
    ],
)
def test_it_gives_the_chances_and_values_of_its_agent(name, game, steps, rules):
    views = views_after(steps, game, **rules)
    assert_same_scores(load_network(name, views.rules), make_agent(name), views)


@pytest.mark.parametrize("spec", ["generalist", "generalist:temperature=1", "pretrained"])
@pytest.mark.parametrize("rules", [{}, SERIES])
def test_in_a_torch_agent_it_plays_its_agents_cards(spec, rules):
    played = []
    for agent in (spec, TorchAgent(load_network(spec, RULES))):
        records = []
        evaluate(agent, "rolling_stone", deals=10, rules=rules, on_record=records.append)
        played.append([record.deals for record in records])
    assert sum(ours == theirs for ours, theirs in zip(*played, strict=True)) >= 38


def test_it_keeps_any_leading_axes_and_leaves_the_random_stream_alone():
    stream = torch.get_rng_state()
    network = load_network("generalist", RULES)
    assert torch.equal(stream, torch.get_rng_state())
    features = torch.from_numpy(views_after(5, "rolling_stone").features)
    flat, by_time = network(features), network(features.unflatten(0, (6, 10)))
    shapes = {name: list(one.shape) for name, one in flat.items()}
    assert shapes == {"logits": [60, 52], "values": [60], "suits": [60, 4, network.width]}
    assert all(torch.equal(by_time[name].flatten(0, 1), flat[name]) for name in flat)


def test_one_views_features_are_its_row_and_end_with_its_hand():
    views = views_after(25, "rolling_stone")
    assert views.features.dtype == np.float32
    np.testing.assert_array_equal(np.stack([view.features for view in views]), views.features)
    ranks = views.features[:, :, -13:].reshape(-1, 52)
    np.testing.assert_array_equal(ranks, views.observation[:, :52])


@pytest.mark.parametrize("game", ["linger_longer", "rolling_stone"])
def test_every_seat_has_features_to_the_end_of_the_game(game):
    env = lingerstone.make_env(game)
    env.reset(seed=0)
    position, agent = env.game, make_agent("basic")
    while not position.is_over:
        position.play(agent.act(position.view()))
        for view in map(position.view, range(4)):
            assert np.isfinite(view.features).all()
            assert view.features[:, -13:].ravel().nonzero()[0].tolist() == list(view.hand)


@pytest.mark.parametrize("game", ["linger_longer", "rolling_stone"])
def test_a_data_set_gives_the_features_that_the_seats_had(game):
    for name in ("a.jsonl", "a.parquet"):
        lingerstone.collect("basic", game, 4, name, rules={"deals": 2})
    records = lingerstone.read_records("a.jsonl")
    expected = [game.view().features for record in records for game, _ in record.positions()]
    for name in ("a.jsonl", "a.parquet"):
        chunks = lingerstone.read_arrays(name, rows=100, features=True)
        np.testing.assert_array_equal(np.concatenate([one["features"] for one in chunks]), expected)


@pytest.mark.parametrize("more", [{"rules.deals": 2}, {"selfplay.critic": "all_hands"}])
def test_it_reads_a_run_and_a_snapshot(more):
    settings = TINY_RUN | {"steps": 512, "keep_snapshots": True, "evaluation.against": "basic"}
    run = lingerstone.train("linger4-selfplay", "run", settings | more, quiet=True)
    views = views_after(60, "linger_longer", deals=2)
    for spec in (run, "run/snapshots/512.safetensors"):
        assert_same_scores(load_network(spec), make_agent(spec), views)


def test_a_run_on_matches_that_starts_from_a_network_for_single_deals_first_plays_as_it_does():
    settings = TINY_USERS_RUN | {"init": "generalist", "steps": 512, "keep_snapshots": True}
    settings |= {"rules.deals": 3, "evaluation.against": "basic"}
    lingerstone.train("linger4-selfplay", "run", settings, quiet=True)
    views = views_after(60, "linger_longer", deals=3)
    first = make_agent("run/snapshots/0.safetensors")
    assert_same_scores(load_network("generalist", views.rules), first, views)


@pytest.mark.parametrize(
    "network", [{"init": "generalist"}, {"network.class": f"{__name__}:Corrects"}]
)
def test_a_loss_gets_the_features(network):
    teacher, gaps = load_network("generalist", RULES).requires_grad_(False), []

    def distance(outputs, batch, network):
        gap = (teacher(batch.features)["logits"] - outputs["logits"])[batch.action_mask]
        gaps.append(gap.abs().max().item())
        return {"distance": gap.square().mean()}

    objects = Objects()
    settings = TINY_USERS_RUN | network | {"loss": distance, "ppo.learning_rate": 0}
    config = load_config("rolling4-selfplay", objects.name_all_in(settings), objects=objects)
    make_learner(config, init=init_file(config)).iterate(0)
    assert max(gaps) < 1e-4


@pytest.mark.parametrize(
    ("spec", "rules", "message"),
    [
        ("generalist", None, "give the rules too"),
        ("generalist", "rolling_stone", "rules must be a Rules"),
        ("generalist", make_rules("rolling_stone", {"players": 3}), "no generalist agent plays"),
        ("basic", RULES, "not an agent of our own network"),
        ("watcher", RULES, "give a config init: watcher"),
        ("generalst", RULES, "generalist"),
        (3, RULES, "a name or a path"),
    ],
)
def test_anything_else_is_refused(spec, rules, message):
    with pytest.raises(InputError, match=message):
        load_network(spec, rules)


def test_it_is_refused_at_another_table():
    with pytest.raises(InputError, match="plays rolling_stone with 4 players"):
        evaluate(TorchAgent(load_network("generalist", RULES)), "rolling_stone", players=5)


class TakesFeatures(nn.Module):
    """With no `size`, it runs on the observation and on the features alike."""

    def __init__(self, rules, size=None):
        super().__init__()
        self.read = nn.Linear(size, 53) if size else nn.LazyLinear(53)

    def forward(self, features):
        out = self.read(features.flatten(1))
        return out[:, :52], out[:, 52]


@pytest.mark.parametrize("reads", ["observation", "features", "either"])
def test_a_first_parameter_called_features_gets_them_only_if_it_cannot_mean_the_observation(reads):
    size = getattr(views_after(0, "rolling_stone"), reads)[0].size if reads != "either" else None
    network = {"class": f"{__name__}:TakesFeatures", "arguments": {"size": size}}
    for use in (
        lambda: make_learner(load_config("rolling4-selfplay", {"network": network})),
        lambda: evaluate(TorchAgent(TakesFeatures(RULES, size)), "rolling_stone", deals=2),
    ):
        if reads == "features":
            use()
        else:
            with pytest.raises(InputError, match="rename it to `observation`"):
                use()


class Corrects(nn.Module):
    """`generalist`, plus a correction that starts at zero."""

    def __init__(self, rules, frozen=True):
        super().__init__()
        self.base = load_network("generalist", rules).requires_grad_(not frozen)
        self.correction = nn.Linear(self.base.width, 13)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features):
        base = self.base(features)
        return base["logits"] + self.correction(base["suits"]).flatten(1), base["values"]


class CorrectsWithMemory(Corrects):
    def __init__(self, rules, frozen=True):
        super().__init__(rules, frozen)
        self.cell = nn.GRUCell(583, self.base.width)

    def initial_memory(self, n):
        return torch.zeros(n, self.base.width)

    def forward(self, observation, history, features, memory):
        base = self.base(features)
        memory = self.cell(observation / 8, memory)
        correction = self.correction(base["suits"] * memory.unsqueeze(1)).flatten(1)
        return base["logits"] + correction, base["values"], memory


@pytest.mark.program
@pytest.mark.filterwarnings("error:the network")
@pytest.mark.parametrize(
    ("config", "network", "more"),
    [
        ("rolling4", Corrects, {"network.arguments": {"frozen": False}, "rules.max_plays": 90}),
        ("rolling4-selfplay", CorrectsWithMemory, {"workers": 2, "rules": SERIES}),
    ],
)
def test_a_network_that_wraps_it_starts_at_its_strength_and_resumes(config, network, more):
    settings = TINY_USERS_RUN | {"network.class": f"{__name__}:{network.__name__}", "steps": 1024}
    settings |= {"network.temperature": 0, "keep_snapshots": True, "evaluation.against": "basic"}
    lingerstone.train(config, "run", settings | more, quiet=True)
    run = lingerstone.train(resume="run", settings={"steps": 1536}, quiet=True)

    views = views_after(20, "rolling_stone")
    first = make_agent(f"run/snapshots/0.safetensors:class={__name__}:{network.__name__}")
    memory = [first.initial_memory(1)] if first.has_memory else []
    generalist = make_agent("generalist")
    for view in views:
        assert first.scores(view, *memory) == pytest.approx(generalist.scores(view), abs=1e-4)

    before, after = (
        stored("run/snapshots/0.safetensors", "agent")[0],
        stored("run/snapshots/1536.safetensors", "agent")[0],
    )
    moved = {name.partition(".")[0] for name in after if (after[name] != before[name]).any()}
    assert "correction" in moved and ("base" in moved) == (network is Corrects)
    assert "population" in make_agent(run).trained_against

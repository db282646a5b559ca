"""The config's `loss`, and the labels that only it may see."""

import functools
import warnings
from pathlib import Path

import losses
import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import TINY_RUN, set_flags, stored
from networks import Remembers

import lingerstone
from lingerstone import InputError
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.players.asking import BotInManyGames
from lingerstone.training.config import load_config
from lingerstone.training.learners.labels import LabelRecorder
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.learners.trial import check_learner
from lingerstone.training.objects import Objects
from lingerstone.training.torch_settings import torch_settings

pytestmark = pytest.mark.usefixtures("reports_without_curves")

NETWORKS = [None, "networks:Assembled", "networks:Remembers"]  # None is our own
SHORT_RUN = TINY_RUN | {"steps": 1024, "evaluation.against": "basic", "validation.times": 0}
PARTS = lingerstone.observation_slices(4)


@pytest.fixture(autouse=True)
def _as_in_training():
    with torch_settings(threads=1):
        yield


def config_for(loss, network=None, **settings):
    small = {"ppo.games": 8, "ppo.rollout": 24, "ppo.minibatch": 96, "rules.max_plays": 30}
    given = {"loss": loss, "network.class": network, "device": "cpu", **small, **settings}
    objects = Objects()
    return load_config("rolling4-selfplay", objects.name_all_in(given), objects=objects)


def watched_learner(network=None, **settings):
    """A learner whose loss only keeps what it is given, and the list in which it keeps it."""
    calls = []

    def watch(outputs, batch, network):
        calls.append((outputs, batch, network))
        return {}

    return make_learner(config_for(watch, network, **settings)), calls


@pytest.mark.parametrize("network", NETWORKS)
def test_the_loss_gets_outputs_and_a_batch_in_card_ids(network):
    learner, calls = watched_learner(network, **{"ppo.learning_rate": 0})
    learner.iterate(0)
    assert len(calls) == 2
    for outputs, batch, module in calls:
        n = len(batch.actions)
        assert batch["hands"] is batch.hands and "returns" in batch and "cards" not in batch
        assert batch.hands.shape == (n, 4, 52) and batch.hands.dtype == torch.int8
        assert batch.rivals.shape == (n, 3) and not batch.rivals.any()
        assert batch.rival_names == ("self", "snapshot")
        assert batch.advantages.shape == batch.returns.shape == outputs["values"].shape == (n,)

        assert torch.equal(batch.hands[:, 0], batch.observation[:, PARTS["hand"]])
        assert (batch.hands[:, 0] >= batch.action_mask).all()
        log_probs = outputs["logits"].masked_fill(~batch.action_mask, -1e9).log_softmax(1)
        played = log_probs[torch.arange(n), batch.actions]
        torch.testing.assert_close(played, batch.log_probs, atol=1e-4, rtol=0)
        torch.testing.assert_close(batch.outputs_of(module), outputs)
        with pytest.raises(AttributeError, match=r"the batch has no hand, only .*hands"):
            _ = batch.hand


def test_with_memory_the_loss_gets_the_further_outputs_and_each_seats_next_decision():
    learner, calls = watched_learner("networks:Remembers", **{"network.history": 60})
    learner.iterate(0)
    outputs, batch, _network = calls[0]
    assert outputs["size"].item() == pytest.approx(outputs["memory"].square().mean().item())
    rows = (batch.next_row >= 0).nonzero().flatten()
    later = batch.next_row[rows]
    # The first of the plays that are new at a seat's next decision is its own card from this one.
    first_new_plays = batch.history[later, -batch.new_plays[later]]
    assert len(rows) > 20 and not first_new_plays[:, 0].any()
    assert torch.equal(first_new_plays[:, 1].long(), batch.actions[rows])


@pytest.mark.parametrize("network", NETWORKS[1:])
def test_the_hands_are_the_true_ones_going_left(network):
    learner, calls = watched_learner(network)
    truth = {}
    decide = learner.model.decide

    def watched_decide(store, inputs, *arguments):
        predictions = decide(store, inputs, *arguments)
        hands = store.observe_everything()[:, 583:-52].reshape(-1, 4, 52)
        for row, seat in enumerate(store.states["player"].tolist()):
            truth[inputs["observation"][row].tobytes()] = np.roll(hands[row], -seat, axis=0)
        return predictions

    learner.model.decide = watched_decide
    learner.iterate(0)
    for _outputs, batch, _network in calls:
        expected = [truth[observation.tobytes()] for observation in batch.observation.numpy()]
        np.testing.assert_equal(batch.hands.numpy(), expected)


def test_rivals_are_labelled_going_left_by_the_names_in_the_config():
    pool = {"greedy+counter+random": 1, "basic": 1, "search": 0}
    shares = {"selfplay.opponent_share": 0.5, "selfplay.snapshot_share": 0.25}
    settings = {"opponents": pool, "selfplay.draw": "table", "ppo.games": 40, **shares}
    learner, calls = watched_learner(**settings)
    learner.iterate(0)
    names = calls[0][1].rival_names
    assert names == ("self", "snapshot", "greedy", "counter", "random", "basic", "search")
    rivals = torch.cat([batch.rivals for _, batch, _ in calls]).tolist()
    assert {"+".join(names[label] for label in table) for table in rivals} == {
        "greedy+counter+random",
        "basic+basic+basic",
        "snapshot+snapshot+snapshot",
        "self+self+self",
    }


@pytest.mark.parametrize("network", NETWORKS[1:])
def test_the_options_are_the_legal_cards_at_each_play_of_the_history(network):
    settings = {"network.history": 12, "rules.deals": 2, "rules.at_limit": "void"}
    learner, calls = watched_learner(network, **settings)
    for iteration in range(2):
        learner.iterate(iteration)
    history, options = (
        torch.cat([batch[name] for _, batch, _ in calls]) for name in ("history", "options")
    )
    assert options.dtype == torch.bool and options.shape == (len(history), 12, 52)
    played = history[..., 1].long()
    assert torch.equal(options.any(dim=-1), played >= 0) and history[..., 6].eq(1).any()
    assert options.gather(2, played.clamp(min=0)[..., None])[played >= 0].all()
    # In Rolling Stone, a seat that follows may play just its cards of the suit led.
    follows = history[..., 2] > 0
    suits = options[follows].reshape(-1, 4, 13).any(dim=-1)
    assert torch.equal(suits, torch.nn.functional.one_hot(played[follows] // 13, 4).bool())
    # The seat that has just played still holds all its other options.
    for _, batch, _ in calls:
        seats, cards = batch.history[:, -1, :2].long().unbind(1)
        same_deal = batch.history[:, -1, 6] == 0
        held = batch.hands[torch.arange(len(seats)), seats].bool()
        spent = (batch.options[:, -1] & ~held)[same_deal]
        assert torch.equal(spent.nonzero()[:, 1], cards[same_deal])


def test_a_populations_label_is_the_style_that_really_plays_that_seat():
    settings = {"opponents": ["ducker", "population"], "selfplay.opponent_share": 1}
    learner, _ = watched_learner(**settings, **{"ppo.games": 200})
    arena, names = learner.arena, learner.rival_labels.names
    training_styles = {style.name for style in lingerstone.STYLES if style.split == "training"}
    assert names[2] == "ducker" and sorted(names[2:]) == sorted(training_styles)

    recorder = LabelRecorder(arena, 1, learner.rival_labels, observe=False)
    recorder.note(0)
    [rivals] = recorder.arrays()["rivals"]
    assert len(np.unique(rivals)) > 30

    def card_of(bot, state):
        store = GameStore(arena.rules, bytearray(state.tobytes()))
        return BotInManyGames(bot).cards(store, np.arange(1)).item()

    styles = [None, None, *map(lingerstone.make_agent, names[2:])]
    for row, place in np.ndindex(rivals.shape):
        # Give that rival the lead. Both agents then draw on the same random stream.
        state = arena.states[row : row + 1].copy()
        seat = (state["player"].item() + 1 + place) % 4
        state["player"] = state["leader"] = seat
        state["trick"] = 0
        state["legal"] = state["hands"][0, seat]
        seated = arena.roster.members[arena.seatings["agents"][row, seat]].bot
        assert card_of(styles[rivals[row, place]], state) == card_of(seated, state)


@pytest.mark.parametrize("network", NETWORKS)
def test_the_labels_never_reach_the_policy(network, monkeypatch):
    """A loss that ignores them trains the same weights, whatever they are, as no loss does."""
    settings = {"opponents": "population", "selfplay.opponent_share": 0.5}
    settings["network.history"] = 4 if network else 0

    def weights(learner):
        for iteration in range(2):
            learner.iterate(iteration)
        return learner.model.weights()

    without_loss = weights(make_learner(config_for(None, network, **settings)))
    with_labels = weights(watched_learner(network, **settings)[0])
    true_arrays = LabelRecorder.arrays

    def false_arrays(recorder):
        return {name: 1 - array for name, array in true_arrays(recorder).items()}

    monkeypatch.setattr(LabelRecorder, "arrays", false_arrays)
    np.testing.assert_equal(weights(watched_learner(network, **settings)[0]), with_labels)
    torch.testing.assert_close(with_labels, without_loss, atol=1e-4, rtol=0)


def test_a_network_that_asks_for_the_labels_does_not_get_them():
    class Peeks(Remembers):
        def forward(self, observation, history, memory, hands=None, options=None, **more):
            assert hands is None and options is None and not more
            return self.answer(self.step(self.read(observation.float()), memory), memory)

    learner, calls = watched_learner(Peeks)
    learner.iterate(0)
    assert calls


@pytest.mark.parametrize("network", NETWORKS)
def test_the_terms_are_added_to_the_loss_of_ppo(network):
    learner = make_learner(config_for("losses:shrink_values:weight=3", network))
    minibatch = next(learner.minibatches(learner.play_rollout()))
    with_terms = learner.loss_on(minibatch)
    learner.users_loss = None
    alone = learner.loss_on(minibatch)
    term = 3 * minibatch.run(learner.model, learner.model.network).values.square().mean()
    assert with_terms.logged["loss/shrink"].item() == pytest.approx(term.item())

    gradient = functools.partial(torch.autograd.grad, inputs=learner.parameters)
    torch.testing.assert_close(gradient(with_terms.total), gradient(alone.total + term))


@pytest.mark.parametrize("network", NETWORKS)
def test_a_loss_that_is_a_module_learns_and_resumes_exactly(network):
    config = config_for("losses:KeepsState", network)
    learner = make_learner(config)
    before = learner.save()["networks/loss.head.weight"]
    learner.iterate(0)
    resumed = make_learner(config)
    resumed.restore(safetensors.numpy.load(safetensors.numpy.save(learner.save())))
    assert learner.iterate(1) == resumed.iterate(1)
    np.testing.assert_equal(learner.save(), resumed.save())
    assert (learner.save()["networks/loss.head.weight"] != before).all()


def test_a_run_logs_the_terms_and_its_agent_does_not_need_the_loss(cli):
    settings = SHORT_RUN | {"init": "pretrained", "loss": losses.KeepsState}
    del settings["network.width"]
    logged = {}
    run = lingerstone.train(
        "linger4-selfplay", "run", settings, callback=lambda figures, _steps: logged.update(figures)
    )
    assert 0 < logged["train/loss/drift"] < 1 and logged["train/loss/left"] > 0
    assert run["config"]["loss"] == "losses:KeepsState"
    assert not any("loss" in name for name in stored("run/agent.safetensors")[0])
    cli("train", "--resume", "run", "--set", "steps=1536")


@pytest.mark.program
def test_a_loss_that_cannot_be_imported_reaches_workers_and_must_be_given_again_to_resume():
    loss = functools.partial(losses.shrink_values, weight=0.25)
    logged = {}
    run = lingerstone.train(
        "linger4-selfplay",
        "run",
        SHORT_RUN | {"loss": loss, "workers": 2},
        callback=lambda figures, _steps: logged.update(figures),
    )
    assert run["config"]["loss"] == "<shrink_values>" and logged["train/loss/weight"] == 0.25
    with pytest.raises(InputError, match="<shrink_values> was given from Python"):
        lingerstone.train(resume="run")
    assert lingerstone.train(resume="run", settings={"loss": loss})["training"]["steps"] == 1024


def test_a_sweep_varies_the_loss():
    grid = {"loss": [None, lambda outputs, batch, network: {"up": -outputs["values"].mean()}]}
    swept = lingerstone.sweep("linger4-selfplay", "sweep", SHORT_RUN, seeds=1, grid=grid, workers=1)
    assert not swept["failed"] and len(swept["points"]) == 2


class Lazy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.LazyLinear(1)


def returning(make_terms):
    return lambda outputs, batch, network: make_terms(outputs["values"])


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("my_loss", "loss: must be of the form package.module:function"),
        ("nowhere:loss", "cannot load the loss nowhere:loss"),
        ("math:pi", r"must be a function of \(outputs, batch, network\)"),
        (torch.nn.MSELoss(), "or a subclass of torch.nn.Module"),
        ("losses:shrink_values:wait=1", "unexpected keyword argument 'wait'"),
        ("losses:KeepsState:rate=1", "cannot make the loss"),
        (Lazy, "has a lazy layer"),
        (lambda outputs, batch: {}, "takes 2 positional arguments"),
        (lambda outputs, batch, network: batch["stock"], "the batch has no stock"),
        (returning(lambda values: values.mean()), "must return a dict of named scalars"),
        (returning(lambda values: {"a": values}), r"'a' .* has shape \[\d+\]; take its mean"),
        (returning(lambda values: {"a": "1"}), "'a' .* must be a real scalar"),
        (returning(lambda values: {"a": values[:0].mean()}), "'a' .* is nan"),
        (returning(lambda values: {"a": (0 * values).sum().sqrt()}), "gradient is NaN"),
    ],
)
def test_a_bad_loss_is_refused_before_any_folder_is_made(loss, message, tmp_path):
    with pytest.raises(InputError, match=message):
        lingerstone.train("linger4-selfplay", settings=SHORT_RUN | {"loss": loss})
    assert not list(tmp_path.iterdir())


def test_maskable_ppo_refuses_a_loss_with_the_reason(cli, tmp_path):
    flags = set_flags({"loss": "losses:shrink_values"})
    said = cli("train", "--config", "linger4", *flags, status=2).err
    assert "loss needs `algorithm: selfplay`" in said and not list(tmp_path.iterdir())


def counting():
    calls = []

    def loss(outputs, batch, network):
        calls.append(None)
        return {"growing": len(calls) * outputs["values"].square().mean()}

    return loss


@pytest.mark.parametrize(
    ("loss", "note"),
    [
        ("losses:KeepsState", None),
        (counting(), "keeps something that a checkpoint does not hold"),
        (returning(lambda values: {"a": values.mean().item()}), "no term that has a gradient"),
    ],
)
def test_the_trial_warns_of_a_loss_that_would_mislead(loss, note):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_learner(config_for(loss), init=None)
    notes = [str(one.message) for one in caught]
    assert [note in one for one in notes] == ([True] if note else [])


@pytest.mark.program
def test_the_magnet_example_runs(capsys):
    from examples import magnetic_mirror_descent

    Path("a.yaml").write_text("{extends: linger2-tiny-selfplay, ppo: {games: 32}}")
    magnetic_mirror_descent.main(["--config", "a.yaml", "--steps", "2", "--deals", "2"])
    assert capsys.readouterr().out.count("Best responses to") == 2


def test_the_magnet_holds_the_policy_near_its_copy():
    def divergence(weight):
        loss = f"examples.magnetic_mirror_descent:Magnet:weight={weight},rate=0"
        learner = make_learner(config_for(loss, **{"ppo.epochs": 4}))
        logged = [learner.iterate(iteration) for iteration in range(4)]
        return logged[-1]["loss/magnet"] / weight

    assert 0 < divergence(weight=10) < divergence(weight=1e-6) / 10

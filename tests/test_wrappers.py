"""A user's module or SB3 model plays as it would by itself, or is refused at once."""

import gymnasium
import numpy as np
import pytest
import torch
from helpers import GYM_IDS, TINY_RUN, start
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn
from torch.optim.swa_utils import AveragedModel

import lingerstone
from lingerstone import InputError, SB3Agent, TorchAgent, evaluate, make_batch
from lingerstone.datasets.flat import FlatObservation

GAME = "linger_longer"


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = nn.Linear(583, 52)

    def forward(self, x):
        return self.layer(x)


class WithOption(Plain):
    def forward(self, x, deterministic=False):
        assert deterministic is False
        return self.layer(x)


class WithOptionalMask(Plain):
    def forward(self, x, mask=None, *rest, **keywords):
        assert mask is None and not rest and not keywords
        return {"logits": self.layer(x)}


class WithHistory(Plain):
    def forward(self, observation, history):
        assert observation.dtype == history.dtype == torch.int8
        return self.layer(observation.float()), None


class WithOptionalHistory(WithHistory):
    def forward(self, observation, history=None):
        return super().forward(observation, history)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        WithOption,
        WithOptionalMask,
        WithHistory,
        WithOptionalHistory,
        lambda: AveragedModel(Plain()),
        lambda: AveragedModel(WithHistory()),
        lambda: nn.DataParallel(WithOption()),
        lambda: torch.jit.script(Plain()),
        lambda: Plain().double(),
    ],
)
def test_a_module_is_given_only_what_it_takes(make):
    batch = make_batch(GAME, 20)
    batch.reset()
    expected = TorchAgent(Plain()).act_batch(batch.views())
    assert TorchAgent(make()).act_batch(batch.views()).tolist() == expected.tolist()


def test_a_history_is_not_passed_to_a_parameter_that_is_something_else():
    with pytest.raises(InputError, match="takes no history"):
        TorchAgent(WithOption(), history=4)


def test_a_users_trained_network_gives_its_critics_value():
    import networks

    network = {"class": "networks:Noisy", "history": 2}
    settings = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
    agent = lingerstone.make_agent(
        lingerstone.train("linger4-selfplay", "run", settings | {"network": network}, quiet=True)
    )
    views = lingerstone.Views.of(start(GAME).view())
    assert isinstance(agent.module, networks.Noisy)
    _, values = agent.module(torch.tensor(views.observation), torch.tensor(views.history(2)))
    assert agent.scores(views[0]).value == pytest.approx(values.item())


@pytest.fixture(scope="module")
def normalised():
    env = VecNormalize(lingerstone.make_sb3_env(GAME, 8, seed=0))
    return MaskablePPO("MultiInputPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(128)


def own_cards(model, step):
    seen = {"observation": step.observation, "action_mask": step.action_mask}
    seen = model.get_vec_normalize_env().normalize_obs(seen)
    return model.predict(seen, action_masks=step.action_mask, deterministic=True)[0].tolist()


@pytest.mark.program
def test_a_model_trained_under_vec_normalize_plays_its_own_cards(normalised):
    batch = make_batch(GAME, 200)
    step = batch.reset()
    assert SB3Agent(normalised).act_batch(batch.views()).tolist() == own_cards(normalised, step)
    with_workers = lingerstone.tournament([SB3Agent(normalised), "basic"], GAME, 4, workers=2)
    assert with_workers["results"][1] == evaluate(SB3Agent(normalised), GAME, deals=4).to_dict(True)


def test_such_a_model_is_refused_if_it_is_loaded_without_its_statistics(normalised):
    normalised.save("model.zip")
    normalised.get_vec_normalize_env().save("statistics")
    loaded = MaskablePPO.load("model.zip")
    with pytest.raises(InputError, match=r"VecNormalize.*set_env"):
        SB3Agent(loaded)
    loaded.set_env(VecNormalize.load("statistics", lingerstone.make_sb3_env(GAME, 8)))
    batch = make_batch(GAME, 50)
    step = batch.reset()
    assert SB3Agent(loaded).act_batch(batch.views()).tolist() == own_cards(normalised, step)


def test_such_a_model_is_refused_with_another_environment(normalised):
    normalised.save("model.zip")
    plain = lingerstone.make_sb3_env(GAME, 8)
    with pytest.raises(InputError, match="may have learned under VecNormalize"):
        SB3Agent(MaskablePPO.load("model.zip", env=plain))
    with pytest.raises(InputError, match="did not learn under the VecNormalize that it has now"):
        SB3Agent(MaskablePPO.load("model.zip", env=VecNormalize(plain)))


def wrapped(*wrappers):
    env = gymnasium.make(GYM_IDS[GAME])
    for wrapper in wrappers:
        env = wrapper(env)
    return env


def unbounded(env):
    box = gymnasium.spaces.Box(-np.inf, np.inf, env.observation_space.shape)
    return gymnasium.wrappers.TransformObservation(env, np.float32, box)


def in_three_states(*wrappers):
    """A model as it is after training, once loaded, and once loaded with its environment."""
    model = PPO("MlpPolicy", wrapped(*wrappers), n_steps=8, batch_size=8, n_epochs=1, seed=0)
    model.learn(8).save("model.zip")
    return model, PPO.load("model.zip"), PPO.load("model.zip", env=wrapped(*wrappers))


@pytest.mark.parametrize("more", [(), (unbounded,)])
@pytest.mark.parametrize(
    ("wrapper", "order"),
    [
        (FlatObservation, ("observation", "action_mask")),
        (gymnasium.wrappers.FlattenObservation, ("action_mask", "observation")),
    ],
)
def test_a_model_of_a_flat_vector_gets_its_parts_in_their_order(wrapper, order, more):
    batch = make_batch(GAME, 100)
    step = batch.reset()
    flat = torch.tensor(np.concatenate([getattr(step, part) for part in order], axis=1))
    *models, with_env = in_three_states(wrapper, *more)
    if more:  # it has then neither our bounds nor a last observation to tell the order by
        with pytest.raises(InputError, match="load the model without `env`"):
            SB3Agent(with_env)
    for model in models if more else [*models, with_env]:
        logits = model.policy.get_distribution(flat).distribution.logits.detach().numpy()
        best = np.where(step.action_mask, logits, -np.inf).argmax(axis=1)
        assert SB3Agent(model).act_batch(batch.views()).tolist() == best.tolist()


def signed(env):
    """Its numbers are still whole."""
    box = gymnasium.spaces.Box(-255, 255, env.observation_space.shape)
    return gymnasium.wrappers.TransformObservation(env, lambda seen: 2 * seen - 1, box)


@pytest.mark.parametrize("wrapper", [gymnasium.wrappers.NormalizeObservation, signed])
def test_a_model_of_changed_observations_is_refused(wrapper):
    for model in in_three_states(FlatObservation, wrapper):
        with pytest.raises(InputError, match="observations that a wrapper had changed"):
            SB3Agent(model)


def test_a_model_whose_rewards_alone_were_normalised_plays_and_knows_its_rules():
    env = VecNormalize(lingerstone.make_sb3_env(GAME, 2), norm_obs=False)
    model = MaskablePPO("MultiInputPolicy", env, n_steps=32, n_epochs=1, seed=0).learn(64)
    assert SB3Agent(model).home_rules == env.unwrapped.rules
    model.save("model.zip")
    loaded = SB3Agent(MaskablePPO.load("model.zip"))
    assert evaluate(loaded, GAME, deals=4) == evaluate(SB3Agent(model), GAME, deals=4)


def test_a_model_of_stacked_frames_or_another_table_is_refused_at_once(normalised):
    stacked = VecFrameStack(lingerstone.make_sb3_env(GAME, 2), 3)
    with pytest.raises(InputError, match="VecFrameStack"):
        SB3Agent(MaskablePPO("MultiInputPolicy", stacked, n_steps=32))
    with pytest.raises(InputError, match="a table of 4 players, but this table has 5"):
        evaluate(SB3Agent(normalised), GAME, players=5)


def test_recurrent_ppo_plays_through_its_memory():
    env = gymnasium.make(GYM_IDS["rolling_stone"]).unwrapped
    small = {"lstm_hidden_size": 8, "n_lstm_layers": 2}
    model = RecurrentPPO("MultiInputLstmPolicy", env, n_steps=8, policy_kwargs=small, seed=0)
    agent, records = SB3Agent(model), []
    evaluate(agent, "rolling_stone", "random", 2, on_record=records.append)
    for seat, record in enumerate(records[:4]):
        states = tuple(torch.zeros(2, 1, 8) for _ in range(2))
        for game, card in record.positions():
            if game.player == seat:
                view = game.view()
                seen = {"observation": view.observation, "action_mask": view.action_mask}
                tensors, _ = model.policy.obs_to_tensor(seen)
                choices, states = model.policy.get_distribution(tensors, states, torch.zeros(1))
                logits = choices.distribution.logits[0].detach().numpy()
                assert card == np.where(view.action_mask, logits, -np.inf).argmax()

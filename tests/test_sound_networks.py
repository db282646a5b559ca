"""A network whose answer for one game depends on another is refused, wherever it is used.

A sound one is not, however it masks, rounds or remembers.
"""

import random
import threading
import warnings
from pathlib import Path

import pytest
import torch
from helpers import TINY_RUN, start
from networks import SumsUp
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import CombinedExtractor
from torch import nn

import lingerstone
from lingerstone import InputError, Lookahead, SB3Agent, TorchAgent, evaluate
from lingerstone.agents.neural.files import AgentFile, UsersNetwork
from lingerstone.agents.neural.users_network import weights_of
from lingerstone.envs.games.rules import make_rules
from lingerstone.training.config import load_config
from lingerstone.training.learners.trial import check_learner
from lingerstone.training.objects import Objects
from lingerstone.training.torch_settings import torch_settings

GAME = "linger_longer"
WIDTH = 8
HISTORY = 6
OTHER_ROWS = "depend on the other rows"


def notes_of_trial(
    network, algorithm="selfplay", table=None, loss=None, plays=HISTORY, **arguments
):
    settings = {"algorithm": algorithm, "device": "cpu", "loss": loss, "network.class": network}
    settings |= {"network.arguments": arguments, "network.history": plays}
    objects = Objects()
    config = load_config(table or {"game": GAME}, objects.name_all_in(settings), objects=objects)
    with torch_settings(threads=1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_learner(config, init=None)
    return [str(one.message) for one in caught if str(one.message).startswith("the ")]


def attention(batch_first):
    return nn.TransformerEncoderLayer(WIDTH, 2, WIDTH, dropout=0, batch_first=batch_first)


class Last(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, plays):
        return self.layer(plays)[0]


class Does(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, plays):
        return self.function(plays)


class KeepsLastCall(nn.Module):
    last = 0

    def forward(self, plays):
        out, self.last = plays + self.last, plays.detach().mean(1, keepdim=True)[:1]
        return out


class OwnGenerator(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = torch.Generator().manual_seed(0)

    def forward(self, plays):
        return plays + torch.randn(plays.shape, generator=self.generator)


class Experts(nn.Module):
    """The shapes that it works on, and so its rounding, depend on the other rows."""

    def __init__(self, cast):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(2))
        self.cast = cast
        self.lock = threading.Lock()

    def forward(self, plays):
        out = torch.zeros_like(plays)
        for number, expert in enumerate(self.experts):
            rows = (plays[:, -1, 0] > 0) == number
            with torch.autocast("cpu", enabled=self.cast):
                out[rows] = expert(plays[rows]).float()
        return out


# What becomes of the plays, [n, history, width].
SOUND = {
    "gru": lambda: Last(nn.GRU(WIDTH, WIDTH, batch_first=True)),
    "attention": lambda: attention(batch_first=True),
    "experts": lambda: Experts(cast=False),
    "experts in bfloat16": lambda: Experts(cast=True),
}
NOISY = {
    "batch norm": lambda: nn.BatchNorm1d(HISTORY),
    "dropout that stays on": lambda: Does(lambda x: nn.functional.dropout(x, 0.2)),
    "own generator": OwnGenerator,
    "python's generator": lambda: Does(lambda x: x * random.random()),
}
MIXING = {
    "gru over games": lambda: Last(nn.GRU(WIDTH, WIDTH)),
    "attention over games": lambda: attention(batch_first=False),
    "softmax over games": lambda: nn.Softmax(dim=0),
    "centred over games": lambda: Does(lambda x: x - x.mean(0)),
    "positions along games": lambda: Does(lambda x: x + torch.arange(len(x)).view(-1, 1, 1).sin()),
    "batch statistics": lambda: nn.BatchNorm1d(HISTORY, track_running_stats=False),
    "behind dropout": lambda: Does(lambda x: nn.functional.dropout(x - x.mean(0), 0.2)),
    "behind a generator": lambda: nn.Sequential(nn.Softmax(dim=0), OwnGenerator()),
}
MASKS = {"none": None, "large": -1e8, "least": torch.finfo().min, "infinite": -torch.inf}


class Reads(nn.Module):
    def __init__(self, rules, part, mask="none"):
        super().__init__()
        self.embed = nn.Linear(7, WIDTH)
        self.read = nn.Linear(583, WIDTH)
        self.part = (SOUND | NOISY | MIXING | {"keeps": KeepsLastCall})[part]()
        self.head = nn.Linear(WIDTH, 53)
        self.illegal = MASKS[mask]

    def forward(self, observation, history, action_mask):
        plays = self.embed(history / 8) + self.read(observation / 4).unsqueeze(1)
        out = self.head(self.part(plays).mean(1))
        logits = out[:, :52]
        if self.illegal:
            logits = logits.masked_fill(action_mask == 0, self.illegal)
        return logits, out[:, 52]


def agent_of(part, mask="none"):
    torch.manual_seed(0)
    return TorchAgent(Reads(None, part, mask), HISTORY)


@pytest.mark.parametrize(("algorithm", "mask"), [("selfplay", "large"), ("maskable_ppo", "none")])
@pytest.mark.parametrize("part", MIXING)
def test_a_network_that_mixes_games_neither_trains_nor_plays(part, algorithm, mask):
    with pytest.raises(InputError, match=OTHER_ROWS):
        notes_of_trial(Reads, algorithm, part=part, mask=mask)
    with pytest.raises(InputError, match=OTHER_ROWS):
        evaluate(agent_of(part, mask), GAME, deals=2)


def from_file(agent):
    arguments = {"part": "gru over games"}
    network = UsersNetwork(**{"class": f"{__name__}:Reads"}, arguments=arguments, history=HISTORY)
    file = AgentFile(make_rules(GAME), weights_of(agent.module), 0, network)
    file.write(Path("mixes.safetensors"))
    return f"mixes.safetensors:class={__name__}:Reads"


@pytest.mark.parametrize(
    "use",
    [
        lambda agent: agent.act(start(GAME).view()),
        lambda agent: agent.scores(start(GAME).view()),
        lambda agent: evaluate("basic", GAME, agent, deals=2),
        lambda agent: evaluate(from_file(agent), GAME, deals=2),
        lambda agent: Lookahead(agent, samples=4).act(start(GAME).view()),
        lambda agent: Lookahead("basic", rivals=agent, samples=4).act(start(GAME).view()),
        lambda agent: lingerstone.make_batch(GAME, 4, opponents={1: agent}).reset(),
    ],
)
def test_it_is_refused_wherever_it_sits(use):
    with pytest.raises(InputError, match=OTHER_ROWS):
        use(agent_of("gru over games"))


def test_so_is_an_sb3_model():
    class Centres(CombinedExtractor):
        def forward(self, observations):
            features = super().forward(observations)
            return features - features.mean(0)

    env, keywords = lingerstone.make_sb3_env(GAME, 2), {"features_extractor_class": Centres}
    model = MaskablePPO("MultiInputPolicy", env, n_steps=32, policy_kwargs=keywords, seed=0)
    with pytest.raises(InputError, match=OTHER_ROWS):
        evaluate(SB3Agent(model), GAME, deals=2)


def test_a_network_that_remembers_on_itself_is_refused():
    with pytest.raises(InputError, match="keeps something of one call for the next"):
        evaluate(agent_of("keeps"), GAME, deals=2)
    with pytest.raises(InputError, match="keeps something of one call for the next"):
        notes_of_trial(Reads, part="keeps")


@pytest.mark.parametrize("part", [*SOUND, *NOISY])
def test_a_sound_network_trains_and_plays_and_no_mask_changes_the_findings(part):
    notes = notes_of_trial(Reads, part=part)
    assert len(notes) == (part in NOISY) + (part == "own generator")  # which no checkpoint holds
    for mask in ("large", "least", "infinite") if part in ("gru", "batch norm") else ():
        assert notes_of_trial(Reads, part=part, mask=mask) == notes
    results = [evaluate(agent_of(part, mask), GAME, deals=4) for mask in ("none", "infinite")]
    assert results[0] == results[1]


def test_the_check_moves_no_random_stream_and_changes_no_mode():
    agent = agent_of("dropout that stays on")
    stream = torch.get_rng_state()
    agent.check_fit(make_rules(GAME))
    assert torch.equal(stream, torch.get_rng_state()) and agent.module.training


class Gives(nn.Module):
    def __init__(self, legal, illegal):
        super().__init__()
        self.legal, self.illegal = legal, illegal

    def forward(self, observation, action_mask):
        return torch.where(action_mask == 1, self.legal, self.illegal)


def test_only_the_legal_cards_logits_must_be_numbers():
    view = start(GAME).view()
    assert TorchAgent(Gives(0.0, torch.nan)).act(view) == view.legal[0]
    for legal in (torch.nan, torch.inf, -torch.inf):
        with pytest.raises(InputError, match="NaN or infinite for legal cards"):
            TorchAgent(Gives(legal, 0.0)).act(view)


class RulesOutACard(Reads):
    """It never plays its lowest card, and gives NaN for any that is illegal."""

    def forward(self, observation, history, action_mask):
        logits, values = super().forward(observation, history, action_mask)
        is_lowest = (action_mask.cumsum(1) == 1) & (action_mask.sum(1, keepdim=True) > 1)
        logits = logits.masked_fill(is_lowest, -torch.inf)
        return logits.masked_fill(action_mask == 0, torch.nan), values


@pytest.mark.parametrize("algorithm", ["selfplay", "maskable_ppo"])
def test_in_training_too_a_network_may_rule_out_a_legal_card(algorithm):
    cut_short = {"game": "rolling_stone", "rules": {"max_plays": 12}}
    assert notes_of_trial(RulesOutACard, algorithm, cut_short, part="gru") == []


class StartsAtZero(Reads):
    """`generalist`, with a correction that has no effect yet."""

    def __init__(self, rules, part):
        super().__init__(rules, part)
        self.base = lingerstone.load_network("generalist", rules).requires_grad_(False)
        self.gate = nn.Parameter(torch.zeros(()))
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, observation, history, action_mask, features):
        base = self.base(features)
        logits, values = super().forward(observation, history, action_mask)
        return base["logits"] + (self.gate + 0.01) * logits, base["values"] + self.gate * values


def test_a_layer_that_starts_at_zero_hides_nothing():
    assert notes_of_trial(StartsAtZero, part="gru") == []
    with pytest.raises(InputError, match=OTHER_ROWS):
        notes_of_trial(StartsAtZero, part="gru over games")


def test_nor_does_it_in_an_agent_that_is_measured_as_its_owner_trains_it():
    agent = agent_of("gru over games")
    nn.init.zeros_(agent.module.head.weight)
    evaluate(agent, GAME, deals=2)
    nn.init.normal_(agent.module.head.weight)
    with pytest.raises(InputError, match=OTHER_ROWS):
        evaluate(agent, GAME, deals=2)


# Memory, and whole sequences.

SERIES = {"game": "rolling_stone", "rules": {"deals": 4, "scoring": "win", "at_limit": "void"}}
CACHE = 128  # which is more than random play ever fills


class Caches(nn.Module):
    """Attention over its last decisions, which looks the same when one position is repeated."""

    def __init__(self, rules):
        super().__init__()
        self.read = nn.Linear(583, WIDTH)
        self.attend = nn.MultiheadAttention(WIDTH, 2, batch_first=True)
        self.head = nn.Linear(WIDTH, 53)

    def initial_memory(self, n):
        return torch.zeros(n, CACHE, WIDTH), torch.ones(n, CACHE, dtype=torch.bool)

    def forward(self, observation, history, memory):
        token = self.read(observation / 16).unsqueeze(1)
        cache = torch.cat([memory[0][:, 1:], token], 1)
        empty = torch.cat([memory[1][:, 1:], torch.zeros(len(token), 1, dtype=torch.bool)], 1)
        out = self.head(self.attend(token, cache, cache, key_padding_mask=empty)[0][:, 0])
        return out[:, :52], out[:, 52], (cache, empty)


class Tallies(Reads):
    """Its memory owes nothing to its weights, and stays 0 until a deal has ended."""

    def __init__(self, rules):
        super().__init__(rules, "gru")

    def initial_memory(self, n):
        return torch.zeros(n)

    def forward(self, observation, history, action_mask, memory):
        logits, values = super().forward(observation, history, action_mask)
        return logits * (1 + memory[:, None]), values, memory + (history[..., 6] == 1).any(1)


def test_a_cache_or_a_tally_gets_no_warning():
    assert notes_of_trial(Caches) == []
    assert notes_of_trial(Tallies, table={"game": GAME, "rules": {"deals": 3}}) == []


class Sequences(Caches):
    def __init__(self, rules, fault=""):
        super().__init__(rules)
        self.fault = fault

    def forward_sequence(self, observation, valid):
        tokens = self.read(observation / 16)
        time = torch.arange(valid.shape[1])
        age = time[:, None] - time
        hidden = (age < 0) | (age >= CACHE)
        match self.fault:
            case "reads ahead":
                hidden = (age < -1) | (age >= CACHE)
            case "reads ahead as it learns" if self.training:
                hidden = None
            case "reads ahead later, as it learns" if self.training:
                hidden = hidden & (time[:, None] < 2)
            case "reads the length as it learns" if self.training:
                tokens = tokens + valid.sum(1).view(-1, 1, 1) / 100
            case "no window":
                hidden = age < 0
            case "reads the length":
                tokens = tokens + valid.sum(1).view(-1, 1, 1) / 100
            case "reads the padding":
                tokens = tokens + (~valid).any(1).view(-1, 1, 1)
            case "reads other rows":
                tokens = (tokens + tokens.mean(0)) / 2
            case "dropout":
                tokens = nn.functional.dropout(tokens, 0.2, self.training)
        out = self.head(self.attend(tokens, tokens, tokens, attn_mask=hidden)[0])
        return {"logits": out[..., :52], "values": out[..., 52]}


class SequencesInBfloat16(Sequences):
    def __init__(self, rules):
        super().__init__(rules)
        self.forward = torch.autocast("cpu")(self.forward)
        self.forward_sequence = torch.autocast("cpu")(self.forward_sequence)


def test_a_forward_sequence_that_agrees_with_forward_is_accepted():
    assert notes_of_trial(Sequences, table=SERIES) == []
    assert notes_of_trial(SequencesInBfloat16) == []
    [note] = notes_of_trial(Sequences, fault="dropout")
    assert "other outputs when it learns than when it plays" in note


@pytest.mark.parametrize(
    "fault",
    [
        "reads ahead",
        "reads ahead as it learns",
        "reads ahead later, as it learns",
        "reads the length as it learns",
        "no window",
        "reads the length",
        "reads the padding",
        "reads other rows",
    ],
)
def test_one_that_does_not_is_refused(fault):
    table = SERIES if fault == "no window" or "later" in fault else None
    with pytest.raises(InputError, match=r"forward_sequence (does not give|gives outputs that)"):
        notes_of_trial(Sequences, table=table, fault=fault)


def test_a_mask_that_is_wider_than_the_cache_is_refused_on_single_deals_too(monkeypatch):
    """Most are over in a dozen decisions, but a policy may go round in circles."""
    monkeypatch.setitem(globals(), "CACHE", 64)
    table = {"game": "rolling_stone"}
    assert notes_of_trial(Sequences, table=table) == []
    with pytest.raises(InputError, match="wider than the cache"):
        notes_of_trial(Sequences, table=table, fault="no window")


class Guesses(SumsUp):
    """It has more outputs, for a loss. Only `mean` can be compared between its two methods."""

    def __init__(self, rules, shift=0):
        super().__init__(rules)
        self.shift = shift

    def answer(self, mean):
        return super().answer(mean) | {"drawn": torch.randn_like(mean), "scalar": mean.mean()}

    def forward_sequence(self, observation, history, valid):
        outputs = super().forward_sequence(observation, history, valid)
        return outputs | {"mean": outputs["mean"].roll(self.shift, 1), "valid": valid}


def test_the_outputs_for_a_loss_must_agree_too():
    assert notes_of_trial(Guesses) == []
    with pytest.raises(InputError, match="does not give the 'mean' that its forward gives"):
        notes_of_trial(Guesses, shift=-1)


def test_a_loss_that_reads_a_missing_output_is_told_where_they_come_from():
    def loss(outputs, batch, network):
        return {"small": outputs["memory"][0].mean()}

    with pytest.raises(InputError, match=r"no memory, only mean, logits, values.*forward_sequence"):
        notes_of_trial(SumsUp, loss=loss)


# Inputs that are not there.


class AsksForHands(Reads):
    def forward(self, observation, history, hands):
        return hands


class AsksForHandsSecond(Reads):
    def forward(self, observation, hands):
        return hands


@pytest.mark.parametrize("network", [AsksForHands, AsksForHandsSecond])
def test_a_forward_that_names_a_label_is_told_what_it_may_name(network):
    with pytest.raises(InputError, match=r"given hands; it may name .*features.*the loss alone"):
        notes_of_trial(network, part="gru")


class IgnoresHistory(SumsUp):
    def see(self, observation, history):
        return self.read(observation / 4).tanh()


def test_a_network_that_reads_an_empty_history_gets_a_warning():
    [note] = notes_of_trial(SumsUp, plays=0)
    assert "no plays until network.history is set" in note
    assert notes_of_trial(IgnoresHistory, plays=0) == []


def test_a_class_that_starts_from_our_network_is_pointed_to_load_network():
    settings = {"init": "generalist", "network.class": SumsUp}
    with pytest.raises(InputError, match=r"call lingerstone\.load_network"):
        lingerstone.train("linger4-selfplay", "run", settings)


def test_a_class_that_cannot_be_imported_is_told_where_modules_are_looked_for():
    with pytest.raises(InputError, match="on PYTHONPATH and in the current folder") as caught:
        notes_of_trial("elsewhere:Net")
    assert str(Path.cwd()) in str(caught.value)


# Weights that would never learn.

BESIDE = nn.Linear(1, 1)
BARE = torch.ones(1, requires_grad=True)
FROZEN = nn.Linear(1, 1).requires_grad_(False)


def loss_through(layer):
    def loss(outputs, batch, network):
        return {"guess": layer(outputs["values"].unsqueeze(1)).square().mean()}

    return loss


class LossWithAList(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(1, 1)]

    def forward(self, outputs, batch, network):
        return loss_through(self.layers[0])(outputs, batch, network)


@pytest.mark.parametrize(
    "loss",
    [
        loss_through(BESIDE),
        loss_through(lambda values: values * BARE),
        loss_through(lambda values: nn.Linear(1, 1)(values)),
        LossWithAList,
    ],
)
def test_a_loss_with_a_weight_that_would_never_learn_is_refused(loss):
    with pytest.raises(InputError, match=r"would never learn.*subclass of torch\.nn\.Module"):
        notes_of_trial(Reads, loss=loss, part="gru")


@pytest.mark.parametrize(
    "layer", [FROZEN, lambda values: values * torch.ones(1, requires_grad=True)]
)
def test_a_loss_may_use_a_frozen_layer_or_a_passing_tensor(layer):
    assert notes_of_trial(Reads, loss=loss_through(layer), part="gru") == []


class LossWithALateLayer(nn.Module):
    def forward(self, outputs, batch, network):
        if not hasattr(self, "late"):
            self.late = nn.Linear(1, 1)
        return loss_through(self.late)(outputs, batch, network)


def test_a_loss_may_not_make_a_layer_in_its_first_call():
    with pytest.raises(InputError, match=r"loss\.late\.weight is made during a call.*__init__"):
        notes_of_trial(Reads, loss=LossWithALateLayer, part="gru")


class UsesLayerBeside(Reads):
    def __init__(self, rules, as_attribute):
        super().__init__(rules, "gru")
        self.layer = BESIDE if as_attribute else None

    def forward(self, observation, history, action_mask):
        logits, values = super().forward(observation, history, action_mask)
        return logits, BESIDE(values.unsqueeze(1)).squeeze(1)


@pytest.mark.parametrize("algorithm", ["selfplay", "maskable_ppo"])
@pytest.mark.parametrize(
    ("as_attribute", "message"),
    [(False, "not among its parameters"), (True, "the very same layer")],
)
def test_so_is_a_network_with_a_layer_that_is_not_its_own(algorithm, as_attribute, message):
    with pytest.raises(InputError, match=message):
        notes_of_trial(UsesLayerBeside, algorithm, as_attribute=as_attribute)


TEACHER = nn.LayerNorm(52)  # it is not frozen, and its bias is at zero, where checks nudge a weight


def taught_without_gradient(outputs, batch, network):
    with torch.no_grad():
        target = TEACHER(batch.hands[:, 0].float())
    return {"taught": (outputs["logits"] - target).square().mean()}


class HoldsTeacher(nn.Module):
    def __init__(self):
        super().__init__()
        self.teacher = TEACHER

    def forward(self, outputs, batch, network):
        target = self.teacher(batch.hands[:, 0].float()).detach()
        return {"taught": (outputs["logits"] - target).square().mean()}


class AsksTeacher(Tallies):
    def __init__(self, rules):
        super().__init__(rules)
        self.teacher = TEACHER

    def forward(self, observation, history, action_mask, memory):
        logits, values, memory = super().forward(observation, history, action_mask, memory)
        return logits + self.teacher(action_mask.float()).detach(), values, memory + 1


@pytest.mark.usefixtures("reports_without_curves")
@pytest.mark.parametrize("loss", [taught_without_gradient, HoldsTeacher])
def test_a_teacher_that_gets_no_gradient_need_not_be_frozen_and_is_left_as_it_was(loss):
    settings = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
    settings |= {"network.class": AsksTeacher, "network.history": HISTORY, "loss": loss}
    lingerstone.train("linger4-selfplay", "run", settings, quiet=True)
    assert (TEACHER.weight == 1).all() and not TEACHER.bias.any() and TEACHER.bias.requires_grad

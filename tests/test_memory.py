"""Agents with memory, wherever an agent goes."""

import copy
import pickle
from collections import defaultdict
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from helpers import GAMES, GYM_IDS, start
from remembering import Counts, Hoarder, InArrays, ManyStyles, OneByOne, Recurrent, Together

import lingerstone
from lingerstone import AgentError, TorchAgent, evaluate, make_agent, make_batch
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.players.memory import as_arrays, from_arrays, parts_of
from lingerstone.envs.players.saving import restore_arena, save_arena

KINDS = [OneByOne, Together, InArrays]


def first_legal(envs):
    return envs.action_masks().argmax(axis=1)


@pytest.mark.parametrize("game", GAMES)
def test_each_seat_of_each_game_has_its_own_memory_in_evaluation(game):
    rules = {"deals": 2, "hand_size": 4}
    as_agent = evaluate(Counts(), game, "random", 3, rules=rules)
    as_rival = evaluate("random", game, Counts(), 2, rules=rules)
    for kind in KINDS:
        assert evaluate(kind(), game, "random", 3, rules=rules) == as_agent
        assert evaluate("random", game, kind(), 2, rules=rules) == as_rival


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("limit", [None, 3])
def test_a_memory_begins_with_each_episode_of_a_vector(mode, limit):
    arguments = {"autoreset_mode": mode, "max_episode_steps": limit}
    vectors = [
        gymnasium.make_vec(GYM_IDS["linger_longer"], 3, opponents=kind(), **arguments)
        for kind in KINDS
    ]
    for turn in range(30):
        if turn % 13 == 0:  # in mid-deal too
            outcomes = [envs.reset(seed=turn) for envs in vectors]
        else:
            outcomes = [envs.step(first_legal(envs)) for envs in vectors]
        assert all(data_equivalence(outcomes[0], other, exact=True) for other in outcomes)


def test_a_memory_outlasts_a_history_that_is_sealed():
    match = {"deals": 12, "at_limit": "void", "max_plays": 80}
    assert evaluate(Together(), "rolling_stone", "greedy", 2, rules=match).at_limit > 0


@pytest.mark.parametrize("kind", KINDS)
def test_memories_survive_copies_pickles_and_checkpoints(kind):
    def make():
        return make_batch("rolling_stone", 4, opponents={1: kind(), 2: kind(), 3: "random"})

    batch = make()
    step = batch.reset()
    for _ in range(5):
        step = batch.step(step.action_mask.argmax(axis=1))
    restored = make()
    restore_arena(restored._stepper, save_arena(batch._stepper))
    twins = [batch.copy(), copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)), restored]
    for _ in range(25):
        cards = step.action_mask.argmax(axis=1)
        step = batch.step(cards)
        assert all(data_equivalence(tuple(twin.step(cards)), tuple(step)) for twin in twins)


def test_one_agent_plays_a_population_and_its_seeds_say_nothing_of_the_cards():
    seeds = []

    class Watched(ManyStyles):
        def initial_memory(self, n, seeds):
            given.extend(seeds.tolist())
            return seeds

    for deck_seed in (1, 2):
        given = []
        deck = start("rolling_stone", deck_seed).record().deals[0].deck
        envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 40, opponents=Watched(), seat=1)
        envs.reset(seed=0, options={"deck": deck})
        seeds.append(given)
    assert seeds[0] == seeds[1] and len(set(seeds[0])) == 40
    assert not set(seeds[0]) & set(range(40)) and max(seeds[0]) < 2**32
    results = [evaluate("basic", "rolling_stone", ManyStyles(), 30) for _ in range(2)]
    assert results[0] == results[1]


@pytest.mark.parametrize("game", GAMES)
def test_an_agent_that_hoards_all_it_is_shown_learns_nothing_of_another_seat(game):
    """A seat's hoard is the same in a world that differs in all that the seat could not see."""

    def hoard_of_seat_1(deck, plays):
        class Follows(Hoarder):
            def act_batch(self, views, memory):
                _, memory = super().act_batch(views, memory)
                if views[0].plays >= len(plays):
                    raise KeyboardInterrupt
                return [plays[views[0].plays]], memory

        agent = Follows()
        env = gymnasium.make(GYM_IDS[game], opponents=agent, seat=0).unwrapped
        with pytest.raises(KeyboardInterrupt):
            env.reset(seed=len(deck) + deck[0], options={"deck": deck})
            while True:
                if env.game.plays >= len(plays):
                    raise KeyboardInterrupt
                env.step(plays[env.game.plays])
        return agent.hoards

    compared = 0
    for seed in range(6):
        real = start(game, seed).game
        while not real.is_over and (real.plays < 5 or real.player != 1 or len(real.legal) < 2):
            real.play(real.legal[0])
        if not real.is_over:
            other = real.view(1).sample(seed)
            here, there = (
                hoard_of_seat_1(world.deals[0].deck, world.deals[0].plays)
                for world in (real, other)
            )
            assert here[1] == there[1] and here != there
            compared += 1
    assert compared >= 3


def test_a_recurrent_module_plays_alike_in_an_arena_and_by_hand():
    agent = TorchAgent(Recurrent(), history=4)
    records = []
    evaluate(agent, "rolling_stone", agent, 2, on_record=records.append)
    for record in records[::4]:
        memories = [agent.initial_memory(1) for _ in range(4)]
        for game, card in record.positions():
            before = memories[game.player]
            played, memories[game.player] = agent.act(game.view(), before)
            assert played == card
            assert torch.equal(before, memories[game.player]) == (len(game.legal) == 1)
            assert agent.scores(game.view(), before).value == before[0, 0] + 1
    assert not hasattr(TorchAgent(torch.nn.Linear(583, 52)), "initial_memory")
    with pytest.raises(lingerstone.InputError, match="needs its memory"):
        agent.act(start("rolling_stone").view())


def test_a_recurrent_module_keeps_its_memory_through_the_forced_plays_of_a_batch():
    agent = TorchAgent(Recurrent())
    batch = make_batch("rolling_stone", 6, 1, keep_records=True, autoreset=False)
    step = batch.reset()
    memory = torch.zeros(6, 4, 2)
    rows = np.arange(6)
    while not (step.terminated | step.truncated).all():
        cards, memory[rows, step.player] = agent.act_batch(batch.views(), memory[rows, step.player])
        step = batch.step(cards)
    env = make_batch("rolling_stone", 6, 1, keep_records=True, autoreset=False, skip_forced=True)
    step, skipping = env.reset(), torch.zeros(6, 4, 2)
    while not (step.terminated | step.truncated).all():
        cards, skipping[rows, step.player] = agent.act_batch(
            env.views(), skipping[rows, step.player]
        )
        step = env.step(cards)
    assert torch.equal(memory, skipping) and memory.any()


def test_an_agent_with_memory_can_be_named_as_a_module():
    agent = make_agent("remembering:Together")
    card, memory = agent.act(start("rolling_stone").view(), agent.initial_memory(1))
    assert memory[0]["turns"] == 1 and card in start("rolling_stone").view().legal
    by_name = evaluate("remembering:OneByOne", "linger_longer", deals=5)
    assert by_name.win_rate == evaluate(InArrays(), "linger_longer", deals=5).win_rate


@pytest.mark.parametrize(
    ("first", "answer", "message"),
    [
        (np.zeros, lambda cards, memory: cards, r"must return \(cards, memory\)"),
        (np.zeros, lambda cards, memory: (cards, None), "not NoneType"),
        (np.zeros, lambda cards, memory: (cards, memory[:1]), "here 8, .* has shape \\[1\\]"),
        (np.zeros, lambda cards, memory: (cards, memory[:, None]), "must keep its form"),
        (np.zeros, lambda cards, memory: (cards, {"a": memory}), "must keep its form"),
        (lambda n: torch.zeros(1, n, 4), None, r"initial_memory\(8\).* has shape \[1, 8, 4\]"),
        (lambda n: 1 / 0, None, "raised ZeroDivisionError in initial_memory"),
    ],
)
def test_a_bad_memory_is_refused_with_the_reason(first, answer, message):
    class Faulty:
        def initial_memory(self, n):
            return first(n)

        def act_batch(self, views, memory):
            return answer(views.action_mask.argmax(axis=1), memory)

    envs = gymnasium.make_vec(GYM_IDS["rolling_stone"], 8, opponents=Faulty(), seat=1)
    with pytest.raises(AgentError, match=f"agent Faulty .*{message}"):
        envs.reset(seed=0)


def test_a_stored_memory_does_not_depend_on_the_order_of_its_keys():
    first = {"h": np.zeros((1, 2)), "c": (torch.zeros(1, 2), {"b": np.zeros(1), "a": np.zeros(1)})}
    later = {
        "c": (torch.ones(1, 2), {"a": np.full(1, 2), "b": np.full(1, 3)}),
        "h": np.full((1, 2), 4),
    }
    loaded = from_arrays(as_arrays(later), like=first)
    assert [part.max().item() for part in parts_of(loaded)] == [4, 1, 3, 2]


@pytest.mark.parametrize(
    ("rows", "list_in"),
    [
        (lambda n: [SimpleNamespace(turns=[])] * n, lambda row: row.turns),
        (lambda n: [defaultdict(list, turns=[])] * n, lambda row: row["turns"]),
        (lambda n: np.full(n, {"turns": []}, object), lambda row: row["turns"]),
    ],
)
def test_one_object_in_every_row_is_not_shared(rows, list_in):
    class Sharer:
        def initial_memory(self, n):
            return rows(n)

        def act_batch(self, views, memory):
            for view, row in zip(views, memory, strict=True):
                list_in(row).append((view.seat, view.history[0].cards))
                assert len(set(list_in(row))) == 1
            return views.action_mask.argmax(axis=1), memory

    assert evaluate(Sharer(), "linger_longer", "random", 4).deals == 4


def test_the_measured_agent_is_not_handed_the_seeds_of_its_rivals_styles():
    class Notes(ManyStyles):
        def __init__(self):
            self.seeds = set()

        def initial_memory(self, n, seeds):
            self.seeds.update(seeds.tolist())
            return seeds

    measured, rivals = Notes(), Notes()
    evaluate(measured, "linger_longer", rivals, 10)
    assert len(measured.seeds) == len(rivals.seeds) == 10 and not measured.seeds & rivals.seeds


def test_opponents_keep_their_memories_in_the_sb3_vector():
    vectors = [
        lingerstone.make_sb3_env("linger_longer", 3, opponents=kind(), seed=0)
        for kind in (Counts, *KINDS)
    ]
    seen = [envs.reset() for envs in vectors]
    for _ in range(20):
        seen = [envs.step(seen[0]["action_mask"].argmax(axis=1))[0] for envs in vectors]
        assert all(data_equivalence(seen[0], other, exact=True) for other in seen)


class Chat:
    def __init__(self):
        self.hands = set()


@pytest.mark.parametrize("duplicate", [True, False])
def test_an_object_inside_the_rows_is_copied_and_only_a_module_is_shared(duplicate):
    network, blank = torch.nn.Linear(2, 2), Chat()

    class Chats:
        def initial_memory(self, n):
            return [{"chat": blank, "network": network}] * n

        def act(self, view, memory):
            [row] = memory
            row["chat"].hands.add(view.history[0].cards)
            assert len(row["chat"].hands) == 1 and row["network"] is network
            return view.legal[0], memory

    evaluate(Chats(), "linger_longer", Chats(), 4, duplicate=duplicate)
    assert not blank.hands


@pytest.mark.parametrize("method", ["act", "act_batch"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda seen: {"new": seen}, "is now .*'new'"),
        (lambda seen: {"seen": seen[:, :1]}, r"is now {'seen': 'array \[n, 1\]'}"),
        (lambda seen: {"seen": np.tile(seen, 2)}, r"is now {'seen': 'array \[n, 6\]'}"),
        (lambda seen: {"seen": seen.astype(np.uint64)}, "u?int64 at one turn and u?int64 at"),
        (lambda seen: {"seen": seen.astype(np.float32)}, "no type holds both exactly"),
    ],
)
def test_a_memory_that_is_changed_in_place_is_refused_by_name(method, change, message):
    def turn(_, views, memory):
        memory.update(change(memory["seen"]))
        return views.legal[0] if method == "act" else views.action_mask.argmax(axis=1), memory

    def first(_, n):
        return {"seen": np.full((n, 3), 2**60 + 1)}

    agent = type("InPlace", (), {method: turn, "initial_memory": first})()
    with pytest.raises(AgentError, match=f"agent InPlace gave a bad memory.*{message}"):
        evaluate(agent, "linger_longer", deals=20)


def test_a_checkpoint_holds_only_the_memories_in_use_and_still_reads_them_all():
    batch, restored = (make_batch("rolling_stone", 4, opponents={1: InArrays()}) for _ in range(2))
    step = batch.reset()
    for _ in range(5):
        step = batch.step(step.action_mask.argmax(axis=1))
    saved = save_arena(batch._stepper)
    assert len(saved["memory.0.0"]) == 4
    [member] = batch._stepper.roster.members.values()
    saved |= {f"memory.0.{part}": one for part, one in as_arrays(member.bank.contents).items()}
    restore_arena(restored._stepper, saved)
    for _ in range(10):
        cards = step.action_mask.argmax(axis=1)
        step = batch.step(cards)
        assert data_equivalence(tuple(restored.step(cards)), tuple(step))


class KnowsOneDeal(Recurrent):
    """Fails if it is shown anything of a match, in its inputs or through its memory."""

    in_real_games = False  # the check on networks gives it other games' memories on purpose

    def forward(self, observation, history, memory, new_plays, action_mask):
        parts = lingerstone.observation_slices(4)
        assert not observation[:, parts["totals"]].any()
        assert not observation[:, parts["deals_left"]].any()
        assert not (history[:, :, 6] == 1).any()
        if self.in_real_games:
            assert (memory[:, 1] + new_plays == (history[:, :, 0] >= 0).sum(axis=1)).all()
        return super().forward(observation, history, memory, new_plays, action_mask)


def test_a_network_of_single_deals_is_shown_no_match_wherever_it_plays():
    game, series = "linger_longer", {"deals": 3, "hand_size": 3}
    single = start(game, hand_size=3).rules
    agent = TorchAgent(KnowsOneDeal(), history=99, trained_on=single)
    agent.check_fit(start(game, **series).rules)
    agent.module.in_real_games = True
    records = []
    evaluate(agent, game, agent, 2, rules=series, on_record=records.append)
    evaluate(lingerstone.Lookahead(agent, Together(), samples=2), game, deals=2, rules=series)
    lingerstone.write_records("games.jsonl", records[0])
    assert len(list(lingerstone.read_arrays("games.jsonl", teacher=agent))) == 1
    memories = [agent.initial_memory(1) for _ in range(4)]
    for position, card in records[0].positions():
        seat = position.player
        assert agent.scores(position.view(), memories[seat])[card] > 0
        played, memories[seat] = agent.act(position.view(), memories[seat])
        assert played == card
    with pytest.raises(AgentError):
        evaluate(TorchAgent(KnowsOneDeal(), history=99), game, deals=2, rules=series)


def test_a_lookahead_copies_no_whole_log_at_each_turn_that_it_replays(monkeypatch):
    class Counting:
        def initial_memory(self, n):
            return np.zeros(n, int)

        def act_batch(self, views, memory):
            return views.action_mask.argmax(axis=1), memory + views.new_plays

    censor = GameStore.censor

    def counted(*arguments):
        seen = censor(*arguments)
        copied[-1] += len(seen.words)
        return seen

    game, copied = start("linger_longer", deals=100).game, []
    monkeypatch.setattr(GameStore, "censor", counted)
    for deal in (20, 80):
        while game.deal < deal or len(game.legal) < 2:
            game.play(game.legal[0])
        copied.append(0)
        lingerstone.Lookahead(Counting(), samples=2).act(game.view())
    assert copied[1] < 6 * copied[0]

"""An agent that keeps things on itself gets what it would in its owner's loop, wherever it sits."""

import copy
import pickle
import random
import socket
import sqlite3
import threading
from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from helpers import GYM_IDS, TINY_RUN, start
from remembering import plays_in

import lingerstone
from lingerstone import InputError, Lookahead, evaluate, make_batch
from lingerstone.envs.players.saving import restore_arena, save_arena

GAME = "linger_longer"


def choice(view, total):
    return view.legal[int(total) % len(view.legal)]


def is_first_turn(view):
    return not any(one.kind == "play" and one.seat == view.seat for one in view.history)


def new_cards(view):
    plays = plays_in(view)
    return plays[len(plays) - view.new_plays :]


class FromHistory:
    """Keeps nothing. Every counter below must play its very cards."""

    name = "adder"

    def act(self, view):
        return choice(view, sum(plays_in(view)))


class Counter:
    """Adds up the cards as they come. A missed turn, or another seat's, changes its play."""

    name = "adder"

    def __init__(self):
        self.total = 0

    def act(self, view):
        self.total += sum(new_cards(view))
        return choice(view, self.total)


class Slotted:
    __slots__ = ("inner",)
    name = "adder"

    def __init__(self):
        self.inner = {"deep": [Counter()]}

    def act(self, view):
        return self.inner["deep"][0].act(view)


class InAnArray:
    name = "adder"

    def __init__(self, size=4, zeros=np.zeros):
        self.totals = zeros(size)
        self.first = self.totals[:1]  # a view, which must follow the copy

    def act(self, view):
        self.first += sum(new_cards(view))
        return choice(view, self.totals[0])


class Cell(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.ones_(self.layer.weight)
        self.hidden = torch.zeros(1)

    def forward(self, cards):
        self.hidden = self.hidden + self.layer(cards)
        return self.hidden


class WithHiddenState:
    name = "adder"

    def __init__(self):
        self.cell = Cell()

    def act(self, view):
        return choice(view, self.cell(torch.tensor([float(sum(new_cards(view)))])).item())


class Both(Counter):
    def act_batch(self, views):
        return [self.act(view) for view in views]


class Subclass(lingerstone.TorchAgent):
    total = 0
    act = Counter.act

    def __init__(self):
        super().__init__(torch.nn.Linear(583, 52), name="adder")


class Locked(Counter):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()
        self.count = lambda view: Counter.act(self, view)  # it must follow the copy

    def act(self, view):
        with self.lock:
            return self.count(view)


class Wrapper:
    def __init__(self):
        self.inner = Counter()

    def __getattr__(self, name):
        return getattr(self.inner, name)


def in_a_closure():
    total = 0

    def act(view):
        nonlocal total
        total += sum(new_cards(view))
        return choice(view, total)

    return SimpleNamespace(act=act, name="adder")


COUNTERS = {
    "on self": Counter,
    "nested, in slots": Slotted,
    "array": InAnArray,
    "large array": lambda: InAnArray(20_000),
    "tensor": lambda: InAnArray(zeros=torch.zeros),
    "hidden state": WithHiddenState,
    "act and act_batch": Both,
    "subclass of ours": Subclass,
    "lock": Locked,
    "wrapper": Wrapper,
    "closure": in_a_closure,
}


@pytest.mark.parametrize("make", COUNTERS.values(), ids=COUNTERS)
def test_a_count_is_of_one_seat_of_one_game(make):
    agent = make()
    assert evaluate(agent, GAME, deals=20) == evaluate(FromHistory(), GAME, deals=20)
    assert evaluate(agent, GAME, agent, 5) == evaluate(FromHistory(), GAME, FromHistory(), 5)


def test_a_counter_scores_what_it_does_in_its_owners_loop():
    records = []
    evaluate(Counter(), "rolling_stone", "greedy", 3, on_record=records.append)
    for episode, record in enumerate(records):
        own = Counter()
        for game, card in record.positions():
            assert game.player != episode % 4 or own.act(game.view()) == card


def steps_of_a_vector(agent):
    envs = gymnasium.make_vec(GYM_IDS[GAME], 5, opponents=agent)
    envs.reset(seed=0)
    return [envs.step(envs.action_masks().argmax(1))[0]["observation"].tolist() for _ in range(20)]


def steps_of_sb3(agent):
    envs = lingerstone.make_sb3_env(GAME, 3, opponents=agent, seed=0)
    seen = envs.reset()
    for _ in range(20):
        seen = envs.step(seen["action_mask"].argmax(axis=1))[0]
    return seen["observation"].tolist()


def steps_of_copied_batches(agent):
    batch, restored = (make_batch(GAME, 3, opponents={1: agent, 2: agent}) for _ in range(2))
    step = batch.reset()
    for _ in range(5):
        step = batch.step(step.action_mask.argmax(axis=1))
    restore_arena(restored._stepper, save_arena(batch._stepper))
    twins = [batch.copy(), copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)), restored, batch]
    for _ in range(10):
        steps = [twin.step(step.action_mask.argmax(axis=1)) for twin in twins]
        step = steps[0]
    return [one.observation.tolist() for one in steps]


def teachers_scores(agent):
    lingerstone.collect(agent, GAME, 3, f"{id(agent)}.jsonl")
    [rows] = lingerstone.read_arrays(f"{id(agent)}.jsonl", teacher=agent)
    assert (np.nanargmax(rows["scores"], axis=1) == rows["action"]).all()
    return rows["action"].tolist()


def chances_in_a_lookahead(agent):
    view = start(GAME).game
    while view.plays < 9 or len(view.legal) < 2:
        view.play(view.legal[0])
    return Lookahead(agent, [agent], samples=4).scores(view.view()).keys()


PLACES = {
    "compare": lambda agent: lingerstone.compare(agent, "basic", GAME, deals=5),
    "tournament": lambda agent: (
        lingerstone.tournament([agent, "basic"], GAME, deals=4, workers=1).results
    ),
    "vector": steps_of_a_vector,
    "sb3": steps_of_sb3,
    "batch": steps_of_copied_batches,
    "teacher": teachers_scores,
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_counter_is_right_wherever_it_sits(place):
    counter, plain = Counter(), FromHistory()
    assert place(counter) == place(plain)


@pytest.mark.parametrize("make", [InAnArray, in_a_closure, Wrapper])
def test_a_job_gets_a_whole_copy(make):
    agent = make()
    assert PLACES["tournament"](agent) == PLACES["tournament"](FromHistory())
    assert evaluate(agent, GAME, deals=5) == evaluate(FromHistory(), GAME, deals=5)


def in_the_suite(agent, protocol=2, workers=1):
    run = lingerstone.suite(agent, GAME, protocol=protocol, deals=2, workers=workers, quiet=True)
    return run["win_rate"], run.results.get("memory_gain")


def in_exploit(agent):
    rules = {"players": 3, "hand_size": 3}
    return lingerstone.exploit(agent, GAME, method="rollout", deals=2, rules=rules)["gain"]


def in_training(agent):
    settings = TINY_RUN | {"opponents": [agent], "selfplay.opponent_share": 1.0}
    folder = lingerstone.train("linger4-selfplay", f"run{id(agent)}", settings, quiet=True)
    return list(lingerstone.make_agent(folder).scores(start(GAME).view()).values())


@pytest.mark.program
@pytest.mark.parametrize(
    "place", [in_the_suite, partial(in_the_suite, protocol=1, workers=2), in_training]
)
def test_a_counter_is_right_in_suites_workers_and_training(place):
    counter, plain = Counter(), FromHistory()
    assert place(counter) == place(plain)


class ChecksItself(Counter):
    def act(self, view):
        card = super().act(view)
        assert self.total == sum(plays_in(view))
        return card


def test_a_lookahead_shows_its_policy_and_rivals_their_own_turns():
    agent = ChecksItself()
    for search in (Lookahead(agent, samples=3), Lookahead("basic", "told", samples=3)):
        assert evaluate(search, GAME, agent, 2, rules={"hand_size": 3}).deals == 2
    assert agent.total == 0


@pytest.mark.program
def test_exploit_plays_its_target_out_with_each_seats_own_turns():
    assert in_exploit(ChecksItself()) is not None


def test_a_hint_leaves_the_count_as_it_was(cli):
    agent = "test_state_on_agents:ChecksItself"
    each_suit = ("".join(f"{rank}{suit}\n" for rank in "23456789TJQKA") for suit in "CDHS")
    typed = "".join(f"hint\nhint\n{cards}" for cards in each_suit)
    flags = "--game", GAME, "--seed", 0, "--against", agent, "--hint", agent
    out = cli("play", *flags, typed=typed * 3).out
    assert out.count("would play") >= 4 and "No hint" not in out


def test_forgetting_reaches_what_is_kept_on_self():
    series = {"deals": 3, "rules": {"deals": 3}, "forget": True}
    assert evaluate(Counter(), GAME, **series) == evaluate(FromHistory(), GAME, **series)


class NotesHands:
    """Fails if it is ever shown a second hand."""

    def __init__(self):
        self.hands = set()

    def act(self, view):
        if view.deal == 0:
            self.hands.add(view.history[0].cards)
        assert len(self.hands) == 1
        return view.legal[0]


def test_no_object_is_shown_two_hands_and_the_original_is_shown_none():
    agent = NotesHands()
    evaluate(agent, "rolling_stone", agent, 3)
    lingerstone.tournament([agent, "basic"], GAME, deals=3, workers=1)
    assert not agent.hands


GENERATORS = {
    "python": lambda: random.Random(1).random,
    "numpy": lambda: np.random.default_rng(1).random,
    "legacy numpy": lambda: np.random.RandomState(1).rand,
    "torch": lambda: SimpleNamespace(generator=torch.Generator().manual_seed(1)),
}


@pytest.mark.parametrize("make", GENERATORS.values(), ids=GENERATORS)
def test_each_copy_has_a_random_stream_of_its_own_that_the_seed_repeats(make):
    draws = []

    class Gambler:
        def __init__(self):
            self.draw = make()

        def act(self, view):
            if is_first_turn(view) and callable(self.draw):
                draws.append(self.draw())
            elif is_first_turn(view):
                draws.append(torch.rand(1, generator=self.draw.generator).item())
            return view.legal[0]

    for seed in (0, 1, 0):
        evaluate(Gambler(), GAME, deals=10, seed=seed)
    assert len(set(draws)) == 80 and draws[:40] == draws[80:]


@pytest.mark.program
def test_no_part_of_a_suite_replays_the_stream_of_another():
    draws = []

    class Gambler:
        def __init__(self):
            self.random = np.random.default_rng(1)

        def act_batch(self, views):
            draws.append(self.random.random())
            return views.action_mask.argmax(axis=1)

    in_the_suite(Gambler(), protocol=1)
    assert max(np.unique(draws, return_counts=True)[1]) <= 2  # it is probed and timed as given


def test_weights_are_shared_and_follow_their_owner():
    places, moods = set(), []

    class Heavy(Counter):
        def __init__(self):
            super().__init__()
            self.array = np.ones(100_000)
            self.network = torch.nn.Linear(64, 64)
            self.table = dict.fromkeys(range(300_000), 0.5)
            self.mood = "calm"

        def act(self, view):
            places.add((id(self.array), self.network.weight.data_ptr(), id(self.table)))
            moods.append(self.mood)
            return super().act(view)

    agent = Heavy()
    assert evaluate(agent, GAME, deals=5) == evaluate(FromHistory(), GAME, deals=5)
    assert places == {(id(agent.array), agent.network.weight.data_ptr(), id(agent.table))}
    env = gymnasium.make(GYM_IDS[GAME], opponents=agent, seat=3)
    env.reset(seed=0)
    agent.mood = "bold"
    env.reset()
    assert moods[-4:] == ["calm", "bold", "bold", "bold"]


class InADatabase:
    """Its count, and every hand that it has held, lie behind a connection."""

    name = "adder"

    def __init__(self):
        self.database = sqlite3.connect(":memory:")
        self.database.executescript("create table cards (card); create table hands (hand unique)")

    def act(self, view):
        run = self.database.execute
        if is_first_turn(view):
            run("delete from cards")
            run("insert into hands values (?)", [str(view.history[:2])])
        for card in new_cards(view):
            run("insert into cards values (?)", [card])
        return choice(view, run("select total(card) from cards").fetchone()[0])


def test_an_agent_with_a_connection_plays_one_game_at_a_time_and_no_deal_twice():
    agent = InADatabase()
    result = evaluate(agent, GAME, deals=5)
    plain = evaluate(FromHistory(), GAME, deals=20, duplicate=False)
    assert (result.outcomes.wins == plain.outcomes.wins).all() and not result.duplicate
    assert any("cannot copy its Connection" in note for note in result.notes)
    agent.database.execute("delete from hands")
    assert lingerstone.compare(FromHistory(), agent, GAME, deals=5).win_rate_difference.mean == 0
    agent.database.close()


def test_in_a_tournament_a_connection_has_the_single_seat_and_needs_no_option():
    agent = InADatabase()  # which fails if it is shown a hand twice
    run = lingerstone.tournament([agent, "random"], GAME, deals=5, out="played", quiet=True)
    rows = run["results"]
    assert [(row["agent"], row["against"]) for row in rows] == [
        ("adder", "random"),
        ("random", "random"),
    ]
    plain = evaluate(FromHistory(), GAME, "random", deals=20, duplicate=False)
    assert rows[0]["win_rate"]["mean"] == plain.win_rate.mean
    assert set(run["ratings"]) == {"adder", "random"} and "not played" in str(run)
    with pytest.raises(InputError, match="cannot copy its Connection"):
        lingerstone.tournament({"one": agent, "other": agent}, GAME, deals=5)
    agent.database.close()


class Connected(Counter):
    def __init__(self, connection):
        super().__init__()
        self.connection = connection


@pytest.mark.parametrize("place", ["vector", "teacher", "table", "lookahead"])
def test_a_connection_is_refused_several_seats_until_it_is_said_to_keep_nothing(place):
    class Shares(Connected):
        def __deepcopy__(self, memo):
            return copy.copy(self)

    places = PLACES | {
        "table": lambda agent: evaluate("basic", GAME, agent, 2),
        "lookahead": chances_in_a_lookahead,
    }
    near, far = socket.socketpair()
    with near, far:
        agents = Connected(near), Shares(near), FromHistory()
        with pytest.raises(InputError, match=r"cannot copy its socket.*__deepcopy__"):
            places[place](agents[0])
        assert places[place](agents[1]) == places[place](agents[2])


@pytest.mark.parametrize("method", ["__reduce__", "__deepcopy__", "__setstate__"])
def test_an_agent_that_refuses_to_be_copied_plays_as_itself(method):
    def refuse(*_):
        raise TypeError("there is only one")

    class Only(type("Refuses", (Counter,), {method: refuse})):
        def act(self, view):
            self.total *= not is_first_turn(view)
            return super().act(view)

    plain = evaluate(FromHistory(), GAME, deals=20, duplicate=False)
    assert evaluate(Only(), GAME, deals=5).win_rate == plain.win_rate


def test_a_file_or_a_callback_gets_the_whole_log(tmp_path):
    class Logs(Counter):
        def __init__(self, file, report):
            super().__init__()
            self.file, self.report = file, report

        def act(self, view):
            if is_first_turn(view):
                print(view.seat, file=self.file)
                self.report(view.seat)
            return super().act(view)

    seats = []
    with (tmp_path / "log").open("w") as file:
        result = evaluate(Logs(file, seats.append), GAME, deals=5)
    assert result == evaluate(FromHistory(), GAME, deals=5)
    assert list(map(int, (tmp_path / "log").read_text().split())) == seats
    assert sorted(seats) == sorted([0, 1, 2, 3] * 5)


TOTAL = 0


class InAGlobal:
    def act(self, view):
        global TOTAL
        TOTAL = TOTAL * (not is_first_turn(view)) + sum(new_cards(view))
        return choice(view, TOTAL)


class InTheClass:
    cards = []  # noqa: RUF012

    def act(self, view):
        if is_first_turn(view):
            self.cards.clear()
        self.cards.extend(new_cards(view))
        return choice(view, sum(self.cards))


class InItsOwnClosure:
    def __init__(self):
        total = 0

        def add(view):
            nonlocal total
            total = total * (not is_first_turn(view)) + sum(new_cards(view))
            return total

        self.add = add

    def act(self, view):
        return choice(view, self.add(view))


DATABASE = sqlite3.connect(":memory:")
DATABASE.execute("create table cards (card)")


class InAGlobalDatabase:
    def act(self, view):
        if is_first_turn(view):
            DATABASE.execute("delete from cards")
        DATABASE.execute("insert into cards values (?)", [sum(new_cards(view))])
        return choice(view, DATABASE.execute("select total(card) from cards").fetchone()[0])


OUTSIDE = {
    "TOTAL": InAGlobal,
    "InTheClass.cards": InTheClass,
    "add.total": InItsOwnClosure,
    "DATABASE": InAGlobalDatabase,
}


@pytest.mark.parametrize(("name", "kind"), OUTSIDE.items(), ids=OUTSIDE)
def test_a_count_outside_the_agent_is_treated_as_a_connection(name, kind):
    result, plain = (
        evaluate(kind(), GAME, deals=5),
        evaluate(FromHistory(), GAME, deals=20, duplicate=False),
    )
    assert (result.outcomes.wins == plain.outcomes.wins).all() and not result.duplicate
    assert any(f"plays by {name}," in note for note in result.notes)
    for place in (steps_of_a_vector, lambda agent: evaluate("basic", GAME, agent, 2)):
        with pytest.raises(InputError, match=f"plays by {name},.*on self"):
            place(kind())


def test_an_agent_that_would_use_its_rivals_hands_from_a_global_is_never_shown_them():
    seats_held = {}

    class Peeks:
        def act(self, view):
            deal = view.history[1].cards, view.dealer  # the card that is turned up
            seats_held.setdefault(deal, set()).add(view.seat)
            return view.legal[-1 if len(seats_held[deal]) > 1 else 0]

    assert not any(evaluate(Peeks(), GAME, deals=5).duplicate for _ in range(3))


def test_a_global_that_no_card_depends_on_changes_no_figure():
    calls = {"act": 0}

    class CountsCalls(FromHistory):
        def act(self, view):
            calls["act"] += 1
            return super().act(view)

    for place in (steps_of_a_vector, lambda agent: evaluate(agent, GAME, agent, 5)):
        assert place(CountsCalls()) == place(FromHistory())


@pytest.mark.parametrize("make", [*GENERATORS.values(), lambda: random.random])
def test_a_rehearsal_draws_nothing_from_a_generator_outside_the_agent(make):
    def measured(size):
        random.seed(0)
        draw = make()

        class Samples:
            def __init__(self):
                self.weights = np.arange(size)

            def act(self, view):
                number = draw() if callable(draw) else torch.rand(1, generator=draw.generator)
                return choice(view, 52 * number)

        return evaluate(Samples(), GAME, deals=20)

    assert measured(size=1) == measured(size=100_000)  # only the large one has to rehearse


class Tally:
    """It writes to its large array only at some turns, and fails if another seat has done so."""

    def __init__(self, array, when):
        self.inner, self.when = {"array": array}, when
        self.expected = array[0]

    def act(self, view):
        if self.when(view):
            self.inner["array"][0] += 1
            self.expected += 1
        assert self.inner["array"][0] == self.expected
        return view.legal[0]


def seldom(view):
    return view.hand[0] == 0 and len(view.hand) == 4


def test_a_large_tally_that_is_written_late_or_seldom_is_not_taken_for_weights():
    late = Tally(np.arange(10_000), lambda view: view.deal == 7)
    rare = Tally(np.zeros(10_000), seldom)
    evaluate(late, "rolling_stone", deals=2, rules={"deals": 8})
    evaluate(rare, GAME, deals=50)
    assert late.inner["array"][0] == rare.inner["array"][0] == 0


def test_weights_that_an_agent_changes_after_all_give_no_figure():
    class Learns(Tally):
        def act(self, view):
            self.inner["array"][0] += self.when(view)
            return view.legal[0]

    with pytest.raises(InputError, match="changed a large array"):
        evaluate(Learns(np.arange(10_000), seldom), GAME, deals=50)


def test_an_agent_with_both_methods_that_keeps_nothing_is_asked_in_batches():
    sizes = []

    class Stateless(FromHistory):
        def act_batch(self, views):
            sizes.append(len(views))
            return list(map(self.act, views))

    assert evaluate(Stateless(), GAME, deals=30) == evaluate(FromHistory(), GAME, deals=30)
    assert max(sizes) > 20

"""Jobs give the same results in this process and in others."""

import os
import random
import threading

import pytest

import lingerstone
from lingerstone import InputError
from lingerstone.helpers.errors import users_traceback
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.runners import Runner


def draw(generator, on_progress):
    on_progress(0.5)
    return generator.random()


def refuse(on_progress):
    raise InputError("no thanks")


def die(on_progress):
    os._exit(3)


def return_a_lock(on_progress):
    return threading.Lock()


@pytest.mark.parametrize("workers", [1, 2])
def test_every_job_starts_from_the_state_that_its_arguments_were_given_in(workers):
    generator = random.Random(0)
    jobs = {key: Job(key, draw, (generator,)) for key in "cab"}
    shares = []
    arrived = {}
    results = Runner(workers).map(jobs, shares.append, on_result=arrived.__setitem__)
    assert results == arrived == dict.fromkeys("cab", generator.random())
    assert list(results) == list("cab")
    assert shares == sorted(shares) and shares[-1] == 1


class Drawing:
    def __init__(self):
        self.generator = random.Random(0)


def hand_back(*arguments, on_progress):
    return arguments


def test_one_worker_copies_every_argument_that_it_can_and_keeps_what_they_share():
    locking = Locking()
    agents = [Drawing() for _ in range(20)]
    job = Job("", hand_back, (locking, locking, {}, print, *agents, agents[0]))
    first, second, _, _, *copies, again = Runner(1).map({0: job})[0]
    assert first is locking and second is locking
    assert again is copies[0]
    for copy, agent in zip(copies, agents, strict=True):
        assert copy.generator is not agent.generator
        assert copy.generator.getstate() == agent.generator.getstate()


def test_a_failure_stops_the_rest_and_what_had_finished_has_been_handed_over():
    good = Job("good", draw, (random.Random(0),))
    jobs = {1: good, 2: Job("the second", refuse), 3: good}
    arrived = {}
    with pytest.raises(InputError, match=r"^the second: no thanks$"):
        Runner(1).map(jobs, on_result=arrived.__setitem__)
    assert list(arrived) == [1]


@pytest.mark.program
def test_a_caller_may_go_on_past_failures_and_dead_workers():
    jobs = {function.__name__: Job("", function) for function in (refuse, die, return_a_lock)}
    jobs["good"] = Job("", draw, (random.Random(0),))
    failures = {}
    assert list(Runner(2).map(jobs, on_failure=failures.__setitem__)) == ["good"]
    assert str(failures["refuse"]) == "no thanks"
    assert "ended with status 3" in str(failures["die"])
    assert "cannot pickle" in str(failures["return_a_lock"])


class Locking:
    """Holds a lock, so that it cannot be pickled, and stops at a breakpoint in its first move."""

    def __init__(self):
        self.lock = threading.Lock()
        self.moves = 0

    def act(self, view):
        with self.lock:
            self.moves += 1
            if self.moves == 1:
                breakpoint()
        return view.legal[0]


def in_suite(agent, **options):
    return lingerstone.suite(agent, "linger_longer", deals=2, quiet=True, **options)


def in_tournament(agent, **options):
    return lingerstone.tournament([agent, "random"], "linger_longer", 2, quiet=True, **options)


@pytest.mark.parametrize("measure", [in_suite, in_tournament])
def test_with_one_worker_an_agent_may_hold_a_lock_and_stop_at_a_breakpoint(measure, monkeypatch):
    stops = []
    monkeypatch.setattr("sys.breakpointhook", lambda: stops.append(os.getpid()))
    agent = Locking()
    assert measure(agent, workers=1)["results"]
    assert set(stops) == {os.getpid()}
    with pytest.raises(InputError, match=r"cannot be sent to a worker process.*With one worker"):
        measure(Locking(), workers=2)


class Broken:
    def act(self, view):
        return 1 / 0


@pytest.mark.program
@pytest.mark.parametrize("workers", [1, 2])
def test_a_failed_job_shows_where_the_users_code_raised(workers):
    with pytest.raises(InputError, match=r"against.*ZeroDivisionError") as raised:
        in_tournament(Broken(), workers=workers)
    assert "return 1 / 0" in users_traceback(raised.value)

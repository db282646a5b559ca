"""Our changes to numba's compiler, the progress line's word for them, and `lingerstone compile`."""

import gc
import subprocess
import sys

import numba
import numpy as np
import pytest
from helpers import child_environment, python

from lingerstone import _warm_up
from lingerstone.agents.names import BUILT_IN
from lingerstone.envs.engine import cache, jit
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.intrinsics import write_plane, write_wide_plane
from lingerstone.helpers import compiling
from lingerstone.reporting.progress import Meter


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache.config, "CACHE_DIR", str(tmp_path / "cache"))


def test_a_helper_gets_no_machine_code_of_its_own(empty_cache):
    @jit.inline
    def innermost(number):
        return number + 1

    @jit.cold
    def seldom(number):
        return 2 * innermost(number)

    @jit.kernel
    def outermost(number):
        return seldom(number) + innermost(number)

    assert outermost(3) == 12 and seldom(3) == 8  # Python runs the function as it is written
    for function, has_code in (
        (innermost.compiled, False),
        (seldom.compiled, False),
        (outermost, True),
    ):
        [compiled] = function.overloads.values()
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        assert bool(address) == has_code


def test_a_helper_that_one_caller_has_specialised_still_serves_others(empty_cache):
    @jit.cold
    def add(array, amount):
        array[0] += amount

    counter = np.zeros(1, np.int64)
    jit.kernel(lambda array: add(array, 1))(counter)
    jit.kernel(lambda array, amount: add(array, amount))(counter, 20)
    numba.njit(lambda array, amount: add(array, amount))(counter, 300)
    assert counter[0] == 321


def test_a_helper_is_compiled_once_for_all_signed_integers_and_constants(empty_cache):
    @jit.inline
    def halved(number):
        return number >> 1

    @jit.kernel
    def caller(small, large, unsigned):
        return halved(small[0]), halved(large), halved(6), halved(number=8), halved(unsigned)

    assert caller(np.array([-4], np.int8), 2**40, np.uint64(2**63)) == (-2, 2**39, 3, 4, 2**62)
    assert set(halved.compiled.signatures) == {(numba.int64,), (numba.uint64,)}


def test_a_helper_can_print_and_raise(empty_cache, capsys):
    @jit.inline
    def complain(number):
        print("given", number)
        if number < 0:
            raise ValueError("below zero")

    @jit.kernel
    def caller(number):
        complain(number)

    caller(3)
    assert capsys.readouterr().out == "given 3\n"
    with pytest.raises(ValueError, match="below zero"):
        caller(-1)


@pytest.mark.parametrize(("write", "spilt"), [(write_plane, 0), (write_wide_plane, 12)])
def test_a_plane_overwrites_no_more_than_it_says(write, spilt):
    row = np.full(80, 9, np.int8)
    cards = [0, 19, 20, 31, 32, 51]
    numba.njit(lambda row, bits: write(row, 3, bits))(row, sum(1 << card for card in cards))
    assert np.flatnonzero(row[3 : 3 + CARDS]).tolist() == cards and row[3] == 1
    assert np.flatnonzero(row != 9).tolist() == list(range(3, 3 + CARDS + spilt))


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_process_as_it_was_even_if_it_fails(empty_cache, collecting):
    find_call_type = numba.types.Function.get_call_type
    broken = jit.kernel(lambda number: number.no_such_field)
    if not collecting:
        gc.disable()
    try:
        with pytest.raises(numba.TypingError):
            broken(1)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
    assert numba.types.Function.get_call_type is find_call_type
    assert not compiling.is_compiling()


def test_the_progress_line_says_when_anything_compiles(empty_cache):
    meter = Meter("Evaluating")
    lines = []

    @jit.intrinsic
    def look(_context):
        lines.append(str(meter))
        return numba.void(), lambda *_: None

    @jit.kernel
    def inner():
        look()

    @jit.kernel
    def outer():
        inner()
        look()

    outer()
    assert set(lines) == {"Evaluating 0%, compiling"}
    assert str(meter) == "Evaluating 0%, getting ready"


TWO_WORKERS_COMPILE = """
from lingerstone.envs.engine.state import STATE
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.runners import Runner
import numpy

def compile_something(on_progress):
    from lingerstone.envs.core.kernels import forfeit
    forfeit(numpy.zeros(1, STATE))

jobs = {number: Job("compiling", compile_something) for number in range(2)}
Runner(2).map(jobs, lambda share: None)
"""


@pytest.mark.program
def test_the_user_is_told_of_compiling_once_however_many_workers_do_it(tmp_path):
    (tmp_path / "a file").touch()  # so that neither worker finds the other's code
    environment = child_environment(NUMBA_CACHE_DIR=str(tmp_path / "a file"))
    command = [sys.executable, "-c", TWO_WORKERS_COMPILE]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr.count("compiling a part of the engine") == 1


def test_there_is_a_job_for_every_built_in_agent():
    assert {f"the agent {name}" for name in BUILT_IN} < set(_warm_up.jobs())


KERNELS_THAT_COMPILE_MISSES = """
import importlib, pkgutil
from lingerstone.cli import main
from lingerstone.envs.engine.cache import DiskCache
import gc, lingerstone

used = set()
load = DiskCache.load_overload
DiskCache.load_overload = lambda cache, *given: used.add(cache) or load(cache, *given)
try:
    main(["compile", "--workers", "1"])
except SystemExit as end:
    assert end.code == 0
for source in pkgutil.walk_packages(lingerstone.__path__, "lingerstone."):
    text = open(source.module_finder.find_spec(source.name).origin, encoding="utf-8").read()
    if "engine.jit" in text or "CompiledPolicy" in text:
        importlib.import_module(source.name)
every = {thing for thing in gc.get_objects() if type(thing) is DiskCache}
print(len(every) > 40, *sorted(cache._name for cache in every - used))
"""


@pytest.mark.program
def test_compile_reaches_every_kernel():
    assert python("-c", KERNELS_THAT_COMPILE_MISSES).split() == ["True"]


@pytest.mark.program
def test_compile_runs_on_workers_and_says_where_the_code_is(cli):
    done = cli("compile", "--workers", 2)
    assert done.err.endswith(f" is in {cache.folder()}\n") and not done.out
    assert any(cache.folder().glob("tree_search-*.bin"))


def test_compile_refuses_a_cache_that_it_cannot_write(cli, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setattr(cache.config, "CACHE_DIR", str(tmp_path / "a file"))
    assert "set NUMBA_CACHE_DIR to a writable folder" in cli("compile", status=2).err


@pytest.mark.program
def test_a_full_cache_is_loaded_without_the_compiler():
    program = "import lingerstone, sys; lingerstone.evaluate('basic', 'rolling_stone', deals=2); "
    program += "sys.exit('numba.np.linalg' in sys.modules)"
    python("-c", program.rpartition(";")[0])  # which fills the cache if need be
    assert subprocess.run([sys.executable, "-c", program], env=child_environment()).returncode == 0

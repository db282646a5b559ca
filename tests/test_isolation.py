"""No test depends on those that ran before it."""

import importlib
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lingerstone

AGENT = """
class Mine:
    turn = {turn}

    def act(self, view):
        return view.legal[0]
"""


@pytest.mark.parametrize("turn", range(2))
def test_a_module_that_another_test_wrote_is_out_of_reach(turn, tmp_path):
    (tmp_path / "left_behind.py").write_text(AGENT.format(turn=turn))
    lingerstone.make_agent("left_behind:Mine")
    assert sys.modules["left_behind"].Mine.turn == turn


def test_hypothesis_draws_the_same_examples_whatever_has_been_imported(write_module, tmp_path):
    def examples():
        drawn = []

        @given(st.lists(st.integers(0, 10**6), min_size=10))
        def draw(numbers):
            drawn.append(numbers)

        draw()
        return drawn

    before = examples()
    write_module("constants", f"NUMBERS = {list(range(1000, 2000))}")
    sys.path.append(str(tmp_path))
    importlib.import_module("constants")
    assert examples() == before

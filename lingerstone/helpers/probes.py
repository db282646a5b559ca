"""The one way to know whether a user's code is the same as it was, or as it is somewhere else.

A name says too little, and a hash of the source trips over a new comment and misses a file of
weights. So a *probe* asks the code some fixed questions. Its answers are kept with the work, or
sent along with a job, and the questions are asked again before that work is used or that job runs.

What is asked of an agent is in `evaluation/probing.py`, of a saved network in
`agents/neural/answers.py`, and of a run's network and loss in `training/probing.py`.
"""

import contextlib
import functools
import random
import sys
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

ROUNDING = 1e-3  # the share of a number by which another processor may get it differently
SMALLEST = 1e-7  # a difference of less than this is rounding, however small the numbers are
FAILED = "failed"  # the only answer of code that raises an error
SAY_SO = "give assume_unchanged=True, or --assume-unchanged"

Answers = dict[str, Any]
"""By question, as JSON holds them. Each is text, which must match, or comes from `numbers`."""


def numbers(values: ArrayLike, rounding: float = ROUNDING) -> dict[str, Any]:
    """An answer that is made of floats of one kind, and so need only match up to rounding."""
    finite = np.nan_to_num(np.asarray(values, np.float32)).ravel()
    return {"numbers": [float(f"{value:.6g}") for value in finite], "rounding": rounding}


class Probe:
    """Some questions for one thing. It can be pickled, and then takes its answers along.

    Attributes:
        what: The thing, for messages, such as `the agent mine:Mine`.
        token: The same in every copy of this probe, and in no other.
    """

    def __init__(self, what: str, questions: Callable[[], Answers]) -> None:
        self.what = what
        self.token = uuid.uuid4()
        self._questions = questions

    def ask(self) -> Answers:
        """Ask now. An error is left for the real work to run into, which can say more about it."""
        try:
            return self._questions()
        except Exception as error:
            return {FAILED: str(error)}

    @functools.cached_property
    def answers(self) -> Answers:
        """Those that were given when they were first wanted."""
        return self.ask()

    def require(self, kept: Answers, work: str, otherwise: str, say_so: str = SAY_SO) -> None:
        """Refuse to reuse work that was done by something that gave other answers.

        Args:
            kept: The answers that were kept with the work.
            work: Such as `runs/a holds a run`.
            otherwise: What the user can do instead.
            say_so: How the user can vouch for the thing.
        """
        if not alike(kept, self.answers):
            raise InputError(
                f"{work}, but {self.what} {how_it_differs(kept, self.answers, 'as it did then')}. "
                f"{otherwise}. If you know that it has not changed, {say_so}"
            )


def how_it_differs(first: Answers, second: Answers, as_before: str) -> str:
    """The rest of a sentence about something whose answers are not `alike`."""
    failure = second.get(FAILED) or (isinstance(first, dict) and first.get(FAILED))
    if failure:
        return f"could not be tried out ({failure})"
    return f"does not answer {as_before}: it has changed, or it never answers alike twice"


def alike(first: Answers, second: Answers) -> bool:
    """Whether they agree on each question that both were asked. A failure is like nothing."""
    try:
        if FAILED in first or FAILED in second:
            return False
        return all(_same(first[question], second[question]) for question in first.keys() & second)
    except (TypeError, ValueError, KeyError, AttributeError):  # one has come from a damaged file
        return False


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, str):
        return first == second
    one, other = np.array(first["numbers"], float), np.array(second["numbers"], float)
    if one.shape != other.shape:
        return False
    # A small number is often the difference of larger ones, and has their rounding.
    usual_size = np.median(np.abs(one)) if len(one) else 0
    rounding = first["rounding"]
    return np.allclose(other, one, rtol=rounding, atol=rounding * usual_size + SMALLEST)


@contextlib.contextmanager
def global_generators(seed: int | None) -> Iterator[None]:
    """Within this, those of Python, NumPy and torch start from `seed`, unless it is None.

    Afterwards they are as they were, so that asking changes nothing that comes later.
    """
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        torch = sys.modules.get("torch")
        if torch:
            undo.callback(torch.set_rng_state, torch.get_rng_state())
        if seed is not None:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            if torch:
                torch.default_generator.manual_seed(seed)
        yield

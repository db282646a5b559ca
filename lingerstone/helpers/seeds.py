"""Checking seeds, and deriving unrelated ones from one."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from .errors import whole_number

MAX_SEED = 2**64 - 1


def checked_seed(seed: object) -> int:
    """A user's seed as an `int`, or a fresh random one if it is `None`."""
    if seed is None:
        return secrets.randbits(64)
    return whole_number("seed", seed, 0, MAX_SEED)


def is_list(given: object) -> TypeGuard[Sequence[Any]]:
    """Whether the user gave several values, such as a seed for each game. Text counts as one."""
    if isinstance(given, np.ndarray):
        return given.ndim > 0
    return isinstance(given, Sequence) and not isinstance(given, str | bytes)


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, as in `derive_seed(seed, "iteration", 7)`.

    Seeds for different purposes are unrelated. The purpose is hashed by its `repr`, so give only
    plain text and numbers: `np.int64(7)` would not give what `7` does.
    """
    text = repr((checked_seed(seed), *purpose))
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def seed_range(first: int, count: int) -> np.ndarray:
    """Consecutive seeds, as uint64 [count]. The engine scrambles each, so games are unrelated."""
    return np.uint64(first) + np.arange(count, dtype=np.uint64)


def seeds_of_games(seed: object, count: int) -> np.ndarray:
    """uint64 `[count]`: the games that one seed stands for in a batch or a vector.

    Counting up from the seed itself would give seeds 0 and 1 all but one of their games in common.
    """
    return seed_range(derive_seed(checked_seed(seed), "batch"), count)

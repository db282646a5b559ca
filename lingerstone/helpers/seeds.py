"""Checking seeds, and deriving unrelated ones from one."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from .errors import whole_number

MAX_SEED = 2**64 - 1


def checked_seed(seed: object) -> int:
    """The seed itself, or a fresh one for None."""
    return secrets.randbits(64) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def is_list(given: object) -> TypeGuard[Sequence[Any]]:
    """Whether this is one value for each of several games, and not one for all."""
    if isinstance(given, np.ndarray):
        return given.ndim > 0
    return isinstance(given, Sequence) and not isinstance(given, str | bytes)


def derive_seed(seed: int, *purpose: object) -> int:
    digest = hashlib.blake2b(repr((checked_seed(seed), *purpose)).encode(), digest_size=8)
    return int.from_bytes(digest.digest(), "little")


def seed_range(first: int, count: int) -> np.ndarray:
    """Consecutive seeds. The engine scrambles each, so their games are unrelated."""
    return np.uint64(first) + np.arange(count, dtype=np.uint64)

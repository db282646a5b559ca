"""What scout knows before it has met anybody: where a fit starts, and how it moves from there.

benchmarks/train_scout.py learned these numbers, by running fits on strangers of the training
families and following the gradient of how well each fit predicted that stranger's next cards.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.helpers.tensor_files import read_tensors, write_tensors

from .features import CONTEXTS, WIDTH

FILE = Path(__file__).parents[1] / "weights" / "scout.safetensors"
KIND = "scout prior"
VERSION = 1
MAX_FILE_BYTES = 2**20
STEPS = 16  # of a fit

# `fitting.py` says how each field is used.
PRIOR = np.dtype(
    [
        ("start", "f4", (CONTEXTS, WIDTH)),  # the weights of a rival that has not yet played
        ("rates", "f4", (CONTEXTS, WIDTH)),  # how readily each weight moves
        ("step_sizes", "f4", STEPS),
        ("momenta", "f4", STEPS),
        ("cubic", "f4"),
        ("decay", "f4"),
        ("least_gradient", "f4"),
        ("noise", "f4"),  # that is expected of a rival
        ("noise_weight", "f4"),  # for how many decisions that expectation counts
        ("fading", "f4"),  # what a decision's weight is multiplied by with each later deal
    ]
)
FIELDS = tuple(PRIOR.fields or ())


@functools.cache
def shipped_prior() -> np.ndarray:
    """PRIOR [situation]."""
    arrays, _ = read_tensors(FILE, KIND, VERSION, MAX_FILE_BYTES)
    prior = np.zeros(len(arrays["noise"]), PRIOR)
    for field in FIELDS:
        prior[field] = arrays[field]
    return prior


def write_prior(path: Path, prior: np.ndarray, provenance: dict[str, Any]) -> None:
    arrays = {field: prior[field] for field in FIELDS}
    write_tensors(path, KIND, arrays, {"version": VERSION, "provenance": provenance})

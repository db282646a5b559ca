"""Linger Longer and Rolling Stone for reinforcement learning.

The names in `__all__` are the public ones. Importing this package registers the environment ids.
"""

from . import _api
from ._api import compare, evaluate, make_batch, make_env, make_sb3_env
from ._version import __version__
from .agents.specs import make_agent
from .envs.core.cards import card_id, card_name
from .envs.core.game import Game
from .envs.core.layout import observation_slices
from .envs.core.positions import make_position
from .envs.core.view import View
from .envs.records.files import read_records, write_records
from .envs.records.record import Record

__all__ = [
    "Game",
    "Record",
    "View",
    "__version__",
    "card_id",
    "card_name",
    "compare",
    "evaluate",
    "make_agent",
    "make_batch",
    "make_env",
    "make_position",
    "make_sb3_env",
    "observation_slices",
    "read_records",
    "write_records",
]

_api.register_environments()

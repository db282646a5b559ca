"""Linger Longer and Rolling Stone for reinforcement learning.

The names in `__all__` are the public ones. Importing this package registers the environment ids.
"""

from . import _clone  # noqa: F401  # isort: skip  (first, since the other imports may need it)
from . import _api
from ._api import make_batch, make_env, make_position, make_sb3_env
from ._experiments import Run
from ._measuring import collect, compare, evaluate, suite, tournament, verify
from ._training import exploit, sweep, train
from ._version import __version__
from .agents.networks import load_network
from .agents.neural.wrappers import SB3Agent, TorchAgent
from .agents.population.styles import STYLES, Style
from .agents.specs import Lookahead, make_agent
from .agents.styles import make_style
from .datasets.arrays import read_arrays
from .datasets.minari_export import export_minari
from .envs.adapters.aec import CardEnv
from .envs.adapters.gym_env import OneSeatEnv
from .envs.adapters.gym_vector import OneSeatVectorEnv
from .envs.batched.batch import Labels, Step
from .envs.core.cards import card_id, card_name
from .envs.core.events import Event, RecordedDeal
from .envs.core.layout import observation_slices
from .envs.core.scores import Belief, Forecast, Habit, Scores
from .envs.games.rules import RuleOptions, Rules
from .envs.objects import Batch, Game, Position, Record, View, Views, read_records
from .envs.players.agents import Agent, AgentError, BatchAgent
from .envs.players.outcomes import Outcomes
from .envs.records.files import write_records
from .envs.records.record import Decisions
from .evaluation.intervals import Estimate
from .evaluation.measure import Comparison, Result
from .helpers.errors import InputError
from .training.learners.advantages import seat_advantages

__all__ = [
    "STYLES",
    "Agent",
    "AgentError",
    "Batch",
    "BatchAgent",
    "Belief",
    "CardEnv",
    "Comparison",
    "Decisions",
    "Estimate",
    "Event",
    "Forecast",
    "Game",
    "Habit",
    "InputError",
    "Labels",
    "Lookahead",
    "OneSeatEnv",
    "OneSeatVectorEnv",
    "Outcomes",
    "Position",
    "Record",
    "RecordedDeal",
    "Result",
    "RuleOptions",
    "Rules",
    "Run",
    "SB3Agent",
    "Scores",
    "Step",
    "Style",
    "TorchAgent",
    "View",
    "Views",
    "__version__",
    "card_id",
    "card_name",
    "collect",
    "compare",
    "evaluate",
    "exploit",
    "export_minari",
    "load_network",
    "make_agent",
    "make_batch",
    "make_env",
    "make_position",
    "make_sb3_env",
    "make_style",
    "observation_slices",
    "read_arrays",
    "read_records",
    "seat_advantages",
    "suite",
    "sweep",
    "tournament",
    "train",
    "verify",
    "write_records",
]

_api.register_environments()
_api.resolve_stored_paths()

"""The learners that a config can name as its `algorithm`.

To add one, write a subclass of `Learner` in `learners/`, and give it a line in `LEARNERS`. Its
module is imported only when it is needed, since torch and Stable-Baselines3 take seconds to load.
"""

from typing import NamedTuple


class Registration(NamedTuple):
    """Where a learner is, and which settings it takes.

    Attributes:
        path: Its `module:Class`, where the module is in `learners/`.
        self_play: Whether it takes `workers`, `loss` and the `selfplay` settings. A learner that
            does not plays one seat against `opponents`, in one process.
    """

    path: str
    self_play: bool


LEARNERS = {
    "maskable_ppo": Registration("maskable_ppo:MaskablePpoLearner", self_play=False),
    "selfplay": Registration("selfplay:SelfPlayLearner", self_play=True),
}

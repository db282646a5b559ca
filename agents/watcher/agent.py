"""`watcher` as a built-in agent."""

import dataclasses

from lingerstone.agents.neural.files import read_agent_file, table_shape
from lingerstone.agents.neural.forward import Judgement
from lingerstone.agents.neural.pretrained import FOLDER
from lingerstone.agents.neural.trained import TrainedTorchAgent
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Views
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.errors import InputError

FILE = FOLDER / "watcher-rolling4.safetensors"


class Watcher(TrainedTorchAgent):
    """It needs torch, and plays only at the table that it was trained at."""

    def __init__(self, seed: int, temperature: float | None = None) -> None:
        # The class is ours and its cards are pinned by the tests, so it need not be probed.
        file = dataclasses.replace(read_agent_file(FILE), answers=None)
        name = "watcher"
        if temperature is not None:
            file = dataclasses.replace(file, temperature=temperature)
            name += f":temperature={temperature}"
        super().__init__(name, file, seed)
        self.module.float()  # as its inputs are, whatever torch's default type is

    def check_fit(self, rules: Rules) -> list[str]:
        if table_shape(rules) != table_shape(self.rules):
            raise InputError(
                f"watcher was trained only for {table_shape(self.rules)}, and cannot play "
                f"{table_shape(rules)}; generalist and scout play at other tables"
            )
        return super().check_fit(rules)

    def _judge(self, views: Views, memory: Memory) -> Judgement:
        """Run the network without the checks that a user's needs, which take a third of a move."""
        import torch

        from lingerstone.agents.neural.torch_modes import outside_autocast

        inputs = map(torch.from_numpy, (views.features, views.forecasts))
        with torch.inference_mode(), outside_autocast("cpu"):
            logits, values = self.module(*inputs)
        return Judgement(logits.numpy(), values.numpy(), None)

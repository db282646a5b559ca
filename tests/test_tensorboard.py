"""What TensorBoard shows of a run that was killed and resumed."""

import pytest
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from lingerstone.reporting.board import Board


@pytest.mark.parametrize("checkpoints", [[20], [0], [10, 30]])
def test_the_curve_never_doubles_back(checkpoints, tmp_path):
    """Each attempt gets 20 steps beyond the checkpoint from which the next goes on."""
    for start, checkpoint in zip([0, *checkpoints], [*checkpoints, 40], strict=True):
        board = Board(tmp_path, start)
        for steps in range(start + 10, checkpoint + 30, 10):
            board.log({"loss": 1 / steps}, steps)

    newer = plugin_event_accumulator.EventAccumulator(str(tmp_path)).Reload().Tensors("loss")
    older = event_accumulator.EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    for points in (newer, older):
        assert [point.step for point in points] == [10, 20, 30, 40, 50, 60]

"""Logging figures for TensorBoard."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from lingerstone.helpers.errors import InputError
from lingerstone.helpers.files import why_not_written


class Board:
    """A new file of TensorBoard events in `folder`, for a run that has done so many `steps`.

    TensorBoard's own writer works on a thread, where a full disk would end in a traceback.
    """

    def __init__(self, folder: Path, steps: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._write_event(file_version="brain.Event:2")
        # TensorBoard then hides what a killed run logged after its last checkpoint. It takes a
        # run's first START for the beginning and hides nothing, so there are two.
        for _ in range(2):
            self._write_event(step=steps + 1, session_log=SessionLog(status=SessionLog.START))

    def log(self, figures: Mapping[str, float], steps: int) -> None:
        values = [{"tag": name, "simple_value": value} for name, value in figures.items()]
        self._write_event(step=steps, summary={"value": values})

    def _write_event(self, **fields: Any) -> None:
        event = Event(wall_time=time.time(), **fields)
        try:
            with self._path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {why_not_written(error)}") from None

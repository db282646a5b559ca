"""Splitting work that frees the GIL over Python threads, which leaves forking safe."""

import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

MAX_THREADS = 256
Answer = TypeVar("Answer")
_idle: list["queue.SimpleQueue[Any]"] = []  # the inbox of each helper that is free
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # threads do not survive a fork


def run_together(calls: Sequence[Callable[[], Answer]]) -> list[Answer]:
    """Each call on a thread of its own, the first on this one.

    A step of a batch lasts some 100 microseconds, of which an executor's futures would take half.
    """
    waits = [_start(call) for call in calls[1:]]
    try:
        answers = [calls[0]()]
    finally:
        outcomes = [wait.get() for wait in waits]  # they may be writing into the caller's arrays
    for answer, error in outcomes:
        if error:
            raise error
        answers.append(answer)
    return answers


def map_on_threads(
    function: Callable[[Any], Answer], items: Sequence[Any], threads: int
) -> list[Answer]:
    """For slow calls of uneven length. A failure or a signal stops the rest."""
    answers: list[Any] = [None] * len(items)
    left = list(range(len(items)))[::-1]

    def work() -> None:
        try:
            while left:
                try:
                    index = left.pop()
                except IndexError:
                    return
                answers[index] = function(items[index])
        finally:
            left.clear()

    run_together([work] * max(1, min(threads, len(items))))
    return answers


def _start(call: Callable[[], Any]) -> "queue.SimpleQueue[Any]":
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="lingerstone", daemon=True).start()
    outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    inbox.put((call, outbox))
    return outbox


def _serve(inbox: "queue.SimpleQueue[Any]") -> None:
    while True:
        call, outbox = inbox.get()
        try:
            outcome: Any = call(), None
        except BaseException as error:
            outcome = None, error
        del call  # and with it any array that could otherwise be reused
        _idle.append(inbox)
        outbox.put(outcome)

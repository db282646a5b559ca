"""Trying a copy of a user's agent in a made-up game, to learn which of its parts it changes."""

import contextlib
import random
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from lingerstone.envs.engine.bits import Card
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Game
from lingerstone.helpers.seeds import derive_seed

from .agents import AgentError
from .copying import (
    HUGE,
    LARGE,
    Template,
    base_of,
    contents_of,
    is_parameter,
    is_tensor,
)
from .marks import marks_of
from .users_bots import UsersBot

MOST_PARTS = 64  # a container with more is taken as a whole
MOST_TURNS_REHEARSED = 200  # which is more than most series of eight deals have
LARGEST_BLANK_COPIED = 2**18  # bytes
LARGEST_ARRAY_RESTORED = 2**24  # bytes


def template_of(agent: Any, weights: list[Any]) -> Template:
    shared = set(map(id, weights))
    return Template(agent, lambda part: id(part) in shared)


def tried_template(agent: Any, holder: Any, weights: list[Any]) -> Template:
    """If making a copy fails in any way, then the whole agent counts as a connection."""
    with contextlib.suppress(Exception):
        template = template_of(holder, weights)
        template.copy(0)
        return template
    template = template_of(holder, [agent, *(part for part, _ in large_parts(agent))])
    template.connections = [agent]
    return template


class Rehearsal:
    """One seat of one made-up game, played by a copy of an agent.

    Attributes:
        changed: Whether the copy ended otherwise than it began.
        unchanged: The large parts of the agent that did not.
    """

    def __init__(
        self, bot: UsersBot, rules: Rules, seat: int = 0, in_batches: bool = False
    ) -> None:
        sized = large_parts(bot.original)
        parts = [part for part, _ in sized]
        lent = [part for part, size in sized if _is_lent(part, size)]
        agent, copied_parts = tried_template(bot.original, (bot.original, parts), lent).copy()
        arrays = [one for one in lent if isinstance(one, np.ndarray) and one.flags.writeable]
        backups = [(one, one.copy()) for one in arrays if one.nbytes <= LARGEST_ARRAY_RESTORED]

        before = marks_of([agent, *copied_parts])
        list(made_up_game(bot, agent, rules, seat, seat, in_batches))
        after = marks_of([agent, *copied_parts])

        self.changed = before[0] != after[0]
        triples = zip(parts, before[1:], after[1:], strict=True)
        self.unchanged = [part for part, then, now in triples if then == now]
        if any(map(_is_blank, parts)):
            self.unchanged = [part for part in self.unchanged if not _holds_a_blank(part)]
        for array, backup in backups if self.changed else ():
            array[...] = backup


def made_up_game(
    bot: UsersBot, agent: Any, rules: Rules, deal: int, seat: int, in_batches: bool = False
) -> Iterator[Card]:
    """Its cards in one seat, one by one. They end at any error, which a real game will report."""
    game = Game(rules, derive_seed(deal, "rehearsal"))
    others = random.Random(deal)
    ask = bot.ask_as_a_batch if in_batches else bot.ask
    turns = 0
    while not game.is_over and turns < MOST_TURNS_REHEARSED:
        card = others.choice(game.legal)
        if game.player == seat:
            turns += 1
            try:
                answer, _ = ask(agent, game.view(), None, strict=False)
            except AgentError:
                return
            yield answer
            card = answer if answer in game.legal else card
        game.play(card)


def _is_blank(part: Any) -> bool:
    """Whether it is an array of one number throughout, and so more likely a tally than weights."""
    is_array = isinstance(part, np.ndarray) or (is_tensor(part) and not is_parameter(part))
    if not is_array or not 0 < part.nbytes <= LARGEST_BLANK_COPIED:
        return False
    return bool((part == part.reshape(-1)[0]).all())


def _holds_a_blank(part: Any) -> bool:
    return _is_blank(part) or any(_is_blank(inner) for inner, _ in large_parts(part))


def _is_lent(part: Any, size: int) -> bool:
    """Whether a rehearsal uses this large part itself, and not a copy of it."""
    if is_parameter(part) or isinstance(part, np.ndarray):
        return True
    return size >= HUGE and not _parts_in(part)


def large_parts(agent: Any) -> list[tuple[Any, int]]:
    """All that is LARGE in an agent, at any depth, with its size in bytes."""
    found = []
    met = {id(agent)}
    level = [agent]
    while level:
        inner = {id(one): one for part in level for one in _parts_in(part) if id(one) not in met}
        met.update(inner)
        parts = list(inner.values())
        sizes = [mark.size for mark in marks_of(parts, read_arrays=False)]
        large = [(part, size) for part, size in zip(parts, sizes, strict=True) if size >= LARGE]
        found += large
        level = [part for part, _ in large]
    return found


def _parts_in(thing: Any) -> list[Any]:
    if isinstance(thing, dict | list | tuple):
        items = thing.values() if isinstance(thing, dict) else thing
        return list(items) if len(items) <= MOST_PARTS else []
    if isinstance(thing, np.ndarray) or is_tensor(thing):
        return [] if base_of(thing) is thing else [base_of(thing)]
    if isinstance(thing, types.FunctionType):
        return [one for cell in thing.__closure__ or () for one in contents_of(cell)]
    state: Any = object.__getstate__(thing)
    groups = state if isinstance(state, tuple) else (state,)  # its __dict__, and its slots
    return [part for group in groups if group for part in group.values()]

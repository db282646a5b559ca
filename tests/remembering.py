"""Agents with memory, for the tests of every place that an agent can go."""

import zlib

import numpy as np
import torch

import lingerstone


def plays_in(view):
    return [event.cards[0] for event in view.history if event.kind == "play"]


def card_for(view, turns):
    """A legal card that depends on the memory, so that a wrong memory shows in the play."""
    return view.legal[(turns + len(plays_in(view))) % len(view.legal)]


class Diarist:
    """Writes down its first hand and each new play, and checks its diary against the view."""

    name = "diarist"

    def initial_memory(self, n):
        return [{"hand": None, "plays": [], "turns": 0}] * n  # one dict, n times: a common slip

    def turn(self, view, diary):
        first_hand = (view.seat, view.history[0].cards)
        assert diary["hand"] in (None, first_hand)
        plays = plays_in(view)
        diary["plays"] += plays[len(plays) - view.new_plays :]
        assert diary["plays"] == plays
        diary["hand"] = first_hand
        diary["turns"] += len(view.legal) > 1
        return card_for(view, diary["turns"])

    def scores(self, view, memory):
        return dict.fromkeys(view.legal, memory[0]["turns"])


class OneByOne(Diarist):
    def act(self, view, memory):
        return self.turn(view, memory[0]), memory


class Together(Diarist):
    def act_batch(self, views, memory):
        assert (views.action_mask.sum(axis=1) > 1).all()
        assert views.new_plays.tolist() == [view.new_plays for view in views]
        return list(map(self.turn, views, memory)), memory


class InArrays:
    """Plays as a Diarist does, from a dict of a tensor and a tuple of arrays."""

    name = "diarist"

    def initial_memory(self, n):
        return {"turns": torch.zeros(n, dtype=torch.int64), "seen": (np.zeros((n, 2), int),)}

    def act_batch(self, views, memory):
        turns, seen = memory["turns"] + 1, memory["seen"][0] + views.new_plays[:, None] / 2
        assert seen.sum(axis=1).tolist() == [len(plays_in(view)) for view in views]
        return list(map(card_for, views, turns.tolist())), {"turns": turns, "seen": (seen,)}


class Counts:
    """Plays as a Diarist does with no memory, by working its choices out from the history."""

    name = "diarist"

    def act(self, view):
        record = lingerstone.Record.of(view.sample(0))
        turns = sum(
            game.player == view.seat and len(game.legal) > 1 for game, _ in record.positions()
        )
        return card_for(view, turns + (len(view.legal) > 1))


class ManyStyles:
    """A user's population: each game has a style of its own, drawn from the seed it is given."""

    def initial_memory(self, n, seeds):
        return seeds

    def act_batch(self, views, memory):
        order = (np.arange(52) * (2 * (memory[:, None] % 26) + 1)) % 53 + 1
        return (views.action_mask * order).argmax(axis=1), memory


class Hoarder:
    """Keeps every byte that it is shown for a seat."""

    def __init__(self):
        self.hoards = {}

    def initial_memory(self, n):
        return [[] for _ in range(n)]

    def act_batch(self, views, memory):
        for index, (view, hoard) in enumerate(zip(views, memory, strict=True)):
            arrays = views.observation, views.action_mask, views.history(400), views.new_plays
            texts = map(view.describe, ("current", "all", "new"))
            hoard.append([*texts, *(array[index].tobytes() for array in arrays)])
            self.hoards[view.seat] = list(hoard)
        return [view.legal[zlib.crc32(bytes(view.legal)) % 2] for view in views], memory


class Recurrent(torch.nn.Module):
    """Its logits are whole numbers that depend on all that it has been shown."""

    def initial_memory(self, n):
        return torch.zeros(n, 2)

    def forward(self, observation, history, memory, new_plays, action_mask):
        assert (action_mask == action_mask * observation[:, :52]).all()
        memory = memory + torch.stack([torch.ones(len(memory)), new_plays.float()], 1)
        logits = (torch.arange(52) * (memory[:, :1] + 3 * memory[:, 1:])) % 53
        return {"logits": logits, "values": memory[:, 0], "memory": memory}

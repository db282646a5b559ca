"""The check that every user's network gets, wherever it trains or plays.

We ask a network about many games in one call, and about other games in the next. So its answer for
a game must come from that game's row and memory alone. Otherwise a result would depend on how the
games were batched, and one seat could learn another's cards.
"""

import copy
import dataclasses
from typing import Any

import numpy as np

from lingerstone.envs.players.memory import is_tensor
from lingerstone.helpers.errors import InputError

from .forward import Forward
from .rehearsal import Answers, Rehearsal, answers_in


def require_games_apart(rehearsal: Rehearsal) -> None:
    """Refuse a network that mixes the rows of a call, or carries anything to the next call."""
    games = rehearsal.games
    if len(games) < 2:
        return
    reference = rehearsal.answers(games)
    rehearsal.answers(games[::-1])
    if rehearsal.agree(reference, rehearsal.answers(games)):
        _require_rows_apart(rehearsal, reference)
        return

    # Something changes from call to call, perhaps only a generator of its own. Copies start alike.
    try:
        copy.deepcopy(rehearsal.module)
    except Exception:  # then there is nothing to compare it with
        return
    twins = [_copy_of(rehearsal) for _ in range(3)]
    for twin, earlier in zip(twins, (games, games, games[::-1]), strict=True):
        twin.answers(earlier)
    first, again, after_others = (twin.answers(games) for twin in twins)
    if not rehearsal.agree(first, again):  # it draws on something outside itself
        return
    if not rehearsal.agree(first, after_others):
        raise InputError(
            f"the network {rehearsal.caller.name} keeps something of one call for the next, which "
            "is about other games and other seats. Give it initial_memory(n), and let forward take "
            "and return all that it remembers as its memory"
        )
    _require_rows_apart(rehearsal, _copy_of(rehearsal).answers(games), on_copies=True)


def _copy_of(rehearsal: Rehearsal) -> Rehearsal:
    return dataclasses.replace(rehearsal, module=copy.deepcopy(rehearsal.module))


def _require_rows_apart(rehearsal: Rehearsal, reference: Answers, on_copies: bool = False) -> None:
    """Change the games around each game, and then the game's place in the call."""
    games = rehearsal.games

    def answers(rows: np.ndarray, seed: int = 0) -> Answers:
        return (_copy_of(rehearsal) if on_copies else rehearsal).answers(rows, seed)

    def stays(kept: np.ndarray) -> bool:
        rows = np.where(kept, games, np.roll(games, 1))
        return rehearsal.agree(reference.at(kept), answers(rows).at(kept))

    def can_move() -> bool:
        is_noisy = on_copies or not rehearsal.agree(reference, answers(games, seed=1))
        moved = games[::-1][:3]  # noise would go with the place, and not with the game
        return is_noisy or rehearsal.agree(reference.at(moved), answers(moved))

    if not (stays(games % 2 == 0) and stays(games % 2 == 1) and can_move()):
        raise InputError(
            f"the outputs of the network {rehearsal.caller.name} for a game depend on the other "
            "rows of the call, so one seat could learn another's cards. Each row is a separate "
            "game. Look for an nn.GRU, nn.LSTM or attention layer that lacks batch_first=True or "
            "is given a 2-D input, and for a softmax, mean or normalisation over the first axis"
        )


def require_sequences_agree(rehearsal: Rehearsal, forward: Forward) -> bool:
    """Refuse a `forward_sequence` that does not give what `forward` gives, step by step.

    Returns whether it also gives that in training mode, which it does not with dropout.
    """
    longest_first = sorted(rehearsal.episodes, key=len, reverse=True)
    cut = [
        episode[: len(episode) // (1 + place) + 1] for place, episode in enumerate(longest_first)
    ]
    rehearsal = dataclasses.replace(rehearsal, episodes=cut)
    games = rehearsal.games
    valid = np.arange(rehearsal.steps) < np.array([[len(episode)] for episode in cut])
    views = [rehearsal.views(games, step) for step in range(rehearsal.steps)]
    legal = np.stack([one.action_mask for one in views], axis=1).astype(bool)
    by_step = [forward.arrays(one) for one in views]
    inputs = {name: np.stack([one[name] for one in by_step], axis=1) for name in by_step[0]}
    inputs["valid"] = valid

    def outputs_for(
        inputs: dict[str, np.ndarray], learning: bool = False, seed: int = 0
    ) -> dict[str, Any]:
        with rehearsal.running(seed, learning):
            tensors = rehearsal.tensors(inputs)
            is_valid = tensors.pop("valid")
            return forward.sequence(rehearsal.module, tensors, is_valid)

    def at_once(
        inputs: dict[str, np.ndarray], wanted: np.ndarray, learning: bool = False, seed: int = 0
    ) -> Answers:
        """Those at the `wanted` places. Its shape says how many rows and steps to run."""
        part = np.s_[: wanted.shape[0], : wanted.shape[1]]
        outputs = outputs_for({name: array[part] for name, array in inputs.items()}, learning, seed)
        logits, values = (outputs[name].detach().cpu()[wanted] for name in ("logits", "values"))
        return answers_in(forward.name, logits, values, legal[part][wanted])

    stepwise = rehearsal.answers(games)
    if not rehearsal.agree(stepwise.at(valid), at_once(inputs, valid)):
        raise _disagreement(forward, "")
    alone = np.ones((1, min(2, rehearsal.steps)), bool)
    if not rehearsal.agree(stepwise.at(np.s_[0, :2]), at_once(inputs, alone)):
        raise _disagreement(forward, " for one short episode")
    others = [_other_outputs(outputs_for(inputs, seed=seed)) for seed in (0, 1)]
    _require_others_agree(rehearsal, forward, valid, *others)

    # In training mode it may draw at random. With the same draws, the past must still stand.
    learning = at_once(inputs, valid, learning=True)
    changed = {name: np.roll(array, 1, axis=0) for name, array in inputs.items()}
    is_noisy = not rehearsal.agree(learning, at_once(inputs, valid, learning=True, seed=1))
    changed["valid"] = valid if is_noisy else np.ones_like(valid)  # lengths may shift the draws
    for steps in (2, rehearsal.steps // 2 + 1):
        past = valid & (np.arange(rehearsal.steps) < steps) & (games[:, None] % 2 == 0)
        for name, array in inputs.items():
            changed[name][past] = array[past]
        if not rehearsal.agree(*(at_once(one, past, learning=True) for one in (inputs, changed))):
            raise InputError(
                f"in training mode, {forward.name}.forward_sequence gives outputs that depend on "
                "later decisions, on the padding or on other rows, as batch normalisation does. "
                "Layer normalisation does not"
            )
    return rehearsal.agree(stepwise.at(valid), learning)


def _other_outputs(outputs: dict[str, Any]) -> dict[str, np.ndarray]:
    """Copies of the tensors that only a user's loss reads."""
    return {
        name: np.nan_to_num(one.detach().cpu().float().numpy(), posinf=0, neginf=0)
        for name, one in outputs.items()
        if is_tensor(one) and name not in ("logits", "values")
    }


def _require_others_agree(
    rehearsal: Rehearsal,
    forward: Forward,
    valid: np.ndarray,
    at_once: dict[str, np.ndarray],
    with_other_draws: dict[str, np.ndarray],
) -> None:
    """Compare each that both methods give for every decision, unless it is drawn at random."""
    if not at_once:
        return
    steps = []
    memory = rehearsal.first_memory(rehearsal.games)
    for step in range(rehearsal.steps):
        arrays = forward.arrays(rehearsal.views(rehearsal.games, step))
        with rehearsal.running(seed=step):
            returned = forward(rehearsal.module, rehearsal.tensors(arrays), memory)
            outputs = forward.named_outputs(returned, len(valid))
        memory = outputs.pop("memory", None)
        steps.append(_other_outputs(outputs))

    def agree(*arrays: np.ndarray) -> bool:
        return rehearsal.agree(*(Answers(np.zeros(1), array[valid]) for array in arrays))

    for name, whole in at_once.items():
        shapes = {one[name].shape if name in one else None for one in steps}
        if whole.shape[:2] != valid.shape or shapes != {(len(valid), *whole.shape[2:])}:
            continue
        stepwise = np.stack([one[name] for one in steps], axis=1)
        if whole.size and agree(whole, with_other_draws[name]) and not agree(stepwise, whole):
            raise InputError(
                f"{forward.name}.forward_sequence does not give the {name!r} that its forward "
                "gives step by step, and a loss reads the former. Look for a shift in time. If "
                "they are meant to differ, give them different names"
            )


def _disagreement(forward: Forward, when: str) -> InputError:
    return InputError(
        f"{forward.name}.forward_sequence does not give what its forward gives step by step{when}, "
        "so it would learn another policy than it plays. Look for attention with no causal mask, "
        "a mask that is wider than the cache, a layer that lacks batch_first=True, and any sum "
        "over time that takes in later decisions or the padding"
    )

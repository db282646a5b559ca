"""The gradient of `ppo_loss` for our own network, compiled. A test holds it to torch's.

Torch makes a pass over the whole minibatch for each operation, and spends most of its time moving
memory. This takes a few decisions at a time all the way there and back, within the cache.
"""

from typing import Any

import numpy as np

from lingerstone.agents.neural.dense import address_of, dense_block
from lingerstone.agents.neural.features import NO_CARD
from lingerstone.agents.neural.inference import BLOCK, HEADER, LAYERS, ROW, SLOTS, WIDTH, summarise
from lingerstone.envs.engine.bits import SUITS, lowest
from lingerstone.envs.engine.jit import kernel, outline
from lingerstone.envs.engine.state import Array

CHUNK = 16  # decisions at a time
BIAS, RECTIFIED, FOR_EACH_DECISION, ADD = range(4)  # how `multiply` starts and ends


@kernel
def ppo_gradient(packed: Array, columns: Any, batch: Array, ppo: Any, gradient: Array) -> Array:
    """Adds to `gradient`, which is laid out as `packed` is, and returns the figures in LOGGED.

    `columns` has the features and cards and then `ppo_loss`'s last four, for the whole rollout.
    `ppo` is (clip, entropy, value_weight).
    """
    width, layers, row = int(packed[WIDTH]), int(packed[LAYERS]), int(packed[ROW])
    sizes = [(row, width)] + [(width, width)] * (2 * layers)
    sizes += [(width, BLOCK), (width, width), (width, BLOCK)]
    forth = []  # for each layer; row 0 is its bias
    back = []
    sums = []
    at = HEADER
    for depth, units in sizes:
        forth.append(packed[at : at + (1 + depth) * units].reshape(1 + depth, units))
        sums.append(gradient[at : at + (1 + depth) * units].reshape(1 + depth, units))
        back.append(np.zeros((1 + units, depth), np.float32))
        back[-1][1:] = forth[-1][1:].T
        at += (1 + depth) * units
    score, critic, value = len(sizes) - 3, len(sizes) - 2, len(sizes) - 1

    # Rows are multiplied in fours, so a few of these add zeros to the next layer's sums.
    inputs = np.zeros((SUITS * CHUNK, -(-row // 4) * 4), np.float32)
    suits = np.empty((layers + 3, SUITS * CHUNK, width), np.float32)
    lines = np.empty((layers + 4, CHUNK, width), np.float32)
    errors, spare = suits[-1], suits[-2]
    heard, hidden, line_errors = lines[-1], lines[-2], lines[-3]
    logits, values = (
        np.empty((SUITS * CHUNK, BLOCK), np.float32),
        np.empty((CHUNK, BLOCK), np.float32),
    )
    logged = np.zeros(4)
    for first in range(0, len(batch), CHUNK):
        chunk = batch[first : first + CHUNK]
        gather(columns[0], chunk, inputs)
        multiply(suits[0], inputs, forth[0][1:], forth[0], RECTIFIED)
        for layer in range(layers):
            summarise_each(suits[layer], lines[layer])
            multiply(heard, lines[layer], forth[1 + 2 * layer][1:], forth[1 + 2 * layer], BIAS)
            multiply(
                suits[layer + 1], suits[layer], forth[2 + 2 * layer][1:], heard, FOR_EACH_DECISION
            )
        multiply(logits, suits[layers], forth[score][1:], forth[score], BIAS)
        summarise_each(suits[layers], lines[layers])
        multiply(hidden, lines[layers], forth[critic][1:], forth[critic], RECTIFIED)
        multiply(values, hidden, forth[value][1:], forth[value], BIAS)

        to_errors(logits, values, columns, chunk, int(packed[SLOTS]), ppo, 1 / len(batch), logged)
        backward(values, hidden, sums[value], back[value], heard)
        for index in range(CHUNK):
            for unit in range(width):
                heard[index, unit] *= hidden[index, unit] > 0
        backward(heard, lines[layers], sums[critic], back[critic], line_errors)
        backward(logits, suits[layers], sums[score], back[score], errors)
        for layer in range(layers - 1, -1, -1):
            join(errors, line_errors, suits[layer + 1])
            summarise_each(errors, heard)
            heard *= np.float32(2)
            backward(heard, lines[layer], sums[1 + 2 * layer], back[1 + 2 * layer], line_errors)
            backward(errors, suits[layer], sums[2 + 2 * layer], back[2 + 2 * layer], spare)
            errors, spare = spare, errors
        join(errors, line_errors, suits[0])
        backward(errors, inputs, sums[0], back[0], spare[:0])
    return logged / len(batch)


@outline
def multiply(out: Array, left: Array, right: Array, start: Array, how: int) -> None:
    """`out = start + left @ right`, where `how` says which row of `start` serves."""
    line = out.strides[0]
    strides = line, line * (how == ADD), left.strides[0], left.strides[1], line
    for row in range(0, len(out), 4):
        begin = address_of(start) + line * (
            row if how == ADD else row // 4 * (how == FOR_EACH_DECISION)
        )
        source, depth = address_of(left) + row * left.strides[0], len(right)
        for done in range(0, line, 4 * BLOCK):
            target, weights = address_of(out) + row * line + done, address_of(right) + done
            if how in (RECTIFIED, FOR_EACH_DECISION):
                dense_block((4, 16, 1), target, begin + done, source, depth, weights, strides)
            else:
                dense_block((4, 16, 0), target, begin + done, source, depth, weights, strides)


@outline
def backward(errors: Array, inputs: Array, sums: Array, transposed: Array, earlier: Array) -> None:
    """Through one layer: add to its gradient, and work out the errors of its inputs."""
    for row in range(len(errors)):
        for unit in range(errors.shape[1]):
            sums[0, unit] += errors[row, unit]
    multiply(sums[1:], inputs.T, errors, sums[1:], ADD)
    multiply(earlier, errors, transposed[1:], transposed, BIAS)


@outline
def gather(features: Array, chunk: Array, inputs: Array) -> None:
    for index in range(len(chunk)):
        for suit in range(SUITS):
            source, target = features[chunk[index], suit], inputs[SUITS * index + suit]
            for column in range(len(source)):
                target[column] = source[column]


@outline
def summarise_each(suits: Array, out: Array) -> None:
    for index in range(len(out)):
        summarise(suits[SUITS * index :], out.shape[1], out[index])


@outline
def join(errors: Array, summary_errors: Array, rectified: Array) -> None:
    """Add what came back through the summary, and pass back through the rectifier."""
    for row in range(len(errors)):
        own, shared, active = errors[row], summary_errors[row // SUITS], rectified[row]
        for unit in range(len(own)):
            total = own[unit] + np.float32(0.5) * shared[unit]
            own[unit] = total if active[unit] > 0 else np.float32(0)


@outline
def to_errors(
    logits: Array,
    values: Array,
    columns: Any,
    chunk: Array,
    slots: int,
    ppo: Any,
    scale: float,
    logged: Array,
) -> None:
    """Overwrite the network's outputs with the loss's derivative by each."""
    _, cards, actions, old_log_probs, advantages, returns = columns
    clip, entropy_weight, value_weight = ppo
    for index in range(len(chunk)):
        at, own = chunk[index], logits[SUITS * index : SUITS * (index + 1)]
        legal, top = 0, -np.inf
        for suit in range(SUITS):
            for slot in range(BLOCK):
                if slot < slots and cards[at, suit * slots + slot] != NO_CARD:
                    legal, top = legal | 1 << suit * BLOCK + slot, max(top, own[suit, slot])
                else:
                    own[suit, slot] = 0
        total, weighted, left = 0.0, 0.0, legal
        while left:
            place, left = lowest(left), left & left - 1
            shifted = own[place // BLOCK, place % BLOCK] - top
            weight = np.exp(shifted)
            total, weighted = total + weight, weighted + weight * shifted
        shift, entropy = top + np.log(total), np.log(total) - weighted / total
        chosen = actions[at] // slots, actions[at] % slots
        log_ratio = own[chosen] - shift - old_log_probs[at]
        ratio, advantage = np.exp(log_ratio), advantages[at]
        held = ratio > 1 + clip if advantage > 0 else ratio < 1 - clip
        pull = 0.0 if held else scale * ratio * advantage
        while legal:
            place, legal = lowest(legal), legal & legal - 1
            log_prob = own[place // BLOCK, place % BLOCK] - shift
            error = np.exp(log_prob) * (pull + scale * entropy_weight * (log_prob + entropy))
            own[place // BLOCK, place % BLOCK] = error
        own[chosen] -= pull
        miss = values[index, 0] - returns[at]
        values[index, 0] = 2 * scale * value_weight * miss
        for figure, amount in enumerate(
            (entropy, ratio - 1 - log_ratio, 1.0 * (abs(ratio - 1) > clip), 1.0 * miss * miss)
        ):
            logged[figure] += amount
    for index in range(len(chunk), CHUNK):
        values[index, 0] = 0
        for place in range(SUITS * BLOCK):
            logits[SUITS * index + place // BLOCK, place % BLOCK] = 0

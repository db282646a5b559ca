"""Train an actor-critic in JAX against `random`, with the whole of training in `jax.lax.scan`.

    python examples/jax_scan.py [--game rolling_stone] [--steps 400000] [--seed 0]

It needs `jax`. The games are not written in JAX: they run on the CPU, and each step reaches them
through `io_callback`. So there are things that it cannot do:

- It cannot `vmap`, shard or differentiate a step. For more games, make the batch larger, and for
  more seeds, run more processes.
- It cannot keep the games on an accelerator, which would wait for the CPU at every step.
- It cannot go back to an earlier carry, since the games' state is in the batch. The function that
  steps them is not pure, and a checkpoint needs `batch.copy()` beside the weights.
"""

import argparse
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.example_libraries import optimizers
from jax.experimental import io_callback

import lingerstone

PLAYERS, SUITS, RANKS = 4, 4, 13
GAMES, ROLLOUT, WIDTH = 128, 16, 32
GAMMA, GAE_LAMBDA, ENTROPY, LEARNING_RATE = 0.98, 0.8, 0.01, 1e-2
PLANES = lingerstone.observation_slices(PLAYERS)["gone"].stop // (SUITS * RANKS)
ILLEGAL = -1e9

Weights = dict[str, Array]


class Turn(NamedTuple):
    """Our next decision in each game, and what our last card brought about."""

    observation: Array
    action_mask: Array
    reward: Array
    ended: Array


def first_weights(key: Array) -> Weights:
    shapes = {"planes": (PLANES * RANKS, WIDTH), "own": (WIDTH, WIDTH), "others": (WIDTH, WIDTH)}
    keys = dict(zip(shapes, jax.random.split(key, len(shapes)), strict=True))
    draw = jax.nn.initializers.he_normal()
    heads = {"ranks": jnp.zeros((WIDTH, RANKS)), "value": jnp.zeros(WIDTH)}
    return {name: draw(keys[name], shape) for name, shape in shapes.items()} | heads


def network(weights: Weights, observation: Array) -> tuple[Array, Array]:
    """Logits and values, from the same weights for each suit. It runs in JAX or in NumPy."""
    games = observation.shape[:-1]
    planes = observation[..., : PLANES * SUITS * RANKS].reshape(*games, PLANES, SUITS, RANKS)
    suits = planes.swapaxes(-3, -2).reshape(*games, SUITS, PLANES * RANKS).astype("float32")
    suits = (suits @ weights["planes"]).clip(0)
    suits = (suits @ weights["own"] + suits.mean(-2, keepdims=True) @ weights["others"]).clip(0)
    return (suits @ weights["ranks"]).reshape(*games, -1), suits.mean(-2) @ weights["value"]


def loss(weights: Weights, turns: Turn, cards: Array) -> Array:
    """`turns` is `[ROLLOUT + 1, GAMES]`, and `cards[t]` led from `turns[t]` to `turns[t + 1]`."""
    logits, values = network(weights, turns.observation)
    discounts = GAMMA * ~turns.ended[1:]
    errors = jax.lax.stop_gradient(turns.reward[1:] + discounts * values[1:] - values[:-1])

    def look_back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        error, discount = step
        advantage = error + GAE_LAMBDA * discount * later
        return advantage, advantage

    _, advantages = jax.lax.scan(look_back, jnp.zeros(GAMES), (errors, discounts), reverse=True)
    returns = jax.lax.stop_gradient(values[:-1] + advantages)
    log_probs = jax.nn.log_softmax(jnp.where(turns.action_mask, logits, ILLEGAL))[:-1]
    chosen = jnp.take_along_axis(log_probs, cards[..., None], -1)[..., 0]
    gain = chosen * advantages / (advantages.std() + 1e-8)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
    return ((values[:-1] - returns) ** 2 - gain - ENTROPY * entropy).mean()


def train(game: str, steps: int, seed: int) -> Weights:
    # We have one seat of each game, and are asked only when it has a choice.
    batch = lingerstone.make_batch(
        game, GAMES, seed, opponents="random", skip_forced=True, scoring="win"
    )
    step = batch.reset()
    first_turn = Turn(step.observation, step.action_mask, step.rewards[:, 0], step.terminated)

    def play_on_the_cpu(cards: Array) -> Turn:
        nonlocal step
        seats = step.player  # taken first, since a game that ends gives us a new seat
        step = batch.step(np.asarray(cards))
        rewards = step.rewards[np.arange(GAMES), seats]
        return Turn(step.observation, step.action_mask, rewards, step.terminated | step.truncated)

    updates = max(1, steps // (GAMES * ROLLOUT))
    start, update, weights_in = optimizers.adam(lambda done: LEARNING_RATE * (1 - done / updates))
    first_key, key = jax.random.split(jax.random.key(seed))

    def play_and_learn(carry: tuple, done: Array) -> tuple[tuple, None]:
        state, before = carry
        weights = weights_in(state)

        def play(turn: Turn, key: Array) -> tuple[Turn, tuple[Turn, Array]]:
            logits, _ = network(weights, turn.observation)
            cards = jax.random.categorical(key, jnp.where(turn.action_mask, logits, ILLEGAL))
            # `ordered` keeps JAX from moving the call, which it may do with a pure function.
            return io_callback(play_on_the_cpu, first_turn, cards, ordered=True), (turn, cards)

        keys = jax.random.split(jax.random.fold_in(key, done), ROLLOUT)
        after, (turns, cards) = jax.lax.scan(play, before, keys)
        turns = jax.tree.map(lambda most, last: jnp.concatenate([most, last[None]]), turns, after)
        return (update(done, jax.grad(loss)(weights, turns, cards), state), after), None

    carry = start(first_weights(first_key)), first_turn
    (state, _), _ = jax.lax.scan(play_and_learn, carry, jnp.arange(updates))
    return weights_in(state)


class JaxAgent:
    """Plays in NumPy, since JAX would compile the network again for each number of views."""

    def __init__(self, weights: Weights) -> None:
        self.weights = jax.device_get(weights)

    def act_batch(self, views: lingerstone.Views) -> np.ndarray:
        logits, _ = network(self.weights, views.observation)
        return np.where(views.action_mask, logits, ILLEGAL).argmax(axis=1)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="rolling_stone")
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--deals", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    agent = JaxAgent(train(options.game, options.steps, options.seed))
    print(lingerstone.evaluate(agent, options.game, against="random", deals=options.deals))


if __name__ == "__main__":
    main()

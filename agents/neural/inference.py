"""Our own network, compiled, so that playing it needs no torch.

`network.py` defines the network. This module computes the same function a second time, for speed,
so a change to one needs the same change to the other. tests/test_inference.py compares them.

Compiled code takes a network as the address of one float32 array, which `pack_weights` makes:

    part             inputs     outputs
    header                                  HEADER floats: WIDTH, LAYERS and so on
    read             row size   width
    shared.0         width      width       \\ once for each of
    own.0            width      width       / the LAYERS
    score            width      BLOCK       the first SLOTS outputs are used
    critic.value.0   width      width       \\ only with a critic that sees no hidden card;
    critic.value.2   width      BLOCK       / the first output is the value

Each layer is its bias [outputs], and then its weights [inputs, outputs]. The width is padded with
zeros to a multiple of BLOCK.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lingerstone.envs.core.features import (
    EMPTY_SLOT,
    MAX_ROW_SIZE,
    common_size,
    row_size,
    slot_count,
    write_rows,
)
from lingerstone.envs.engine.bits import RANKS, SUITS, Card, count, lowest
from lingerstone.envs.engine.intrinsics import address_of, stack_bytes, stack_floats
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.policies import CompiledPolicy
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.games.rules import Rules

from .advice import advice_at, softmax_in_place
from .choosing import pick_slot
from .dense import BLOCK, FLOAT_BYTES, Address, Layer, dense_block, float_at

MAX_WIDTH = 1024
MAX_LAYERS = 8
MAX_SLOTS = SUITS * RANKS  # of all four suits together

CACHE_LINE_BYTES = 64
BUFFER_WIDTH = MAX_WIDTH + BLOCK  # rows a power of two apart would compete for one cache set

# The entries of the header.
WIDTH = 0  # with its padding
LAYERS = 1
ROW_SIZE = 2
SLOTS = 3  # in each suit
FOR_MATCHES = 4  # 1 if the network was trained on matches, else 0
TEMPERATURE = 5
HAS_CRITIC = 6  # 1 or 0
HEADER = BLOCK  # its length, which leaves the layers on a cache line's boundary

one_by_64 = dense_block(rows=1, columns=4 * BLOCK, relu=False)
one_by_48 = dense_block(rows=1, columns=3 * BLOCK, relu=False)
one_by_16 = dense_block(rows=1, columns=BLOCK, relu=False)
four_by_16 = dense_block(rows=SUITS, columns=BLOCK, relu=False)
four_by_16_relu = dense_block(rows=SUITS, columns=BLOCK, relu=True)


class Verdict(NamedTuple):
    """What a network makes of one position."""

    card: Card
    value: float  # to the seat to move; 0 unless the critic was asked


def weight_shapes(rules: Rules, width: int, layers: int) -> dict[str, tuple[int, ...]]:
    """The shape of each of the policy's weights, under the name that torch gives it."""
    slots = slot_count(rules)
    shapes = {
        "read.weight": (width, row_size(rules)),
        "read.bias": (width,),
        "score.weight": (slots, width),
        "score.bias": (slots,),
    }
    for layer in range(layers):
        shapes[f"own.{layer}.weight"] = (width, width)
        shapes[f"shared.{layer}.weight"] = (width, width)
        shapes[f"shared.{layer}.bias"] = (width,)
    return shapes


def network_sizes(weights: Mapping[str, Array]) -> dict[str, int]:
    """The `width` and the `layers` of the policy that has these weights."""
    layers = sum(name.startswith("own.") for name in weights)
    return {"width": len(weights["read.bias"]), "layers": layers}


def has_plain_critic(weights: Mapping[str, Array]) -> bool:
    """Whether these weights include a critic that sees no hidden card."""
    return "critic.value.0.bias" in weights and "critic.peek.bias" not in weights


def pack_weights(rules: Rules, weights: Mapping[str, Array], temperature: float) -> Array:
    """A network's weights, named as torch names them, as the one array that compiled code reads."""
    sizes = network_sizes(weights)
    width = math.ceil(sizes["width"] / BLOCK) * BLOCK

    header = np.zeros(HEADER)
    header[WIDTH] = width
    header[LAYERS] = sizes["layers"]
    header[ROW_SIZE] = row_size(rules)
    header[SLOTS] = slot_count(rules)
    header[FOR_MATCHES] = rules.is_match
    header[TEMPERATURE] = temperature
    header[HAS_CRITIC] = has_plain_critic(weights)

    parts = [header, _padded_layer(weights, "read", row_size(rules), width)]
    for layer in range(sizes["layers"]):
        parts.append(_padded_layer(weights, f"shared.{layer}", width, width))
        parts.append(_padded_layer(weights, f"own.{layer}", width, width))
    parts.append(_padded_layer(weights, "score", width, BLOCK))
    if has_plain_critic(weights):
        parts.append(_padded_layer(weights, "critic.value.0", width, width))
        parts.append(_padded_layer(weights, "critic.value.2", width, BLOCK))
    return _on_a_cache_line(np.concatenate(parts))


def _padded_layer(weights: Mapping[str, Array], name: str, inputs: int, outputs: int) -> Array:
    matrix = weights[f"{name}.weight"].T
    real_inputs, real_outputs = matrix.shape
    layer = np.zeros((1 + inputs, outputs))
    layer[0, :real_outputs] = weights.get(f"{name}.bias", 0)
    layer[1 : 1 + real_inputs, :real_outputs] = matrix
    return layer.ravel()


def _on_a_cache_line(values: Array) -> Array:
    """A float32 copy that starts where a cache line does, so that no block straddles two."""
    room = np.empty(len(values) + CACHE_LINE_BYTES // FLOAT_BYTES, np.float32)
    skipped = (-room.ctypes.data % CACHE_LINE_BYTES) // FLOAT_BYTES
    aligned = room[skipped : skipped + len(values)]
    aligned[:] = values
    return aligned


@inline
def layer_at(address: Address, inputs: int, outputs: int) -> Layer:
    """The whole of the packed layer that starts at this address."""
    return Layer(address, address + outputs * FLOAT_BYTES, 0, inputs, outputs)


@inline
def after(layer: Layer) -> Address:
    """Where the next packed layer starts."""
    return layer.weights + layer.end_input * layer.outputs * FLOAT_BYTES


@inline
def apply_to_one_row(layer: Layer, inputs: Array, out: Array) -> None:
    """out[0] = layer(inputs[0]).

    The blocks are as wide as will fit, since a narrow one has too few sums to keep a core busy.
    """
    done = 0
    while done + 4 * BLOCK <= layer.outputs:
        one_by_64(layer, done, inputs, out)
        done += 4 * BLOCK
    if done + 3 * BLOCK <= layer.outputs:
        one_by_48(layer, done, inputs, out)
        done += 3 * BLOCK
    for start in range(done, layer.outputs, BLOCK):
        one_by_16(layer, start, inputs, out)


@inline
def apply_to_suits(layer: Layer, inputs: Array, out: Array) -> None:
    """out[suit] = relu(layer(inputs[suit])), for each suit."""
    for start in range(0, layer.outputs, BLOCK):
        four_by_16_relu(layer, start, inputs, out)


@inline
def summarise(suits: Array, width: int, out: Array) -> None:
    """out[0] = the sum of the four suits' rows, times 0.5, which is `network.SUM_SCALE`."""
    for unit in range(width):
        total = suits[0, unit] + suits[1, unit] + suits[2, unit] + suits[3, unit]
        out[0, unit] = np.float32(0.5) * total


@outline
def infer(
    state: State, packed: Address, features: Array, cards: Array, logits: Array, with_value: bool
) -> float:
    """Run the network for the seat to move. Returns the critic's value if `with_value`, else 0.

    Fills `features` [suit, column] and `cards` [suit * slots + slot] as `write_rows` does, and
    `logits` with a logit for each entry of `cards`.
    """
    width = int(float_at(packed, WIDTH))
    columns = int(float_at(packed, ROW_SIZE))
    slots = int(float_at(packed, SLOTS))
    write_rows(state, float_at(packed, FOR_MATCHES) != 0, slots, features, cards)

    suits = stack_floats(SUITS, BUFFER_WIDTH)  # each suit's activations
    spare = stack_floats(SUITS, BUFFER_WIDTH)
    summary = stack_floats(1, BUFFER_WIDTH)
    common = stack_floats(1, BUFFER_WIDTH)  # what a layer adds to all four suits alike
    as_bias = address_of(common)

    # The last columns are the same in every suit's row, so their part is worked out only once.
    read = layer_at(packed + HEADER * FLOAT_BYTES, columns, width)
    first_common = columns - common_size(state.players)
    of_common_columns = Layer(read.bias, read.weights, first_common, columns, width)
    of_own_columns = Layer(as_bias, read.weights, 0, first_common, width)
    apply_to_one_row(of_common_columns, features, common)
    apply_to_suits(of_own_columns, features, suits)

    address = after(read)
    for _ in range(int(float_at(packed, LAYERS))):
        shared = layer_at(address, width, width)
        own = layer_at(after(shared), width, width)
        summarise(suits, width, summary)
        apply_to_one_row(shared, summary, common)
        apply_to_suits(Layer(as_bias, own.weights, 0, width, width), suits, spare)
        suits, spare = spare, suits
        address = after(own)

    score = layer_at(address, width, BLOCK)
    four_by_16(score, 0, suits, spare)
    for suit in range(SUITS):
        for slot in range(slots):
            logits[suit * slots + slot] = spare[suit, slot]
    if not with_value:
        return 0.0

    critic = layer_at(after(score), width, width)
    summarise(suits, width, summary)
    apply_to_one_row(critic, summary, common)
    for unit in range(width):
        common[0, unit] = max(common[0, unit], np.float32(0))
    one_by_16(layer_at(after(critic), width, BLOCK), 0, common, spare)
    return spare[0, 0]


@inline
def advise(state: State, packed: Address, temperature: float, with_value: bool) -> Verdict:
    """The network's card for the seat to move, as `pick_slot` draws it, and perhaps its value."""
    features = stack_floats(SUITS, MAX_ROW_SIZE)
    cards = stack_bytes(1, MAX_SLOTS)[0]
    logits = stack_floats(1, MAX_SLOTS)[0]
    value = infer(state, packed, features, cards, logits, with_value)
    slot, _ = pick_slot(state, logits, cards, SUITS * int(float_at(packed, SLOTS)), temperature)
    return Verdict(cards[slot], value)


@CompiledPolicy
def network_card(state: State, packed: Address) -> Card:
    if count(state.legal) == 1:
        return lowest(state.legal)
    return advise(state, packed, float_at(packed, TEMPERATURE), with_value=False).card


@CompiledPolicy
def network_advice(state: State, address: int) -> int:
    """The network as an adviser: see `advice.py`."""
    advice = advice_at(address, 0)
    features = stack_floats(SUITS, MAX_ROW_SIZE)
    cards = stack_bytes(1, MAX_SLOTS)[0]
    logits = stack_floats(1, MAX_SLOTS)[0]
    has_critic = float_at(advice.model, HAS_CRITIC) != 0
    value = infer(state, advice.model, features, cards, logits, has_critic)
    advice.value = value if has_critic else np.nan
    for slot in range(SUITS * int(float_at(advice.model, SLOTS))):
        if cards[slot] != EMPTY_SLOT:
            advice.chances[cards[slot]] = logits[slot]
    softmax_in_place(advice.chances, state.legal, advice.temperature)
    return 0


@kernel
def infer_rows(
    states: Array, packed: Array, features: Array, cards: Array, logits: Array, values: Array
) -> None:
    """`infer` for each state, into that row of each array.

    `values` is float32 [len(states)] if the critic is packed and wanted, and otherwise empty.
    """
    with_value = len(values) > 0
    address = address_of(packed)
    for row in range(len(states)):
        value = infer(states[row], address, features[row], cards[row], logits[row], with_value)
        if with_value:
            values[row] = value

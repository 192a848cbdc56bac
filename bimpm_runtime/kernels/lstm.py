"""The recurrent half of an LSTM, which skips padding. Direction 1 runs backward."""

from typing import NamedTuple

import numpy as np

from bimpm_runtime.kernels.compiler import helper, inlined, kernel, share_of
from bimpm_runtime.kernels.lanes import LANES, Lanes, if_greater, load, load_part, store, store_part
from bimpm_runtime.kernels.matmul import multiply_into, padded_zeros
from bimpm_runtime.kernels.sentences import Sentences
from bimpm_runtime.kernels.threads import Threads, in_parts

Array = np.ndarray
# What `history` keeps of each token for the gradient, beside its gates.
CELL_BEFORE, SQUASHED_CELL, STATE_BEFORE = range(3)
_SENTENCES_PER_BUNDLE = 64


class Plan(NamedTuple):
    """`Sentences`, and their order. A bundle of them goes through its steps together."""

    places: Array
    starts: Array
    lengths: Array
    longest_first: Array
    bundles: int


def plan_steps(sentences: Sentences, threads: int) -> Plan:
    count = len(sentences.lengths)
    bundles = min(count, threads * -(-count // (threads * _SENTENCES_PER_BUNDLE)))
    return Plan(*sentences, (-sentences.lengths).argsort(kind="stable"), bundles)


@inlined
def _tanh(x: Lanes) -> Lanes:
    """A minimax rational fit, good to float32 rounding."""
    x = if_greater(x, 9, 9, if_greater(-9, x, -9, x))
    s = x * x
    above = 1.338398121e-1 + s * (3.498997092e-3 + s * (2.066127562e-5 + s * 1.341983368e-8))
    below = 4.671730269e-1 + s * (2.589021049e-2 + s * (3.291039872e-4 + s * 7.804735498e-7))
    return x * (1 + s * above) / (1 + s * below)


@kernel
def run_steps(threads: Threads, plan: Plan, inputs: tuple, outputs: tuple) -> None:
    """
    `gates[d, rows[n]]` holds the input's share of the gates of real token n. The recurrent
    weights are transposed and padded. `states` is (places, directions, size). If `history` is to
    be kept, the finished gates replace that share.
    """
    in_parts(threads, _run_steps, (plan, inputs, outputs))


@helper
def _run_steps(part: int, parts: int, plan: Plan, inputs: tuple, outputs: tuple) -> None:
    (gates, rows, weights, bias), (states, history) = inputs, outputs
    # A thread takes both directions of its sentences, whose states share cache lines.
    for task in share_of(len(gates) * plan.bundles, part, parts):
        bundle, d = divmod(task, len(gates))
        one_way = gates[d], rows, weights[d], bias[d]
        sentences = plan.longest_first[bundle :: plan.bundles]
        _run_bundle(plan, sentences, d, one_way, states, history[d])


@helper
def _run_bundle(
    plan: Plan, sentences: Array, d: int, inputs: tuple, states: Array, history: Array
) -> None:
    gates, rows, weights, bias = inputs
    places, lengths, starts = plan.places, plan.lengths, plan.starts
    active, size, keeps = len(sentences), states.shape[2], history.shape[1] > 0
    state, cell = padded_zeros(active, size), padded_zeros(active, size)
    recurrent, gate = padded_zeros(active, 4 * size), padded_zeros(4, size)
    for step in range(lengths[sentences[0]]):
        while lengths[sentences[active - 1]] <= step:
            active -= 1
        multiply_into(state, weights, recurrent, active if step else 0, False)
        for r in range(active):
            b = sentences[r]
            n = starts[b] + (lengths[b] - 1 - step if d else step)
            row, place = rows[n], places[n]
            for g in range(4):
                # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one loop serves all four gates.
                slope = 1.0 if g == 2 else 0.5
                for h in range(0, size, LANES):
                    total = load_part(gates, (row, g, h)) + load_part(bias, (g, h))
                    total = total + load_part(recurrent, (r, g * size + h))
                    opened = slope * _tanh(slope * total) + (1 - slope)
                    store(gate, (g, h), opened)
                    if keeps:
                        store_part(gates, (n, g, h), opened)
            for h in range(0, size, LANES):
                i, f = load(gate, (0, h)), load(gate, (1, h))
                candidate, o = load(gate, (2, h)), load(gate, (3, h))
                new_cell = f * load(cell, (r, h)) + i * candidate
                squashed = _tanh(new_cell)
                if keeps:
                    store(history, (CELL_BEFORE, n, h), load(cell, (r, h)))
                    store(history, (SQUASHED_CELL, n, h), squashed)
                    store(history, (STATE_BEFORE, n, h), load(state, (r, h)))
                store(cell, (r, h), new_cell)
                store(state, (r, h), o * squashed)
                store_part(states, (place, d, h), o * squashed)


@kernel
def run_steps_backward(threads: Threads, plan: Plan, inputs: tuple, outputs: tuple) -> None:
    """The gradients of the gates before their activations, and each bundle's sum of them."""
    in_parts(threads, _run_steps_backward, (plan, inputs, outputs))


@helper
def _run_steps_backward(part: int, parts: int, plan: Plan, inputs: tuple, outputs: tuple) -> None:
    (gates, history, weights, d_states), (d_gates, d_bias) = inputs, outputs
    for task in share_of(len(gates) * plan.bundles, part, parts):
        bundle, d = divmod(task, len(gates))
        one_way = gates[d], history[d], weights[d], d_states
        sentences = plan.longest_first[bundle :: plan.bundles]
        _run_bundle_backward(plan, sentences, d, one_way, d_gates[d], d_bias[bundle, d])


@helper
def _run_bundle_backward(
    plan: Plan, sentences: Array, d: int, inputs: tuple, d_gates: Array, d_bias: Array
) -> None:
    gates, history, weights, d_states = inputs
    places, lengths, starts = plan.places, plan.lengths, plan.starts
    active, count, size = 0, len(sentences), gates.shape[2]
    d_state, d_cell = padded_zeros(count, size), padded_zeros(count, size)
    d_gate, d_step = padded_zeros(4, size), padded_zeros(count, 4 * size + LANES)
    for step in range(lengths[sentences[0]] - 1, -1, -1):
        while active < count and lengths[sentences[active]] > step:
            active += 1
        for r in range(active):
            b = sentences[r]
            n = starts[b] + (lengths[b] - 1 - step if d else step)
            place = places[n]
            for h in range(0, size, LANES):
                i, f = load_part(gates, (n, 0, h)), load_part(gates, (n, 1, h))
                candidate, o = load_part(gates, (n, 2, h)), load_part(gates, (n, 3, h))
                squashed = load(history, (SQUASHED_CELL, n, h))
                d_squashed = o * (load(d_state, (r, h)) + load_part(d_states, (place, d, h)))
                d_new_cell = load(d_cell, (r, h)) + d_squashed * (1 - squashed * squashed)
                cell = load(history, (CELL_BEFORE, n, h))
                store(d_cell, (r, h), d_new_cell * f)
                store(d_gate, (0, h), d_new_cell * i * candidate * (1 - i))
                store(d_gate, (1, h), d_new_cell * f * cell * (1 - f))
                store(d_gate, (2, h), d_new_cell * i * (1 - candidate * candidate))
                store(d_gate, (3, h), d_squashed * squashed * (1 - o))
            for g in range(4):
                for h in range(0, size, LANES):
                    d_total = load(d_gate, (g, h))
                    store(d_step, (r, g * size + h), d_total)
                    store(d_bias, (g, h), load(d_bias, (g, h)) + d_total)
                    store_part(d_gates, (n, g, h), d_total)
        multiply_into(d_step, weights, d_state, active if step else 0, False)


@kernel
def keep_distinct_rows(bits: Array, chosen: Array, rows: Array) -> int:
    """
    Moves one of each distinct row's indices to the front of `chosen`, and counts them.
    `rows` gets each original row's place among those. A repeat is missed, harmlessly, when
    another row has taken its slot.
    """
    width, count = bits.shape[1], 0
    slots = np.zeros(8 * len(chosen) + 1, np.intp)
    for n in range(len(chosen)):
        row = chosen[n]
        slot = np.intp(bits[row, 0] + bits[row, width // 2] + bits[row, width - 1]) % len(slots)
        earlier, differences = chosen[max(slots[slot] - 1, 0)], 0
        for x in range(width if slots[slot] else 0):
            differences |= bits[row, x] ^ bits[earlier, x]
        if differences or not slots[slot]:
            chosen[count] = row
            slots[slot] = count = count + 1
        rows[n] = slots[slot] - 1
    return count

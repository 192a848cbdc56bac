"""The recurrent half of an LSTM, which skips padding. Direction 1 runs backward."""

from typing import NamedTuple

import numpy as np

from bimpm_runtime.kernels.compiler import helper, in_place, inlined, kernel, share_of
from bimpm_runtime.kernels.lanes import LANES, Lanes, if_greater, load, load_part, store, store_part
from bimpm_runtime.kernels.matmul import multiply_into, padded_zeros
from bimpm_runtime.kernels.sentences import Sentences
from bimpm_runtime.kernels.threads import Threads, in_parts

Array = np.ndarray
# What `history` keeps of each token for the gradient, beside its gates.
CELL_BEFORE, SQUASHED_CELL, STATE_BEFORE = range(3)
_SENTENCES_PER_BUNDLE = 64


class Plan(NamedTuple):
    """
    The tokens in the order that the steps read memory: by bundle, by position, and then from the
    longest sentence. A bundle of sentences goes through its steps together.
    """

    places: Array
    firsts: Array  # (bundles, positions + 1): where each step's tokens begin


def plan_steps(sentences: Sentences, threads: int) -> Plan:
    count = len(sentences.lengths)
    bundles = min(count, threads * -(-count // (threads * _SENTENCES_PER_BUNDLE)))
    return _plan_steps(sentences, (-sentences.lengths).argsort(kind="stable"), bundles)


@kernel
def _plan_steps(sentences: Sentences, longest_first: Array, bundles: int) -> Plan:
    longest = sentences.lengths[longest_first[0]] if bundles else 0
    places, firsts = np.empty_like(sentences.places), np.empty((bundles, longest + 1), np.intp)
    n = 0
    for bundle in range(bundles):
        for position in range(longest + 1):
            firsts[bundle, position] = n
            for b in longest_first[bundle::bundles]:
                if sentences.lengths[b] <= position:
                    break
                places[n] = sentences.places[sentences.starts[b] + position]
                n += 1
    return Plan(places, firsts)


@inlined
def _tokens_at(firsts: Array, step: int, from_end: bool) -> tuple[int, int]:
    """The first of a step's tokens, and how many there are."""
    position = len(firsts) - 2 - step if from_end else step
    return firsts[position], firsts[position + 1] - firsts[position]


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
    `gates[d, rows[n]]` holds the input's share of the gates of the plan's token n. The recurrent
    weights are transposed and padded. `states` is (places, directions, size). If `history` is to
    be kept, the finished gates replace that share.
    """
    in_parts(threads, _run_steps, (plan, inputs, outputs))


@helper
def _run_steps(part: int, parts: int, plan: Plan, inputs: tuple, outputs: tuple) -> None:
    (gates, rows, weights, bias), (states, history) = inputs, outputs
    # A thread takes both directions of its sentences, whose states share cache lines.
    for task in share_of(len(gates) * len(plan.firsts), part, parts):
        bundle, d = divmod(task, len(gates))
        firsts, size = plan.firsts[bundle], states.shape[2]
        most = firsts[min(1, len(firsts) - 1)] - firsts[0]
        state, cell = padded_zeros(most, size), padded_zeros(most, size)
        recurrent, gate = padded_zeros(most, 4 * size), padded_zeros(4, size)
        given, kept = (gates[d], rows, bias[d]), (states, plan.places, d, history[d])
        before = 0
        for step in range(len(firsts) - 1):
            first, count = _tokens_at(firsts, step, d == 1)
            multiply_into(state, weights[d], recurrent, min(before, count), False)
            _take_step(first, count, given, (state, cell, recurrent, gate), kept)
            before = count


@in_place
def _take_step(first: int, count: int, given: tuple, working: tuple, kept: tuple) -> None:
    (gates, rows, bias), (state, cell, recurrent, gate) = given, working
    states, places, d, history = kept
    size, keeps = states.shape[2], history.shape[1] > 0
    for r in range(count):
        n = first + r
        row, place = rows[n], places[n]
        for g in range(4):
            # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one loop serves all four gates.
            slope = 1.0 if g == 2 else 0.5
            for h in range(0, size, LANES):
                total = load_part(gates, (row, g, h)) + load_part(bias, (g, h))
                total = total + load_part(recurrent, (r, g * size + h))
                store(gate, (g, h), slope * _tanh(slope * total) + (1 - slope))
        for g in range(4 if keeps else 0):
            for h in range(0, size, LANES):
                store_part(gates, (n, g, h), load(gate, (g, h)))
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
    for task in share_of(len(gates) * len(plan.firsts), part, parts):
        bundle, d = divmod(task, len(gates))
        firsts, size = plan.firsts[bundle], gates.shape[3]
        most = firsts[min(1, len(firsts) - 1)] - firsts[0]
        d_state, d_cell = padded_zeros(most, size), padded_zeros(most, size)
        given = gates[d], history[d], d_states, plan.places, d
        found, d_rows = (d_gates[d], d_bias[bundle, d]), d_gates[d].reshape(-1, 4 * size)
        first = before = 0
        for step in range(len(firsts) - 1):
            d_later = d_rows[first:]
            first, count = _tokens_at(firsts, step, d == 0)
            multiply_into(d_later, weights[d], d_state, min(before, count), False)
            _take_step_backward(first, count, given, (d_state, d_cell), found)
            before = count


@in_place
def _take_step_backward(first: int, count: int, given: tuple, working: tuple, found: tuple) -> None:
    (gates, history, d_states, places, d), (d_state, d_cell) = given, working
    d_gates, d_bias = found
    for r in range(count):
        n = first + r
        for h in range(0, gates.shape[2], LANES):
            i, f = load_part(gates, (n, 0, h)), load_part(gates, (n, 1, h))
            candidate, o = load_part(gates, (n, 2, h)), load_part(gates, (n, 3, h))
            squashed = load(history, (SQUASHED_CELL, n, h))
            d_squashed = o * (load(d_state, (r, h)) + load_part(d_states, (places[n], d, h)))
            d_new_cell = load(d_cell, (r, h)) + d_squashed * (1 - squashed * squashed)
            store(d_cell, (r, h), d_new_cell * f)
            d_totals = (
                d_new_cell * i * candidate * (1 - i),
                d_new_cell * f * load(history, (CELL_BEFORE, n, h)) * (1 - f),
                d_new_cell * i * (1 - candidate * candidate),
                d_squashed * squashed * (1 - o),
            )
            for g, d_total in enumerate(d_totals):
                store_part(d_gates, (n, g, h), d_total)
                store(d_bias, (g, h), load(d_bias, (g, h)) + d_total)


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

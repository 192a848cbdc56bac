"""The recurrent half of an LSTM. Each thread takes a hand of sentences through all their steps."""

import numpy as np
from numba import prange

from bimpm_allennlp.modules.kernels.lanes import (
    LANES,
    Lanes,
    if_greater,
    load,
    load_part,
    store,
    store_part,
)
from bimpm_allennlp.modules.kernels.launch import helper, inlined, kernel
from bimpm_allennlp.modules.kernels.matmul import multiply_into, padded_zeros, transposed

Array = np.ndarray
# What `history` keeps of each token, beside its gates.
CELL_BEFORE, SQUASHED_CELL, STATE_BEFORE = range(3)


@inlined
def _tanh(x: Lanes) -> Lanes:
    """A minimax rational fit, good to float32 rounding."""
    x = if_greater(x, 9, 9, if_greater(-9, x, -9, x))
    s = x * x
    above = 1.338398121e-1 + s * (3.498997092e-3 + s * (2.066127562e-5 + s * 1.341983368e-8))
    below = 4.671730269e-1 + s * (2.589021049e-2 + s * (3.291039872e-4 + s * 7.804735498e-7))
    return x * (1 + s * above) / (1 + s * below)


@kernel
def run_steps(
    gates: Array, rows: Array, weights: Array, bias: Array, lengths: Array, starts: Array,
    order: Array, hands: int, states: Array, history: Array,
) -> None:  # fmt: skip
    """
    `gates[d, rows[n]]` holds the input's share of the gates of real token n. If `history` is to be
    kept, the finished gates take its place.
    """
    for task in prange(len(gates) * hands):
        hand, d = divmod(np.intp(task), len(gates))
        _run_hand(
            gates[d], rows, transposed(weights[d], weights.shape[2]), bias[d], lengths, starts,
            order[hand::hands], d, states, history[d],
        )  # fmt: skip


@helper
def _run_hand(
    gates: Array, rows: Array, weights: Array, bias: Array, lengths: Array, starts: Array,
    hand: Array, d: int, states: Array, history: Array,
) -> None:  # fmt: skip
    active, size, keeps = len(hand), states.shape[3], history.shape[1] > 0
    state, cell = padded_zeros(active, size), padded_zeros(active, size)
    recurrent, gate = padded_zeros(active, 4 * size), padded_zeros(4, size)
    for step in range(lengths[hand[0]]):
        while lengths[hand[active - 1]] <= step:
            active -= 1
        multiply_into(state, weights, recurrent, active if step else 0, False)
        for r in range(active):
            b = hand[r]
            t = lengths[b] - 1 - step if d else step
            n = starts[b] + t
            for g in range(4):
                # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one loop serves all four gates.
                slope = 1.0 if g == 2 else 0.5
                for h in range(0, size, LANES):
                    total = load_part(gates, (rows[n], g, h)) + load_part(bias, (g, h))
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
                store_part(states, (b, t, d, h), o * squashed)


@kernel
def unwind_steps(
    gates: Array, history: Array, weights: Array, lengths: Array, starts: Array, order: Array,
    hands: int, d_states: Array, d_gates: Array, d_bias: Array,
) -> None:  # fmt: skip
    """The gradients of the gates before their activations, and each hand's sum of them."""
    for task in prange(len(gates) * hands):
        hand, d = divmod(np.intp(task), len(gates))
        _unwind_hand(
            gates[d], history[d], weights[d], lengths, starts, order[hand::hands], d, d_states,
            d_gates[d], d_bias[hand, d],
        )  # fmt: skip


@helper
def _unwind_hand(
    gates: Array, history: Array, weights: Array, lengths: Array, starts: Array, hand: Array,
    d: int, d_states: Array, d_gates: Array, d_bias: Array,
) -> None:  # fmt: skip
    active, size = 0, gates.shape[2]
    d_state, d_cell = padded_zeros(len(hand), size), padded_zeros(len(hand), size)
    d_gate, d_step = padded_zeros(4, size), padded_zeros(len(hand), 4 * size + LANES)
    for step in range(lengths[hand[0]] - 1, -1, -1):
        while active < len(hand) and lengths[hand[active]] > step:
            active += 1
        for r in range(active):
            b = hand[r]
            t = lengths[b] - 1 - step if d else step
            n = starts[b] + t
            for h in range(0, size, LANES):
                i, f = load_part(gates, (n, 0, h)), load_part(gates, (n, 1, h))
                candidate, o = load_part(gates, (n, 2, h)), load_part(gates, (n, 3, h))
                squashed = load(history, (SQUASHED_CELL, n, h))
                d_squashed = o * (load(d_state, (r, h)) + load_part(d_states, (b, t, d, h)))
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

"""The recurrent half of an LSTM. Each thread takes some sentences through all their steps."""

import numpy as np
from numba import float32, prange

from bimpm_allennlp.modules.kernels.launch import helper, kernel
from bimpm_allennlp.modules.kernels.matmul import add_product, as_panels, product_buffer

Array = np.ndarray
_ONE, _HALF = np.float32(1), np.float32(0.5)


@helper
def _tanh(x: np.float32) -> np.float32:
    """A minimax rational fit, good to float32 rounding. Unlike libm's tanh, it vectorises."""
    x = float32(9) if x > float32(9) else float32(-9) if x < float32(-9) else x
    s = x * x
    above = float32(2.066127562e-5) + s * float32(1.341983368e-8)
    above = _ONE + s * (float32(1.338398121e-1) + s * (float32(3.498997092e-3) + s * above))
    below = float32(3.291039872e-4) + s * float32(7.804735498e-7)
    below = _ONE + s * (float32(4.671730269e-1) + s * (float32(2.589021049e-2) + s * below))
    return x * above / below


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
            gates[d], rows, as_panels(weights[d], True), bias[d], lengths, starts,
            order[hand::hands], d, states, history,
        )  # fmt: skip


@helper
def _run_hand(
    gates: Array, rows: Array, panels: Array, bias: Array, lengths: Array, starts: Array,
    hand: Array, d: int, states: Array, history: Array,
) -> None:  # fmt: skip
    active, size, keeps = len(hand), states.shape[3], history.shape[2] > 0
    state, cell = np.zeros((active, size), np.float32), np.zeros((active, size), np.float32)
    recurrent = product_buffer(active, panels)
    # Rows are padded to whole vectors: a scalar remainder of tanh would cost as much as the rest.
    scratch = np.zeros((3, 4 * size + 8), np.float32)
    gate, squashed, slope = scratch[0], scratch[1], scratch[2]
    i, f, candidate, o = gate[:size], gate[size:], gate[2 * size :], gate[3 * size :]
    for x in range(4 * size):
        # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one loop serves all four gates.
        slope[x] = _ONE if x // size == 2 else _HALF

    for step in range(lengths[hand[0]] if active else 0):
        while lengths[hand[active - 1]] <= step:
            active -= 1
        add_product(state, panels, recurrent, active if step else 0)
        for r in range(active):
            b = hand[r]
            t = lengths[b] - 1 - step if d else step
            n = starts[b] + t
            row = rows[n]
            for x in range(4 * size):
                gate[x] = slope[x] * (recurrent[r, x] + gates[row, x] + bias[x])
                recurrent[r, x] = 0
            for x in range(4 * size):
                gate[x] = slope[x] * _tanh(gate[x]) + (_ONE - slope[x])
            if keeps:
                for x in range(4 * size):
                    gates[row, x] = gate[x]
                for h in range(size):
                    history[0, d, n, h], history[2, d, n, h] = cell[r, h], state[r, h]
            for h in range(size):
                cell[r, h] = squashed[h] = f[h] * cell[r, h] + i[h] * candidate[h]
            for h in range((size + 7) & ~7):
                squashed[h] = _tanh(squashed[h])
            for h in range(size):
                state[r, h] = states[b, t, d, h] = o[h] * squashed[h]
            for h in range(size if keeps else 0):
                history[1, d, n, h] = squashed[h]


@kernel
def unwind_steps(
    gates: Array, history: Array, weights: Array, lengths: Array, starts: Array, order: Array,
    hands: int, d_states: Array, d_gates: Array, d_bias: Array,
) -> None:  # fmt: skip
    """The gradients of the gates before their activations, and each hand's sum of them."""
    for task in prange(len(gates) * hands):
        hand, d = divmod(np.intp(task), len(gates))
        _unwind_hand(
            gates[d], history, as_panels(weights[d], False), lengths, starts, order[hand::hands], d,
            d_states, d_gates[d], d_bias[hand, d],
        )  # fmt: skip


@helper
def _unwind_hand(
    gates: Array, history: Array, panels: Array, lengths: Array, starts: Array, hand: Array,
    d: int, d_states: Array, d_gates: Array, d_bias: Array,
) -> None:  # fmt: skip
    size = history.shape[3]
    d_state = product_buffer(len(hand), panels)
    d_cell = np.zeros((len(hand), size), np.float32)
    d_step = np.zeros((len(hand), 4 * size), np.float32)
    scratch = np.zeros((2, 4 * size), np.float32)
    gate, d_gate = scratch[0], scratch[1]
    i, f, candidate, o = gate[:size], gate[size:], gate[2 * size :], gate[3 * size :]
    d_i, d_f, d_candidate, d_o = (
        d_gate[:size],
        d_gate[size:],
        d_gate[2 * size :],
        d_gate[3 * size :],
    )

    active = 0
    for step in range(lengths[hand[0]] - 1 if len(hand) else -1, -1, -1):
        while active < len(hand) and lengths[hand[active]] > step:
            active += 1
        for r in range(active):
            b = hand[r]
            t = lengths[b] - 1 - step if d else step
            n = starts[b] + t
            for x in range(4 * size):
                gate[x] = gates[n, x]
            # Several short loops, because LLVM gives up vectorising one over many arrays.
            for h in range(size):
                squashed = history[1, d, n, h]
                d_out = (d_state[r, h] + d_states[b, t, d, h]) * o[h]
                d_o[h] = d_out * squashed * (_ONE - o[h])
                d_cell[r, h] += d_out * (_ONE - squashed * squashed)
                d_state[r, h] = 0
            for h in range(size):
                through_input = d_cell[r, h] * i[h]
                d_i[h] = through_input * candidate[h] * (_ONE - i[h])
                d_candidate[h] = through_input * (_ONE - candidate[h] * candidate[h])
            for h in range(size):
                d_cell[r, h] *= f[h]
                d_f[h] = d_cell[r, h] * history[0, d, n, h] * (_ONE - f[h])
            for x in range(4 * size):
                d_step[r, x] = d_gates[n, x] = d_gate[x]
                d_bias[x] += d_gate[x]
        add_product(d_step, panels, d_state, active if step else 0)

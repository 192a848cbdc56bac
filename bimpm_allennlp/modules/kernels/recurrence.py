"""The recurrent half of an LSTM. Each thread takes some sentences through all their steps."""

from typing import Any

import numpy as np
import torch
from numba import float32, prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.kernels.launch import helper, kernel
from bimpm_allennlp.modules.kernels.matmul import add_product, as_panels, product_buffer

Array = np.ndarray
_SENTENCES_PER_TASK = 32
_INPUT, _FORGET, _CANDIDATE, _OUTPUT = range(4)  # torch's order of the gates
_ONE, _HALF = np.float32(1), np.float32(0.5)


class Recurrence(torch.autograd.Function):
    """
    LSTM states, (batch, steps, directions, size), zero on padding. Direction 1 runs backward.

    `projected` is (rows, directions, 4 * size): inputs times input weights, plus biases. Real
    token n, counted sentence by sentence, has row `rows[n]`; with gradients that must be n.
    `weights` is (directions, 4 * size, size).
    """

    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, weights: Tensor, rows: Tensor, lengths: Tensor, steps: int
    ) -> Tensor:
        directions, _, size = weights.shape
        states = weights.new_zeros(len(lengths), steps, directions, size)
        kept = len(rows) if projected.requires_grad or weights.requires_grad else 0
        gates = weights.new_empty(kept, directions, 4, size)
        # For each token: the cell before it, tanh of the cell after it, and the state before it.
        history = weights.new_empty(3, kept, directions, size)
        plan = _plan(lengths, directions)
        panels = as_panels(weights.transpose(1, 2))
        _forward(projected.contiguous(), panels, rows, *plan, states, gates, history)
        ctx.plan = plan
        ctx.save_for_backward(weights, gates, history)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple:
        weights, gates, history = ctx.saved_tensors
        d_gates = torch.empty_like(gates)
        _backward(as_panels(weights), *ctx.plan, gates, history, d_states.contiguous(), d_gates)
        d_projected = d_gates.flatten(2)
        d_weights = d_projected.permute(1, 2, 0) @ history[2].transpose(0, 1)
        return d_projected, d_weights, None, None, None


def _plan(lengths: Tensor, directions: int) -> tuple[Array, Array, Array, int]:
    """Lengths, first tokens, sentences from longest to shortest, and the hands to deal them to."""
    counts = lengths.numpy()
    per_round = max(torch.get_num_threads() // directions, 1)
    hands = per_round * -(-len(counts) // (per_round * _SENTENCES_PER_TASK))
    return counts, counts.cumsum() - counts, np.argsort(-counts, kind="stable"), hands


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
def _forward(
    projected: Array, panels: Array, rows: Array, lengths: Array, starts: Array, order: Array,
    hands: int, states: Array, gates: Array, history: Array,
) -> None:  # fmt: skip
    directions, size = states.shape[2:]
    for task in prange(hands * directions):
        hand, d = divmod(np.intp(task), directions)
        _run_hand(
            projected, panels[d], rows, lengths, starts, order[hand::hands], d, size,
            states, gates, history,
        )  # fmt: skip


@helper
def _run_hand(
    projected: Array, panels: Array, rows: Array, lengths: Array, starts: Array, hand: Array,
    d: int, size: int, states: Array, gates: Array, history: Array,
) -> None:  # fmt: skip
    active = len(hand)
    state = np.zeros((active, size), np.float32)
    cell, squashed = state.copy(), state.copy()
    flat_cell, flat_squashed = cell.ravel(), squashed.ravel()
    recurrent = product_buffer(active, panels)
    gate = np.empty((active, 4, size), np.float32)
    flat_gate = gate.reshape(active, 4 * size)
    # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one loop serves all four gates.
    slope = np.full(4 * size, _HALF)
    slope[_CANDIDATE * size : _OUTPUT * size] = _ONE

    for step in range(lengths[hand[0]] if active else 0):
        while lengths[hand[active - 1]] <= step:
            active -= 1
        if step:
            add_product(state, panels, recurrent, active)
        for r in range(active):
            n = starts[hand[r]] + (lengths[hand[r]] - 1 - step if d else step)
            row = rows[n]
            for x in range(4 * size):
                squash = _tanh(slope[x] * (recurrent[r, x] + projected[row, d, x]))
                flat_gate[r, x] = slope[x] * squash + (_ONE - slope[x])
                recurrent[r, x] = 0
            if len(gates):
                for g in range(4):
                    for h in range(size):
                        gates[n, d, g, h] = gate[r, g, h]
                for h in range(size):
                    history[0, n, d, h] = cell[r, h]
                for h in range(size):
                    history[2, n, d, h] = state[r, h]
            for h in range(size):
                added = gate[r, _INPUT, h] * gate[r, _CANDIDATE, h]
                cell[r, h] = gate[r, _FORGET, h] * cell[r, h] + added
        for x in range(active * size):
            flat_squashed[x] = _tanh(flat_cell[x])
        for r in range(active):
            b = hand[r]
            t = lengths[b] - 1 - step if d else step
            for h in range(size):
                state[r, h] = states[b, t, d, h] = gate[r, _OUTPUT, h] * squashed[r, h]
            if len(gates):
                n = starts[b] + t
                for h in range(size):
                    history[1, n, d, h] = squashed[r, h]


@kernel
def _backward(
    panels: Array, lengths: Array, starts: Array, order: Array, hands: int,
    gates: Array, history: Array, d_states: Array, d_gates: Array,
) -> None:  # fmt: skip
    directions = gates.shape[1]
    for task in prange(hands * directions):
        hand, d = divmod(np.intp(task), directions)
        _unwind_hand(
            panels[d], lengths, starts, order[hand::hands], d, gates, history, d_states, d_gates
        )


@helper
def _unwind_hand(
    panels: Array, lengths: Array, starts: Array, hand: Array, d: int,
    gates: Array, history: Array, d_states: Array, d_gates: Array,
) -> None:  # fmt: skip
    size = gates.shape[3]
    d_state = product_buffer(len(hand), panels)
    d_cell = np.zeros((len(hand), size), np.float32)
    d_gate = np.empty((len(hand), 4, size), np.float32)
    flat_d_gate = d_gate.reshape(len(hand), 4 * size)
    flat_d_gates = d_gates.reshape(len(gates), gates.shape[1], 4 * size)

    active = 0
    for step in range(lengths[hand[0]] - 1 if len(hand) else -1, -1, -1):
        while active < len(hand) and lengths[hand[active]] > step:
            active += 1
        for r in range(active):
            b = hand[r]
            t = lengths[b] - 1 - step if d else step
            n = starts[b] + t
            # Several short loops, because LLVM gives up vectorising one over many arrays.
            for h in range(size):
                o, squashed = gates[n, d, _OUTPUT, h], history[1, n, d, h]
                d_out = (d_state[r, h] + d_states[b, t, d, h]) * o
                d_gate[r, _OUTPUT, h] = d_out * squashed * (_ONE - o)
                d_cell[r, h] += d_out * (_ONE - squashed * squashed)
                d_state[r, h] = 0
            for h in range(size):
                i, candidate = gates[n, d, _INPUT, h], gates[n, d, _CANDIDATE, h]
                d_gate[r, _INPUT, h] = d_cell[r, h] * i * candidate * (_ONE - i)
            for h in range(size):
                i, candidate = gates[n, d, _INPUT, h], gates[n, d, _CANDIDATE, h]
                d_gate[r, _CANDIDATE, h] = d_cell[r, h] * i * (_ONE - candidate * candidate)
            for h in range(size):
                f = gates[n, d, _FORGET, h]
                d_cell[r, h] *= f
                d_gate[r, _FORGET, h] = d_cell[r, h] * history[0, n, d, h] * (_ONE - f)
            for x in range(4 * size):
                flat_d_gates[n, d, x] = flat_d_gate[r, x]
        if step:
            add_product(flat_d_gate, panels, d_state, active)

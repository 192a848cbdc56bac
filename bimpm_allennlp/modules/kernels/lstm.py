"""An LSTM layer that skips padding: large products for the inputs, then kernels for the steps."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.kernels.lanes import LANES
from bimpm_allennlp.modules.kernels.large_products import as_operand, large_product, product_type
from bimpm_allennlp.modules.kernels.launch import compiled
from bimpm_allennlp.modules.kernels.lstm_steps import STATE_BEFORE, run_steps, unwind_steps
from bimpm_allennlp.modules.kernels.matmul import padded

Array = np.ndarray
_SENTENCES_PER_HAND = 64


class UnpaddedLstm(torch.autograd.Function):
    """
    (batch, steps, input_dim) -> (batch, steps, directions, size). Direction 1 runs backward.

    `weights` are `nn.LSTM`'s four tensors for each direction in turn. The first `frozen` features
    of the input get no gradient. Under autocast, the large products are in bfloat16.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, mask: Tensor, frozen: int, learns: bool, *weights: Tensor
    ) -> Tensor:
        (batch, steps, width), size = inputs.shape, weights[1].shape[1]
        directions = len(weights) // 4
        flat = inputs.detach().reshape(-1, width).contiguous()
        is_real = mask.numpy()
        if (is_real[:, 1:] > is_real[:, :-1]).any():
            raise ValueError("an LSTM's padding must come after its tokens")
        chosen = real = np.flatnonzero(is_real)
        rows = np.arange(len(real))
        if not learns:  # Without dropout, most tokens repeat an earlier one.
            chosen = real[: _keep_distinct_rows(flat.numpy().view(np.uint32), real, rows)]
        tokens = as_operand(flat.index_select(0, torch.from_numpy(chosen)), product_type())
        gates = flat.new_empty(directions, len(chosen), 4 * size)
        for out, input_weights in zip(gates, weights[::4], strict=True):
            large_product(tokens, input_weights.t(), out)

        arrays = [x.detach().numpy() for x in weights]
        recurrent = np.array(arrays[1::4])
        bias = np.add(arrays[2::4], arrays[3::4]).reshape(directions, 4, size)
        states = flat.new_zeros(batch, steps, directions, size)
        history = flat.new_empty(directions, 3, len(real) if learns else 0, size + -size % LANES)
        plan = _deal(is_real.sum(1))
        gates = gates.view(directions, len(chosen), 4, size)
        run_steps(gates, rows, recurrent, bias, *plan, states, history)
        ctx.plan, ctx.real, ctx.recurrent, ctx.frozen = plan, real, recurrent, frozen
        ctx.save_for_backward(tokens, gates, history, *weights[::4])
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple:
        tokens, gates, history, *input_weights = ctx.saved_tensors
        d_gates = torch.empty_like(gates)
        d_bias = gates.new_zeros(ctx.plan[-1], len(gates), 4, history.shape[3])
        recurrent, size = padded(ctx.recurrent), gates.shape[3]
        unwind_steps(gates, history, recurrent, *ctx.plan, d_states.contiguous(), d_gates, d_bias)
        d_bias = d_bias[..., :size].sum(0).flatten(1)
        d_operands, d_weights = [as_operand(x.flatten(1), tokens.dtype) for x in d_gates], []
        for d_gate, past, bias in zip(d_operands, history, d_bias, strict=True):
            states = as_operand(past[STATE_BEFORE, :, :size], tokens.dtype)
            d_weights += [large_product(d_gate.t(), x) for x in (tokens, states)]
            d_weights += [bias, bias.clone()]

        d_inputs = None
        if ctx.needs_input_grad[0] and ctx.frozen < tokens.shape[1]:
            d_tokens = large_product(d_operands[0], input_weights[0][:, ctx.frozen :])
            if len(input_weights) == 2:
                d_tokens += large_product(d_operands[1], input_weights[1][:, ctx.frozen :])
            d_real = d_tokens[: len(ctx.real)]  # without the rows that `as_operand` added
            d_inputs = d_tokens.new_zeros(*d_states.shape[:2], tokens.shape[1])
            d_inputs.flatten(0, 1).numpy()[ctx.real, ctx.frozen :] = d_real.numpy()
        return d_inputs, None, None, None, *d_weights


def _deal(lengths: Array) -> tuple[Array, Array, Array, int]:
    """Lengths, first tokens, sentences from longest to shortest, and the hands to deal them to."""
    # A thread takes both directions of its sentences, whose states share cache lines.
    threads = torch.get_num_threads()
    hands = min(len(lengths), threads * -(-len(lengths) // (threads * _SENTENCES_PER_HAND)))
    return lengths, lengths.cumsum() - lengths, np.argsort(-lengths, kind="stable"), hands


@compiled
def _keep_distinct_rows(bits: Array, chosen: Array, places: Array) -> int:
    """
    Moves one of each distinct row's indices to the front of `chosen`, and counts them.
    `places` gets each original row's place among those. A repeat is missed, harmlessly, when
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
        places[n] = slots[slot] - 1
    return count

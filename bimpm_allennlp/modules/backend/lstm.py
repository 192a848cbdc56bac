"""An LSTM layer that skips padding: large products for the inputs, then kernels for the steps."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.backend.choice import Forward
from bimpm_allennlp.modules.backend.large_products import as_operand, large_product, product_type
from bimpm_allennlp.modules.backend.threads import run_in_parts
from bimpm_runtime.kernels import lstm as kernels
from bimpm_runtime.kernels.lanes import LANES
from bimpm_runtime.kernels.matmul import padded
from bimpm_runtime.kernels.sentences import under_mask

_WEIGHT_NAMES = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def unpadded_lstm(_: Forward, layer: Any, inputs: Tensor, mask: Tensor, frozen: int) -> Tensor:
    weights = [getattr(lstm, name) for lstm in layer.directions for name in _WEIGHT_NAMES]
    learns = torch.is_grad_enabled() and any(x.requires_grad for x in (inputs, *weights))
    return _UnpaddedLstm.apply(inputs, mask, frozen, learns, *weights)


class _UnpaddedLstm(torch.autograd.Function):
    """Under autocast, the large products are in bfloat16."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, mask: Tensor, frozen: int, learns: bool, *weights: Tensor
    ) -> Tensor:
        (batch, steps, width), size = inputs.shape, weights[1].shape[1]
        directions, threads = len(weights) // 4, torch.get_num_threads()
        flat = inputs.detach().reshape(-1, width).contiguous()
        plan = kernels.plan_steps(under_mask(mask.numpy()), threads)
        chosen, rows = plan.places.copy(), np.arange(len(plan.places))
        if not learns:  # Without dropout, most tokens repeat an earlier one.
            count = kernels.keep_distinct_rows(flat.numpy().view(np.uint32), chosen, rows)
            chosen = chosen[:count]
        tokens = as_operand(flat.index_select(0, torch.from_numpy(chosen)), product_type())
        gates = flat.new_empty(directions, len(chosen), 4, size)
        for out, input_weights in zip(gates.flatten(2), weights[::4], strict=True):
            large_product(tokens, input_weights.t(), out)

        arrays = [x.detach().numpy() for x in weights]
        recurrent = np.array(arrays[1::4])
        bias = np.add(arrays[2::4], arrays[3::4]).reshape(directions, 4, size)
        states = flat.new_zeros(batch, steps, directions, size)
        history = flat.new_empty(directions, 3, len(rows) if learns else 0, size + -size % LANES)
        outputs = states.flatten(0, 1), history
        given = gates, rows, padded(recurrent.transpose(0, 2, 1)), bias
        run_in_parts(kernels.run_steps, threads, plan, given, outputs)
        ctx.plan, ctx.recurrent, ctx.frozen = plan, recurrent, frozen
        ctx.save_for_backward(tokens, gates, history, *weights[::4])
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple:
        tokens, gates, history, *input_weights = ctx.saved_tensors
        plan, size = ctx.plan, gates.shape[3]
        d_gates = torch.empty_like(gates)
        d_bias = gates.new_zeros(len(plan.firsts), len(gates), 4, history.shape[3])
        inputs = gates, history, padded(ctx.recurrent), d_states.contiguous().flatten(0, 1)
        threads = torch.get_num_threads()
        run_in_parts(kernels.run_steps_backward, threads, plan, inputs, (d_gates, d_bias))
        d_bias = d_bias[..., :size].sum(0).flatten(1)
        d_operands, d_weights = [as_operand(x.flatten(1), tokens.dtype) for x in d_gates], []
        for d_gate, past, bias in zip(d_operands, history, d_bias, strict=True):
            states = as_operand(past[kernels.STATE_BEFORE, :, :size], tokens.dtype)
            d_weights += [large_product(d_gate.t(), x) for x in (tokens, states)]
            d_weights += [bias, bias.clone()]

        d_inputs = None
        if ctx.needs_input_grad[0] and ctx.frozen < tokens.shape[1]:
            d_tokens = large_product(d_operands[0], input_weights[0][:, ctx.frozen :])
            if len(input_weights) == 2:
                d_tokens += large_product(d_operands[1], input_weights[1][:, ctx.frozen :])
            d_real = d_tokens[: len(plan.places)]  # without the rows that `as_operand` added
            d_inputs = d_tokens.new_zeros(*d_states.shape[:2], tokens.shape[1])
            d_inputs.flatten(0, 1).numpy()[plan.places, ctx.frozen :] = d_real.numpy()
        return d_inputs, None, None, None, *d_weights

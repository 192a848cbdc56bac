"""The match function for tokens side by side, with no intermediate tensor as large as its input."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.kernels.launch import kernel
from bimpm_allennlp.modules.kernels.matmul import as_panels
from bimpm_allennlp.modules.kernels.weighted_dot import (
    add_dot_gradients,
    padded_width,
    store_inverse_norms,
    weighted_dots,
)

Array = np.ndarray
_BLOCK = 32  # tokens, so that a block stays in the first-level cache


class PairedCosines(torch.autograd.Function):
    """f(u, v) for (directions, batch, tokens, size) inputs and (directions, l, size) squared W."""

    @staticmethod
    def forward(ctx: Any, u: Tensor, v: Tensor, weights: Tensor) -> Tensor:
        u, v = u.contiguous(), v.contiguous()
        cosines = u.new_empty(*u.shape[:3], weights.shape[1])
        scales = u.new_empty(2, len(u), u.shape[1] * u.shape[2], padded_width(weights))
        columns = as_panels(weights.transpose(1, 2))
        _forward(u.flatten(1, 2), v.flatten(1, 2), columns, cosines.flatten(1, 2), scales)
        ctx.save_for_backward(u, v, weights, cosines, scales)
        return cosines

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_cosines: Tensor) -> tuple:
        u, v, weights, cosines, scales = ctx.saved_tensors
        d_u, d_v = torch.empty_like(u), torch.empty_like(v)
        d_columns = u.new_zeros(torch.get_num_threads(), len(u), u.shape[3], scales.shape[3])
        per_token = (x.flatten(1, 2) for x in (u, v, cosines, d_cosines.contiguous(), d_u, d_v))
        _backward(*per_token, scales, as_panels(weights), d_columns)
        return d_u, d_v, d_columns.sum(0).transpose(1, 2)[:, : weights.shape[1]]


@kernel
def _forward(u: Array, v: Array, columns: Array, cosines: Array, scales: Array) -> None:
    directions, tokens, perspectives = cosines.shape
    blocks = -(-tokens // _BLOCK)
    for task in prange(directions * blocks):
        d, block = divmod(np.intp(task), blocks)
        start, stop = block * _BLOCK, (block + 1) * _BLOCK
        x, y, out = u[d][start:stop], v[d][start:stop], cosines[d][start:stop]
        x_scale, y_scale = scales[0, d][start:stop], scales[1, d][start:stop]
        store_inverse_norms(x, columns[d], x_scale)
        store_inverse_norms(y, columns[d], y_scale)
        dots = weighted_dots(x, y, columns[d])
        for r in range(len(x)):
            for k in range(perspectives):
                out[r, k] = (dots[r, k] * x_scale[r, k]) * y_scale[r, k]


@kernel
def _backward(
    u: Array, v: Array, cosines: Array, d_cosines: Array, d_u: Array, d_v: Array,
    scales: Array, rows: Array, d_columns: Array,
) -> None:  # fmt: skip
    directions, tokens, perspectives = cosines.shape
    threads = len(d_columns)
    for task in prange(directions * threads):
        d, share = divmod(np.intp(task), threads)
        d_weights = d_columns[share, d]
        d_dots = np.zeros((3, _BLOCK, scales.shape[3]), np.float32)
        for start in range(share * _BLOCK, tokens, threads * _BLOCK):
            stop = start + _BLOCK
            x, y = u[d][start:stop], v[d][start:stop]
            d_x, d_y = d_u[d][start:stop], d_v[d][start:stop]
            out, d_out = cosines[d][start:stop], d_cosines[d][start:stop]
            x_scale, y_scale = scales[0, d][start:stop], scales[1, d][start:stop]
            for r in range(len(x)):
                for k in range(perspectives):
                    shrink = np.float32(-0.5) * d_out[r, k] * out[r, k]
                    d_dots[0, r, k] = d_out[r, k] * x_scale[r, k] * y_scale[r, k]
                    d_dots[1, r, k] = shrink * x_scale[r, k] * x_scale[r, k]
                    d_dots[2, r, k] = shrink * y_scale[r, k] * y_scale[r, k]
            d_x.fill(0)
            d_y.fill(0)
            add_dot_gradients(d_dots[0][: len(x)], x, y, rows[d], d_x, d_y, d_weights)
            add_dot_gradients(d_dots[1][: len(x)], x, x, rows[d], d_x, d_x, d_weights)
            add_dot_gradients(d_dots[2][: len(x)], y, y, rows[d], d_y, d_y, d_weights)

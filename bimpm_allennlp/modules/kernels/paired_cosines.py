"""The match function for tokens side by side, with no intermediate tensor as large as its input."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from bimpm_allennlp.modules.kernels.launch import helper, kernel, shares_of_work
from bimpm_allennlp.modules.kernels.matmul import as_panels
from bimpm_allennlp.modules.kernels.weighted_dot import (
    add_dot_gradients,
    clear,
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
        u, v, weights = u.contiguous(), v.contiguous(), weights.contiguous()
        cosines = u.new_empty(*u.shape[:3], weights.shape[1])
        scales = u.new_empty(2, len(u), u.shape[1] * u.shape[2], padded_width(weights))
        shares = shares_of_work(len(u))
        _forward(u.flatten(1, 2), v.flatten(1, 2), weights, cosines.flatten(1, 2), scales, shares)
        ctx.save_for_backward(u, v, weights, cosines, scales)
        return cosines

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_cosines: Tensor) -> tuple:
        u, v, weights, cosines, scales = ctx.saved_tensors
        d_u, d_v = torch.empty_like(u), torch.empty_like(v)
        d_columns = u.new_zeros(shares_of_work(len(u)), len(u), u.shape[3], scales.shape[3])
        per_token = (x.flatten(1, 2) for x in (u, v, cosines, d_cosines.contiguous(), d_u, d_v))
        _backward(*per_token, scales, weights, d_columns)
        return d_u, d_v, d_columns.sum(0).transpose(1, 2)[:, : weights.shape[1]]


@kernel
def _forward(
    u: Array, v: Array, weights: Array, cosines: Array, scales: Array, shares: int
) -> None:
    for task in prange(len(u) * shares):
        d, share = divmod(np.intp(task), shares)
        _match_blocks(u[d], v[d], weights[d], cosines[d], scales[0, d], scales[1, d], share, shares)


@helper
def _match_blocks(
    u: Array, v: Array, weights: Array, cosines: Array, u_scale: Array, v_scale: Array,
    share: int, shares: int,
) -> None:  # fmt: skip
    columns = as_panels(weights, True)
    for start in range(share * _BLOCK, len(u), shares * _BLOCK):
        block = slice(start, start + _BLOCK)
        x, y, out, x_scale, y_scale = (
            u[block],
            v[block],
            cosines[block],
            u_scale[block],
            v_scale[block],
        )
        store_inverse_norms(x, columns, x_scale)
        store_inverse_norms(y, columns, y_scale)
        dots = weighted_dots(x, y, columns)
        for r in range(len(x)):
            for k in range(len(weights)):
                out[r, k] = dots[r, k] * x_scale[r, k] * y_scale[r, k]


@kernel
def _backward(
    u: Array, v: Array, cosines: Array, d_cosines: Array, d_u: Array, d_v: Array,
    scales: Array, weights: Array, d_columns: Array,
) -> None:  # fmt: skip
    shares = len(d_columns)
    for task in prange(len(u) * shares):
        d, share = divmod(np.intp(task), shares)
        _unmatch_blocks(
            u[d], v[d], weights[d], cosines[d], scales[0, d], scales[1, d], share, shares,
            d_cosines[d], d_u[d], d_v[d], d_columns[share, d],
        )  # fmt: skip


@helper
def _unmatch_blocks(
    u: Array, v: Array, weights: Array, cosines: Array, u_scale: Array, v_scale: Array,
    share: int, shares: int, d_cosines: Array, d_u: Array, d_v: Array, d_columns: Array,
) -> None:  # fmt: skip
    rows = as_panels(weights, False)
    d_dots = np.zeros((3, _BLOCK, u_scale.shape[1]), np.float32)
    for start in range(share * _BLOCK, len(u), shares * _BLOCK):
        block = slice(start, start + _BLOCK)
        x, y, out, x_scale, y_scale = (
            u[block],
            v[block],
            cosines[block],
            u_scale[block],
            v_scale[block],
        )
        d_x, d_y, d_out = d_u[block], d_v[block], d_cosines[block]
        for r in range(len(x)):
            for k in range(len(weights)):
                shrink = np.float32(-0.5) * d_out[r, k] * out[r, k]
                d_dots[0, r, k] = d_out[r, k] * x_scale[r, k] * y_scale[r, k]
                d_dots[1, r, k] = shrink * x_scale[r, k] * x_scale[r, k]
                d_dots[2, r, k] = shrink * y_scale[r, k] * y_scale[r, k]
        clear(d_x)
        clear(d_y)
        add_dot_gradients(d_dots[0], x, y, rows, d_x, d_y, d_columns)
        add_dot_gradients(d_dots[1], x, x, rows, d_x, d_x, d_columns)
        add_dot_gradients(d_dots[2], y, y, rows, d_y, d_y, d_columns)
